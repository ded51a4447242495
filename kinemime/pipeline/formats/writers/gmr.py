"""The pickle that GMR (General Motion Retargeting) writes, and that trainers such as TWIST2 load."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.common.batch_geometry import wxyz_from_matrix
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.mujoco_layout import MujocoLayout, depth_first_links, g1_layout, mujoco_layout
from kinemime.pipeline.formats.writers.link_states import frame_blocks, remove_sign_flips
from kinemime.robots.robot.tree import Tree, transformed

# The bodies without a joint in GMR's model of the G1. Each comes after the link that the key's joint moves, and is
# given with the link that carries it (by that link's joint, or None for the pelvis) and its place there in metres.
_G1_FIXED_BODIES: dict[str, list[tuple[str, str | None, tuple[float, float, float]]]] = {
    "left_ankle_roll_joint": [
        ("left_toe_link", "left_ankle_roll_joint", (0.1, 0, -0.02)),
        ("pelvis_contour_link", None, (0, 0, 0)),
    ],
    "right_ankle_roll_joint": [("right_toe_link", "right_ankle_roll_joint", (0.1, 0, -0.02))],
    "waist_pitch_joint": [
        ("head_link", "waist_pitch_joint", (0.0039635, 0, -0.044)),
        ("head_mocap", "waist_pitch_joint", (0, 0, 0.4)),
        ("imu_in_torso", "waist_pitch_joint", (-0.03959, -0.00224, 0.14792)),
    ],
    "left_wrist_yaw_joint": [("left_rubber_hand", "left_wrist_yaw_joint", (0.0415, 0.003, 0))],
    "right_wrist_yaw_joint": [("right_rubber_hand", "right_wrist_yaw_joint", (0.0415, -0.003, 0))],
}


class _Body(NamedTuple):
    name: str
    link: int
    offset: tuple[float, float, float] = (0, 0, 0)  # metres, in the link's frame


class _PortablePickler(pickle.Pickler):
    """NumPy 2's own pickles name modules that the NumPy 1 of many trainers lacks."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        return NotImplemented


def write_gmr(motion: RobotMotion, robot: Tree, path: Path) -> None:
    layout = g1_layout(robot)
    if layout and len(layout.joints) == len(robot.joint_names):
        bodies = _g1_bodies(robot, layout)
    else:
        layout = mujoco_layout(robot)
        bodies = [_Body(robot.link_names[link], link) for link in depth_first_links(robot)]
    links = [body.link for body in bodies]
    offsets = [body.offset for body in bodies]

    root_pos = np.empty_like(motion.root_pos)
    root_wxyz = np.empty_like(motion.root_wxyz)
    local_body_pos = np.empty((len(motion), len(bodies), 3), np.float32)
    for block in frame_blocks(motion):
        poses = robot.link_poses(motion.joint_pos[block], motion.root_pos[block], motion.root_wxyz[block])
        root = poses[:, links[0]]
        root_pos[block] = root[:, :3, 3]
        root_wxyz[block] = wxyz_from_matrix(root[:, :3, :3])
        local_body_pos[block] = (transformed(poses[:, links], offsets) - root_pos[block, None]) @ root[:, :3, :3]
    remove_sign_flips(root_wxyz)

    contents = {
        "fps": int(motion.fps) if motion.fps.is_integer() else motion.fps,
        "root_pos": root_pos,
        "root_rot": np.roll(root_wxyz, -1, axis=1),
        "dof_pos": motion.joint_pos[:, layout.joints],
        "local_body_pos": local_body_pos,
        "link_body_list": [body.name for body in bodies],
    }
    with atomic_write(path) as draft, draft.open("wb") as file:
        _PortablePickler(file, protocol=4).dump(contents)


def _g1_bodies(robot: Tree, layout: MujocoLayout) -> list[_Body]:
    """GMR's own 38, in its order: TWIST2 takes the names from a set's first file, and applies them to every file."""
    joint_names = [None, *(robot.joint_names[joint] for joint in layout.joints)]
    link_of = dict(zip(joint_names, layout.bodies, strict=True))
    bodies = []
    for joint, link in link_of.items():
        bodies.append(_Body(robot.link_names[link], link))
        bodies += [_Body(name, link_of[carrier], at) for name, carrier, at in _G1_FIXED_BODIES.get(joint or "", ())]
    return bodies
