"""Estimates the vertical. A camera is seldom level and the network leans people, but people mostly stand upright.

Four angles each have a histogram over time, and its mode is taken out: the camera's pitch, its roll, the trunk's lean
over the legs, and the head's nod. A bow is brief or deep, so it hardly shifts the modes and stays in the pose.
"""

import math

import numpy as np

from kinemime.common.geometry import (
    Array,
    Quaternion,
    Vector,
    add,
    angle_between,
    compose,
    cross,
    dot,
    from_rotation_vector,
    length,
    put_vector_at,
    rotate,
    scaled,
    subtract,
    unit,
    vector_at,
)
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.cleaning.bones import (
    BONES,
    EAR_LINE,
    GAZE,
    HIP_LINE,
    SHIN,
    SHOULDER_LINE,
    SOLE,
    SPINE,
    THIGH,
)
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.networks.landmarks import ANKLE, HIP

_PITCH, _ROLL, _LEAN, _NOD = range(4)
_ANGLES = np.radians(np.arange(-45.0, 46.0, 3.0))
_KERNEL_WIDTH = math.radians(4)  # of one frame's Gaussian in a histogram
_PRIOR_SIGMA = np.radians([25.0, 6.0, 12.0, 15.0])  # how large each angle tends to be
_ZERO_PRIOR = 0.02  # a constant vote for zero, which wins when nobody is near upright
_TIME_CONSTANTS = np.full(4, 120.0)  # seconds
# The largest correction of each: with the tilt unknown or known, and from one camera or several.
_MAX_DEGREES = np.array([[(45, 45, 45, 45), (45, 45, 0, 45)], [(9, 0, 12, 45), (0, 0, 0, 45)]])
_ALLOWED = np.abs(_ANGLES) <= np.radians(_MAX_DEGREES[..., None] + 1)
_NEARLY_UPRIGHT = math.cos(math.radians(14))  # with the tilt known, a trunk that leans more really does
LEVEL_CAMERA = np.array([(0.0, 0, -1), (1, 0, 0), (0, -1, 0)])  # the tilt of a level camera
_BELOW_WAIST = np.isin(np.arange(BONES), (HIP_LINE, *THIGH, *SHIN, *SOLE))


def stand_upright(
    time: Array, directions: Array, confidence: Array, smoother: Smoother, tilt: Array | None, has_depth: bool = False
) -> Array:
    """Rotates (frames, bones, 3) directions, in place, from the camera frame to the world: x to the camera, z up.

    A known (3, 3) `tilt` is that rotation, and leaves only the network's own lean to take out. Triangulated directions
    (`has_depth`) have no such lean. Returns each frame's `wxyz` rotation from the axes of a level camera.
    """
    if tilt is not None:
        directions[:] = directions @ (tilt.T @ LEVEL_CAMERA)
    histograms = np.empty((len(time), 4, len(_ANGLES)))
    weights = np.empty((len(time), 4))
    _fill_histograms(directions, confidence, histograms, weights)
    if tilt is not None:
        histograms[-directions[:, SPINE, 1] < _NEARLY_UPRIGHT, :_NOD] = 0.0
    rotations = np.empty((len(time), 4))
    allowed = _ALLOWED[int(tilt is not None), int(has_depth)]
    _apply_modes(smoother.mean("upright", time, histograms * allowed, weights, _TIME_CONSTANTS), directions, rotations)
    return rotations


@inner
def _levelled(v: Vector) -> Vector:
    """In the world's axes, if the camera is level."""
    return -v[2], v[0], -v[1]


@kernel
def _fill_histograms(directions: Array, confidence: Array, histograms: Array, weights: Array) -> None:
    for frame in range(len(directions)):
        bones = directions[frame]
        seen = confidence[frame]
        spine = _levelled(vector_at(bones[SPINE], 0))
        legs = (0.0, 0.0, 0.0)
        standing = 0.0
        forward = cross(_levelled(vector_at(bones[SHOULDER_LINE], 0)), spine)
        for side in range(2):
            leg = scaled(_levelled(add(vector_at(bones[THIGH[side]], 0), vector_at(bones[SHIN[side]], 0))), -0.25)
            legs = add(legs, leg)
        if seen[ANKLE[0]] and seen[ANKLE[1]]:
            # Straight legs, close together and in line with the trunk.
            standing = math.exp(-(((1 - length(legs)) / 0.12) ** 2) - (angle_between(legs, spine) / 0.5) ** 2)
        up = unit(add(spine, scaled(legs, 1.7))) if standing > 0.05 else spine
        pitch = math.atan2(up[0], up[2])
        roll = math.atan2(up[1], math.hypot(up[0], up[2]))
        lean = dot(subtract(spine, up), forward)
        nod = angle_between(_levelled(vector_at(bones[GAZE], 0)), spine) - math.pi / 2
        # Without legs, a lean to the side is the person's; without hips, the spine is mostly the network's guess.
        angles = (pitch if seen[HIP[0]] else pitch / 2, roll if standing > 0.05 else 0.0, lean, nod)
        for which in range(4):
            # Of two stances, the one that leans less far forward is the upright one.
            weights[frame, which] = (standing + 0.05) * math.exp(4 * forward[2])
            for index in range(len(_ANGLES)):
                histograms[frame, which, index] = math.exp(
                    -0.5 * ((_ANGLES[index] - angles[which]) / _KERNEL_WIDTH) ** 2
                )


@inner
def _mode(histograms: Array, which: int) -> float:
    """A soft mode of one histogram, in radians, under a Gaussian prior around zero."""
    total = _ZERO_PRIOR**4
    angles = 0.0
    for index in range(len(_ANGLES)):
        votes = histograms[which, index] ** 4 * math.exp(-0.5 * (_ANGLES[index] / _PRIOR_SIGMA[which]) ** 2)
        total = total + votes
        angles = angles + votes * _ANGLES[index]
    return angles / total


@kernel
def _apply_modes(histograms: Array, directions: Array, rotations: Array) -> None:
    for frame in range(len(directions)):
        bones = directions[frame]
        level: Quaternion = compose(
            from_rotation_vector((_mode(histograms[frame], _ROLL), 0.0, 0.0)),
            from_rotation_vector((0.0, -_mode(histograms[frame], _PITCH), 0.0)),
        )
        across = rotate(level, _levelled(vector_at(bones[SHOULDER_LINE], 0)))
        lean = _mode(histograms[frame], _LEAN)
        for bone in range(BONES):
            # The legs lean the other way, and less: the trunk and legs together were upright.
            straighten = from_rotation_vector(scaled(across, lean / 1.7 if _BELOW_WAIST[bone] else -lean))
            put_vector_at(bones[bone], 0, rotate(compose(straighten, level), _levelled(vector_at(bones[bone], 0))))
        raised = from_rotation_vector(scaled(vector_at(bones[EAR_LINE], 0), -_mode(histograms[frame], _NOD)))
        put_vector_at(bones[GAZE], 0, rotate(raised, vector_at(bones[GAZE], 0)))
        rotations[frame, 0], rotations[frame, 1], rotations[frame, 2], rotations[frame, 3] = level
