"""Forward kinematics of the tracked body: joint positions from bone directions and lengths, standing on the floor."""

import math
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import (
    Array,
    Quaternion,
    Vector,
    Z,
    add,
    compose,
    cross,
    from_rotation_vector,
    from_y_and_z,
    inverse,
    length,
    put_vector_at,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    unit,
    vector_at,
)
from kinemime.common.jit import inner, kernel
from kinemime.motion import mannequin
from kinemime.motion.body import SIDES
from kinemime.motion.channels import SIDE_SIGNS
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.cleaning import bones
from kinemime.pipeline.tracking.networks import landmarks as marks

_PELVIS, _WAIST, _CHEST, _NECK, _HEAD, _NOSE = map(
    MANNEQUIN_JOINTS.index, ("pelvis", "waist", "chest", "neck", "head", "nose")
)
_SHOULDER, _ELBOW, _WRIST, _HAND, _INDEX, _PINKY, _HIP, _KNEE, _ANKLE, _FOOT, _HEEL, _EAR = (
    (MANNEQUIN_JOINTS.index(f"left_{name}"), MANNEQUIN_JOINTS.index(f"right_{name}"))
    for name in "shoulder elbow wrist hand index pinky hip knee ankle foot heel ear".split()  # noqa: SIM905
)

# In the image, each joint is the midpoint of two landmarks. It is seen when both are.
_SOURCES = {
    **dict.fromkeys(("pelvis", "waist"), marks.HIP),
    **dict.fromkeys(("chest", "neck"), marks.SHOULDER),
    "head": marks.EAR,
    "nose": (marks.NOSE, marks.NOSE),
    **{f"{side}_hand": (marks.INDEX[index], marks.PINKY[index]) for index, side in enumerate(SIDES)},
    **{f"{side}_foot": (marks.TOE[index],) * 2 for index, side in enumerate(SIDES)},
    **{
        f"{side}_{name}": (getattr(marks, name.upper())[index],) * 2
        for name in ("shoulder", "elbow", "wrist", "index", "pinky", "hip", "knee", "ankle", "heel", "ear")
        for index, side in enumerate(SIDES)
    },
}
SOURCES = np.array([_SOURCES[joint] for joint in MANNEQUIN_JOINTS])

_STANDING_HIP_HEIGHT = mannequin.THIGH + mannequin.SHIN + mannequin.ANKLE_HEIGHT
SOLE_BELOW_ANKLE = 0.055
TOE_AHEAD = 0.14
HEEL_BEHIND = 0.05
_TOE_DROP = math.radians(22)  # of the network's toes below its heels, on a flat foot
_FLAT_FOOT_PITCH = math.radians(35)  # a foot near the floor is flat while its pitch is within the network's error
_NECK_RANGE = math.radians(80)
_WRIST_RANGE = math.radians(70)


class Joints(NamedTuple):
    """`MANNEQUIN_JOINTS` in each frame. An unseen joint is NaN, with confidence 0."""

    positions: Array  # (frames, joints, 3) metres
    confidence: Array  # (frames, joints)
    image_points: Array  # (frames, joints, 2) fractions of the image's width and height


def assemble(directions: Array, lengths: Array, sizes: Array, landmarks: Array, confidence: Array) -> Joints:
    """The body over the origin, from (frames, bones, 3) unit vectors in the world frame.

    `lengths` is (frames, long bones) in metres, scaled to the average person's legs. `sizes`, `landmarks` and
    `confidence` are those of a `View`.
    """
    shape = len(directions), len(MANNEQUIN_JOINTS)
    result = Joints(np.empty((*shape, 3)), np.empty(shape), np.empty((*shape, 2)))
    _assemble(directions, lengths, sizes, landmarks, confidence, result)
    return result


@kernel
def _assemble(directions: Array, lengths: Array, sizes: Array, landmarks: Array, seen: Array, result: Joints) -> None:
    positions, confidence, image_points = result
    for frame in range(len(directions)):
        joints = positions[frame]
        _place_joints(directions[frame], lengths[frame], joints)
        lowest = math.inf
        for side in range(2):
            if seen[frame, marks.ANKLE[side]]:
                lowest = min(lowest, min(joints[_FOOT[side], 2], joints[_HEEL[side], 2]))
        height = mannequin.ANKLE_HEIGHT - SOLE_BELOW_ANKLE - lowest if lowest < math.inf else _STANDING_HIP_HEIGHT
        # In floor work, something other than a foot is lowest.
        for joint in range(len(joints)):
            confidence[frame, joint] = min(seen[frame, SOURCES[joint, 0]], seen[frame, SOURCES[joint, 1]])
            height = max(height, -joints[joint, 2]) if confidence[frame, joint] else height
        for joint in range(len(joints)):
            nan_if_unseen = 0.0 if confidence[frame, joint] else math.nan
            put_vector_at(
                joints[joint],
                0,
                add(vector_at(joints[joint], 0), (nan_if_unseen, nan_if_unseen, nan_if_unseen + height)),
            )
            for axis in range(2):
                pixels = landmarks[frame, SOURCES[joint, 0], axis] + landmarks[frame, SOURCES[joint, 1], axis]
                image_points[frame, joint, axis] = pixels / 2 / sizes[frame, axis] + nan_if_unseen


@inner
def _place(joints: Array, joint: int, origin: Vector, direction: Vector, metres: float) -> Vector:
    """Stores a joint at `metres` along a direction from an origin, and returns its position."""
    point = add(origin, scaled(direction, metres))
    put_vector_at(joints[joint], 0, point)
    return point


@inner
def _clamped_rotation(rotation: Vector, limit: float) -> Quaternion:
    return from_rotation_vector(scaled(rotation, min(1.0, limit / (length(rotation) + 1e-9))))


@inner
def _place_joints(directions: Array, lengths: Array, joints: Array) -> None:
    """Places all joints, with the midpoint of the hips at the origin."""
    spine = vector_at(directions[bones.SPINE], 0)
    across = vector_at(directions[bones.SHOULDER_LINE], 0)
    # The hips' line is short, and so its depth is noisy: the shoulders' line steadies it.
    hip_line = unit(add(vector_at(directions[bones.HIP_LINE], 0), scaled(across, 0.4)))
    hips = _place(joints, _PELVIS, (0.0, 0.0, 0.0), Z, 0.0)
    pelvis = from_y_and_z(hip_line, add(spine, scaled(Z, 0.5)))  # a bow is shared between hips and back
    _place(joints, _WAIST, hips, rotate(pelvis, Z), 0.12)
    _place(joints, _CHEST, hips, spine, 0.36 / mannequin.SHOULDER_HEIGHT * lengths[bones.SPINE])
    neck = _place(joints, _NECK, hips, spine, lengths[bones.SPINE] + 0.05)

    torso = from_y_and_z(across, spine)
    ear_line = vector_at(directions[bones.EAR_LINE], 0)
    head = from_y_and_z(ear_line, cross(vector_at(directions[bones.GAZE], 0), ear_line))
    head = compose(torso, _clamped_rotation(rotation_vector(compose(inverse(torso), head)), _NECK_RANGE))
    skull = _place(joints, _HEAD, neck, rotate(head, Z), 0.15)
    _place(joints, _NOSE, skull, rotate(head, (1.0, 0.0, 0.0)), 0.11)

    for side in range(2):
        sign = SIDE_SIGNS[side]
        _place(joints, _EAR[side], skull, rotate(head, (0.0, sign, 0.0)), 0.08)
        top = scaled(spine, lengths[bones.SPINE])
        shoulder = _place(joints, _SHOULDER[side], top, across, sign * lengths[bones.SHOULDER_LINE] / 2)
        _place_arm(directions, lengths, side, shoulder, joints)
        hip = _place(joints, _HIP[side], hips, hip_line, sign * lengths[bones.HIP_LINE] / 2)
        knee = _place(joints, _KNEE[side], hip, vector_at(directions[bones.THIGH[side]], 0), lengths[bones.THIGH[side]])
        _place(joints, _ANKLE[side], knee, vector_at(directions[bones.SHIN[side]], 0), lengths[bones.SHIN[side]])
    for side in range(2):
        _place_foot(vector_at(directions[bones.SOLE[side]], 0), rotate(pelvis, (1.0, 0.0, 0.0)), side, joints)


@inner
def _place_arm(directions: Array, lengths: Array, side: int, shoulder: Vector, joints: Array) -> None:
    upper = vector_at(directions[bones.UPPER_ARM[side]], 0)
    forearm = vector_at(directions[bones.FOREARM[side]], 0)
    elbow = _place(joints, _ELBOW[side], shoulder, upper, lengths[bones.UPPER_ARM[side]])
    wrist = _place(joints, _WRIST[side], elbow, forearm, lengths[bones.FOREARM[side]])
    along = rotate(_clamped_rotation(cross(forearm, vector_at(directions[bones.HAND[side]], 0)), _WRIST_RANGE), forearm)
    thumbward = unit(cross(cross(along, vector_at(directions[bones.PALM_LINE[side]], 0)), along))
    hand = _place(joints, _HAND[side], wrist, along, mannequin.PALM)
    _place(joints, _INDEX[side], hand, thumbward, 0.035)
    _place(joints, _PINKY[side], hand, thumbward, -0.035)


@inner
def _place_foot(sole: Vector, forward: Vector, side: int, joints: Array) -> None:
    ankle = vector_at(joints[_ANKLE[side]], 0)
    lift = ankle[2] - min(joints[_ANKLE[0], 2], joints[_ANKLE[1], 2])
    pitch = math.atan2(-sole[2], math.hypot(sole[0], sole[1])) - _TOE_DROP
    planted = math.exp(-((lift / 0.15) ** 2))
    pitch = max(pitch - _FLAT_FOOT_PITCH * planted, 0.0) if pitch > 0 else pitch * (1 - planted)
    toes = add(sole, scaled(forward, 0.5))
    foot = compose(
        from_rotation_vector((0.0, 0.0, math.atan2(toes[1], toes[0]))), from_rotation_vector((0.0, pitch, 0.0))
    )
    below = subtract(ankle, scaled(rotate(foot, Z), SOLE_BELOW_ANKLE))
    _place(joints, _FOOT[side], below, rotate(foot, (1.0, 0.0, 0.0)), TOE_AHEAD)
    _place(joints, _HEEL[side], below, rotate(foot, (1.0, 0.0, 0.0)), -HEEL_BEHIND)
