from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinemime.motion.body import Motion
from kinemime.motion.channels import ARM, HEAD, LEG, REST
from kinemime.motion.features import extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.target import Target
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.comparison import compare_motions
from kinemime.robots.retarget import retarget
from kinemime.robots.robot import Robot

turns = st.tuples(*[st.floats(-0.8, 0.8)] * 3)


def test_size_place_heading_and_rate_make_no_difference(waving):
    other = waving(fps=100)
    moved = 0.6 * other.positions @ Rotation.from_euler("z", 2.5).as_matrix() + (3, -4, 0)
    facts = Assessment(waving(), replace(other, positions=moved)).facts()
    assert (facts["level"], facts["lag_seconds"]) == ("clean", 0)
    assert max(errors["max"] for errors in facts["limb_error_degrees"].values()) < 0.1
    assert len(facts["limb_error_degrees"]) == 12


def test_lag_is_found_and_removed(waving):
    comparison = compare_motions(waving(), waving(late=0.1))
    assert comparison.lag == pytest.approx(0.1)
    assert comparison.arm_error > 1 and comparison.arm_error_without_lag < 0.01


@given(turns, turns)
def test_head_error_is_the_angle_between_two_rotations(a, b):
    values = np.tile(REST, (2, 1))
    values[:, HEAD : HEAD + 3] = a, b
    first, second = (mannequin_motion(np.zeros(1), row[None]) for row in values)
    expected = np.degrees((Rotation.from_rotvec(a).inv() * Rotation.from_rotvec(b)).magnitude())
    assert compare_motions(first, second).errors["head"][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("channel", "limb"), [(ARM[0] + 2, "left forearm"), (LEG[1] + 2, "right shin")])
def test_the_verdict_names_the_limb_and_the_seconds(waving, channel, limb):
    def bend(time, values):
        values[(time >= 1) & (time <= 2), channel] += np.radians(25)

    (finding,) = Assessment(waving(), waving(change=bend)).findings
    assert (finding.start, finding.end, finding.text) == (1, 2, f"Off at worst: {limb} 25°.")


def test_what_is_unseen_is_not_called_clean(waving):
    motion = waving()
    confidence = motion.confidence.copy()
    confidence[30:61, motion.joints.index("left_elbow")] = 0
    (finding,) = Assessment(replace(motion, confidence=confidence), motion).findings
    assert (finding.start, finding.end, finding.text) == (1, 2, "Left arm is not seen.")
    lone = Motion.of(motion.time, {"head": motion.path("head")})
    assert Assessment(lone, motion).facts()["level"] == "look"


def test_a_fall_or_one_frame_past_a_limit_is_unsafe(waving):
    robot, motion = Robot.load("adonis"), waving()
    planned = retarget(robot, Target.from_features(motion.time, extract_features(motion).values))
    assert Assessment(motion, (robot, planned)).level == "clean"
    assert Assessment(motion, (robot, replace(planned, fell_at=1.5))).headline == "The robot falls at 1.5 s."
    joint = robot.anatomy.neck_joints[0]
    planned.joint_pos[60, joint] = robot.upper[joint] + np.radians(3)
    facts = Assessment(motion, (robot, planned)).facts()
    assert (facts["level"], facts["frames_past_limit"], facts["frames_too_fast"]) == ("unsafe", 1, 2)
    text = f"{robot.joint_names[joint]} is 3.0° past its range."
    assert {"start": 2, "end": 2, "level": "unsafe", "text": text} in facts["findings"]


def test_a_dragged_foot_is_found(waving):
    robot, motion = Robot.load("adonis-biped"), waving()
    planned = retarget(robot, Target.from_features(motion.time, extract_features(motion).values))
    planned.root_pos[:, 0] += 0.2 * np.clip(motion.time - 3, 0, 1)
    found = {finding.text: finding.start for finding in Assessment(motion, (robot, planned)).findings}
    assert found["Left foot slides 20 cm."] == pytest.approx(3, abs=0.05)


def test_a_foot_that_pivots_on_its_toes_does_not_slide(waving):
    robot, motion = Robot.load("adonis-biped"), waving()
    planned = retarget(robot, Target.from_features(motion.time, extract_features(motion).values))
    leg = robot.anatomy.legs[0]
    poses = robot.link_poses(planned.joint_pos[0], planned.root_pos[0], planned.root_wxyz[0])
    toes = leg.tip.place(poses) + leg.tip.rotation(poses)[:, 0] * leg.tip_size[0] / 2
    turns = Rotation.from_rotvec(np.outer(0.3 * motion.time, (0, 0, 1)))
    wxyz = (turns * Rotation.from_quat(planned.root_wxyz, scalar_first=True)).as_quat(scalar_first=True)
    turned = replace(planned, root_pos=toes + turns.apply(planned.root_pos - toes), root_wxyz=wxyz)
    sliding = {
        finding.text.split()[0] for finding in Assessment(motion, (robot, turned)).findings if "slides" in finding.text
    }
    assert sliding == {"Right"}


def test_an_arm_recorded_alone_is_compared(waving):
    motion = waving()
    arm = Motion.of(motion.time, {name: motion.path(name) for name in ("right_shoulder", "right_elbow", "right_wrist")})
    comparison = compare_motions(arm, motion)
    assert list(comparison.errors) == ["right_upper_arm", "right_forearm"] and comparison.arm_error < 0.01


def test_a_still_body_has_no_lag():
    still = mannequin_motion(np.arange(60) / 30, np.tile(REST, (60, 1)))
    assert compare_motions(still, still).lag is None
