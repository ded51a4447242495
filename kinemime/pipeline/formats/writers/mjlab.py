"""The reference motion that mjlab's `MotionLoader` reads, as mjlab's own `csv_to_npz` would make it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.common.batch_geometry import wxyz_from_matrix
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.mujoco_layout import g1_layout, mujoco_layout
from kinemime.pipeline.formats.robot_layouts import MJLAB_FPS
from kinemime.pipeline.formats.writers.link_states import (
    frame_blocks,
    link_velocities,
    remove_sign_flips,
    root_velocities,
)
from kinemime.robots.robot.tree import Tree


def write_mjlab(motion: RobotMotion, robot: Tree, fps: float, path: Path, *, bodies: Sequence[int] = ()) -> list[str]:
    """Writes a motion that is sampled at `fps`, and returns notes for the user.

    `bodies` are the links that the trained model has as bodies, by default those that MuJoCo makes of a URDF.
    """
    layout = g1_layout(robot)
    if layout is None:
        layout = mujoco_layout(robot)
        layout = replace(layout, bodies=list(bodies) or layout.bodies)
    joint_names = [robot.joint_names[joint] for joint in layout.joints]
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(
            file,
            fps=[fps],
            joint_names=joint_names,
            body_names=[robot.link_names[link] for link in layout.bodies],
            joint_pos=motion.joint_pos.astype(np.float32)[:, layout.joints],
            joint_vel=motion.joint_vel.astype(np.float32)[:, layout.joints],
            **_body_states(motion, robot, layout.bodies),
        )
    notes = []
    if fps != MJLAB_FPS:
        notes.append(f"mjlab plays {MJLAB_FPS:g} frames a second whatever the file says. Set its rate to {fps:g} Hz.")
    if left_out := [name for name in robot.joint_names if name not in joint_names]:
        notes.append(f"mjlab's G1 has 29 joints, so its file leaves out {len(left_out)}, such as {left_out[0]}.")
    return notes


def _body_states(motion: RobotMotion, robot: Tree, bodies: list[int]) -> dict[str, Any]:
    """Each is of the body's own frame and not of its centre of mass, and is given in the world frame."""
    position, wxyz, linear, angular = (np.empty((len(motion), len(bodies), size), np.float32) for size in (3, 4, 3, 3))
    root_linear, root_angular = root_velocities(motion)
    for block in frame_blocks(motion):
        poses = robot.link_poses(motion.joint_pos[block], motion.root_pos[block], motion.root_wxyz[block])
        velocities = link_velocities(robot, poses, motion.joint_vel[block], root_linear[block], root_angular[block])
        position[block] = poses[..., :3, 3][:, bodies]
        wxyz[block] = wxyz_from_matrix(poses[:, bodies, :3, :3])
        linear[block], angular[block] = (each[:, bodies] for each in velocities)
    remove_sign_flips(wxyz)
    return {"body_pos_w": position, "body_quat_w": wxyz, "body_lin_vel_w": linear, "body_ang_vel_w": angular}
