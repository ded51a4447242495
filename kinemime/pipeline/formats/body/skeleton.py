"""A tree of bones that moves, as BVH, ASF, FBX, glTF and SMPL files hold it: in the file's own units and axes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemime.common.geometry import Array, Indices, Quaternion, add, compose, put_vector_at, rotate, vector_at
from kinemime.common.jit import inner, kernel

# A pose is a row of x, y, z and a `wxyz` quaternion.
NO_MOVE = np.array([0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0])
MOST_BONES = 5000


@dataclass(frozen=True, eq=False)
class Skeleton:
    names: list[str]  # empty for the unnamed end of a chain
    parents: list[int]  # each before its children; -1 for a root
    rest: Array  # (bones, 7), each in its parent's frame
    time: Array
    local_poses: Callable[[Indices], Array]  # fresh (frames, bones, 7) for these frames, each in its parent's frame
    up: str | None = None  # as the file or its format declares it
    unit: float | None = None  # metres, likewise

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.names]
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                children[parent].append(bone)
        return children

    def ancestors(self, bone: int) -> list[int]:
        """Nearest first."""
        chain = []
        while (bone := self.parents[bone]) >= 0:
            chain.append(bone)
        return chain

    def descendants(self, bone: int) -> list[int]:
        """Nearest first."""
        found = list(self.children[bone])
        for child in found:
            found.extend(self.children[child])
        return found

    def fork(self, a: int, b: int) -> int:
        """The last bone that both hang from, or -1."""
        above = {b, *self.ancestors(b)}
        return next((bone for bone in (a, *self.ancestors(a)) if bone in above), -1)

    def world_poses(self, frames: Indices) -> Array:
        return self._chained(self.local_poses(frames))

    def world_rest(self) -> Array:
        return self._chained(self.rest[None].copy())[0]

    def _chained(self, poses: Array) -> Array:
        poses = np.ascontiguousarray(poses, np.float64)
        _chain(np.array(self.parents, np.int64), poses)
        return poses


def posed_by_channels(rest: Array, bones: Indices, kinds: Indices, values: Array) -> Array:
    """Poses from (frames, channels) values, in order. Kinds 0-2 set x, y or z; 3-5 turn about them, in degrees."""
    poses = np.repeat(rest[None], len(values), axis=0)
    _apply_channels(bones, kinds, np.ascontiguousarray(values), poses)
    return poses


def attached_points(poses: Array, bones: Indices, offsets: Array) -> Array:
    """(frames, points, 3): where each offset from a bone is."""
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
                turn = (cosine, sine * (kind == 3), sine * (kind == 4), sine * (kind == 5))
                pose[3], pose[4], pose[5], pose[6] = compose(_rotation(pose), turn)


@kernel
def _chain(parents: Indices, poses: Array) -> None:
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
