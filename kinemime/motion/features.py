"""From joint positions to feature channels, which are free of the performer's size. Unseen channels are NaN."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import (
    IDENTITY,
    Array,
    Quaternion,
    Vector,
    Y,
    Z,
    add,
    angle_between,
    compose,
    cross,
    dot,
    from_rotation_vector,
    from_swing,
    from_y_and_z,
    inverse,
    is_finite,
    length,
    midpoint,
    put_vector,
    put_vector_at,
    reflected,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    swing_angles,
    unit,
    unrotate,
    unwrap_angle,
    vector,
    vector_at,
)
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Record, Records
from kinemime.motion.body import FINGERS, JOINTS, MIN_CONFIDENCE, SIDES, Motion, Pose
from kinemime.motion.channels import (
    ARM,
    CHANNELS,
    FINGER,
    FOOT,
    HAND,
    HEAD,
    HEADING,
    LEG,
    ROOT,
    SIDE_SIGNS,
    SLICES,
    TRUNK,
)
from kinemime.motion.contacts import floor_contacts, foot_contacts, hand_contacts


def _offset_of(joint: str) -> int:
    return 3 * JOINTS.index(joint)


# Where each joint starts in a flat row of all joints' coordinates. A pair is (left, right).
_PELVIS, _WAIST, _NECK, _HEAD, _NOSE = map(_offset_of, ("pelvis", "waist", "neck", "head", "nose"))
_SHOULDER, _ELBOW, _WRIST, _HAND, _INDEX, _PINKY, _HIP, _KNEE, _ANKLE, _FOOT, _HEEL, _EAR = (
    (_offset_of(f"left_{name}"), _offset_of(f"right_{name}"))
    for name in "shoulder elbow wrist hand index pinky hip knee ankle foot heel ear".split()  # noqa: SIM905
)
_FINGER_POINTS = np.array(
    [
        [[_offset_of(f"{side}_{finger}{point}") for point in ("", "_2", "_3", "_tip")] for finger in FINGERS]
        for side in SIDES
    ]
)
_COORDINATES = 3 * len(JOINTS)

# With the hips unseen, the heading follows the shoulders this slowly (seconds): a twist shows, a seating angle fades.
_HEADING_LAG = 3.0
_INSTEP_SLOPE = math.radians(25)  # of the line from ankle to toes, on a flat foot
_NEUTRAL_TWIST = math.radians(60)  # the middle of the hand's range


class _History(Record):
    """What one frame leaves for the next. NaN until it has been seen."""

    heading_time: float
    heading: float
    twist: Annotated[Array, 2]  # of each hand
    torso: Annotated[Array, 3]  # a rotation vector


def _empty_history() -> Records[_History]:
    history = _History.zeros()
    for name in _History.__annotations__:
        history[name][:] = np.nan
    return history


@dataclass(frozen=True, eq=False)
class Features:
    time: Array  # (frames,)
    values: Array  # (frames, channels)


def extract_features(motion: Motion, *, contacts: bool = True) -> Features:
    """The features of each frame. Leaving out `contacts` saves most of the time, and recognition does not use them."""
    values = _extract(motion.time, motion.joints, motion.positions, motion.confidence, _empty_history())
    leg, ankle_level = _stature(motion)
    values[:, ROOT : ROOT + 3] = (values[:, ROOT : ROOT + 3] - (0, 0, ankle_level)) / leg
    if contacts:
        values[:, SLICES["foot_contacts"]] = foot_contacts(motion, leg)
        values[:, SLICES["hand_contacts"]] = hand_contacts(motion)
        values[:, SLICES["floor_contacts"]] = floor_contacts(motion, leg)
    return Features(motion.time, values)


class FeatureStream:
    """Causal feature extraction, one pose at a time. `LiveRoot` adds the root's position and the contacts."""

    def __init__(self) -> None:
        self._history = _empty_history()

    def push(self, pose: Pose) -> Array:
        """The (channels,) features of the next pose."""
        values = _extract(
            np.array([pose.time]), pose.joints, pose.positions[None], pose.confidence[None], self._history
        )
        values[0, ROOT : ROOT + 3] = np.nan
        return values[0]


def _stature(motion: Motion) -> tuple[float, float]:
    """The leg's length and the height of a standing ankle, in metres; NaN where no leg is ever seen."""
    lengths = np.full((len(motion), 2), np.nan)
    levels = np.full(len(motion), np.nan)
    positions, confidence = (np.require(a, np.float64, ["C", "W"]) for a in (motion.positions, motion.confidence))
    _measure_legs(_row_offsets(motion.joints), positions, confidence, np.full(_COORDINATES, np.nan), lengths, levels)
    lengths = lengths[lengths > 0]
    if not len(lengths):
        return math.nan, math.nan
    return _quantile(lengths, 0.5), _quantile(levels[np.isfinite(levels)], 0.1)


def _quantile(values: Array, share: float) -> float:
    """NumPy's own takes longer than all the rest of a short clip's features."""
    place = share * (len(values) - 1)
    ordered = np.sort(values)
    below = ordered[math.floor(place)]
    above = ordered[math.ceil(place)]
    return float(below + place % 1 * (above - below))


@cache
def _row_offsets(joints: tuple[str, ...]) -> NDArray[np.int64]:
    return np.array([_offset_of(joint) for joint in joints], np.int64)


def _extract(
    time: Array, joints: tuple[str, ...], positions: Array, confidence: Array, history: Records[_History]
) -> Array:
    values = np.full((len(time), len(CHANNELS)), np.nan)
    time, positions, confidence = (np.require(a, np.float64, ["C", "W"]) for a in (time, positions, confidence))
    _extract_frames(time, _row_offsets(joints), positions, confidence, np.full(_COORDINATES, np.nan), history, values)
    return values


@kernel
def _extract_frames(
    time: Array,
    offsets: NDArray[np.int64],
    positions: Array,
    confidence: Array,
    row: Array,
    histories: Records[_History],
    out: Array,
) -> None:
    history = histories[0]
    for frame in range(len(time)):
        _gather(offsets, positions[frame], confidence[frame], row)
        values = out[frame]
        heading, pelvis, torso = _trunk_features(row, time[frame], history, values)
        _head_features(row, torso, values)
        for side in range(2):
            _arm_features(row, side, torso, history, values)
            _finger_features(row, side, values)
            _leg_features(row, side, heading, pelvis, values)


@kernel
def _measure_legs(
    offsets: NDArray[np.int64], positions: Array, confidence: Array, row: Array, lengths: Array, levels: Array
) -> None:
    for frame in range(len(levels)):
        _gather(offsets, positions[frame], confidence[frame], row)
        for side in range(2):
            hip = vector_at(row, _HIP[side])
            knee = vector_at(row, _KNEE[side])
            ankle = vector_at(row, _ANKLE[side])
            lengths[frame, side] = length(subtract(hip, knee)) + length(subtract(knee, ankle))
            if math.isnan(levels[frame]) or ankle[2] < levels[frame]:
                levels[frame] = ankle[2]


@inner
def _gather(offsets: NDArray[np.int64], positions: Array, confidence: Array, row: Array) -> None:
    for joint in range(len(offsets)):
        for axis in range(3):
            row[offsets[joint] + axis] = positions[joint, axis] if confidence[joint] >= MIN_CONFIDENCE else math.nan


@inner
def _direction(row: Array, start: int, end: int) -> Vector:
    return unit(subtract(vector_at(row, end), vector_at(row, start)))


@inner
def _middle(row: Array, pair: tuple[int, int]) -> Vector:
    return midpoint(vector_at(row, pair[0]), vector_at(row, pair[1]))


@inner
def _finite_or(v: Vector, otherwise: Vector) -> Vector:
    return v if is_finite(v) else otherwise


@inner
def _trunk_features(
    row: Array, time: float, history: _History, values: Array
) -> tuple[Quaternion, Quaternion, Quaternion]:
    """Returns the heading's, pelvis's and torso's frames in the world."""
    hips = _finite_or(_middle(row, _HIP), vector_at(row, _PELVIS))
    up = _finite_or(unit(subtract(_middle(row, _SHOULDER), hips)), Z)
    torso = from_y_and_z(_direction(row, _SHOULDER[1], _SHOULDER[0]), up)
    pelvis = from_y_and_z(
        _direction(row, _HIP[1], _HIP[0]), _finite_or(unit(subtract(vector_at(row, _WAIST), hips)), up)
    )

    last = history.heading
    facing = pelvis if math.isfinite(pelvis[0]) else torso
    angle = unwrap_angle(2 * math.atan2(facing[3], facing[0]), last if math.isfinite(last) else 0.0)
    if math.isfinite(last) and not math.isfinite(pelvis[0]):
        angle += (last - angle) * math.exp((history.heading_time - time) / _HEADING_LAG)
    if math.isfinite(angle):
        history.heading = angle
        history.heading_time = time
    heading = from_rotation_vector((0.0, 0.0, angle))

    put_vector_at(values, ROOT, hips)
    tilt = rotation_vector(compose(inverse(heading), pelvis))
    put_vector_at(values, HEADING, (angle, tilt[0], tilt[1]))
    put_vector_at(values, TRUNK, rotation_vector(compose(inverse(heading), torso)))

    # An arm seen without the other shoulder is described in the last torso frame known, or else the world's.
    if math.isfinite(torso[0]):
        put_vector(history.torso, rotation_vector(torso))
    else:
        torso = from_rotation_vector(vector(history.torso)) if math.isfinite(history.torso[0]) else IDENTITY
    return heading, pelvis, torso


@inner
def _head_features(row: Array, torso: Quaternion, values: Array) -> None:
    across = _direction(row, _EAR[1], _EAR[0])
    head = from_y_and_z(across, cross(subtract(vector_at(row, _NOSE), _middle(row, _EAR)), across))
    if math.isfinite(head[0]):
        put_vector_at(values, HEAD, rotation_vector(compose(inverse(torso), head)))
    else:
        up = unrotate(torso, _direction(row, _NECK, _HEAD))
        forward, left = swing_angles((up[0], up[2], up[1]))
        yaw = 0.0 if math.isfinite(forward) else math.nan  # neck and head alone cannot show it
        put_vector_at(values, HEAD, (-left, forward, yaw))


@inner
def _swing_features(direction: Vector, parent: Quaternion, values: Array, start: int) -> Quaternion:
    """Returns the parent's frame, carried along the swing."""
    values[start], values[start + 1] = swing_angles(unrotate(parent, direction))
    return compose(parent, from_swing(values[start], values[start + 1]))


@inner
def _arm_features(row: Array, side: int, torso: Quaternion, history: _History, values: Array) -> None:
    sign = SIDE_SIGNS[side]
    upper = reflected(unrotate(torso, _direction(row, _SHOULDER[side], _ELBOW[side])), sign)
    fore = reflected(unrotate(torso, _direction(row, _ELBOW[side], _WRIST[side])), sign)
    knuckles = midpoint(vector_at(row, _INDEX[side]), vector_at(row, _PINKY[side]))
    along = unit(subtract(_finite_or(vector_at(row, _HAND[side]), knuckles), vector_at(row, _WRIST[side])))

    frame = _swing_features(upper, IDENTITY, values, ARM[side])
    frame = _swing_features(fore, frame, values, ARM[side] + 2)
    frame = _swing_features(reflected(unrotate(torso, along), sign), frame, values, HAND[side])
    thumb = unrotate(frame, reflected(unrotate(torso, _direction(row, _PINKY[side], _INDEX[side])), sign))
    last = history.twist[side]
    twist = unwrap_angle(math.atan2(thumb[2], thumb[0]), last if math.isfinite(last) else _NEUTRAL_TWIST)
    values[HAND[side] + 2] = twist
    history.twist[side] = twist


@inner
def _finger_features(row: Array, side: int, values: Array) -> None:
    points = _FINGER_POINTS[side]
    if not is_finite(vector_at(row, points[1, 1])):
        return
    across = _direction(row, _PINKY[side], _INDEX[side])
    along = _direction(row, _WRIST[side], points[2, 0])
    palm = scaled(unit(cross(along, across)), SIDE_SIGNS[side])
    thumbward = scaled(cross(palm, along), SIDE_SIGNS[side])
    for finger in range(5):
        first = _direction(row, points[finger, 0], points[finger, 1])
        second = _direction(row, points[finger, 1], points[finger, 2])
        third = _finite_or(_direction(row, points[finger, 2], points[finger, 3]), second)
        knuckle = math.atan2(dot(first, palm), dot(first, along)) if finger else 0.0
        values[FINGER[side] + finger] = knuckle + angle_between(first, second) + angle_between(second, third)
    thumb = _direction(row, points[0, 0], points[0, 1])
    values[FINGER[side] + 5] = math.atan2(dot(thumb, palm), dot(thumb, thumbward))
    index = _direction(row, points[1, 0], points[1, 1])
    pinky = _direction(row, points[4, 0], points[4, 1])
    values[FINGER[side] + 6] = 2 * math.asin(max(-1.0, min(dot(subtract(index, pinky), thumbward) / 2, 1.0)))


@inner
def _as_arm(v: Vector, sign: float) -> Vector:
    return v[0], -v[2], v[1] * sign


@inner
def _leg_features(row: Array, side: int, heading: Quaternion, pelvis: Quaternion, values: Array) -> None:
    sign = SIDE_SIGNS[side]
    thigh = _direction(row, _HIP[side], _KNEE[side])
    shin = _direction(row, _KNEE[side], _ANKLE[side])
    frame = _swing_features(_as_arm(unrotate(pelvis, thigh), sign), IDENTITY, values, LEG[side])
    _swing_features(_as_arm(unrotate(pelvis, shin), sign), frame, values, LEG[side] + 2)

    instep = _direction(row, _ANKLE[side], _FOOT[side])
    sole = _direction(row, _HEEL[side], _FOOT[side])
    left = cross(sole, instep)
    if not (is_finite(left) and length(left) > 0.05):
        # Two points give no roll: keep the foot's width level, or as the pelvis has it when the toes point down.
        left = unit(add(cross(Z, instep), scaled(rotate(pelvis, Y), 0.1)))
        sole = rotate(from_rotation_vector(scaled(left, -_INSTEP_SLOPE)), instep)
    roll, pitch, yaw = rotation_vector(compose(inverse(heading), from_y_and_z(left, cross(sole, left))))
    put_vector_at(values, FOOT[side], (roll * sign, pitch, yaw * sign))
