"""Builds a body of steady proportions from the bones' directions, standing on the floor."""

import math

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
from kinemime.motion import mannequin as figure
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

# Each joint lies in the middle of two landmarks in the picture, and is seen when both are.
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

_STANDING = figure.THIGH + figure.SHIN + figure.ANKLE_HEIGHT
SOLE_BELOW_ANKLE = 0.055
TOE_AHEAD = 0.14
HEEL_BEHIND = 0.05
_TOE_DROP = math.radians(22)  # of the network's toes below its heels, on a flat foot
_FLAT = math.radians(35)  # a foot near the floor is flat while its pitch is within the network's error
_NECK_RANGE = math.radians(80)
_WRIST_RANGE = math.radians(70)


def assemble(
    directions: Array, build: Array, sizes: Array, landmarks: Array, confidence: Array
) -> tuple[Array, Array, Array]:
    """For `MANNEQUIN_JOINTS`: positions, confidence, and places in fractions of the picture.

    `build` is the (frames, long bones) lengths of someone whose legs are as long as the average person's.
    """
    shape = len(directions), len(MANNEQUIN_JOINTS)
    positions = np.empty((*shape, 3))
    trust = np.empty(shape)
    image_points = np.empty((*shape, 2))
    _assemble(directions, build, sizes, landmarks, confidence, positions, trust, image_points)
    return positions, trust, image_points


@kernel
def _assemble(
    directions: Array,
    build: Array,
    sizes: Array,
    landmarks: Array,
    seen: Array,
    positions: Array,
    trust: Array,
    image_points: Array,
) -> None:
    for frame in range(len(directions)):
        joints = positions[frame]
        _build(directions[frame], build[frame], joints)
        lowest = math.inf
        for side in range(2):
            if seen[frame, marks.ANKLE[side]]:
                lowest = min(lowest, min(joints[_FOOT[side], 2], joints[_HEEL[side], 2]))
        height = figure.ANKLE_HEIGHT - SOLE_BELOW_ANKLE - lowest if lowest < math.inf else _STANDING
        # In floor work, something other than a foot is lowest.
        for joint in range(len(joints)):
            trust[frame, joint] = min(seen[frame, SOURCES[joint, 0]], seen[frame, SOURCES[joint, 1]])
            height = max(height, -joints[joint, 2]) if trust[frame, joint] else height
        for joint in range(len(joints)):
            unseen = 0.0 if trust[frame, joint] else math.nan
            put_vector_at(joints[joint], 0, add(vector_at(joints[joint], 0), (unseen, unseen, unseen + height)))
            for axis in range(2):
                pixels = landmarks[frame, SOURCES[joint, 0], axis] + landmarks[frame, SOURCES[joint, 1], axis]
                image_points[frame, joint, axis] = pixels / 2 / sizes[frame, axis] + unseen


@inner
def _put(joints: Array, joint: int, origin: Vector, direction: Vector, metres: float) -> Vector:
    point = add(origin, scaled(direction, metres))
    put_vector_at(joints[joint], 0, point)
    return point


@inner
def _within(turn: Vector, most: float) -> Quaternion:
    return from_rotation_vector(scaled(turn, min(1.0, most / (length(turn) + 1e-9))))


@inner
def _build(directions: Array, build: Array, joints: Array) -> None:
    """With the hips' middle at the origin."""
    spine = vector_at(directions[bones.SPINE], 0)
    across = vector_at(directions[bones.SHOULDER_LINE], 0)
    # The hips' line is short, and so its depth is noisy: the shoulders' line steadies it.
    hip_line = unit(add(vector_at(directions[bones.HIP_LINE], 0), scaled(across, 0.4)))
    hips = _put(joints, _PELVIS, (0.0, 0.0, 0.0), Z, 0.0)
    pelvis = from_y_and_z(hip_line, add(spine, scaled(Z, 0.5)))  # a bow is shared between hips and back
    _put(joints, _WAIST, hips, rotate(pelvis, Z), 0.12)
    _put(joints, _CHEST, hips, spine, 0.36 / figure.SHOULDER_HEIGHT * build[bones.SPINE])
    neck = _put(joints, _NECK, hips, spine, build[bones.SPINE] + 0.05)

    torso = from_y_and_z(across, spine)
    ear_line = vector_at(directions[bones.EAR_LINE], 0)
    head = from_y_and_z(ear_line, cross(vector_at(directions[bones.GAZE], 0), ear_line))
    head = compose(torso, _within(rotation_vector(compose(inverse(torso), head)), _NECK_RANGE))
    skull = _put(joints, _HEAD, neck, rotate(head, Z), 0.15)
    _put(joints, _NOSE, skull, rotate(head, (1.0, 0.0, 0.0)), 0.11)

    for side in range(2):
        sign = SIDE_SIGNS[side]
        _put(joints, _EAR[side], skull, rotate(head, (0.0, sign, 0.0)), 0.08)
        top = scaled(spine, build[bones.SPINE])
        shoulder = _put(joints, _SHOULDER[side], top, across, sign * build[bones.SHOULDER_LINE] / 2)
        _build_arm(directions, build, side, shoulder, joints)
        hip = _put(joints, _HIP[side], hips, hip_line, sign * build[bones.HIP_LINE] / 2)
        knee = _put(joints, _KNEE[side], hip, vector_at(directions[bones.THIGH[side]], 0), build[bones.THIGH[side]])
        _put(joints, _ANKLE[side], knee, vector_at(directions[bones.SHIN[side]], 0), build[bones.SHIN[side]])
    for side in range(2):
        _build_foot(vector_at(directions[bones.SOLE[side]], 0), rotate(pelvis, (1.0, 0.0, 0.0)), side, joints)


@inner
def _build_arm(directions: Array, build: Array, side: int, shoulder: Vector, joints: Array) -> None:
    upper = vector_at(directions[bones.UPPER_ARM[side]], 0)
    forearm = vector_at(directions[bones.FOREARM[side]], 0)
    elbow = _put(joints, _ELBOW[side], shoulder, upper, build[bones.UPPER_ARM[side]])
    wrist = _put(joints, _WRIST[side], elbow, forearm, build[bones.FOREARM[side]])
    along = rotate(_within(cross(forearm, vector_at(directions[bones.HAND[side]], 0)), _WRIST_RANGE), forearm)
    thumbward = unit(cross(cross(along, vector_at(directions[bones.PALM_LINE[side]], 0)), along))
    hand = _put(joints, _HAND[side], wrist, along, figure.PALM)
    _put(joints, _INDEX[side], hand, thumbward, 0.035)
    _put(joints, _PINKY[side], hand, thumbward, -0.035)


@inner
def _build_foot(sole: Vector, forward: Vector, side: int, joints: Array) -> None:
    ankle = vector_at(joints[_ANKLE[side]], 0)
    lift = ankle[2] - min(joints[_ANKLE[0], 2], joints[_ANKLE[1], 2])
    pitch = math.atan2(-sole[2], math.hypot(sole[0], sole[1])) - _TOE_DROP
    planted = math.exp(-((lift / 0.15) ** 2))
    pitch = max(pitch - _FLAT * planted, 0.0) if pitch > 0 else pitch * (1 - planted)
    toes = add(sole, scaled(forward, 0.5))
    foot = compose(
        from_rotation_vector((0.0, 0.0, math.atan2(toes[1], toes[0]))), from_rotation_vector((0.0, pitch, 0.0))
    )
    below = subtract(ankle, scaled(rotate(foot, Z), SOLE_BELOW_ANKLE))
    _put(joints, _FOOT[side], below, rotate(foot, (1.0, 0.0, 0.0)), TOE_AHEAD)
    _put(joints, _HEEL[side], below, rotate(foot, (1.0, 0.0, 0.0)), -HEEL_BEHIND)
