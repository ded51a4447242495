"""The live command, end to end. Its delays depend on the machine, so they are measured in benchmarks/."""

import json
import signal

import numpy as np
import pytest

from kinemime import InputError, Library, Person, Robot, Score, load, play_in_real_time, run_live, transcribe
from kinemime.motion.channels import SLICES
from kinemime.motion.metrics import arm_directions_in_torso, arm_error_degrees
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.primitives.learned.performing import score_of
from kinemime.robots.conditions import Conditions
from kinemime.robots.embodiment import body_motion
from tests.movements import RAISED, performed, smooth_step, standing, walking

LEGS = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in ("hip", "knee", "ankle", "foot", "heel"))


def raising_the_right_arm(folder, seconds=3):
    time, values = standing(seconds)
    arm = values[:, SLICES["right_arm"]]
    arm += np.outer(smooth_step(time, 0.2, 1.2), RAISED - arm[0])
    write_pose_table(performed(time + 10, values, hidden=LEGS), folder / "raise.pose.csv")
    return folder / "raise.pose.csv"


def test_a_recorded_take_holds_what_was_seen_its_score_and_what_the_robot_did(kinemime, tmp_path):
    source = raising_the_right_arm(tmp_path)
    run = kinemime("live", "--source", source, "--record", tmp_path / "out", "--json")
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert result["frames"] + result["dropped"] == 91 and 0 < result["latency_ms"]["p50"] <= result["latency_ms"]["p99"]
    assert "http://127.0.0.1:" in run.stderr and "legs went unseen" in run.stderr

    seen, robot = load(tmp_path / "out/take.pose.csv"), load(tmp_path / "out/take.joints.csv")
    score = Score.load(tmp_path / "out/take.score.json")
    assert len(seen) == result["frames"]
    assert seen.time[0] == robot.time[0] == score.start == pytest.approx(10, abs=0.5)
    assert np.nanmean(arm_error_degrees(seen.between(12.5, 13), robot)) < 3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "take.joints.csv", "take.pose.csv", "take.score.json",
    ]  # fmt: skip


def test_a_mirrored_motion_raises_a_loaded_robots_other_arm_and_an_earlier_take_is_kept(tmp_path):
    (tmp_path / "take.pose.csv").write_text("the earlier take")
    statuses = []
    motion = load(raising_the_right_arm(tmp_path, 2.5))
    run_live(motion, robot=Robot.load("adonis"), library="starter", mirror=True, record=tmp_path, show=statuses.append)
    _, left_forearm, _, right_forearm = arm_directions_in_torso(load(tmp_path / "take.joints.csv"))[-1]
    assert left_forearm[2] > 0.9 and right_forearm[2] < -0.9
    assert (tmp_path / "take-1.pose.csv").read_text() == "the earlier take"
    assert {cue.part: cue.primitive for cue in statuses[-1].cues}["right_arm"] == "posture"


def test_a_failure_mid_run_still_leaves_the_take(tmp_path):
    def fail(status):
        if status.pose.time > 10.5:
            raise RuntimeError("unplugged")

    with pytest.raises(RuntimeError, match="unplugged"):
        run_live(raising_the_right_arm(tmp_path), record=tmp_path / "out", show=fail)
    assert load(tmp_path / "out/take.pose.csv").duration > 0.2


def test_recording_over_its_own_source_is_refused(tmp_path):
    source = raising_the_right_arm(tmp_path).rename(tmp_path / "take.pose.csv")
    with pytest.raises(InputError, match="would replace this source"):
        run_live(source, record=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--source", "97"], "amera 97"),
        (["--source", "missing.mp4"], "missing.mp4"),
        (["--source", "missing.bvh"], "missing.bvh"),
        (["--camera-delay", "9000"], "from 0 to 500 ms"),
        (["--driver", "nonsense"], "Choose from"),
    ],
)
def test_bad_input_gets_one_message(kinemime, arguments, cause):
    run = kinemime("live", "--no-view", *arguments)
    assert run.returncode == 2 and cause in run.stderr and len(run.stderr.splitlines()) == 1


def test_a_real_signer_is_imitated(kinemime, data, tmp_path):
    run = kinemime("live", "--source", data / "video/sign_book.mkv", "--no-view", "--record", tmp_path, "--json")
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert result["tracked"] > 0.9 * result["frames"]
    seen, robot = load(tmp_path / "take.pose.csv"), load(tmp_path / "take.joints.csv")
    assert np.nanmedian(arm_error_degrees(seen, robot)) < 15


def test_teaching_from_the_command_adds_to_the_library_and_the_starter_names_a_wave(kinemime, tmp_path):
    score_of(Library.load("starter")["wave"]).save(tmp_path / "wave.score.json")
    assert kinemime("convert", tmp_path / "wave.score.json", "-o", tmp_path / "wave.pose.csv").returncode == 0
    live = ("live", "--source", tmp_path / "wave.pose.csv", "--no-view", "--json")
    assert "wave" in [gesture["label"] for gesture in json.loads(kinemime(*live).stdout)["gestures"]]

    run = kinemime(*live, "--teach", "hello", "--library", tmp_path / "mine.kmlib")
    assert run.returncode == 0 and "Learned 'hello'" in run.stderr
    assert Library.load(tmp_path / "mine.kmlib").names == ("hello",)
    assert "Give --library NAME.kmlib" in kinemime(*live, "--teach", "hello").stderr


def test_a_loaded_robot_plays_a_motion_in_real_time_with_a_persons_balance(tmp_path):
    robot = Robot.load("adonis-biped")
    gains = {"gravity_gain": 1, "rotation_gain": 1, "rotation_threshold": 0, "forgetting": 1}
    person = Person(toppling_rate=3, stiffness=1.5, damping=0.4, delay=0.1, **gains)
    conditions = Conditions(balance=person.balance())
    done = play_in_real_time(load(raising_the_right_arm(tmp_path, 2)), robot, conditions=conditions)
    _, _, _, right_forearm = arm_directions_in_torso(body_motion(robot, done.motion))[-1]
    assert done.is_finished and right_forearm[2] > 0.9


def test_ctrl_c_ends_a_score_between_two_steps_and_keeps_what_was_played(tmp_path):
    finished_steps = []

    def interrupt(stage, seconds, total):
        if stage == "Playing" and seconds > 0.2:
            signal.raise_signal(signal.SIGINT)
            finished_steps.append(seconds)

    done = play_in_real_time(transcribe(load(raising_the_right_arm(tmp_path, 30))), progress=interrupt)
    assert len(finished_steps) == 1 and not done.is_finished and done.motion.time[-1] > 10


def test_a_walk_is_emitted_and_recorded_and_the_balancing_robot_says_what_it_left_out(tmp_path):
    emitted = []
    result = run_live(performed(*walking(2.5, speed=1.4)), robot="adonis-biped", emit=emitted.append, record=tmp_path)
    assert emitted[-1]["root_pos"][0] == pytest.approx(2.5 * 1.4 * 0.86, rel=0.1)
    walked = np.loadtxt(tmp_path / "take.joints.csv", delimiter=",", skiprows=1)[-1, 1]
    (note,) = (note for note in result.notes if "of the path" in note)
    assert 0.5 < walked < 2.7 and float(note.split("path, ")[1].split()[0]) == pytest.approx(walked, abs=0.3)
