from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.channels import ARM, REST, SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees, arm_lag
from kinemime.motion.target import Target
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.performance import perform
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.audit import audit
from kinemime.robots.conditions import Conditions, Push
from kinemime.robots.control.fields import ForceField
from kinemime.robots.drivers.choice import SIMULATORS
from kinemime.robots.dynamics.measured import measured_motion
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot import Robot
from kinemime.robots.simulation import Simulation, simulate

on_each_engine = pytest.mark.parametrize("driver", [name for name in SIMULATORS if find_spec(name)])


@pytest.fixture(scope="module")
def adonis():
    return Robot.load("adonis")


def forearms_forward(seconds, **levels):
    time = np.arange(0, seconds, 0.02)
    values = np.tile(REST, (len(time), 1))
    values[:, SLICES["left_arm"]] = values[:, SLICES["right_arm"]] = (0.3, -1.0, 1.3, 0)
    target = Target.from_features(time, values)
    return replace(target, **{name: np.full_like(target.impedance, level) for name, level in levels.items()})


def displacement(robot, motion, link):
    path = robot.link_poses(motion.joint_pos)[:, robot.link_index(link), :3, 3]
    return np.linalg.norm(path - path[0], axis=1)


def assert_safe(robot, motion):
    measures = audit(robot, motion)
    assert measures.beyond_limit.max() <= 0 and measures.speed_share.max() <= 1
    assert (np.abs(motion.joint_vel) <= robot.velocity).all() and measures.penetration.max() < 0.005


@on_each_engine
@pytest.mark.parametrize("impedance", [0.0, 1.0])
def test_a_wave_is_followed_closely_and_on_time(adonis, driver, impedance):
    still = forearms_forward(3, impedance=impedance)
    values = still.values.copy()
    values[:, ARM[0] + 3] += 0.5 * np.sin(2 * np.pi * 1.5 * still.time)
    target = replace(Target.from_features(still.time, values), impedance=still.impedance)
    performer, robot = (
        mannequin_motion(target.time, values),
        body_motion(adonis, simulate(adonis, target, driver=driver)),
    )
    assert np.nanmean(arm_error_degrees(performer, robot)) < 1 and abs(arm_lag(performer, robot)) <= 0.005


@on_each_engine
@pytest.mark.parametrize("impedance", [0.0, 1.0])
def test_a_pushed_arm_gives_way_and_comes_back(adonis, driver, impedance):
    pushed = Conditions((Push(0.2, (0, 0, -30), 0.8, "left_forearm"),))
    motion = simulate(adonis, forearms_forward(2, impedance=impedance), driver=driver, conditions=pushed)
    moved = displacement(adonis, motion, "left_hand")
    assert 0.01 < moved.max() < 0.12 and moved[-1] < 0.001
    assert displacement(adonis, motion, "right_hand").max() < moved.max() / 3


def test_stiffness_sets_how_far_it_gives(adonis):
    pushed = Conditions((Push(0.1, (0, 0, -8), 2, "left_forearm"),))
    soft, firm = (
        displacement(adonis, simulate(adonis, forearms_forward(1.5, stiffness=k), conditions=pushed), "left_hand")[-1]
        for k in (0.4, 0.8)
    )
    assert soft / firm == pytest.approx(2, rel=0.15)


def test_force_fields_add_up(adonis):
    def elbow(*fields):
        return simulate(adonis, forearms_forward(1), fields=fields).joint_pos[-1, adonis.joint_index("left_elbow")]

    bent, straight = ForceField({"left_elbow": 2.6}, 10), ForceField({"left_elbow": 0.6}, 30)
    assert elbow(straight) < elbow(bent, straight) < elbow() < elbow(bent)
    assert elbow(bent, straight) == pytest.approx(elbow(ForceField({"left_elbow": 1.1}, 40)), abs=1e-6)


def test_the_repulsive_field_alone_keeps_a_hand_out_of_the_trunk(adonis):
    def deepest(repelled):
        inwards = ForceField({"left_shoulder_twist": -2.4, "left_elbow": 1.6, "left_shoulder_raise": 0.2}, 15)
        target, rows = forearms_forward(1.5, stiffness=0.05), []
        with Simulation(adonis, fields=[inwards]) as simulation:
            simulation.world.mechanism.__dict__["pairs"] = np.empty((0, 2), int)  # the engine lets parts pass
            if not repelled:
                simulation.controller.capsule_pairs = simulation.controller.capsule_pairs[:0]
            simulation.start(target, 0)
            for now in np.arange(0, 1.4, simulation.period):
                simulation.advance(simulation.control_step(target, now), now)
                rows.append(simulation.measure(now).numbers)
        return audit(adonis, measured_motion(np.array(rows), adonis.joint_names)).penetration.max()

    assert deepest(repelled=True) < 0.002 and deepest(repelled=False) > 0.02


@on_each_engine
def test_targets_beyond_its_reach_and_speed_break_no_limit(adonis, driver):
    time, rng = np.arange(0, 8, 0.02), np.random.default_rng(3)
    waves = np.sin(np.outer(time, rng.uniform(2, 7, len(REST))) + rng.uniform(0, 7, len(REST)))
    assert_safe(adonis, simulate(adonis, Target.from_features(time, REST + 1.2 * waves), driver=driver))


def test_any_frame_times_give_the_same_movement(adonis):
    target = forearms_forward(1)
    pushed = Conditions((Push(0.2, (200, 0, 0), 0.2),))
    sparse = Target.from_features(target.time[[0, 17, 18, 49]], target.values[:4])
    dense_motion, sparse_motion = (simulate(adonis, each, conditions=pushed) for each in (target, sparse))
    np.testing.assert_allclose(sparse_motion.joint_pos, dense_motion.joint_pos[[0, 17, 18, 49]], atol=1e-9)
    assert len(simulate(adonis, Target.from_features(target.time[:1], target.values[:1]))) == 1


@on_each_engine
@pytest.mark.parametrize("take", ["143_35.amc", "05_06.amc"])
def test_real_takes(adonis, data, driver, take):
    performer = load(data / "mocap/cmu" / take)
    motion = perform(transcribe(performer), adonis, simulate=True, driver=driver)
    assert np.nanmean(arm_error_degrees(performer, body_motion(adonis, motion))) < 6
    assert_safe(adonis, motion)


def test_bad_conditions_are_named(adonis):
    with pytest.raises(InputError, match="payload"):
        Conditions(payload=float("nan"))
    with pytest.raises(InputError, match="left_hand"):
        simulate(adonis, forearms_forward(1), conditions=Conditions((Push(0, (1, 0, 0), 1, "tail"),)))
    with pytest.raises(InputError, match="mujoco"):
        simulate(adonis, forearms_forward(1), driver="havok")
