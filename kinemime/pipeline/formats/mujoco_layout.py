"""Where a robot's joints and bodies come in the files of MuJoCo-based trainers, which go by position, not by name."""

from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.drivers.unitree.g1 import G1_JOINTS
from kinemime.robots.robot import Robot
from kinemime.robots.robot.robot_files import robot_files
from kinemime.robots.robot.tree import Tree


@dataclass(frozen=True)
class MujocoLayout:
    joints: list[int]  # the robot's joints, in the order of `qpos`
    bodies: list[int]  # its links, in the order of the model's bodies; the first has the free joint


def mujoco_layout(robot: Tree) -> MujocoLayout:
    """As MuJoCo compiles a URDF: depth first, with each link that a fixed joint holds merged into its parent."""
    root, *others = depth_first_links(robot)
    moving = [link for link in others if robot.link_joint[link] >= 0]
    return MujocoLayout([int(robot.link_joint[link]) for link in moving], [root, *moving])


def g1_layout(robot: Tree) -> MujocoLayout | None:
    """The G1's 29 joints and 30 bodies in its maker's order, whatever its file's. None for another robot."""
    if not set(G1_JOINTS) <= set(robot.joint_names):
        return None
    joints = [robot.joint_index(name) for name in G1_JOINTS]
    moving = robot.joint_link[joints].tolist()
    return MujocoLayout(joints, [int(robot.parent[moving[0]]), *moving])


def floating_body_pose(robot: Tree) -> Array:
    """The (4, 4) pose, in the base link's frame, of the body that these files take as the root."""
    layout = g1_layout(robot) or mujoco_layout(robot)
    return robot.link_poses(np.zeros(len(robot.joint_names)))[layout.bodies[0]]


def mjcf_bodies(robot: Robot) -> list[int]:
    """The links that are bodies of the robot's MJCF, in its order, with a joint or without. Empty for a URDF."""
    description = next((file for file in robot_files(robot.source) if file.suffix.lower() != ".toml"), None)
    if description is None or ElementTree.fromstring(description.read_bytes().lstrip()).tag != "mujoco":
        return []
    from kinemime.robots.robot.mjcf_compiling import compile_mjcf

    model, _ = compile_mjcf(description)
    names = (model.body(body).name or f"body{body}" for body in range(1, model.nbody))
    return [robot.link_index(name) for name in names if name in robot.link_names]


def depth_first_links(robot: Tree) -> list[int]:
    """All links, in MuJoCo's order. A base link named `world` is MuJoCo's world, and no part of the robot."""

    def path_from_base(link: int) -> list[int]:
        return [*path_from_base(robot.parent[link]), link] if link else []

    links = sorted(range(len(robot.link_names)), key=path_from_base)
    hangs_from_world = robot.link_names[0] == "world" and (robot.parent == 0).sum() == 1
    return links[1:] if hangs_from_world and robot.link_joint[links[1]] < 0 else links
