from dataclasses import replace

import numpy as np
import pytest

from kinemime import InputError, Robot
from kinemime.robots.real.preflight import preflight_check, retime_for_safety
from kinemime.robots.simulation import Simulation, simulate
from tests.robots.bodies import arms, movement
from tests.robots.safety.rig import FORWARD, with_safety

SWINGING = movement(6, **arms(1.2, lambda time: 0.7 * np.sin(6 * time) - 0.5, 0.5, 0.0))
REACHING = movement(3, **arms(1.3, lambda time: time / 2 - 1.4, 0.3, 0.0))
WALL = {"name": "wall", "low": (0.45, -2.0, 0.0), "high": (2.0, 2.0, 3.0)}


def poses_between(simulation, start, end):
    rows = []
    for now in np.arange(start, end, simulation.period).tolist():
        simulation.advance(simulation.control_step(SWINGING, now), now)
        rows.append(simulation.measure(now).joint_pos)
    return np.array(rows)


def test_a_stopped_biped_keeps_its_arms_still_and_its_balance_until_armed_again():
    robot = Robot.load("adonis-biped")
    shoulder = robot.joint_index("left_shoulder_raise")
    with Simulation(robot) as simulation:
        simulation.start(SWINGING, 0.0)
        assert np.ptp(poses_between(simulation, 0, 1.5)[:, shoulder]) > 0.3
        simulation.safety.halt()
        assert np.ptp(poses_between(simulation, 1.5, 3)[100:, shoulder]) < 0.02
        simulation.safety.interlock.arm(3.0, 5.0)
        assert np.ptp(poses_between(simulation, 3, 5.5)[:, shoulder]) > 0.3
        assert simulation.safety.interlock.mode == "following" and not simulation.fallen


def test_a_number_that_is_not_finite_never_reaches_a_simulator():
    with Simulation(Robot.load("adonis")) as simulation:
        simulation.start(FORWARD, 0.0)
        step = simulation.controller.step
        simulation.controller.step = lambda *given: replace(command := step(*given), torque=command.torque * np.nan)
        assert np.isfinite(simulation.control_step(FORWARD, 0.0).torque).all()
        assert simulation.safety.interlock.mode == "stopped" and "not finite" in simulation.safety.faults[0]


def test_a_simulator_keeps_out_of_a_profiles_boxes(tmp_path):
    robot = with_safety(tmp_path, keep_out=[WALL])
    motion = simulate(robot, REACHING)
    hand = robot.anatomy.arms[0].tip.place(robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz))
    assert 0.3 < hand[:, 0].max() < 0.43


def test_the_preflight_check_refuses_what_reaches_into_a_box_or_is_too_heavy(tmp_path):
    names = Robot.load("adonis").joint_names
    assert preflight_check(Robot.load("adonis"), names, REACHING) == []
    with pytest.raises(InputError, match=r"At [01]\.\d s, \w+_hand would reach into the keep-out box 'wall'"):
        preflight_check(with_safety(tmp_path, keep_out=[WALL]), names, REACHING)
    with pytest.raises(InputError, match="may give"):
        preflight_check(with_safety(tmp_path, torque_share=0.1), names, REACHING)


def test_the_preflight_check_says_what_is_too_fast_and_retiming_mends_that():
    robot, target = Robot.load("adonis"), SWINGING.rows(slice(120))
    assert "`retime=True`" in preflight_check(robot, robot.joint_names, target)[0]
    slowed = retime_for_safety(robot, robot.joint_names, target)
    assert preflight_check(robot, robot.joint_names, slowed) == [] and 2.5 < slowed.time[-1] < 10
