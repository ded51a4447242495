"""The balance trials, short, on both engines."""

import json
import math
import re
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from kinemime.cli.trials import conditions_from
from kinemime.common.errors import InputError
from kinemime.motion.channels import CHANNELS, LEG, REST, ROOT, TRUNK
from kinemime.motion.target import IN_STEP, Target
from kinemime.pipeline.performance import perform, score_target
from kinemime.pipeline.reports.balance_bench import payload
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.gait import GAIT_PART
from kinemime.primitives.score.score import Score
from kinemime.robots.audit import audit
from kinemime.robots.balance.balance_settings import AnkleTuning, BalanceSettings
from kinemime.robots.balance.prts import ternary_rates
from kinemime.robots.conditions import Conditions, Push
from kinemime.robots.control.controller import Controller
from kinemime.robots.drivers.choice import SIMULATORS
from kinemime.robots.dynamics.interface import State
from kinemime.robots.robot import Robot
from kinemime.robots.robot.tree import transformed
from kinemime.robots.simulation import Simulation, simulate
from kinemime.robots.simulation.balance_trials import STANDING, Trials, run
from kinemime.robots.simulation.human_sway import sway_response

ENGINES = [name for name in SIMULATORS if find_spec(name)]


@pytest.fixture(scope="module", params=ENGINES)
def trials(request):
    return Trials(Robot.load("adonis-biped"), request.param)


@pytest.fixture(scope="module")
def quick():
    """For the longer trials, on the faster engine alone."""
    return Trials(Robot.load("adonis-biped"), ENGINES[-1])


def walk(seconds, **parameters):
    return Score(seconds + 2, 30, (Cue(0.5, 0.5 + seconds, GAIT_PART, "gait", parameters),))


def test_with_dec_off_nothing_holds_it_up(trials):
    off = AnkleTuning(0, 0, (0, 0), (0, 0), (0, 0), (0, 0), passive=0.2)
    conditions = Conditions((Push(0, (20, 0, 0), 0.1),), balance=BalanceSettings(0.12, "none", off, may_step=False))
    assert run(trials.simulation(conditions), STANDING, 3).fell_at is not None


def test_under_a_delay_only_a_fifth_of_mgh_acts_on_what_is_sensed_now(quick):
    """A twin is fed nonsense from legs, spine and inertial sensor. Until the delay is over, it commands the same."""
    simulation = quick.simulation(Conditions(balance=BalanceSettings(0.12)))
    twin, names = Controller(quick.robot, 0.004, balance=BalanceSettings(0.12)), simulation.world.joint_names
    simulation.reference.reset(twin.lead)
    late = np.array([not any(word in name for word in ("shoulder", "elbow", "wrist")) for name in names])
    same = []
    with simulation.world as world:
        for tick in range(140):
            state = wrong = world.read()
            if tick >= 100:
                joints = {"position": state.position + 0.02 * late, "velocity": state.velocity - 0.3 * late}
                inertial = {"gyroscope": state.gyroscope + 0.2, "accelerometer": state.accelerometer + 1}
                wrong = replace(state, base_wxyz=np.array([0.9998, 0.0, 0.02, 0.0]), **joints, **inertial)
            reference = simulation.reference.step(STANDING, 0.0, simulation.controller.lean_limit)
            command = simulation.controller.step(reference, state)
            same.append(np.array_equal(twin.step(reference, wrong).torque, command.torque))
            world.send(command)
    assert all(same[:130]) and not any(same[132:])
    poses = quick.robot.link_poses(quick.robot.rest, *quick.robot.rest_root)
    mgh = quick.robot.mass.sum() * 9.81 * quick.centre_of_mass(poses)[2]
    for swaying in (("ankle",), ("ankle_roll", "hip_roll")):
        assert 0 < command.stiffness[[any(word in name for word in swaying) for name in names]].sum() <= 0.2 * mgh


@pytest.mark.parametrize("level", ["hips", "spine"])
@pytest.mark.parametrize("estimator", ["rotation", "gravity", "contact"])
def test_each_estimator_above_the_ankles_steadies_the_trunk(quick, level, estimator):
    def error(works):
        robot = quick.robot if level == "hips" else Robot.load("adonis")
        pushes = (Push(0, (25, 0, 0), 3), Push(0, (-25, 0, 0), 3, "pelvis"))[: 1 + (level == "hips")]
        conditions = {"contact": Conditions(pushes), "rotation": Conditions(tilt_degrees=8 * (level == "spine"))}
        simulation = Simulation(robot, quick.driver, conditions.get(estimator, Conditions()))
        modules = simulation.controller.balancer.hips if level == "hips" else simulation.controller.spine["module"]
        modules[estimator][:, 0] *= works
        time, values = np.array([0, 0.5, 1.5]), np.tile(REST, (3, 1))
        values[2, TRUNK + 1] = values[2, ROOT + 5] = 0.3 * (estimator == "gravity")
        values[2, LEG], values[2, np.add(LEG, 2)] = np.array([[0.5], [-1.0]]) * (estimator == "rotation")
        motion = run(simulation, Target.from_features(time, values), 1.6 if estimator == "rotation" else 2.5)
        return abs(Trials(robot).trunk_pitch(motion)[-1] - np.degrees(values[2, TRUNK + 1]))

    assert error(works=True) < 0.6 * error(works=False)


def test_the_translation_estimators_lean_the_trunk_into_a_moving_base():
    adonis = Robot.load("adonis")

    def waist_torque(acceleration):
        simulation = Simulation(adonis)
        controller = simulation.controller
        simulation.reference.reset(controller.lead)
        reference = simulation.reference.step(STANDING, 0.0, controller.lean_limit)
        still = np.zeros(len(adonis.rest))
        controller.spine["module"]["contact"] = 0
        felt = np.array([acceleration, 0, 9.81])
        state = State(adonis.joint_names, adonis.rest, still, still, np.array([1.0, 0, 0, 0]), np.zeros(3), felt)
        return controller.step(reference, state).torque[controller.joint_names.index("waist_pitch")]

    poses, above = adonis.link_poses(adonis.rest), np.arange(len(adonis.mass)) >= adonis.link_index("torso")
    heights = transformed(poses, adonis.centre_of_mass)[:, 2] - poses[adonis.link_index("torso"), 2, 3]
    assert waist_torque(3) - waist_torque(0) == pytest.approx(0.8 * 3 * adonis.mass[above] @ heights[above], rel=0.3)


@pytest.mark.parametrize("name", ["adonis", "adonis-biped"])
def test_the_trunk_keeps_its_pose_in_space_on_a_rocking_floor(trials, name):
    trials = replace(trials, robot=Robot.load(name))
    motion = run(trials.simulation(Conditions(tilt_degrees=8)), STANDING, 4)
    foot_or_base = trials.poses(motion)[:, trials.robot.link_index("base" if name == "adonis" else "left_foot")]
    assert np.degrees(np.abs(foot_or_base[:, 0, 2]).max()) > 7.5
    assert motion.fell_at is None and np.abs(trials.trunk_pitch(motion)).max() < 1


@pytest.mark.parametrize("direction", [0, math.pi / 2, math.pi])
def test_a_small_push_takes_no_step_and_larger_ones_are_caught_by_one(trials, direction):
    allowed = trials.capture_impulse(direction)
    assert allowed == pytest.approx(75 * 3.1 * 0.135, rel=0.12)  # mass, pendulum rate, half a sole
    assert trials.stands_push(0.9 * allowed, direction, may_step=False)
    assert all(trials.stands_push(size * allowed, direction) for size in (1.0, 1.25, 1.5))


def test_stiff_joints_alone_topple_sooner(quick):
    allowed = quick.capture_impulse(0)
    assert quick.stands_push(0.4 * allowed, 0, stiff=3) and not quick.stands_push(1.1 * allowed, 0, stiff=3)


def test_the_predictor_stands_a_delay_that_nothing_else_does(trials):
    assert trials.stands_delay(BalanceSettings(0.45))
    assert not trials.stands_delay(BalanceSettings(0.45, "none"))


def test_the_predictor_learns_what_its_model_has_wrong(quick):
    nudges = tuple(Push(second, (25 * (-1) ** second, 10, 0), 0.1) for second in range(0, 8))
    simulation = quick.simulation(Conditions(nudges, balance=BalanceSettings(0.12)))
    weights = simulation.controller.balancer.predictor["weights"][0]
    weights[:3] = 0.3
    assert run(simulation, STANDING, 8).fell_at is None and weights[:3].mean() > 0.6


def test_it_carries_a_load_that_it_is_not_told_of(trials):
    assert payload(trials).met


def test_it_follows_a_squat_and_scales_back_one_that_is_too_deep(trials):
    def squat(bend):
        time = np.arange(0, 3, 0.04)
        values, depth = np.tile(REST, (len(time), 1)), bend * np.minimum(time, 1)
        values[:, TRUNK + 1], values[:, ROOT + 2] = 0.4 * depth, np.cos(depth)
        values[:, LEG], values[:, np.add(LEG, 2)] = depth[:, None], -2 * depth[:, None]
        motion = run(trials.simulation(), Target.from_features(time, values), 3)
        assert motion.fell_at is None and audit(trials.robot, motion).beyond_limit.max() <= 0
        return 0.94 - motion.root_pos[-1, 2], motion.notes

    drop, notes = squat(0.6)
    assert drop == pytest.approx(0.86 * (1 - math.cos(0.6)), abs=0.02) and not notes
    drop, notes = squat(1.4)
    assert drop > 0.25 and "scaled back" in notes[0]


@pytest.mark.parametrize("contacts_seen", [True, False])
def test_it_takes_a_step_for_each_marched_step(trials, contacts_seen):
    marching = replace(score_target(walk(4, frequency=1.5)), gait=None)
    if not contacts_seen:  # as in a written score
        marching.presence[:, CHANNELS.index("foot_contacts.left") :] = 0
        marching.values[:, LEG[0] : LEG[1] + 4] *= 1.3
    simulation = trials.simulation()
    assert run(simulation, marching, 6).fell_at is None and simulation.steps == 6


def test_it_walks_and_turns_where_the_plan_does(trials):
    score = walk(5, speed=0.5, turn=0.3)
    plan, motion = perform(score, trials.robot), perform(score, trials.robot, simulate=True, driver=trials.driver)
    radius = 0.86 * 0.5 / 0.3
    assert plan.root_pos[-1, :2] == pytest.approx(radius * np.array([math.sin(1.5), 1 - math.cos(1.5)]), abs=0.05)
    assert not motion.notes
    assert motion.fell_at is None and np.linalg.norm(motion.root_pos[-1] - plan.root_pos[-1]) < 0.25
    assert abs(motion.root_wxyz[-1] @ plan.root_wxyz[-1]) > 0.99
    measures = audit(trials.robot, motion)
    assert measures.beyond_limit.max() <= 0 and measures.penetration.max() < 0.005


def test_standing_and_walking_are_both_attractors(quick):
    assert quick.start_and_stop(seed=5)[0]


def test_with_human_parameters_a_larger_tilt_is_followed_less(quick):
    assert np.abs(np.fft.rfft(ternary_rates()))[::2].max() < 1e-9  # the sequence has only odd harmonics
    small, large = (sway_response(quick, degrees, np.array([0.15, 1.35])) for degrees in (1, 4))
    assert abs(small[0]) > 1.3 * abs(large[0]) and abs(small[0]) > 2 * abs(small[1])


def test_a_gait_must_have_the_lower_body(tmp_path):
    (tmp_path / "a.score.json").write_text(walk(2).to_text().replace(GAIT_PART, "arms"))
    with pytest.raises(InputError, match="foot_contacts"):
        Score.load(tmp_path / "a.score.json")


def test_the_bench_command(kinemime, tmp_path):
    result = kinemime(
        "bench", "balance", "--trial", "walk", "--driver", ENGINES[-1], "--json", cwd=tmp_path, check=True
    )
    assert [trial["met"] for trial in json.loads(result.stdout)["trials"]] == [True]
    assert "<polyline" in (tmp_path / "balance.html").read_text("utf-8")
    refused = kinemime("bench", "balance", "--robot", "adonis", cwd=tmp_path)
    assert refused.returncode == 2 and "adonis-biped" in refused.stderr


def test_it_says_how_much_of_a_path_it_covered(quick):
    score = walk(3, speed=2.5)
    plan = perform(score, quick.robot)
    motion = perform(score, quick.robot, simulate=True, driver=quick.driver)
    note = motion.notes[0]
    share = 100 * np.ptp(motion.root_pos[:, 0]) / np.ptp(plan.root_pos[:, 0])
    assert motion.fell_at is None and int(re.search(r"covered (\d+)%", note)[1]) == pytest.approx(share, abs=3)


def test_it_takes_more_steps_than_the_performer_to_keep_up(quick):
    target = score_target(walk(6, speed=0.7, frequency=1.2))
    simulation = quick.simulation()
    motion = run(simulation, replace(target, gait=IN_STEP * (target.gait > 0)), 8)
    assert motion.fell_at is None and simulation.steps > 6 * 1.2 + 1
    assert np.ptp(motion.root_pos[:, 0]) > 0.75 * 6 * 0.7 * 0.86


def test_it_says_when_it_did_not_jump_or_hold_a_leg_up(quick):
    time = np.arange(0, 3.01, 0.1)
    values = np.tile(REST, (len(time), 1))
    left = CHANNELS.index("foot_contacts.left")
    values[3:7, left : left + 2] = 0
    values[12:28, left + 1] = 0
    notes = simulate(quick.robot, Target.from_features(time, values), driver=quick.driver).notes
    assert len(notes) == 2 and "0.3-0.6 s" in notes[0] and "right leg up at 1.2-2.7 s" in notes[1]


def test_no_predictor_acts_together_with_a_person(monkeypatch):
    person = SimpleNamespace(balance=lambda: BalanceSettings(0.1, "learned"))
    monkeypatch.setattr("kinemime.robots.balance.person.Person.load", lambda path: person)
    assert conditions_from(None, 0, 0, 50, True, "person.toml").balance == BalanceSettings(0.1 + 0.05, "none")
