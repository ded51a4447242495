"""A robot as a performer: its motion as body joints, to compare with a person's or for another robot to imitate."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import SIDE_SIGNS
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.robot import Robot

CHUNK_FRAMES = 1024  # frames whose link poses are held at once


def joint_positions(robot: Robot, motion: RobotMotion) -> Array:
    """(frames, joints) radians in the robot's order. Joints that the motion lacks rest, or follow their leaders."""
    if motion.joint_names == robot.joint_names:
        return motion.joint_pos
    if not set(motion.joint_names) & set(robot.joint_names):
        raise InputError(f"This motion has none of {robot.name}'s joints. Name the robot that it was made for.")
    joint_pos = np.tile(robot.rest, (len(motion), 1))
    joint_pos[:, [robot.joint_index(name) for name in motion.joint_names]] = motion.joint_pos
    given = np.isin(robot.joint_names, motion.joint_names)
    return np.where(given, joint_pos, robot.with_mimics(joint_pos))


def body_motion(robot: Robot, motion: RobotMotion) -> Motion:
    """The robot's motion as a person's joints, in metres in the world frame.

    Shoulders and hips are placed so that the torso frame which they span is the torso link's.
    """
    joint_pos = joint_positions(robot, motion)
    spans = [slice(start, start + CHUNK_FRAMES) for start in range(0, len(motion), CHUNK_FRAMES)]
    chunks = [
        _body_joints(robot, robot.link_poses(joint_pos[s], motion.root_pos[s], motion.root_wxyz[s])) for s in spans
    ]
    return Motion.of(motion.time, {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]})


def _body_joints(robot: Robot, poses: Array) -> dict[str, Array]:
    anatomy = robot.anatomy
    zero = robot.zero_pose.poses
    arm_length = np.mean([sum(arm.lengths) for arm in anatomy.arms if arm])
    torso, pelvis, head = (frame.rotation(poses) for frame in (anatomy.torso, anatomy.pelvis, anatomy.head))
    hips = anatomy.pelvis.place(poses)
    shoulders = anatomy.torso.place(poses)
    if anatomy.legs:
        height = (anatomy.torso.place(zero) - anatomy.pelvis.place(zero)) @ anatomy.base_axes[:, 2]
    else:
        height = 0.9 * arm_length
        upright = anatomy.torso.place(zero) - height * anatomy.base_axes[:, 2]
        hips = poses[:, 0, :3, :3] @ upright + poses[:, 0, :3, 3]
    # A person's torso turns about the hips. A robot's turns about its waist, so the upper body is moved to match.
    neck = hips + height * torso[..., 2]
    skull = anatomy.head.place(poses) + neck - shoulders
    points = {
        "pelvis": hips,
        "waist": hips + 0.2 * height * pelvis[..., 2],
        "chest": hips + 0.7 * height * torso[..., 2],
        "neck": neck + 0.1 * arm_length * torso[..., 2],
        "head": skull,
        "nose": skull + 0.18 * arm_length * head[..., 0],
    }
    for side, sign, arm in zip(SIDES, SIDE_SIGNS, anatomy.arms, strict=True):
        points[f"{side}_ear"] = skull + 0.14 * arm_length * sign * head[..., 1]
        points[f"{side}_hip"] = hips + 0.16 * arm_length * sign * pelvis[..., 1]
        width = abs((arm.root.place(zero) - anatomy.torso.place(zero)) @ anatomy.base_axes[:, 1]) if arm else 0
        shoulder = neck + (width or 0.3 * arm_length) * sign * torso[..., 1]
        points[f"{side}_shoulder"] = shoulder
        if arm:
            root, middle, end = arm.landmarks(robot, poses)
            hand = arm.tip.rotation(poses)
            size = 0.16 * arm_length
            knuckles = end + shoulder - root + size * hand[..., 0]
            points |= {f"{side}_elbow": middle + shoulder - root, f"{side}_wrist": end + shoulder - root}
            points |= {f"{side}_hand": knuckles, f"{side}_index": knuckles + 0.4 * size * hand[..., 2]}
            points[f"{side}_pinky"] = knuckles - 0.4 * size * hand[..., 2]
    for side, leg in zip(SIDES, anatomy.legs, strict=False):
        knee = leg.middle.place(poses)
        ankle = leg.end.place(poses)
        foot = leg.tip.rotation(poses)
        sole = leg.tip.place(poses)
        sole += ((ankle - sole) * foot[..., 1]).sum(axis=-1, keepdims=True) * foot[..., 1]
        half = max(leg.tip_size[0], 0.2 * sum(leg.lengths)) / 2 * unit_rows_or_zero(foot[..., 0])
        offset = (leg.root.place(zero) - anatomy.pelvis.place(zero)) @ anatomy.base_axes
        hip = hips + np.einsum("fij,j->fi", pelvis, offset)
        points |= {f"{side}_hip": hip, f"{side}_knee": knee, f"{side}_ankle": ankle}
        points |= {f"{side}_foot": sole + 0.7 * half, f"{side}_heel": sole - half}
    return points
