import json
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.signal import lfilter

from kinemime import Cue, InputError, Robot, Score, convert_file, load, perform, run_live, transcribe
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.convert.batch import convert_batch
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.live.playback import play_in_real_time
from kinemime.pipeline.live.practice_before_playback import practised_target
from kinemime.pipeline.performance import score_target
from kinemime.pipeline.practice.pattern_generators import PatternGenerator, tuned_goals
from kinemime.pipeline.practice.repetitions import practise, tracking_error_degrees
from kinemime.robots.conditions import Conditions
from kinemime.robots.drivers.mujoco_driver import MuJoCoDriver
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.practice.cerebellum import Practice
from kinemime.robots.practice.memory import Memory
from kinemime.robots.practice.trajectory_optimization import optimize_trajectory
from kinemime.robots.retarget.easing import smoothstep_array
from kinemime.robots.robot.profile import write_profile
from kinemime.robots.simulation import Simulation
from tests.places import REPOSITORY

ADONIS, LOADED = Robot.load(), Conditions(payload=2)
# Too quick for the motors, with 2 kg in the hand.
THROW = Score(2, 60, (
    Cue(0, 0.7, "arms", "reach", {"from": [0, -1.3, 0.6, 0], "to": [-0.3, 0.2, 0.3, 1.4]}),
    Cue(0.7, 0.92, "arms", "reach", {"to": [1.2, 0.1, 0.3, 0.1]}),
    Cue(0.92, 2, "arms", "oscillation", {"frequency": 2, "amplitude": [0, 0.35, 0, 0.3]}),
))  # fmt: skip


@pytest.fixture
def throw(tmp_path):
    THROW.save(tmp_path / "throw.score.json")
    return tmp_path / "throw.score.json"


@pytest.fixture
def profile(tmp_path):
    write_profile(ADONIS.profile.model_copy(update={"urdf": "adonis"}), tmp_path / "robot.toml")
    return tmp_path / "robot.toml"


def joints(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)[:, 8:]


@pytest.mark.parametrize("driver", ["pybullet", "mujoco"])
def test_ten_repetitions_quarter_the_error_in_the_written_tables(kinemime, throw, tmp_path, driver):
    pytest.importorskip(driver)
    plan, first, last = (tmp_path / f"{name}.joints.csv" for name in ("plan", "first", "last"))
    convert_file(throw, plan)
    convert_file(throw, first, simulate=True, driver=driver, conditions=LOADED)
    run = kinemime(
        "play", throw, "-o", last, "--simulate", "--driver", driver, "--payload", 2, "--practice", 10, "--json"
    )
    assert "2.0 kg in its left hand" in " ".join(json.loads(run.stdout)["notes"]), run.stderr
    assert np.std(joints(last) - joints(plan)) < 0.2 * np.std(joints(first) - joints(plan))


def test_a_quick_dance_is_quartered_too(data):
    score = transcribe(load(data / "mocap/cmu/05_14.amc"))
    first, last = (perform(score, simulate=True, conditions=LOADED, practice=count) for count in (0, 3))
    assert tracking_error_degrees(perform(score), last) < 0.2 * tracking_error_degrees(perform(score), first)


def test_mujoco_finds_an_optimized_trajectory_within_the_motors_strength_and_an_easy_plan_stays():
    mechanism = Mechanism.of(ADONIS, payload=2)
    plan = perform(THROW).joint_pos[:, mechanism.joints]

    def hardest(path):
        with MuJoCoDriver(mechanism) as world:
            data, shares = world._data, []
            for before, now, after in zip(path, path[1:], path[2:], strict=False):
                data.qpos[1:], data.qvel[1:], data.qacc[1:] = (
                    now,
                    (after - before) * 30,
                    (before - 2 * now + after) * 3600,
                )
                mujoco.mj_inverse(world._model, data)
                shares.append(np.abs(data.qfrc_inverse[1:] / mechanism.bodies["effort"][1:]).max())
        return max(shares)

    path = optimize_trajectory(mechanism, plan, 1 / 60)
    assert hardest(path) < 1 < 1.5 < hardest(plan) and np.abs(path - plan).max() < 0.2
    assert np.abs(optimize_trajectory(mechanism, plan, 1 / 10) - plan).max() < 0.002


def test_a_pattern_generator_makes_a_weak_late_arm_end_its_reach_where_it_should():
    time = np.arange(100) / 50
    path = np.outer(smoothstep_array((time - 0.5) / 0.6), (1.0, -0.5))
    pattern = PatternGenerator(0.5, 1.1, np.arange(2), rhythmic=False)

    def done(is_trial):
        return 0.85 * lfilter([0.25], [1, -0.75], tuned_goals(time, path, [pattern], is_trial=is_trial), axis=0)

    short = np.abs(path - done(False))[55].max()
    for _ in range(8):
        pattern.adjust(time, path, done(True))
    assert pattern.best == pytest.approx([0.18, 0.07], abs=0.04) and np.abs(path - done(False))[55].max() < 0.2 * short


def test_a_stop_holds_a_practised_movement_too():
    memory, target = Memory(), score_target(THROW)
    practise(ADONIS, target, memory, 1, conditions=LOADED)
    with Simulation(ADONIS, conditions=LOADED, practice=Practice.of(memory, target)) as simulation:
        simulation.start(target, 0.0)
        for tick in range(500):
            if tick == 100:
                simulation.safety.halt()
                stopped = simulation.world.position
            simulation.advance(simulation.control_step(target, tick * 0.004), tick * 0.004)
        assert np.abs(simulation.world.position - stopped).max() < 0.05


def test_only_a_profile_remembers_and_every_run_that_uses_that_says_so(throw, profile, tmp_path):
    def run(robot, **settings):
        done = convert_file(
            throw, tmp_path / "out.joints.csv", robot=str(robot), simulate=True, conditions=LOADED, **settings
        )
        return joints(tmp_path / "out.joints.csv"), " ".join(done.notes)

    (first, _), text, kept = run(profile), profile.read_bytes(), tmp_path / "robot.practice.npz"
    assert "is not kept" in run("adonis", practice=1)[1] and np.array_equal(run("adonis")[0], first)
    run(profile, practice=1, fresh=True)
    convert_batch(
        [throw], tmp_path / "batch", [".joints.csv"], Settings(robot=str(profile), simulate=True, practice=1), workers=1
    )
    assert not kept.exists()
    practised, note = run(profile, practice=2)
    assert f"kept in {kept}" in note and profile.read_bytes() == text
    learned, (again, note) = kept.read_bytes(), run(profile)
    assert "had learned before" in note and np.abs(again - practised).max() < 0.01 < np.abs(again - first).max()
    assert np.array_equal(run(profile, fresh=True)[0], first) and kept.read_bytes() == learned


def test_practice_needs_physics_and_a_sane_count():
    for options, cause in (({"practice": 1}, "`simulate=True`"), ({"practice": -1, "simulate": True}, "from 0 to")):
        with pytest.raises(InputError, match=cause):
            perform(THROW, **options)
    with pytest.raises(InputError, match="20 minutes"):
        perform(Score(1300, 1, THROW.cues), simulate=True, practice=1)
    assert len(perform(Score(0, 30, THROW.cues[:1]), simulate=True, practice=2)) == 1


def test_the_control_process_gets_what_was_practised(throw):
    take = Take(throw, Settings(simulate=True, conditions=LOADED, practice=1))
    with practised_target(take) as (target, learning):
        assert learning.movement in Memory.load(Path(learning.file), ADONIS).routines
        done = play_in_real_time(target, conditions=LOADED, learning=learning)
    assert done.is_finished and not done.faults and not done.notes


def test_live_learns_the_load_and_keeps_it_with_the_profile(profile, tmp_path):
    target = score_target(THROW, speed=0.7)
    write_pose_table(mannequin_motion(target.time, target.values), tmp_path / "take.pose.csv")
    result = run_live(tmp_path / "take.pose.csv", robot=profile, conditions=Conditions(payload=1.5))
    assert any("is kept in" in note for note in result.notes)
    pairs = Memory.load(tmp_path / "robot.practice.npz", ADONIS).pairs
    assert np.abs(pairs["load"] - 1.5).min(axis=1).max() < 0.1


def test_the_docs_example_runs(throw, monkeypatch):
    monkeypatch.chdir(throw.parent)
    text = (REPOSITORY / "docs/practice.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names := {})
    assert names["memory"].held == pytest.approx([2, 2], abs=0.05)
