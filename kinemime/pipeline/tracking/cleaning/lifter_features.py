"""The lifter's inputs: the long bones, as a camera that looked straight at the shoulders would see them.

That camera's right, down and away are the view frame. Bones are divided by the body's apparent size, so that the inputs
hardly depend on the lens, or on where in the image the person is. The head, hands and feet are left out: what the
lifter learned from them on rendered people did not hold for real ones.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Vector, cross, dot, midpoint, put_vector_at, subtract, unit, vector_at
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.cleaning.bones import AVERAGE_LENGTHS, ENDS, LENGTHS, LONG_BONES, SHIN, THIGH
from kinemime.pipeline.tracking.cleaning.visibility import LOW_CONFIDENCE
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.landmarks import METRES, PIXELS

# Each long bone runs from the middle of two landmarks to the middle of two others.
LONG_ENDS = np.array([(*marks.HIP, *marks.SHOULDER), *np.repeat(ENDS[1:], 2, axis=1)])
_IS_LEG = np.isin(np.arange(LONG_BONES), (*THIGH, *SHIN))

# The columns of a bone. The first four are in its typical lengths.
IN_IMAGE = 0  # three: right, down, and the length of those two
DEPTH = 3  # the body network's own estimate
IS_SEEN = 4
BONE_COLUMNS = 5
_LIMIT = 2.5  # typical lengths, beyond which a bone is a fault of the network's


class Features(NamedTuple):
    bones: Array  # (frames, long bones, `BONE_COLUMNS`)
    rays: Array  # (frames, long bones, 2, 3) unit vectors to each bone's start and end, in the camera frame
    slants: Array  # (frames, long bones) radians away from the camera, by the body network
    axes: Array  # (frames, 3, 3) the view frame's axes in the camera frame, as rows
    scale: Array  # (frames,) radians a metre, by the body network's own idea of the person's size

    def inputs(self, lengths: Array) -> NDArray[np.float32]:
        """(frames, inputs). `lengths` is (..., long bones) metres: calibrated ones, or else `AVERAGE_LENGTHS`."""
        frames = len(self.scale)
        build = np.broadcast_to(5 * np.log(lengths / AVERAGE_LENGTHS), (frames, LONG_BONES))
        columns = [self.bones.reshape(frames, -1), build, self.axes[:, 2, :2], self.scale[:, None]]
        return np.concatenate(columns, axis=1, dtype=np.float32)


def lifter_features(intrinsics: Array, landmarks: Array, seen: Array) -> Features:
    """`intrinsics` is (frames, 3): the principal point and the focal length, in pixels. The others are a `View`'s."""
    frames = len(landmarks)
    bones = np.zeros((frames, LONG_BONES, BONE_COLUMNS))
    rays = np.empty((frames, LONG_BONES, 2, 3))
    features = Features(bones, rays, np.empty((frames, LONG_BONES)), np.empty((frames, 3, 3)), np.empty(frames))
    _fill(intrinsics, landmarks, seen, features)
    return features


@inner
def middle(points: Array, first: int, second: int, column: int) -> Vector:
    return midpoint(vector_at(points[first], column), vector_at(points[second], column))


@inner
def ray_through(pixel: Vector, pinhole: Array) -> Vector:
    return unit((pixel[0] - pinhole[0], pixel[1] - pinhole[1], pinhole[2]))


@kernel
def _fill(intrinsics: Array, landmarks: Array, seen: Array, features: Features) -> None:
    bones, rays, slants, axes, scale = features
    for frame in range(len(landmarks)):
        points = landmarks[frame]
        away = ray_through(middle(points, marks.SHOULDER[0], marks.SHOULDER[1], PIXELS), intrinsics[frame])
        right = unit(cross((0.0, 1.0, 0.0), away))
        down = cross(away, right)
        put_vector_at(axes[frame, 0], 0, right)
        put_vector_at(axes[frame, 1], 0, down)
        put_vector_at(axes[frame, 2], 0, away)
        radians = 1e-9
        metres = 1e-9
        for bone in range(LONG_BONES):
            ends = LONG_ENDS[bone]
            start = ray_through(middle(points, ends[0], ends[1], PIXELS), intrinsics[frame])
            end = ray_through(middle(points, ends[2], ends[3], PIXELS), intrinsics[frame])
            put_vector_at(rays[frame, bone, 0], 0, start)
            put_vector_at(rays[frame, bone, 1], 0, end)
            network = subtract(middle(points, ends[2], ends[3], METRES), middle(points, ends[0], ends[1], METRES))
            across = math.hypot(network[0], network[1])
            slants[frame, bone] = math.atan2(network[2], across)
            least_seen = 1.0
            for point in ends:
                least_seen = min(least_seen, seen[frame, point])
            if _IS_LEG[bone] and not least_seen:
                continue  # the network's guess at a hidden leg says nothing
            row = bones[frame, bone]
            between = subtract(end, start)
            angle = math.hypot(dot(between, right), dot(between, down))
            put_vector_at(row, IN_IMAGE, (dot(between, right), dot(between, down), angle))
            row[DEPTH] = network[2]
            row[IS_SEEN] = least_seen > LOW_CONFIDENCE
            radians = radians + (row[IS_SEEN] + 0.1) * angle * angle
            metres = metres + (row[IS_SEEN] + 0.1) * across * across
        scale[frame] = min(max(math.sqrt(radians / metres), 0.01), 3.0)
        for bone in range(LONG_BONES):
            for column in range(IS_SEEN):
                size = LENGTHS[bone] * (1.0 if column == DEPTH else scale[frame])
                bones[frame, bone, column] = min(max(bones[frame, bone, column] / size, -_LIMIT), _LIMIT)
