"""Measures of a robot's motion, frame by frame: limits, speeds, self-penetration and feet."""

from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.embodiment import CHUNK_FRAMES, joint_positions
from kinemime.robots.robot import Robot
from kinemime.robots.robot.clearance import min_distances

# In the sole's length and width. A foot that pivots on one of these, or near it, does not slide.
_SOLE_POINTS = np.array([(x, y, 0.0) for x in (-0.5, -0.25, 0.0, 0.25, 0.5) for y in (-0.5, 0.0, 0.5)])


@dataclass(frozen=True, eq=False)
class Audit:
    time: Array  # (frames,)
    beyond_limit: Array  # (frames, joints), radians outside the joint's range; negative inside it
    speed_share: Array  # (frames, joints), the speed since the frame before, over the joint's limit
    penetration: Array  # (frames,), metres: the deepest overlap of two collision shapes, 0 if there is none
    sole_height: Array  # (frames, feet), metres from the floor to the foot's lowest point; no feet without legs
    sole_tilt: Array  # (frames, feet), radians from flat
    sole_speed: Array  # (frames, feet), m/s since the frame before of the sole's slowest point


def audit(robot: Robot, motion: RobotMotion) -> Audit:
    """Measure each frame of a motion against the robot's limits, its collision hulls and the floor at z = 0."""
    joint_pos = joint_positions(robot, motion)
    legs = robot.anatomy.legs
    zero = robot.zero_pose.poses
    sole_speeds = np.zeros((len(motion), len(legs)))
    seconds = np.diff(motion.time, prepend=-np.inf)[:, None]
    heights = np.empty((len(motion), len(legs)))
    tilts = np.empty((len(motion), len(legs)))
    for start in range(0, len(motion) if legs else 0, CHUNK_FRAMES):
        span = slice(max(start - 1, 0), start + CHUNK_FRAMES)  # a speed needs the frame before
        poses = robot.link_poses(joint_pos[span], motion.root_pos[span], motion.root_wxyz[span])
        for foot, leg in enumerate(legs):
            centre = leg.tip.place(poses)
            points = centre[:, :2, None] + leg.tip.rotation(poses)[:, :2] @ (_SOLE_POINTS * leg.tip_size).T
            steps = np.linalg.norm(np.diff(points, axis=0), axis=1).min(axis=1)
            sole_speeds[span, foot][1:] = steps / seconds[span, 0][1:]
            upward = leg.tip.rotation(poses)[:, 2]
            surface = (robot.zero_pose.points_beyond(leg.tip.link) - leg.tip.place(zero)) @ leg.tip.rotation(zero)
            heights[span, foot] = centre[:, 2] + (upward @ surface.T).min(axis=1)
            # A tipped foot may rest on its shell, where the collision shapes are only the sole's.
            row = poses[:, leg.tip.link, 2]
            shell = robot.collision_model["skin"][robot.collision_model["skin_link"] == leg.tip.link]
            shell_height = row[:, 3] + (row[:, :3] @ shell.T).min(axis=1, initial=np.inf)
            heights[span, foot] = np.minimum(heights[span, foot], shell_height.clip(0))
            tilts[span, foot] = np.arccos(upward[:, 2].clip(-1, 1))
    distances = min_distances(robot.numbering, robot.collision_model, robot.hull_pairs, joint_pos, 0.0)[1]
    return Audit(
        time=motion.time,
        beyond_limit=np.maximum(robot.lower - joint_pos, joint_pos - robot.upper),
        speed_share=np.abs(np.diff(joint_pos, axis=0, prepend=joint_pos[:1])) / seconds / robot.velocity,
        penetration=np.maximum(-distances, 0.0),
        sole_height=heights,
        sole_tilt=tilts,
        sole_speed=sole_speeds,
    )
