"""The cases of `test_retarget.py` again, but the whole way: from a file, through its score."""

from dataclasses import replace

import numpy as np
import pytest

from kinemime import Robot, load, perform, transcribe
from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.motion.channels import SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.robots.audit import audit
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot.description import robot_facts
from tests.robots.bodies import arms, disguise, edited, later, movement, scale, walk


@pytest.fixture
def converted(tmp_path):
    def convert(target, robot, change=lambda positions: positions, **options):
        person = mannequin_motion(target.time, target.values)
        write_pose_table(replace(person, positions=change(person.positions)), tmp_path / "take.pose.csv")
        return perform(transcribe(load(tmp_path / "take.pose.csv"), **options), robot)

    return convert


def test_with_no_tolerance_the_starting_frame_does_not_matter(converted):
    target = walk(seconds=4, fps=30)
    whole = converted(target, "adonis-biped", tolerance_degrees=0).joint_pos
    for start in range(2, 62, 3):
        part = converted(later(target, start), "adonis-biped", tolerance_degrees=0).joint_pos
        assert np.degrees(np.abs(part - whole[start:])[15:].max()) < 2


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_turning_a_take_turns_only_the_root(converted, degrees):
    # At a pace whose steps fall on whole frames, all cuts are equally good, and rounding picks among them.
    target, half = walk(0.937, seconds=3), np.radians(degrees) / 2
    turn = matrix_from_wxyz((np.cos(half), 0, 0, np.sin(half)))
    straight, turned = converted(target, "adonis-biped"), converted(target, "adonis-biped", lambda each: each @ turn.T)
    assert np.degrees(np.abs(turned.joint_pos - straight.joint_pos).max()) < 0.5
    assert np.allclose(turned.root_pos, straight.root_pos @ turn.T, atol=0.005)


@pytest.mark.parametrize("robot", ["adonis", "adonis-biped"])
def test_a_held_pose_is_still_and_a_slow_wave_is_smooth(converted, robot):
    assert np.degrees(np.ptp(converted(movement(2, **arms(1, 0, 0.5, 0.5)), robot).joint_pos, axis=0).max()) < 0.1
    wave = converted(movement(6, **arms(0.5, -0.3, 0.3, lambda t: 1.2 + 0.5 * np.sin(np.pi * t))), robot).joint_pos
    assert np.abs(np.diff(wave[30:], 2, axis=0)).max() * 60**2 < 3 * 0.5 * np.pi**2


@pytest.mark.parametrize("name", ["adonis-biped", "avatar"])
@pytest.mark.parametrize("size", [0.7, 1.15])
def test_short_and_tall_performers_stand_on_the_floor(converted, name, size):
    swaying = movement(2, root__roll=lambda t: 0.04 * np.sin(3 * t), leg__thigh_forward=0.15, leg__shin_forward=-0.3)
    assert np.abs(audit(Robot.load(name), converted(swaying, name, lambda each: each * size)).sole_height).max() < 0.01


@pytest.mark.parametrize("pace", [0.6, 1.4])
def test_a_planted_foot_slides_under_2_cm_on_short_legs(converted, tmp_path, pace):
    robot, target = Robot.load(edited(tmp_path, lambda urdf: scale(urdf, 0.55, ("thigh", "shin")))), walk(pace)
    motion = converted(target, robot)
    poses = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
    for leg, down in zip(robot.anatomy.legs, target.values[:, SLICES["foot_contacts"]].T > 0.5, strict=True):
        stances = [rows for rows in np.split(np.arange(len(down)), np.flatnonzero(np.diff(down)) + 1) if down[rows[0]]]
        assert max(np.linalg.norm(np.ptp(leg.tip.place(poses)[rows, :2], axis=0)) for rows in stances) < 0.02


@pytest.mark.parametrize("pose", [arms(0, 0, 0, 0), arms(1.5, 0, 0, 0)], ids=["T-pose", "arms forward"])
def test_an_unknown_urdf_takes_plain_poses(converted, tmp_path, pose):
    robot, target = Robot.load(edited(tmp_path, lambda urdf: disguise(urdf, 7))), movement(1, **pose)
    done = body_motion(robot, converted(target, robot))
    assert arm_error_degrees(mannequin_motion(target.time, target.values), done).max() < 2


def test_a_robot_without_legs_follows_the_arms_and_says_what_it_leaves(converted):
    motion = converted(target := walk(seconds=2), robot := Robot.load())
    assert not np.ptp(np.hstack([motion.root_pos, motion.root_wxyz]), axis=0).any()
    assert arm_error_degrees(mannequin_motion(target.time, target.values), body_motion(robot, motion)).mean() < 5
    assert "no joints for a performer's legs" in robot_facts(robot)["notes"][-1]
