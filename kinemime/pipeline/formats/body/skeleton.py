"""A tree of bones that moves, as BVH, ASF, FBX, glTF and SMPL files hold it: in the file's own units and axes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinemime.common.geometry import Array, Indices, Quaternion, add, compose, put_vector_at, rotate, vector_at
from kinemime.common.jit import inner, kernel

# A pose is a row of x, y, z and a `wxyz` quaternion.
IDENTITY_POSE = np.array([0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0])
MIRROR_POSE = np.array([-1.0, 1.0, 1.0, 1.0, 1.0, -1.0, -1.0])  # times a pose, it reverses x
MAX_BONES = 5000


@dataclass(frozen=True, eq=False)
class Skeleton:
    names: list[str]  # empty for the unnamed end of a chain
    parents: list[int]  # each before its children; -1 for a root
    rest: Array  # (bones, 7), each in its parent's frame
    time: Array
    local_poses: Callable[[Indices], Array]  # fresh (frames, bones, 7) for these frames, each in its parent's frame
    up: str | None = None  # as the file or its format declares it
    unit: float | None = None  # metres, likewise
    held_bytes: int = 0  # the memory that `local_poses` holds for each frame, in so far as it is known

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.names]
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                children[parent].append(bone)
        return children

    def ancestors(self, bone: int) -> list[int]:
        """The bones above this one, nearest first."""
        chain = []
        while (bone := self.parents[bone]) >= 0:
            chain.append(bone)
        return chain

    def descendants(self, bone: int) -> list[int]:
        """The bones below this one, nearest first."""
        found = list(self.children[bone])
        for child in found:
            found.extend(self.children[child])
        return found

    def common_ancestor(self, a: int, b: int) -> int:
        """The nearest bone that both descend from, or -1."""
        above = {b, *self.ancestors(b)}
        return next((bone for bone in (a, *self.ancestors(a)) if bone in above), -1)

    def world_poses(self, frames: Indices) -> Array:
        """(frames, bones, 7) poses in the file's world, by forward kinematics."""
        return self._forward_kinematics(self.local_poses(frames))

    def world_rest(self) -> Array:
        return self._forward_kinematics(self.rest[None].copy())[0]

    def mirrored(self) -> "Skeleton":
        """The mirror image, with every x reversed."""
        return replace(
            self, rest=self.rest * MIRROR_POSE, local_poses=lambda frames: self.local_poses(frames) * MIRROR_POSE
        )

    def _forward_kinematics(self, poses: Array) -> Array:
        poses = np.ascontiguousarray(poses, np.float64)
        _compose_down_tree(np.array(self.parents, np.int64), poses)
        return poses


def poses_from_channels(rest: Array, bones: Indices, kinds: Indices, values: Array) -> Array:
    """(frames, bones, 7) local poses from (frames, channels) values, which are applied in order to the `rest` poses.

    Each channel has a bone and a kind. Kinds 0 to 2 set x, y or z, and 3 to 5 rotate about those axes, in degrees.
    """
    poses = np.repeat(rest[None], len(values), axis=0)
    _apply_channels(bones, kinds, np.ascontiguousarray(values), poses)
    return poses


def attached_points(poses: Array, bones: Indices, offsets: Array) -> Array:
    """(frames, points, 3) world positions of points that are fixed to bones, at (points, 3) offsets in their frames."""
    points = np.empty((len(poses), len(bones), 3))
    _attach(poses, bones, offsets, points)
    return points


@inner
def _rotation(pose: Array) -> Quaternion:
    return pose[3], pose[4], pose[5], pose[6]


@kernel
def _apply_channels(bones: Indices, kinds: Indices, values: Array, poses: Array) -> None:
    for frame in range(len(values)):
        for channel in range(len(bones)):
            pose = poses[frame, bones[channel]]
            kind = kinds[channel]
            value = values[frame, channel]
            if kind < 3:
                pose[kind] = value
            elif value != 0:
                cosine = math.cos(value * math.pi / 360)
                sine = math.sin(value * math.pi / 360)
                rotation = (cosine, sine * (kind == 3), sine * (kind == 4), sine * (kind == 5))
                pose[3], pose[4], pose[5], pose[6] = compose(_rotation(pose), rotation)


@kernel
def _compose_down_tree(parents: Indices, poses: Array) -> None:
    for frame in range(len(poses)):
        for bone in range(len(parents)):
            if parents[bone] >= 0:
                pose = poses[frame, bone]
                parent = poses[frame, parents[bone]]
                put_vector_at(pose, 0, add(vector_at(parent, 0), rotate(_rotation(parent), vector_at(pose, 0))))
                pose[3], pose[4], pose[5], pose[6] = compose(_rotation(parent), _rotation(pose))


@kernel
def _attach(poses: Array, bones: Indices, offsets: Array, points: Array) -> None:
    for frame in range(len(poses)):
        for point in range(len(bones)):
            pose = poses[frame, bones[point]]
            put_vector_at(
                points[frame, point], 0, add(vector_at(pose, 0), rotate(_rotation(pose), vector_at(offsets[point], 0)))
            )
