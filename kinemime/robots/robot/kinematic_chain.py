"""A robot's tree as the solver's bodies and hulls, rooted at the pelvis."""

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array, Indices
from kinemime.robots.robot.anatomy import Anatomy, Frame
from kinemime.robots.robot.chain_records import MAX_BODIES, MAX_HULLS, MAX_PAIRS, KinematicChain
from kinemime.robots.robot.robot_cache import Arrays
from kinemime.robots.robot.tree import transformed
from kinemime.robots.robot.zero_pose import ZeroPose

# A floating pelvis gives way along three slides and three hinges, which follow the stage in the list of bodies.
YIELDING = 6
MAX_JOINTS = MAX_BODIES - YIELDING - 1


class Numbering:
    """Which of the solver's bodies and variables a robot's links and joints are."""

    def __init__(self, zero_pose: ZeroPose, anatomy: Anatomy) -> None:
        tree = zero_pose.tree
        self.zero_pose = zero_pose
        self.anatomy = anatomy
        self.centre = anatomy.pelvis.place(zero_pose.poses)
        self.pelvis = YIELDING if anatomy.floating else 0
        self.parent = [0, *range(self.pelvis)]
        self.joint_body = np.zeros(len(tree.joint_names), np.int64)
        self.joint_sign = np.ones(len(tree.joint_names))
        self._body = np.full(len(tree.link_names), -1)
        self._descend(anatomy.pelvis.link, self.pelvis)
        self.link_body: Indices = self._body[tree.body]
        self.origins = np.zeros((len(self.parent), 3))
        self.origins[self.joint_body] = self.to_chain_frame(zero_pose.places)

        self.free_joints: Indices = np.flatnonzero(tree.free)[np.argsort(-self.joint_body[tree.free])]
        self.variable_count = len(self.free_joints) + self.pelvis
        variable = np.zeros(len(tree.joint_names), np.int64)
        variable[self.free_joints] = np.arange(len(self.free_joints))
        self.joint_variable: Indices = variable[tree.leader]

    def _descend(self, link: int, body: int) -> None:
        """Joints between the base link and the pelvis are passed backwards."""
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

    def to_chain_frame(self, places: Array) -> Array:
        """From the base link's frame to the stage's."""
        return (places - self.centre) @ self.anatomy.base_axes

    def offsets(self, link: int, points: Array) -> Array:
        """From a link's frame to its body's."""
        return self.to_chain_frame(transformed(self.zero_pose.poses[link], points)) - self.origins[self.link_body[link]]

    def point(self, frame: Frame) -> tuple[int, Array]:
        return self.link_body[frame.link], self.offsets(frame.link, frame.position)

    def angles(self, joint_pos: Array) -> Array:
        """(..., variables) for (..., joints)."""
        yielding = np.zeros((*joint_pos.shape[:-1], self.pelvis))
        return np.ascontiguousarray(np.concatenate([joint_pos[..., self.free_joints], yielding], axis=-1))

    def joints_between(self, links: Indices) -> Indices:
        """For (pairs, 2) links."""
        above = self.zero_pose.tree.carries[self.zero_pose.tree.joint_link]
        return (above[:, links[:, 0]] ^ above[:, links[:, 1]]).sum(axis=0)


def fill_chain(chain: KinematicChain, numbering: Numbering, solids: Arrays, pairs: Indices) -> None:
    zero_pose = numbering.zero_pose
    tree = numbering.zero_pose.tree
    bodies = chain["bodies"]
    count = len(numbering.parent)
    hull_count = len(solids["hull_link"])
    if hull_count > MAX_HULLS or len(pairs) > MAX_PAIRS:
        raise InputError(f"Its {hull_count} collision shapes are too many. Merge each link's into a few convex ones.")
    chain["body_count"] = count
    chain["hull_count"] = hull_count
    chain["pair_count"] = len(pairs)
    bodies["parent"][:count] = numbering.parent
    bodies["offset"][:count] = numbering.origins - numbering.origins[numbering.parent]
    bodies["rotation"][:count] = (1, 0, 0, 0)
    for body in range(1, numbering.pelvis + 1):
        bodies["axis"][body, (body - 1) % 3] = bodies["multiplier"][body] = 1
        bodies["is_prismatic"][body] = body <= 3
        bodies["variable"][body] = numbering.variable_count - body
    own = numbering.joint_body
    bodies["axis"][own] = zero_pose.axes @ numbering.anatomy.base_axes * numbering.joint_sign[:, None]
    bodies["is_prismatic"][own] = tree.prismatic
    bodies["variable"][own] = numbering.joint_variable
    bodies["multiplier"][own] = tree.multiplier
    bodies["mimic_offset"][own] = tree.offset

    for index, link in enumerate(solids["hull_link"]):
        hull = chain["hulls"][index]
        (start, stop) = solids["hull_span"][index]
        points = numbering.offsets(link, solids["points"][start:stop])
        hull["body"] = numbering.link_body[link]
        hull["point_count"] = len(points)
        hull["radius"] = solids["hull_radius"][index]
        hull["centre"] = (points.min(axis=0) + points.max(axis=0)) / 2
        chain["points"][index, :, : len(points)] = (points - hull["centre"]).T
        hull["bounding_radius"] = np.linalg.norm(points - hull["centre"], axis=1).max()
    chain["pair_hulls"][: len(pairs)] = pairs
    chain["pairs"]["normal"][: len(pairs)] = (0.6, 0.0, 0.8)
