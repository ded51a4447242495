"""A robot's joints and surface with every joint at zero, in metres in the base link's frame."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.geometry import Array, Indices
from kinemime.robots.robot.couplings import jaws, shared_between_limbs
from kinemime.robots.robot.tree import Tree, transformed

PRIOR_WEIGHT = 1e-3  # in `nearest_to_axes`, the weight of `near` against that of one axis


def perpendicular(vector: Array, axis: Array) -> Array:
    """The part of a vector that is perpendicular to a unit axis."""
    return vector - (vector @ axis)[..., None] * axis


def snapped(direction: Array, axes: Array, within_degrees: float) -> Array:
    """The nearest of the columns of `axes` or their opposites, if that is near; otherwise the direction itself."""
    cosines = unit_rows_or_zero(direction) @ axes
    best = np.abs(cosines).argmax()
    near = abs(cosines[best]) > np.cos(np.radians(within_degrees))
    return axes[:, best] * np.sign(cosines[best]) if near else unit_rows_or_zero(direction)


class ZeroPose:
    """Holds the links' (links, 4, 4) `poses`, and the joints' (joints, 3) `origins` and `axes`."""

    def __init__(self, tree: Tree, outline: Array, outline_link: Indices) -> None:
        """`outline` holds points on the robot's surface, each in the frame of its `outline_link`."""
        self.tree = tree
        self.poses = tree.link_poses(np.zeros(len(tree.joint_names)))
        self.origins = self.poses[tree.joint_link, :3, 3]
        self.axes = (self.poses[tree.joint_link, :3, :3] @ tree.axis[..., None])[..., 0]
        self._outline = transformed(self.poses[outline_link], outline)
        self._outline_link = outline_link

    @cached_property
    def size(self) -> float:
        """The diagonal of the robot's bounding box."""
        return float(np.linalg.norm(np.ptp(self.points_beyond(0), axis=0)))

    @cached_property
    def limb_hinges(self) -> NDArray[np.bool_]:
        """Which joints can be part of a limb: those that turn, and neither open a gripper nor follow a neighbour."""
        tree = self.tree
        return (tree.free | shared_between_limbs(tree)) & ~tree.prismatic & (tree.upper > tree.lower) & ~jaws(tree)

    def points_beyond(self, link: int) -> Array:
        """The surface of a link and of all that it carries; where they have none, their frames and centres of mass."""
        carried = self.tree.carries[link]
        surface = self.points_of(carried)
        frames = self.poses[carried]
        inside = np.vstack([frames[:, :3, 3], transformed(frames, 2 * self.tree.centre_of_mass[carried])])
        return surface if len(surface) else inside

    def points_of(self, links: NDArray[np.bool_]) -> Array:
        """The surface of these links."""
        return self._outline[links[self._outline_link]]

    def points_of_body(self, link: int) -> Array:
        """The surface of the rigid body that a link is part of."""
        return self.points_of(self.tree.body == self.tree.body[link])

    def tip(self, joint: int, seen_from: Array) -> Array:
        """The middle of the far end of what a joint moves."""
        points = self.points_beyond(self.tree.joint_link[joint])
        distance = np.linalg.norm(points - seen_from, axis=1)
        far = points[distance >= distance.max() - 0.15 * np.ptp(distance)]
        return (far.min(axis=0) + far.max(axis=0)) / 2

    def distance_to_axis(self, joint: int, point: Array) -> float:
        return float(np.linalg.norm(perpendicular(point - self.origins[joint], self.axes[joint])))

    def flexion(self, hinge: int, root: Array, tip: Array) -> float:
        """+1 or -1: the way that an elbow or knee turns further from straight."""
        axis = self.axes[hinge]
        origin = self.origins[hinge]
        before = perpendicular(origin - root, axis)
        after = perpendicular(tip - origin, axis)
        bend_at_zero = np.arctan2(np.cross(before, after) @ axis, before @ after)
        lower, upper = np.clip((self.tree.lower[hinge], self.tree.upper[hinge]), -np.pi, np.pi)
        middle = bend_at_zero + (lower + upper) / 2
        return float(np.sign(middle)) if abs(middle) > 0.1 else 0.0


def nearest_to_axes(origins: Array, axes: Array, near: Array) -> Array:
    """The point nearest all of (..., lines, 3) lines. Where they leave it undetermined, the prior `near` decides."""
    # With the coordinates first, NumPy's inner loops run over the many poses.
    offsets, axes = (np.ascontiguousarray(each.T) for each in (origins - near[..., None, :], axes))
    rhs = (offsets - axes * (offsets * axes).sum(axis=0)).sum(axis=1)
    matrix = -(axes[:, None] * axes).sum(axis=2)
    matrix[range(3), range(3)] += axes.shape[1] + PRIOR_WEIGHT
    after, last = matrix[[1, 2, 0]], matrix[[2, 0, 1]]
    cofactors = after[:, [1, 2, 0]] * last[:, [2, 0, 1]] - after[:, [2, 0, 1]] * last[:, [1, 2, 0]]
    return near + ((cofactors * rhs).sum(axis=1) / (cofactors[0] * matrix[0]).sum(axis=0)).T
