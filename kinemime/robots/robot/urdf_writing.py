"""Adding joints and shapes to a URDF's XML."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.geometry import Array
from kinemime.robots.robot.shapes import Shape


def text(values: ArrayLike) -> str:
    return " ".join(f"{value:z.10g}" for value in np.ravel(values))


def pose_of(position: ArrayLike, wxyz: ArrayLike = (1, 0, 0, 0)) -> Array:
    """A (4, 4) pose."""
    pose = np.eye(4)
    pose[:3, :3] = matrix_from_wxyz(wxyz)
    pose[:3, 3] = position
    return pose


def add_origin(owner: Element, pose: Array) -> None:
    yaw = np.arctan2(pose[1, 0], pose[0, 0])
    # Taking the yaw out first keeps the other two angles exact where the pitch is a quarter turn.
    rest = pose_of((0, 0, 0), (np.cos(yaw / 2), 0, 0, -np.sin(yaw / 2))) @ pose
    rpy = np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw
    SubElement(owner, "origin", xyz=text(pose[:3, 3]), rpy=text(rpy))


def add_joint(robot: Element, name: str, kind: str, parent: str, child: str, pose: Array) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    add_origin(joint, pose)
    return joint


def add_shape(link: Element, tag: str, shape: Shape) -> None:
    """`tag` is visual or collision. URDF has no capsule, so that becomes a cylinder with a sphere on each end."""

    def add(solid: str, pose: Array, **attributes: str) -> None:
        element = SubElement(link, tag, {"name": shape.name} if shape.name else {})
        add_origin(element, pose)
        SubElement(SubElement(element, "geometry"), solid, attributes)
        if tag == "visual":
            rgba = text(np.round(shape.colour, 3))
            SubElement(SubElement(element, "material", name=f"rgba {rgba}"), "color", rgba=rgba)

    if shape.kind == "mesh":
        add("mesh", shape.pose, filename=str(shape.mesh or ""), scale=text(shape.size))
    elif shape.kind == "box":
        add("box", shape.pose, size=text(shape.size))
    elif shape.kind == "sphere":
        add("sphere", shape.pose, radius=text(shape.size[0]))
    else:
        add("cylinder", shape.pose, radius=text(shape.size[0]), length=text(shape.size[1]))
        for end in shape.ends() if shape.kind == "capsule" else ():
            add("sphere", pose_of(end), radius=text(shape.size[0]))
