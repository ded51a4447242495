"""A URDF's tree, re-rooted at the pelvis, as the bodies and hulls of a `KinematicChain`."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array, Indices
from kinemime.robots.robot.anatomy import Anatomy, Frame
from kinemime.robots.robot.chain_records import MAX_BODIES, MAX_HULLS, MAX_PAIRS, KinematicChain
from kinemime.robots.robot.robot_cache import Arrays
from kinemime.robots.robot.tree import transformed
from kinemime.robots.robot.zero_pose import ZeroPose

# A floating pelvis hangs from body 0 by three prismatic and three revolute virtual joints, so it can leave its goal.
VIRTUAL_JOINTS = 6
MAX_JOINTS = MAX_BODIES - VIRTUAL_JOINTS - 1


class Numbering:
    """Maps a robot's links and joints to the chain's bodies and variables.

    A body is a group of links that fixed joints hold together. A variable is a free joint or a virtual one.
    """

    def __init__(self, zero_pose: ZeroPose, anatomy: Anatomy) -> None:
        tree = zero_pose.tree
        self.zero_pose = zero_pose
        self.anatomy = anatomy
        self.centre = anatomy.pelvis.place(zero_pose.poses)
        self.pelvis = VIRTUAL_JOINTS if anatomy.floating else 0
        self.parent = [0, *range(self.pelvis)]
        self.joint_body = np.zeros(len(tree.joint_names), np.int64)
        self.joint_sign = np.ones(len(tree.joint_names))
        self._body = np.full(len(tree.link_names), -1)
        self._descend(anatomy.pelvis.link, self.pelvis)
        self.link_body: Indices = self._body[tree.body]
        self.origins = np.zeros((len(self.parent), 3))
        self.origins[self.joint_body] = self.to_chain_frame(zero_pose.origins)

        self.free_joints: Indices = np.flatnonzero(tree.free)[np.argsort(-self.joint_body[tree.free])]
        self.variable_count = len(self.free_joints) + self.pelvis
        variable = np.zeros(len(tree.joint_names), np.int64)
        variable[self.free_joints] = np.arange(len(self.free_joints))
        self.joint_variable: Indices = variable[tree.leader]

    def _descend(self, link: int, body: int) -> None:
        """Number the bodies beyond a link, depth first. Joints between the base link and the pelvis are reversed."""
        tree = self.zero_pose.tree
        self._body[link] = body
        for joint, child in enumerate(tree.joint_link):
            parent = tree.body[tree.parent[child]]
            for here, there, sign in ((parent, child, 1.0), (child, parent, -1.0)):
                if here == link and self._body[there] < 0:
                    self.joint_body[joint] = len(self.parent)
                    self.joint_sign[joint] = sign
                    self.parent.append(body)
                    self._descend(there, len(self.parent) - 1)

    def to_chain_frame(self, points: Array) -> Array:
        """(..., 3) points at zero, from the base link's frame to the chain frame."""
        return (points - self.centre) @ self.anatomy.base_axes

    def offsets(self, link: int, points: Array) -> Array:
        """(..., 3) points, from a link's frame to its body's."""
        return self.to_chain_frame(transformed(self.zero_pose.poses[link], points)) - self.origins[self.link_body[link]]

    def point(self, frame: Frame) -> tuple[int, Array]:
        """A frame's origin, as the fields of a `BodyPoint`."""
        return self.link_body[frame.link], self.offsets(frame.link, frame.position)

    def angles(self, joint_pos: Array) -> Array:
        """The (..., variables) angles for (..., joints) positions."""
        virtual = np.zeros((*joint_pos.shape[:-1], self.pelvis))
        return np.ascontiguousarray(np.concatenate([joint_pos[..., self.free_joints], virtual], axis=-1))

    @cached_property
    def is_lower_body(self) -> NDArray[np.bool_]:
        """(bodies,): the shins and all beyond them, and whatever carries those or the pelvis."""
        is_lower = np.zeros(len(self.parent), bool)
        is_lower[self.pelvis] = True
        for leg in self.anatomy.legs:
            is_lower[self.link_body[self.zero_pose.tree.carries[leg.middle.link]]] = True
        for body in range(len(self.parent) - 1, 0, -1):
            is_lower[self.parent[body]] |= is_lower[body]
        return is_lower

    def joints_between(self, links: Indices) -> Indices:
        """How many joints lie between each of (pairs, 2) links."""
        above = self.zero_pose.tree.carries[self.zero_pose.tree.joint_link]
        return (above[:, links[:, 0]] ^ above[:, links[:, 1]]).sum(axis=0)


def fill_chain(chain: KinematicChain, numbering: Numbering, collision_model: Arrays, pairs: Indices) -> None:
    """Fill a zeroed chain with a robot's bodies and hulls, and the (pairs, 2) hulls to keep apart."""
    zero_pose = numbering.zero_pose
    tree = numbering.zero_pose.tree
    bodies = chain["bodies"]
    count = len(numbering.parent)
    hull_count = len(collision_model["hull_link"])
    if hull_count > MAX_HULLS or len(pairs) > MAX_PAIRS:
        raise InputError(f"Its {hull_count} collision shapes are too many. Merge each link's into a few convex ones.")
    chain["body_count"] = count
    chain["hull_count"] = hull_count
    chain["pair_count"] = len(pairs)
    bodies["parent"][:count] = numbering.parent
    bodies["offset"][:count] = numbering.origins - numbering.origins[numbering.parent]
    bodies["rotation"][:count] = (1, 0, 0, 0)
    for body in range(1, numbering.pelvis + 1):
        bodies["axis"][body, (body - 1) % 3] = 1
        bodies["multiplier"][body] = 1
        bodies["is_prismatic"][body] = body <= 3
        bodies["variable"][body] = numbering.variable_count - body
    joint_bodies = numbering.joint_body
    bodies["axis"][joint_bodies] = zero_pose.axes @ numbering.anatomy.base_axes * numbering.joint_sign[:, None]
    bodies["is_prismatic"][joint_bodies] = tree.prismatic
    bodies["variable"][joint_bodies] = numbering.joint_variable
    bodies["multiplier"][joint_bodies] = tree.multiplier
    bodies["mimic_offset"][joint_bodies] = tree.offset

    for index, link in enumerate(collision_model["hull_link"]):
        hull = chain["hulls"][index]
        start, stop = collision_model["hull_span"][index]
        points = numbering.offsets(link, collision_model["points"][start:stop])
        hull["body"] = numbering.link_body[link]
        hull["point_count"] = len(points)
        hull["radius"] = collision_model["hull_radius"][index]
        hull["centre"] = (points.min(axis=0) + points.max(axis=0)) / 2
        chain["points"][index, :, : len(points)] = (points - hull["centre"]).T
        hull["bounding_radius"] = np.linalg.norm(points - hull["centre"], axis=1).max()
    chain["pair_hulls"][: len(pairs)] = pairs
    chain["cutoffs"][: len(pairs)] = np.inf
    chain["pairs"]["normal"][: len(pairs)] = (0.6, 0.0, 0.8)  # any unit vector, for GJK to start from
