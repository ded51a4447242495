"""Measures of a robot's motion, frame by frame: limits, speeds, self-penetration and feet."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.record_template import RecordTemplate
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.embodiment import CHUNK_FRAMES, joint_positions
from kinemime.robots.robot import Robot
from kinemime.robots.robot.chain_records import KinematicChain
from kinemime.robots.robot.clearance import chain_distances, new_chain
from kinemime.robots.robot.tree import transformed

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
    sole_speeds = np.zeros((len(motion), len(legs)))
    seconds = np.diff(motion.time, prepend=-np.inf)[:, None]
    heights = np.empty((len(motion), len(legs)))
    tilts = np.empty((len(motion), len(legs)))
    for start in range(0, len(motion) if legs else 0, CHUNK_FRAMES):
        span = slice(max(start - 1, 0), start + CHUNK_FRAMES)  # a speed needs the frame before
        poses = robot.link_poses(joint_pos[span], motion.root_pos[span], motion.root_wxyz[span])
        for foot, (leg, shape) in enumerate(zip(legs, _foot_shapes(robot), strict=True)):
            x, y, z = poses[:, leg.tip.link, :3].swapaxes(0, 1)
            squared_steps = sum(np.square(shape.sole @ np.diff(row, axis=0).T) for row in (x, y))
            sole_speeds[span, foot][1:] = np.sqrt(np.min(squared_steps, axis=0)) / seconds[span, 0][1:]
            # A tipped foot may rest on its shell, where the collision shapes are only the sole's.
            shell_height = (shape.shell @ z.T).min(axis=0, initial=np.inf)
            heights[span, foot] = np.minimum((shape.surface @ z.T).min(axis=0), shell_height.clip(0))
            tilts[span, foot] = np.arccos((z[:, :3] @ leg.tip.axes[:, 2]).clip(-1, 1))
    distances = chain_distances(_chain(robot).copy(), robot.numbering.angles(joint_pos), 0.0)[1]
    return Audit(
        time=motion.time,
        beyond_limit=np.maximum(robot.lower - joint_pos, joint_pos - robot.upper),
        speed_share=np.abs(np.diff(joint_pos, axis=0, prepend=joint_pos[:1])) / seconds / robot.velocity,
        penetration=np.maximum(-distances, 0.0),
        sole_height=heights,
        sole_tilt=tilts,
        sole_speed=sole_speeds,
    )


class _FootShape(NamedTuple):
    """Points in the foot's link, as rows of (x, y, z, 1)."""

    sole: Array
    surface: Array  # of its collision shapes
    shell: Array  # of its visual ones


@lru_cache(maxsize=8)
def _foot_shapes(robot: Robot) -> list[_FootShape]:
    shapes = []
    for leg in robot.anatomy.legs:
        link = leg.tip.link
        sole = leg.tip.position + (_SOLE_POINTS * leg.tip_size) @ leg.tip.axes.T
        surface = transformed(np.linalg.inv(robot.zero_pose.poses[link]), robot.zero_pose.points_beyond(link))
        shell = robot.collision_model["skin"][robot.collision_model["skin_link"] == link]
        shapes.append(_FootShape(*(np.insert(points, 3, 1.0, axis=1) for points in (sole, surface, shell))))
    return shapes


@lru_cache(maxsize=8)
def _chain(robot: Robot) -> RecordTemplate[KinematicChain]:
    return RecordTemplate(new_chain(robot.numbering, robot.collision_model, robot.hull_pairs))
