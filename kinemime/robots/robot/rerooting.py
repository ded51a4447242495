"""Hanging a URDF's tree from another of its links."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from kinemime.robots.robot.tree import Tree
from kinemime.robots.robot.urdf_writing import add_joint, add_origin, text


def reroot(tree: Tree, link: int, robot: Element) -> None:
    """Edit the tree's URDF so that its base is fixed to this link, where the old base is with all joints at zero.

    Every link keeps its frame, and every joint its name, its place in the order and its sense.
    """
    names = tree.link_names
    above = {joint.findall("child")[0].get("link"): joint for joint in robot.findall("joint")}
    mount = f"{names[link]}_mount"
    SubElement(robot, "link", name=mount)
    add_joint(robot, mount, "fixed", mount, names[link], tree.link_poses(np.zeros(len(tree.joint_names)))[link])
    for child in np.flatnonzero(tree.carries[:, link])[1:]:
        # A joint lies at its child's origin, so a reversed one needs a link there for the old parent to hang from.
        joint = above[names[child]]
        pivot = f"{names[child]}_pivot"
        SubElement(robot, "link", name=pivot)
        add_joint(robot, pivot, "fixed", pivot, names[tree.parent[child]], np.linalg.inv(tree.origin[child]))
        joint[:] = [element for element in joint if element.tag not in ("parent", "child", "origin", "axis")]
        SubElement(joint, "parent", link=names[child])
        SubElement(joint, "child", link=pivot)
        add_origin(joint, np.eye(4))
        if tree.link_joint[child] >= 0:
            SubElement(joint, "axis", xyz=text(-tree.axis[tree.link_joint[child]]))
