"""Forward kinematics of a person of average build: from feature channels back to joint positions."""

import numpy as np

from kinemime.common.geometry import (
    Array,
    Quaternion,
    Vector,
    add,
    compose,
    put_vector_at,
    reflected,
    rotate,
    scaled,
    vector_at,
)
from kinemime.common.jit import inner, kernel
from kinemime.motion.body import MAIN_JOINTS, ORIENTATION_POINTS, Motion
from kinemime.motion.channels import REST, ROOT, SIDE_SIGNS
from kinemime.motion.segment_rotations import (
    arm_directions,
    foot_rotation,
    hand_directions,
    head_rotation,
    heading_rotation,
    leg_directions,
    pelvis_rotation,
    torso_rotation,
)

MANNEQUIN_JOINTS = (*MAIN_JOINTS, *ORIENTATION_POINTS)

# Metres, for a height of 1.75 m.
UPPER_ARM = 0.30
FOREARM = 0.26
PALM = 0.09
THIGH = 0.43
SHIN = 0.42
ANKLE_HEIGHT = 0.075
SHOULDER_HEIGHT = 0.51
SHOULDER_OFFSET = 0.185
HIP_OFFSET = 0.09

_PELVIS, _WAIST, _CHEST, _NECK, _HEAD, _NOSE = (
    3 * MANNEQUIN_JOINTS.index(name) for name in ("pelvis", "waist", "chest", "neck", "head", "nose")
)
_SHOULDER, _ELBOW, _WRIST, _HAND, _INDEX, _PINKY, _HIP, _KNEE, _ANKLE, _FOOT, _HEEL, _EAR = (
    (3 * MANNEQUIN_JOINTS.index(f"left_{name}"), 3 * MANNEQUIN_JOINTS.index(f"right_{name}"))
    for name in "shoulder elbow wrist hand index pinky hip knee ankle foot heel ear".split()  # noqa: SIM905
)


def mannequin_motion(time: Array, values: Array) -> Motion:
    """The mannequin's joints for (frames, channels) features, over a floor at z = 0. Unseen channels are at rest."""
    positions = np.empty((len(time), len(MANNEQUIN_JOINTS), 3))
    _pose_frames(np.ascontiguousarray(np.where(np.isfinite(values), values, REST)), positions.reshape(len(time), -1))
    return Motion(np.asarray(time, np.float64), MANNEQUIN_JOINTS, positions, np.ones(positions.shape[:2]))


@inner
def _place_joint(row: Array, joint: int, origin: Vector, frame: Quaternion, offset: Vector) -> Vector:
    point = add(origin, rotate(frame, offset))
    put_vector_at(row, joint, point)
    return point


@kernel
def _pose_frames(frames: Array, rows: Array) -> None:
    for frame in range(len(frames)):
        values = frames[frame]
        row = rows[frame]
        heading = heading_rotation(values)
        pelvis = compose(heading, pelvis_rotation(values))
        torso = compose(heading, torso_rotation(values))
        head = compose(torso, head_rotation(values))
        hips = add(scaled(vector_at(values, ROOT), THIGH + SHIN), (0.0, 0.0, ANKLE_HEIGHT))
        put_vector_at(row, _PELVIS, hips)
        _place_joint(row, _WAIST, hips, pelvis, (0.0, 0.0, 0.12))
        _place_joint(row, _CHEST, hips, torso, (0.0, 0.0, 0.36))
        neck = _place_joint(row, _NECK, hips, torso, (0.0, 0.0, SHOULDER_HEIGHT + 0.05))
        skull = _place_joint(row, _HEAD, neck, head, (0.0, 0.0, 0.15))
        _place_joint(row, _NOSE, skull, head, (0.11, 0.0, 0.0))
        for side in range(2):
            sign = SIDE_SIGNS[side]
            _place_joint(row, _EAR[side], skull, head, (0.0, 0.08 * sign, 0.0))

            upper, fore = arm_directions(values, side)
            along, thumb = hand_directions(values, side)
            shoulder = _place_joint(
                row, _SHOULDER[side], hips, torso, reflected((0.0, SHOULDER_OFFSET, SHOULDER_HEIGHT), sign)
            )
            elbow = _place_joint(row, _ELBOW[side], shoulder, torso, scaled(upper, UPPER_ARM))
            wrist = _place_joint(row, _WRIST[side], elbow, torso, scaled(fore, FOREARM))
            hand = _place_joint(row, _HAND[side], wrist, torso, scaled(along, PALM))
            _place_joint(row, _INDEX[side], hand, torso, scaled(thumb, 0.035))
            _place_joint(row, _PINKY[side], hand, torso, scaled(thumb, -0.035))

            thigh, shin = leg_directions(values, side)
            foot = compose(heading, foot_rotation(values, side))
            hip = _place_joint(row, _HIP[side], hips, pelvis, (0.0, HIP_OFFSET * sign, 0.0))
            knee = _place_joint(row, _KNEE[side], hip, pelvis, scaled(thigh, THIGH))
            ankle = _place_joint(row, _ANKLE[side], knee, pelvis, scaled(shin, SHIN))
            _place_joint(row, _FOOT[side], ankle, foot, (0.14, 0.0, -0.055))
            _place_joint(row, _HEEL[side], ankle, foot, (-0.05, 0.0, -0.055))
