"""What the verdict forgives a robot, and what it does not."""

from xml.etree import ElementTree

import numpy as np
import pytest

from kinemime import Robot, convert_file, perform, transcribe
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.robots.feasibility.check import check_feasibility
from tests.robots.bodies import arms, edited, movement, walk
from tests.robots.retarget.test_floor import POSES, held

TALOS = "robots/talos/example-robot-data/robots/talos_data/robots/talos_reduced.urdf"


@pytest.fixture(scope="module")
def robot():
    return Robot.load("adonis-biped")


def performed(target):
    return mannequin_motion(target.time, target.values)


def arm_findings(robot, target):
    """With the left shoulder's first two joints 25 degrees out."""
    person = performed(target)
    plan = perform(transcribe(person), robot)
    plan.joint_pos[:, list(robot.anatomy.arms[0].root_joints[:2])] += np.radians(25)
    return [finding for finding in Assessment(person, (robot, plan)).findings if "left upper arm" in finding.text]


def test_an_arm_s_swing_is_forgiven_only_in_a_walk(robot):
    assert not arm_findings(robot, walk(seconds=3))
    assert arm_findings(robot, movement(3, 30, **arms(0, -1.3, 0.2, 0)))


def test_a_walk_is_clean_on_a_robot_whose_arms_cannot_swing_back(data, tmp_path):
    assert convert_file(data / "mocap/cmu/02_01.bvh", tmp_path / "a.npz", robot=data / TALOS).findings == []


@pytest.mark.parametrize(("take", "level"), [("cmu/02_01.bvh", "clean"), ("cmu/02_04.amc", "look")])
def test_a_balance_controller_may_time_a_walk_s_steps_but_not_leave_out_a_jump(data, tmp_path, take, level):
    g1 = next((data / "robots").rglob("g1_29dof_rev_1_0.urdf"))
    done = convert_file(data / "mocap" / take, tmp_path / "a.npz", robot=g1, simulate=True)
    assert done.level == level and not any("slides" in finding["text"] for finding in done.findings)


def test_a_body_that_is_too_thick_to_sit_low_is_told(robot, tmp_path):
    def add_cushion(urdf):
        box = '<collision><origin xyz="-0.1 0 -0.1"/><geometry><box size="0.1 0.1 0.3"/></geometry></collision>'
        urdf.find("link[@name='pelvis']").append(ElementTree.fromstring(box))

    person = held(POSES["sitting"][0])
    for body, is_told in ((robot, False), (Robot.load(edited(tmp_path, add_cushion)), True)):
        findings = Assessment(person, (body, perform(transcribe(person), body))).findings
        assert any("too thick" in finding.text for finding in findings) == is_told


def test_torque_is_checked_in_every_frame_and_only_against_stated_limits(robot, tmp_path):
    def forget_knees(urdf):
        for limit in urdf.findall("joint[@name='left_knee']/limit"):
            del limit.attrib["effort"]

    partial = Robot.load(edited(tmp_path, forget_knees))
    plan = perform(transcribe(performed(walk(seconds=2))), robot, fps=30)
    check = check_feasibility(partial, plan)
    left, right = (check.torque_share[:, leg.hinge] for leg in robot.anatomy.legs)
    assert np.array_equal(check.torque_time, plan.time) and not left.any() and right.max() > 0.05
