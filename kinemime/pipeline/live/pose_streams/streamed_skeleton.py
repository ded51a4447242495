"""Finds the body's joints on a skeleton that arrives frame by frame, as `formats.body` does for a file."""

import math
from collections.abc import Sequence

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.errors import InputError, listed
from kinemime.common.geometry import Array
from kinemime.motion.body import JOINTS, SIDES, Pose
from kinemime.pipeline.formats.body.bone_attachments import BoneAttachments, upright_rest_axes
from kinemime.pipeline.formats.body.bone_roles import find_roles
from kinemime.pipeline.formats.body.limbs import ARM
from kinemime.pipeline.formats.body.skeleton import IDENTITY_POSE, Skeleton, attached_points
from kinemime.pipeline.formats.body.vertical import axes_around, nearest_axis_name
from kinemime.pipeline.formats.body.world_frame import infer_world_frame
from kinemime.pipeline.formats.read_options import ReadOptions

_FURTHEST = 1e6  # in the sender's units


class StreamedSkeleton:
    """Bones are (bones, 7) rows of a position and a `wxyz`, in the sender's world, whose axes are right-handed."""

    def __init__(self, names: list[str], parents: list[int], bones: Array, up: str | None = None) -> None:
        """Parents come before their children. Without `up`, the first frame's `bones` show it."""
        skeleton = Skeleton(names, parents, _unrotated(parents, bones), np.zeros(1), lambda _: bones[None])
        roles = find_roles(skeleton, bones[None, :, :3], {})
        if not any(all(f"{side}_{joint}" in roles for joint in ARM) for side in SIDES):
            raise InputError(f"No arm was found among its bones ({listed(names)}). Stream a whole skeleton.")
        points = {role: bones[None, bone, :3] for role, bone in roles.items()}
        rest_axes = upright_rest_axes(skeleton, roles)
        expected = "y" if rest_axes is None else nearest_axis_name(rest_axes[2])
        self.frame = infer_world_frame(np.zeros(1), lambda _: points, ReadOptions(up=up, level=False), expected, 1.0)
        self._to_world = self.frame.unit * axes_around(self.frame.up).T
        # With its bones unrotated it usually stands in a T-pose, which tells more than whatever the first frame shows.
        sample, vertical = (bones, self.frame.up) if rest_axes is None else (skeleton.world_rest(), rest_axes[2])
        attachments = BoneAttachments(skeleton, sample[None], roles, self.frame.size).attachments(vertical)
        self._rows = [row for row, joint in enumerate(JOINTS) if joint in attachments]
        self._bones, self._offsets = (np.array([attachments[JOINTS[row]][i] for row in self._rows]) for i in (0, 1))

    def pose(self, time: float, bones: Array) -> Pose:
        """A joint on a bone that is NaN is unseen."""
        positions = np.full((len(JOINTS), 3), np.nan)
        positions[self._rows] = attached_points(bones[None], self._bones, self._offsets)[0] @ self._to_world
        return Pose(time, JOINTS, positions, np.isfinite(positions).all(axis=1).astype(np.float64))


def bone_row(position: Sequence[float], xyzw: Sequence[float]) -> tuple[float, ...] | None:
    """A position and a unit `wxyz`. None unless both are sound."""
    length = math.hypot(*xyzw)
    if not (0.5 < length < 2 and math.hypot(*position) < _FURTHEST):
        return None
    x, y, z, w = (component / length for component in xyzw)
    return (*position, w, x, y, z)


def in_world(parents: list[int], local: Array) -> Array:
    """From (bones, 7) rows that are each in its parent's frame."""
    return Skeleton([""] * len(parents), parents, local, np.zeros(1), lambda _: local[None]).world_rest()


def _unrotated(parents: list[int], bones: Array) -> Array:
    """Each bone at its place in its parent's frame, with no rotation."""
    rest = np.tile(IDENTITY_POSE, (len(parents), 1))
    rest[:, :3] = np.einsum("bji,bj->bi", matrix_from_wxyz(bones[parents, 3:]), bones[:, :3] - bones[parents, :3])
    rest[np.array(parents) < 0, :3] = 0.0
    return rest
