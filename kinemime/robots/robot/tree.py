"""A robot's links and joints, as its URDF gives them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.errors import UnknownNameError
from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Records
from kinemime.robots.robot.link_kinematics import LinkMotion, fill_link_poses
from kinemime.robots.robot.shapes import Shape


@dataclass(frozen=True, eq=False)
class Tree:
    """Links come after their parents, the base first. Joints are the movable ones, in the URDF's order."""

    name: str
    urdf: Path

    link_names: tuple[str, ...]
    parent: Indices  # (links,), -1 for the base
    origin: Array  # (links, 4, 4), each link's frame in its parent's, at zero
    link_joint: Indices  # (links,), the joint that moves a link against its parent, or -1
    mass: Array  # (links,), kg, 0 where the URDF gives none
    centre_of_mass: Array  # (links, 3), in the link's frame
    inertia: Array  # (links, 3, 3), about the centre of mass, along the link's axes
    shapes: tuple[Shape, ...]  # what to draw
    collision_shapes: tuple[Shape, ...]
    lacks_mesh: NDArray[np.bool_]  # (links,), whether a mesh that it names is missing

    joint_names: tuple[str, ...]
    joint_link: Indices  # (joints,), the link that each joint moves
    axis: Array  # (joints, 3), unit vectors in that link's frame
    prismatic: NDArray[np.bool_]
    lower: Array  # radians or metres; infinite for a continuous joint
    upper: Array
    velocity: Array  # the limit, in rad/s or m/s
    effort: Array  # the limit, in N·m or N
    is_effort_stated: NDArray[np.bool_]  # or else it is assumed
    # A joint is at `multiplier * leader + offset`. All but mimic joints lead themselves.
    leader: Indices
    multiplier: Array
    offset: Array
    actuated: NDArray[np.bool_]  # the joints that mimic none in the file; see `couplings.with_driven_leaders`

    notes: tuple[str, ...]  # what was assumed, in sentences for the user

    def link_index(self, name: str) -> int:
        if name not in self.link_names:
            raise UnknownNameError("link", name, self.link_names)
        return self.link_names.index(name)

    def joint_index(self, name: str) -> int:
        if name not in self.joint_names:
            raise UnknownNameError("movable joint", name, self.joint_names)
        return self.joint_names.index(name)

    @cached_property
    def free(self) -> NDArray[np.bool_]:
        """Which joints mimic no other."""
        return self.leader == np.arange(len(self.leader))

    @cached_property
    def carries(self) -> NDArray[np.bool_]:
        """(links, links): whether the first link is the second, or lies between it and the base."""
        carries = np.eye(len(self.parent), dtype=bool)
        for link, parent in enumerate(self.parent[1:], start=1):
            carries[:, link] |= carries[:, parent]
        return carries

    @cached_property
    def carried_mass(self) -> Array:
        """(joints,), the kilograms that each joint moves."""
        return self.carries[self.joint_link] @ self.mass

    @cached_property
    def bare(self) -> NDArray[np.bool_]:
        """The links that should have a shape and have none: their meshes are missing, or most of the robot is bare."""
        has_shape = np.isin(np.arange(len(self.parent)), [shape.link for shape in self.shapes])
        in_bare_body = ~np.isin(self.body, self.body[has_shape])
        is_mostly_bare = in_bare_body.all() or self.mass[in_bare_body].sum() > self.mass.sum() / 3
        return self.lacks_mesh & ~has_shape | in_bare_body & is_mostly_bare

    @cached_property
    def body(self) -> Indices:
        """For each link, the first link of the rigid body that fixed joints make it a part of."""
        body = np.arange(len(self.parent))
        for link in np.flatnonzero(self.link_joint < 0)[1:]:
            body[link] = body[self.parent[link]]
        return body

    def with_mimics(self, joint_pos: Array) -> Array:
        """(..., joints) positions, with each mimic joint where its leader puts it."""
        return joint_pos[..., self.leader] * self.multiplier + self.offset

    def link_poses(
        self, joint_pos: ArrayLike, root_pos: ArrayLike | None = None, root_wxyz: ArrayLike | None = None
    ) -> Array:
        """Forward kinematics: (..., links, 4, 4) poses in metres for (..., joints) positions in radians.

        They are in the world frame if the base link's pose is given, and otherwise in the base link's frame.
        """
        joint_pos = np.asarray(joint_pos, np.float64)
        poses = np.empty((len(self.parent), *joint_pos.shape[:-1], 4, 4))
        poses[0] = np.eye(4)
        if root_pos is not None:
            poses[0, ..., :3, 3] = root_pos
        if root_wxyz is not None:
            poses[0, ..., :3, :3] = matrix_from_wxyz(root_wxyz)
        rows = poses.reshape(len(poses), -1, 4, 4)
        joint_pos = np.array(joint_pos.reshape(rows.shape[1], len(self.joint_names)), order="C")
        fill_link_poses(self._link_motions, joint_pos, rows)
        return np.moveaxis(poses, 0, -3)

    @cached_property
    def _link_motions(self) -> Records[LinkMotion]:
        twist = np.zeros((len(self.axis), 4, 4))
        twist[:, :3, :3] = np.cross(np.eye(3), self.axis[:, None]) * ~self.prismatic[:, None, None]
        twist[:, :3, 3] = self.axis * self.prismatic[:, None]
        linear = self.origin[self.joint_link] @ twist
        links = LinkMotion.zeros(len(self.parent))
        links["parent"] = self.parent
        links["joint"] = self.link_joint
        links["origin"] = self.origin
        links["slides"][self.joint_link] = self.prismatic
        links["linear"][self.joint_link] = linear
        links["quadratic"][self.joint_link] = linear @ twist
        return links


def transformed(pose: Array, points: ArrayLike) -> Array:
    """(..., 3) points, from the frames of (..., 4, 4) poses into the frame that those are given in."""
    return (pose[..., :3, :3] @ np.asarray(points, np.float64)[..., None])[..., 0] + pose[..., :3, 3]
