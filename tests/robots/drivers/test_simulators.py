"""What every simulator must do."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from kinemime.common.errors import InputError, KinemimeError
from kinemime.robots.audit import audit
from kinemime.robots.drivers.choice import SIMULATORS, simulator_class
from kinemime.robots.dynamics.interface import Command
from kinemime.robots.dynamics.measured import Measured, measured_motion
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import Dynamics
from kinemime.robots.robot import Robot

pytestmark = pytest.mark.parametrize("name", [name for name in SIMULATORS if find_spec(name)])


@pytest.fixture
def driver(name):
    with simulator_class(name)(Mechanism.of(Robot.load("adonis"))) as driver:
        yield driver


def model_of(driver):
    dynamics = Dynamics(driver.mechanism)
    dynamics.update(driver.position, driver.velocity, driver.base[3:7].copy(), np.zeros(3))
    return dynamics


def torques(driver, torque):
    zero = np.zeros(len(driver.joint_names))
    return Command(driver.joint_names, zero, zero, zero + torque, zero, zero)


def run_holding(driver, steps, **extra):
    """Hold every joint at rest, but for those that get a torque. Returns the motion."""
    rows, loose = [], [driver.joint_names.index(joint) for joint in extra]
    for step in range(steps):
        model, wanted = model_of(driver), 400 * (driver.mechanism.rest - driver.position) - 40 * driver.velocity
        wanted[loose] = -10 * driver.velocity[loose]
        torque = model.inertia[6:, 6:] @ wanted + model.bias[6:]
        torque[loose] += list(extra.values())
        driver.send(torques(driver, torque))
        rows.append(Measured.of(step * driver.period, False, driver.base[:7], driver.position, driver.velocity).numbers)
    return measured_motion(np.array(rows), driver.joint_names)


def test_gravity_and_torques_accelerate_it_as_our_dynamics_say(driver):
    model, torque = model_of(driver), np.random.default_rng(0).uniform(-1, 1, len(driver.joint_names))
    driver.send(torques(driver, torque))
    expected = np.linalg.solve(model.inertia[6:, 6:], torque - model.bias[6:])
    np.testing.assert_allclose(driver.velocity / driver.period, expected, rtol=1e-3, atol=1e-2)


def test_a_limp_robot_slumps_with_its_feet_fixed(driver):
    start = driver.base.copy()
    driver.pushes["torso"] = (5.0, 0.0, 0.0)
    for _ in range(400):
        driver.send(torques(driver, 0.0))
    assert np.abs(driver.position[:3]).max() > 0.8
    np.testing.assert_allclose(driver.base, start, atol=1e-5)


def test_send_returns_what_went_out_by_name(driver):
    one = np.ones(2)
    sent = driver.send(Command(("right_elbow", "neck_yaw"), 9 * one, 0 * one, np.array([1e3, -1.0]), 0 * one, 0 * one))
    assert sent.joint_names == ("right_elbow", "neck_yaw")
    robot, state = driver.mechanism.robot, driver.read()
    elbow = robot.joint_index("right_elbow")
    assert sent.torque.tolist() == [robot.effort[elbow], -1] and sent.position[0] == robot.upper[elbow]
    measured = dict(zip(state.joint_names, state.torque, strict=True))
    assert measured["right_elbow"] == pytest.approx(robot.effort[elbow], abs=0.3) and abs(measured["left_elbow"]) < 0.3


def test_bad_commands_are_refused(driver):
    with pytest.raises(InputError, match="not finite"):
        driver.send(torques(driver, np.nan))
    with pytest.raises(InputError, match="left_elbow"):
        driver.send(replace(torques(driver, 0.0), joint_names=("tail", *driver.joint_names[1:])))
    driver.stop()
    with pytest.raises(KinemimeError, match="not connected"):
        driver.send(torques(driver, 0.0))


def test_joints_stop_at_their_limits(driver):
    motion = run_holding(driver, 300, neck_yaw=1.0)
    robot = driver.mechanism.robot
    assert (
        -0.01
        < motion.joint_pos[-1, driver.joint_names.index("neck_yaw")] - robot.upper[robot.joint_index("neck_yaw")]
        <= 0
    )


def test_an_arm_cannot_pass_through_the_body(driver):
    driver.pushes["left_hand"] = (0.0, -60.0, 0.0)
    motion = run_holding(driver, 200, left_shoulder_sweep=0.0, left_shoulder_raise=0.0)
    robot = driver.mechanism.robot
    hand = robot.link_poses(motion.joint_pos[-1, np.argsort(driver.mechanism.joints)])[robot.link_index("left_hand")]
    assert 0.0 < hand[1, 3] < 0.22 and audit(robot, motion).penetration[-1] < 0.003


def test_an_outside_force_acts_where_it_is_put(driver):
    robot, force = driver.mechanism.robot, np.array([20.0, -10.0, 5.0])
    link = robot.link_index("left_forearm")

    def middle(angles):
        return (robot.link_poses(angles[np.argsort(driver.mechanism.joints)])[link] @ [*robot.centre_of_mass[link], 1])[
            :3
        ]

    jacobian = (
        np.array([middle(driver.position + nudge) - middle(driver.position) for nudge in 1e-6 * np.eye(20)]) / 1e-6
    )
    driver.pushes["left_forearm"] = tuple(force)
    driver.send(torques(driver, model_of(driver).bias[6:] - jacobian @ force))
    assert np.abs(driver.velocity).max() < 1e-3


def test_the_inertial_sensor_feels_the_floor_tilt(driver):
    for step in range(400):
        driver.tilt = (min(step / 2000, 0.1), 0.0)
        run_holding(driver, 1)
    state = driver.read()
    assert 2 * np.arcsin(state.base_wxyz[2]) == pytest.approx(0.1, abs=0.003)
    assert state.accelerometer == pytest.approx(9.81 * np.array([-np.sin(0.1), 0, np.cos(0.1)]), abs=0.25)


def test_the_engine_prints_nothing(name, tmp_path):
    script = (
        "from kinemime.robots.dynamics.mechanism import Mechanism, Robot\n"
        "from kinemime.robots.drivers.choice import simulator_class\n"
        f"with simulator_class({name!r})(Mechanism.of(Robot.load('adonis-biped'))) as driver: driver.read()"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path, check=True)
    assert (result.stdout, result.stderr, list(tmp_path.iterdir())) == (b"", b"", [])
