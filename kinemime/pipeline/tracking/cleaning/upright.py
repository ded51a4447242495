"""Which way is up. A camera is seldom level and the network leans people, but a person's usual stance is upright.

Four angles are each tallied over time, and the commonest value is taken out: the camera's pitch, its roll, the trunk's
lean over the legs, and the head's nod. A bow is brief or deep, so it adds little to the tallies, and stays in the pose.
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
_WIDTH = math.radians(4)  # of one frame's mark in a tally
_LIKELY = np.radians([25.0, 6.0, 12.0, 15.0])  # how large each angle tends to be
_DEFAULT = 0.02  # the standing tally for no angle at all, which wins when nobody is near upright
_MEMORY = np.full(4, 120.0)  # seconds
# The most that is taken out of each: with the tilt unknown or known, and from one camera or several.
_MOST = np.array([[(45, 45, 45, 45), (45, 45, 0, 45)], [(9, 0, 12, 45), (0, 0, 0, 45)]])
_ALLOWED = np.abs(_ANGLES) <= np.radians(_MOST[..., None] + 1)
_NEARLY_UPRIGHT = math.cos(math.radians(14))  # with the tilt known, a trunk that leans more really does
LEVEL_CAMERA = np.array([(0.0, 0, -1), (1, 0, 0), (0, -1, 0)])  # the tilt of a level camera
_BELOW_WAIST = np.isin(np.arange(BONES), (HIP_LINE, *THIGH, *SHIN, *SOLE))


def stand_upright(
    time: Array, directions: Array, confidence: Array, smoother: Smoother, tilt: Array | None, has_depth: bool = False
) -> Array:
    """Turns the directions, in place, from the camera's axes to the world's: x towards the camera, z up.

    A known `tilt` is that turn, and leaves only the network's own lean to take out. Directions that several cameras
    gave (`has_depth`) have none. Returns each frame's `wxyz` turn from the axes that a level camera would have had.
    """
    if tilt is not None:
        directions[:] = directions @ (tilt.T @ LEVEL_CAMERA)
    tallies = np.empty((len(time), 4, len(_ANGLES)))
    weights = np.empty((len(time), 4))
    _tally(directions, confidence, tallies, weights)
    if tilt is not None:
        tallies[-directions[:, SPINE, 1] < _NEARLY_UPRIGHT, :_NOD] = 0.0
    turns = np.empty((len(time), 4))
    allowed = _ALLOWED[int(tilt is not None), int(has_depth)]
    _turn(smoother.mean("upright", time, tallies * allowed, weights, _MEMORY), directions, turns)
    return turns


@inner
def levelled(v: Vector) -> Vector:
    """In the world's axes, if the camera is level."""
    return -v[2], v[0], -v[1]


@kernel
def _tally(directions: Array, confidence: Array, tallies: Array, weights: Array) -> None:
    for frame in range(len(directions)):
        bones = directions[frame]
        seen = confidence[frame]
        spine = levelled(vector_at(bones[SPINE], 0))
        legs = (0.0, 0.0, 0.0)
        standing = 0.0
        forward = cross(levelled(vector_at(bones[SHOULDER_LINE], 0)), spine)
        for side in range(2):
            leg = scaled(levelled(add(vector_at(bones[THIGH[side]], 0), vector_at(bones[SHIN[side]], 0))), -0.25)
            legs = add(legs, leg)
        if seen[ANKLE[0]] and seen[ANKLE[1]]:
            # Straight legs, close together and in line with the trunk.
            standing = math.exp(-(((1 - length(legs)) / 0.12) ** 2) - (angle_between(legs, spine) / 0.5) ** 2)
        up = unit(add(spine, scaled(legs, 1.7))) if standing > 0.05 else spine
        pitch = math.atan2(up[0], up[2])
        roll = math.atan2(up[1], math.hypot(up[0], up[2]))
        lean = dot(subtract(spine, up), forward)
        nod = angle_between(levelled(vector_at(bones[GAZE], 0)), spine) - math.pi / 2
        # Without legs, a lean to the side is the person's; without hips, the spine is mostly the network's guess.
        angles = (pitch if seen[HIP[0]] else pitch / 2, roll if standing > 0.05 else 0.0, lean, nod)
        for tally in range(4):
            # Of two stances, the one that leans less far forward is the upright one.
            weights[frame, tally] = (standing + 0.05) * math.exp(4 * forward[2])
            for index in range(len(_ANGLES)):
                tallies[frame, tally, index] = math.exp(-0.5 * ((_ANGLES[index] - angles[tally]) / _WIDTH) ** 2)


@inner
def _commonest(tallies: Array, tally: int) -> float:
    total = _DEFAULT**4
    angles = 0.0
    for index in range(len(_ANGLES)):
        votes = tallies[tally, index] ** 4 * math.exp(-0.5 * (_ANGLES[index] / _LIKELY[tally]) ** 2)
        total = total + votes
        angles = angles + votes * _ANGLES[index]
    return angles / total


@kernel
def _turn(tallies: Array, directions: Array, turns: Array) -> None:
    for frame in range(len(directions)):
        bones = directions[frame]
        level: Quaternion = compose(
            from_rotation_vector((_commonest(tallies[frame], _ROLL), 0.0, 0.0)),
            from_rotation_vector((0.0, -_commonest(tallies[frame], _PITCH), 0.0)),
        )
        across = rotate(level, levelled(vector_at(bones[SHOULDER_LINE], 0)))
        lean = _commonest(tallies[frame], _LEAN)
        for bone in range(BONES):
            # The legs lean the other way, and less: the trunk and legs together were upright.
            straighten = from_rotation_vector(scaled(across, lean / 1.7 if _BELOW_WAIST[bone] else -lean))
            put_vector_at(bones[bone], 0, rotate(compose(straighten, level), levelled(vector_at(bones[bone], 0))))
        raised = from_rotation_vector(scaled(vector_at(bones[EAR_LINE], 0), -_commonest(tallies[frame], _NOD)))
        put_vector_at(bones[GAZE], 0, rotate(raised, vector_at(bones[GAZE], 0)))
        turns[frame, 0], turns[frame, 1], turns[frame, 2], turns[frame, 3] = level
