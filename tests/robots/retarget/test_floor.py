"""Takes on the floor, the whole way from a performer's joints, judged on the URDF's own shapes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinemime import Robot, perform, transcribe
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import PART_CHANNELS, SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.primitives.player import play
from kinemime.robots.audit import audit
from kinemime.robots.retarget import retarget
from kinemime.robots.retarget.easing import smoothstep_array
from tests.robots.bodies import arm_error, arms, edited, movement, scale, walk

# The (x, z) of the shoulder, elbow, wrist, hip, knee, ankle, heel and toes; what bears; and the links that are down.
POSES = {
    "all fours": (
        [(0.5, 0.58), (0.48, 0.3), (0.5, 0.04), (0, 0.48), (0, 0.05), (-0.42, 0.1), (-0.49, 0.15), (-0.52, 0.02)],
        {"left_knee", "right_knee", "left_hand", "right_hand"},
        [("hand",), ("thigh", "shin")],
    ),
    "sitting": (
        [(0, 0.6), (0.05, 0.33), (0.3, 0.3), (0, 0.1), (0.36, 0.33), (0.7, 0.08), (0.65, 0.02), (0.84, 0.02)],
        {"seat"},
        [("pelvis", "thigh"), ("foot",)],
    ),
    "kneeling": (
        [(0, 0.98), (0, 0.7), (0.05, 0.45), (0, 0.48), (0, 0.05), (-0.42, 0.08), (-0.46, 0.14), (-0.58, 0.02)],
        {"left_knee", "right_knee"},
        [("thigh", "shin"), ("foot",)],
    ),
}


@pytest.fixture(scope="module")
def robot():
    return Robot.load("adonis-biped")


def held(places):
    time = np.arange(20) / 30
    joints = dict(zip(("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "foot"), places, strict=True))
    points = {
        f"{side}_{joint}": np.tile((x, sign * (0.2 if index < 3 else 0.1), z), (len(time), 1))
        for side, sign in zip(SIDES, (1, -1), strict=True)
        for index, (joint, (x, z)) in enumerate(joints.items())
    }
    return Motion.of(time, points)


def performed(target):
    return mannequin_motion(target.time, target.values)


def lowest(robot, motion, words=("",)):
    """The (frames,) height of the links whose names hold one of the words."""
    poses = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
    every = (*robot.shapes, *robot.collision_shapes)
    shapes = [shape for shape in every if any(word in robot.link_names[shape.link] for word in words)]
    return np.min([(poses[:, s.link, 2, :3] @ s.triangles()[0].T).min(1) + poses[:, s.link, 2, 3] for s in shapes], 0)


@pytest.mark.parametrize("name", POSES)
def test_what_bears_weight_is_in_the_score_and_on_the_floor(robot, name):
    places, bearing, down = POSES[name]
    score = transcribe(held(places))
    levels = play(score, np.array([0.3])).values[0, SLICES["floor_contacts"]]
    assert {part for part, level in zip(PART_CHANNELS["floor_contacts"], levels, strict=True) if level} == bearing
    motion = perform(score, robot)
    assert lowest(robot, motion).min() > -0.012
    assert max(lowest(robot, motion, words).max() for words in down) < 0.01
    assert motion.root_pos[-1, 2] == pytest.approx(places[3][1], abs=0.06)
    assert np.ptp(motion.joint_pos, axis=0).max() < 0.01


def test_a_score_with_no_floor_contacts_still_sits_on_the_floor(robot):
    score = transcribe(held(POSES["sitting"][0]))
    motion = perform(replace(score, cues=tuple(cue for cue in score.cues if cue.part != "floor_contacts")), robot)
    assert np.abs(lowest(robot, motion)).max() < 0.012 and motion.root_pos[:, 2].max() < 0.16


def test_a_heel_rises_over_a_toe_that_stays_put(robot):
    def pitch(time):
        return 0.6 * smoothstep_array(time - 0.3)

    motion = retarget(robot, movement(1.6, 30, foot__pitch=pitch, root__z=lambda time: 1 + 0.13 * pitch(time)))
    leg = robot.anatomy.legs[0]
    poses = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
    toe = leg.tip.place(poses) + leg.tip.rotation(poses)[:, :, 0] * leg.tip_size[0] / 2
    assert audit(robot, motion).sole_tilt[-1] == pytest.approx(0.6, abs=0.1)
    assert np.ptp(toe, axis=0).max() < 0.015 and np.abs(lowest(robot, motion)).max() < 0.005
    assert np.abs(motion.joint_pos[:, leg.hinge]).max() < 0.2


def test_a_small_robot_s_jump_falls_with_gravity(tmp_path):
    def flight(time):
        return np.maximum(9.81 / 2 * (0.3**2 - (time - 1) ** 2), 0) / 0.86

    small = Robot.load(edited(tmp_path, lambda urdf: scale(urdf, 0.55, ("thigh", "shin"))))
    down = {f"contacts__{side}": lambda time: flight(time) == 0 for side in SIDES}
    height = retarget(small, movement(2, 30, root__z=lambda time: 1 + flight(time), **down)).root_pos[:, 2]
    assert np.diff(height[25:36], 2) * 30**2 == pytest.approx(-9.81, rel=0.1)


@pytest.mark.parametrize("fps", [10, 50, 120])
def test_the_frame_rate_does_not_change_the_motion(robot, fps):
    score = transcribe(performed(walk(seconds=2.5)))
    usual, other = (perform(score, robot, fps=each) for each in (30, fps))
    assert np.abs(other.joint_pos[:: fps // 10][:24] - usual.joint_pos[::3][:24]).max() < 0.01
    assert np.abs(other.root_pos[:: fps // 10][:24] - usual.root_pos[::3][:24]).max() < 0.002


def test_legs_that_are_never_seen_stand_evenly_and_still(robot):
    person = performed(movement(2, 30, root__roll=lambda time: 0.15 * np.sin(4 * time), arm__upper_up=np.sin))
    seen = [joint for joint in person.joints if not joint.endswith(("knee", "ankle", "foot", "heel"))]
    motion = perform(transcribe(Motion.of(person.time, {joint: person.path(joint) for joint in seen})), robot)
    left, right = (motion.joint_pos[:, leg.hinge] for leg in robot.anatomy.legs)
    measures = audit(robot, motion)
    assert np.abs(left - right).max() < 0.02 and np.ptp(left) < 0.02
    assert measures.sole_speed.max() < 0.005 and np.abs(measures.sole_height).max() < 0.003


def test_a_somersault_turns_evenly_at_any_frame_rate(robot):
    person = performed(movement(2, 30))
    angle = 2 * np.pi * smoothstep_array(person.time / 2)
    turns = Rotation.from_rotvec(angle[:, None] * (0.1, 1, 0)).as_matrix()
    positions = (person.positions - (0, 0, 1)) @ turns.transpose(0, 2, 1) + (0, 0, 1)
    positions[..., 2] += np.sin(angle / 2)[:, None]
    motion = perform(transcribe(replace(person, positions=positions)), robot, fps=90)
    pelvis = Rotation.from_quat(motion.root_wxyz, scalar_first=True)
    assert (pelvis[1:] * pelvis[:-1].inv()).magnitude().max() * 90 < 1.5 * np.diff(angle).max() * 30


@pytest.fixture(scope="module")
def g1(data):
    return Robot.load(next((data / "robots").rglob("g1_29dof_rev_1_0.urdf")))


@pytest.mark.parametrize("period", [1, 2, 4])
@pytest.mark.parametrize("forward", [-0.3, -0.2, -0.1, 0.1])
def test_an_arm_follows_down_from_above_its_shoulder_s_limit(g1, forward, period):
    def up(time):
        return 0.13 - 1.35 * np.cos(2 * np.pi * time / period)

    sweep = arms(forward, up, lambda time: 0.3 - 0.25 * up(time), lambda time: 0.35 + 0.2 * up(time))
    target = movement(2 * period, 30, **sweep)
    errors = arm_error(g1, target, retarget(g1, target))
    assert errors[up(target.time) < -0.3].max() < 10
    assert errors.max() < 45  # its shoulder's limit is 42° short of the top


def test_a_knee_rises_straight_ahead_past_a_closely_fitted_pelvis(g1):
    def raised(time):
        return 1.1 - 1.1 * np.cos(np.pi * time)

    channels = {"left_leg__thigh_forward": raised, "left_leg__shin_forward": lambda time: -0.8 * raised(time)}
    motion = retarget(g1, movement(2, 30, contacts__left=0, arm__upper_up=0, **channels))
    pitch, roll = (motion.joint_pos[:, g1.joint_names.index(f"left_hip_{axis}_joint")] for axis in ("pitch", "roll"))
    assert pitch.min() < -2
    assert np.abs(roll).max() < 0.2
    assert audit(g1, motion).penetration.max() < 0.001
