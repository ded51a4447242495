"""Finding a hand's fingers, and how each of their joints follows the performer's."""

from typing import NamedTuple

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.geometry import Array
from kinemime.motion.body import FINGERS
from kinemime.robots.robot.profile import FingerProfile
from kinemime.robots.robot.zero_pose import ZeroPose, perpendicular

# The value of each channel in a fist, in their order. A joint is at its `closed` angle there, and `open` at zero.
FIST = {**dict.fromkeys(FINGERS, 4.4), "thumb": 2.0, "thumb_across": 1.3, "spread": 0.8}
# The radians by which a joint turns from open to closed.
_FINGER_TRAVEL = 1.65
_TRAVEL = {"spread": 0.4, "thumb": 1.0, "thumb_across": 1.3}
_NAMES_BY_COUNT = {1: ("middle",), 2: ("index", "middle"), 3: ("index", "middle", "ring"), 4: FINGERS[1:]}


class _Digit(NamedTuple):
    joints: list[int]
    base: Array
    tip: Array


def find_fingers(
    zero_pose: ZeroPose, link: int, along: Array, thumbward: Array, side: float
) -> tuple[dict[str, FingerProfile], Array]:
    """Each free finger joint beyond the hand's link, and the way to the thumb, which the fingers' curl may correct.

    A hand with fewer than three digits is a gripper, and stays at rest.
    """
    digits = _digits(zero_pose, link)
    if len(digits) < 3:
        return {}, thumbward
    bases = np.array([digit.base for digit in digits])
    # The thumb starts apart from the row of knuckles, and nearer the wrist.
    apart = np.linalg.norm(bases - np.median(bases, axis=0), axis=1) - bases @ along
    thumb = digits.pop(int(apart.argmax()))
    curl = np.zeros(3)
    for digit in digits:
        for joint in digit.joints:
            curl += _tip_velocity(zero_pose, joint, digit.tip) * _closing_sign(zero_pose, joint)
    curl = perpendicular(curl, along)
    if np.linalg.norm(curl) > 0.01:
        thumbward = np.cross(unit_rows_or_zero(curl), along) * side
    palm = np.cross(along, thumbward) * side
    digits.sort(key=lambda digit: -digit.base @ thumbward)

    found = {}
    for name, digit in zip(_NAMES_BY_COUNT[min(len(digits), 4)], digits, strict=False):
        for joint in digit.joints:
            velocity = _tip_velocity(zero_pose, joint, digit.tip)
            if abs(zero_pose.axes[joint] @ palm) < 0.7:
                found[joint] = _finger_profile(zero_pose, joint, name, np.sign(velocity @ (palm - 0.3 * along)))
            elif name in ("index", "ring", "pinky"):
                found[joint] = _finger_profile(
                    zero_pose, joint, "spread", np.sign(velocity @ thumbward) * (1 if name == "index" else -1)
                )
    for joint in thumb.joints:
        velocity = _tip_velocity(zero_pose, joint, thumb.tip)
        swings = abs(zero_pose.axes[joint] @ along) > 0.7
        inward = palm - thumbward if swings else np.mean([digit.base for digit in digits], axis=0) - thumb.tip
        found[joint] = _finger_profile(
            zero_pose,
            joint,
            "thumb_across" if swings else "thumb",
            _closing_sign(zero_pose, joint) or np.sign(velocity @ inward),
        )
    tree = zero_pose.tree
    return {tree.joint_names[joint]: finger for joint, finger in sorted(found.items()) if tree.free[joint]}, thumbward


def _digits(zero_pose: ZeroPose, link: int) -> list[_Digit]:
    """The branches at the first fork beyond a link."""
    tree = zero_pose.tree
    firsts = np.flatnonzero(tree.body[tree.parent[tree.joint_link]] == tree.body[link])
    if len(firsts) == 1:
        return _digits(zero_pose, tree.joint_link[firsts[0]])
    digits = []
    for first in firsts:
        joints = np.flatnonzero(tree.carries[tree.joint_link[first], tree.joint_link] & ~tree.prismatic)
        joints = joints[np.argsort(tree.joint_link[joints])]
        if len(joints):
            digits.append(
                _Digit(joints.tolist(), zero_pose.origins[first], zero_pose.tip(joints[-1], zero_pose.origins[first]))
            )
    # Linkages of mimic joints are no digits.
    return digits if sum(tree.free[digit.joints].any() for digit in digits) >= 2 else []


def _tip_velocity(zero_pose: ZeroPose, joint: int, tip: Array) -> Array:
    return np.cross(zero_pose.axes[joint], tip - zero_pose.origins[joint])


def _closing_sign(zero_pose: ZeroPose, joint: int) -> float:
    """The side of zero that most of a joint's range lies on; 0 if it is about even."""
    lower, upper = np.clip((zero_pose.tree.lower[joint], zero_pose.tree.upper[joint]), -np.pi, np.pi)
    return float(np.sign(lower + upper)) if abs(lower + upper) > 0.3 * (upper - lower) else 0.0


def _finger_profile(zero_pose: ZeroPose, joint: int, channel: str, sign: float | Array) -> FingerProfile:
    lower = zero_pose.tree.lower[joint]
    upper = zero_pose.tree.upper[joint]
    opened = np.clip(0.0, lower, upper)
    closed = np.clip(opened + sign * _TRAVEL.get(channel, _FINGER_TRAVEL), lower, upper)
    return FingerProfile.model_validate({"follows": channel, "open": round(opened, 3), "closed": round(closed, 3)})
