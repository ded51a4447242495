from dataclasses import replace

import numpy as np
import pytest

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.motion.channels import HEADING, ROOT, SLICES
from kinemime.motion.features import extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.target import Target
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.robots.audit import audit
from kinemime.robots.embodiment import body_motion
from kinemime.robots.retarget import Retargeter, retarget
from kinemime.robots.retarget.easing import smoothstep_array
from kinemime.robots.robot import Robot
from kinemime.robots.robot.clearance import min_distances
from tests.robots.bodies import arm_error, arms, edited, later, movement, scale, walk, wandering
from tests.robots.bullet_oracle import penetration_in_pybullet

REAL = {"g1": "g1_29dof_rev_1_0.urdf", "talos": "talos_reduced.urdf"}
LEGGED = pytest.mark.parametrize("robot", ["adonis-biped", "g1", "talos"], indirect=True)
QUICK = pytest.mark.parametrize("robot", ["adonis", "adonis-biped", "g1"], indirect=True)


@pytest.fixture
def robot(request):
    name = getattr(request, "param", "adonis")
    return Robot.load(next((request.getfixturevalue("data") / "robots").rglob(REAL[name])) if name in REAL else name)


def offline(robot, target):
    return retarget(robot, target)


def frame_by_frame(robot, target, retargeter=None):
    retargeter, rows = retargeter or Retargeter(robot), []
    for time, values, presence in zip(target.time, target.values, target.presence, strict=True):
        retargeter.step(time, values, presence)
        rows.append(retargeter.out[0].copy())
    root_pos, root_wxyz, joint_pos, joint_vel = np.split(np.array(rows), [3, 7, 7 + len(robot.rest)], axis=1)
    motion = retarget(robot, later(target, -1))
    return replace(
        motion, time=target.time, joint_pos=joint_pos, joint_vel=joint_vel, root_pos=root_pos, root_wxyz=root_wxyz
    )


BOTH_WAYS = pytest.mark.parametrize("follow", [offline, frame_by_frame])


def assert_safe(robot, motion):
    measures = audit(robot, replace(motion, joint_pos=motion.joint_pos.round(6)))
    assert np.isfinite(motion.joint_pos).all() and np.isfinite(motion.root_pos).all()
    assert measures.beyond_limit.max() <= 0
    assert measures.speed_share.max() <= 1
    assert measures.penetration.max() < 0.003
    return measures


@QUICK
def test_the_starting_frame_does_not_matter(robot):
    target = walk()
    whole = retarget(robot, target).joint_pos
    for start in range(3, 143, 7):
        assert np.degrees(np.abs(retarget(robot, later(target, start)).joint_pos - whole[start:])[30:].max()) < 2


@pytest.mark.parametrize("robot", ["adonis", "g1"], indirect=True)
def test_a_real_walk_started_later(robot, data):
    take = load(data / "mocap/cmu/02_01.amc")
    target = Target.from_features(take.time, extract_features(take).values)
    whole = retarget(robot, target).joint_pos
    for start in range(7, 207, 10):
        assert np.degrees(np.abs(retarget(robot, later(target, start)).joint_pos - whole[start:])[60:].max()) < 2


@pytest.mark.parametrize("robot", ["adonis-biped"], indirect=True)
@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_turning_a_take_turns_only_the_root(robot, degrees):
    target, angle = walk(seconds=2), np.radians(degrees)
    turn, values = matrix_from_wxyz((np.cos(angle / 2), 0, 0, np.sin(angle / 2))), target.values.copy()
    values[:, ROOT : ROOT + 3] = values[:, ROOT : ROOT + 3] @ turn.T
    values[:, HEADING] += angle
    straight, turned = retarget(robot, target), retarget(robot, replace(target, values=values))
    assert np.allclose(turned.joint_pos, straight.joint_pos, atol=1e-4)
    assert np.allclose(turned.root_pos, straight.root_pos @ turn.T, atol=1e-4)


@QUICK
@BOTH_WAYS
@pytest.mark.parametrize("path", [(-2.6, 0.3), (-1.0, 2.6), (2.8, 0.8)])
def test_an_arm_comes_back_from_beyond_its_range(robot, follow, path):
    def away(time):
        return smoothstep_array(time) - smoothstep_array((time - 1.3) / 0.7)

    target = movement(
        3,
        left_arm__upper_forward=lambda t: path[0] * away(t),
        left_arm__upper_up=lambda t: -1.1 + (path[1] + 1.1) * away(t),
        left_arm__fore_forward=0.8,
    )
    motion = follow(robot, target)
    assert_safe(robot, motion)
    assert np.degrees(np.abs(motion.joint_pos[150] - follow(robot, later(target, 150)).joint_pos[0]).max()) < 2


@QUICK
@BOTH_WAYS
def test_a_held_pose_is_still_and_a_slow_wave_is_smooth(robot, follow):
    for pose in (arms(0, 0, 0, 0), arms(0, -1.7, 0, 0), arms(1.2, -1.0, 1.9, 0.2)):  # the last two press on the body
        assert np.degrees(np.ptp(follow(robot, movement(2, **pose)).joint_pos, axis=0).max()) < 0.1
    wave = follow(robot, movement(4, **arms(0.5, -0.3, 0.3, lambda t: 1.2 + 0.5 * np.sin(np.pi * t)))).joint_pos[30:]
    assert np.abs(np.diff(wave, 2, axis=0)).max() * 60**2 < 3 * 0.5 * np.pi**2


@BOTH_WAYS
def test_no_flip_at_a_straight_elbow_or_a_raised_arm(robot, follow):
    noisy_straight = arms(0.3, -0.5, lambda t: 0.05 * np.sin(9 * t), lambda t: 0.05 * np.cos(7 * t))
    raised_sideways = arms(0, lambda t: 0.1 - 1.45 * np.cos(np.pi * t / 2), 0.1, 0.1)
    raised_ahead = arms(lambda t: 1.45 * np.sin(np.pi * t / 4), lambda t: -1.45 * np.cos(np.pi * t / 4), 0.2, 0)
    for channels in (noisy_straight, raised_sideways, raised_ahead):
        target = movement(4, **channels)
        motion = follow(robot, target)
        assert np.abs(motion.joint_vel).max() < 4.5
        assert arm_error(robot, target, motion).max() < 5


@pytest.mark.parametrize("robot", ["adonis", "adonis-biped", "avatar", "g1", "talos"], indirect=True)
@BOTH_WAYS
def test_impossible_targets_stay_safe(robot, follow):
    pytest.importorskip("pybullet")
    target = wandering(10_000 / 60 if robot.name == "adonis" else 15, seed=1)
    motion = follow(robot, target)
    worst = assert_safe(robot, motion).penetration.argsort()[-10:]
    assert penetration_in_pybullet(robot, motion.joint_pos[[*worst, *range(0, 900, 30)]]).max() < 0.005


def test_a_start_outside_the_limits_returns_at_the_speed_limit(robot):
    start, elbow, retargeter = robot.rest.copy(), robot.joint_index("left_elbow"), Retargeter(robot)
    start[elbow] = robot.lower[elbow] - 0.3
    retargeter.start_from(start, time=-1 / 250)
    joint_pos = np.vstack([start, frame_by_frame(robot, movement(0.3, fps=250), retargeter).joint_pos])
    assert (np.abs(np.diff(joint_pos, axis=0)) * 250 <= robot.velocity).all()
    assert joint_pos[10:, elbow].min() >= robot.lower[elbow]


@pytest.mark.parametrize("robot", ["avatar", "g1"], indirect=True)
def test_with_no_presence_a_robot_takes_its_own_rest(robot):
    target = movement(0.5, **arms(1, 1, 1, 0), head__yaw=1, fingers__index=3)
    motion = retarget(robot, replace(target, presence=np.zeros_like(target.presence)))
    upper_body = [
        joint for joint in range(len(robot.rest)) if all(joint not in leg.joints for leg in robot.anatomy.legs)
    ]
    assert motion.joint_pos[-1, upper_body] == pytest.approx(robot.rest[upper_body], abs=0.03)


def test_a_robot_without_legs_stays_put(robot):
    target = walk(seconds=2)
    motion = retarget(robot, target)
    assert np.ptp(np.hstack([motion.root_pos, motion.root_wxyz]), axis=0).max() == 0
    assert arm_error(robot, target, motion).mean() < 1
    assert motion.notes == ()


@pytest.mark.parametrize("robot", ["adonis-biped", "avatar", "g1", "talos"], indirect=True)
@pytest.mark.parametrize("size", [0.7, 1.15])
def test_short_and_tall_performers_stand_on_the_floor(robot, size):
    swaying = movement(2, root__roll=lambda t: 0.04 * np.sin(3 * t), leg__thigh_forward=0.15, leg__shin_forward=-0.3)
    person = mannequin_motion(swaying.time, swaying.values)
    features = extract_features(replace(person, positions=person.positions * size))
    assert (
        np.abs(audit(robot, retarget(robot, Target.from_features(person.time, features.values))).sole_height).max()
        < 0.005
    )


@pytest.mark.parametrize("pace", [0.6, 1.4])
def test_planted_feet_stay_put_on_short_legs(tmp_path, pace):
    robot, target = Robot.load(edited(tmp_path, lambda urdf: scale(urdf, 0.55, ("thigh", "shin")))), walk(pace)
    motion = retarget(robot, target)
    measures, down = assert_safe(robot, motion), target.values[:, SLICES["foot_contacts"]] > 0.5
    down[1:] &= down[:-1].copy()
    assert measures.sole_speed[down].mean() < 0.01
    assert np.abs(measures.sole_height[down]).max() < 0.005
    assert np.degrees(measures.sole_tilt[down]).max() < 1
    assert measures.sole_height.max() > 0.03
    assert motion.root_pos[-1, 0] == pytest.approx(target.values[-1, ROOT] * 0.55 * 0.86, rel=0.05)


@LEGGED
def test_a_jump_leaves_the_floor(robot):
    def flight(time):
        return np.maximum(0.3 - 5 * (time - 1) ** 2, 0)

    target = movement(
        2,
        root__z=lambda t: 1 + flight(t),
        contacts__left=lambda t: flight(t) == 0,
        contacts__right=lambda t: flight(t) == 0,
    )
    heights = audit(robot, retarget(robot, target)).sole_height
    assert heights[60].min() > 0.2 * sum(robot.anatomy.legs[0].lengths)
    assert np.abs(heights[[0, -1]]).max() < 0.002


@LEGGED
def test_lying_down_does_not_go_through_the_floor(robot):
    def down(time):
        return smoothstep_array(time / 2)

    falling = {f"{part}__pitch": lambda t: -1.5 * down(t) for part in ("root", "trunk", "left_foot", "right_foot")}
    lifted = {f"contacts__{side}": lambda t: t < 0.3 for side in ("left", "right")}
    motion = retarget(robot, movement(3, root__z=lambda t: 1 - 1.05 * down(t), **falling, **lifted))
    poses = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
    heights = [
        (poses[:, s.link, 2, :3] @ s.triangles()[0][::3].T).min(axis=1) + poses[:, s.link, 2, 3]
        for s in robot.collision_shapes
    ]
    assert np.min(heights) > -0.005
    assert motion.root_pos[-1, 2] < 0.3


@pytest.mark.parametrize("robot", ["adonis", "g1", "talos"], indirect=True)
def test_hands_that_clap_meet(robot):
    distances = []
    for together in (0.0, 1.0):
        motion = retarget(
            robot,
            movement(
                0.5,
                **arms(1.15, -0.75, 0.75 + 0.3 * (robot.name == "adonis"), 0.35),
                hand__twist=1.2,
                contacts__together=together,
            ),
        )
        hands = [robot.carries[arm.tip.link, robot.collision_model["hull_link"]] for arm in robot.anatomy.arms]
        pairs = np.argwhere(np.outer(*hands))
        distances.append(
            min_distances(robot.numbering, robot.collision_model, pairs, motion.joint_pos[-1:], 1.0)[0].min()
        )
    assert distances[0] > 0.02
    assert 0 < distances[1] < (0.025 if robot.name == "talos" else 0.015)  # TALOS's shoulders meet its chest first


@pytest.mark.parametrize("robot", ["avatar"], indirect=True)
def test_each_finger_curls_alone_towards_the_palm(robot):
    for side, sign in (("left", 1), ("right", -1)):
        for finger in ("thumb", "index", "middle", "ring", "pinky"):
            flat, curled = (
                retarget(robot, movement(0.05, **{f"{side}_fingers__{finger}": curl})) for curl in (0.0, 1.8)
            )
            moved = np.flatnonzero(np.abs(curled.joint_pos[-1] - flat.joint_pos[-1]) > 0.05)
            assert {robot.joint_names[joint][:-2] for joint in moved} == {f"{side}_{finger}"}
            poses = robot.link_poses(curled.joint_pos[-1])
            in_hand = (
                np.linalg.inv(poses[robot.link_index(f"{side}_hand")])
                @ poses[robot.link_index(f"{side}_{finger}_3_link")]
            )
            assert sign * in_hand[1, 3] < -0.015


def test_retiming_slows_only_the_fast_passage(tmp_path):
    def slow_down(urdf):
        for limit in urdf.iter("limit"):
            limit.set("velocity", "2")

    robot = Robot.load(edited(tmp_path, slow_down, "adonis"))
    target = movement(
        3, arm__upper_up=lambda t: -1.2 + 2 * (smoothstep_array((t - 1.2) / 0.4) - smoothstep_array((t - 1.6) / 0.4))
    )
    clipped, retimed = retarget(robot, target), retarget(robot, target, retime=True)
    assert_safe(robot, clipped)
    assert_safe(robot, retimed)
    assert np.ptp(retimed.joint_pos, axis=0).max() > 1.9 > np.ptp(clipped.joint_pos, axis=0).max()
    assert np.allclose(retimed.score_time[:40], retimed.time[:40], atol=1e-3)
    assert np.allclose(np.diff(retimed.time), 1 / 60)
    assert retimed.score_time[-1] == pytest.approx(target.time[-1])


@pytest.mark.parametrize("robot", ["adonis", "adonis-biped", "g1"], indirect=True)
def test_a_robot_imitates_itself(robot):
    first = retarget(robot, wandering(2, seed=5, size=0.15))
    second = retarget(robot, Target.from_features(first.time, extract_features(body_motion(robot, first)).values))
    upper_body = [*robot.anatomy.neck_joints, *(joint for arm in robot.anatomy.arms for joint in arm.joints)]
    assert np.degrees(np.abs(first.joint_pos - second.joint_pos)[:, upper_body].mean()) < 2.5


@pytest.mark.parametrize("robot", ["adonis-biped", "avatar"], indirect=True)
@pytest.mark.parametrize(("frames", "fps"), [(1, 30), (2, 30), (3, 1000), (8, 2)])
def test_very_short_and_very_sparse_takes(robot, frames, fps):
    motion = retarget(robot, wandering(frames / fps, seed=0, fps=fps, size=0.3), retime=True)
    assert len(motion) >= frames
    assert_safe(robot, motion)


def test_an_arm_with_no_twist_and_no_limits_hangs_while_it_walks(tmp_path):
    def as_op3(urdf):
        for side in ("left", "right"):
            urdf.find(f"joint[@name='{side}_shoulder_twist']").set("type", "fixed")
            for name, axis in (("shoulder_raise", "0 1 0"), ("shoulder_sweep", "1 0 0"), ("elbow", "1 0 0")):
                joint = urdf.find(f"joint[@name='{side}_{name}']")
                joint.set("type", "continuous")
                joint.find("axis").set("xyz", axis)

    robot = Robot.load(edited(tmp_path, as_op3, "adonis"))
    target = movement(
        3,
        arm__upper_forward=lambda time: 0.5 * np.sin(5 * time),
        arm__fore_forward=0.4,
        arm__fore_up=lambda time: 0.4 * np.sin(3 * time),
    )
    body = body_motion(robot, retarget(robot, target))
    assert np.abs(robot.rest).max() < 1
    for side in ("left", "right"):
        assert (body.path(f"{side}_shoulder") - body.path(f"{side}_elbow"))[:, 2].min() > 0.2
