"""The feature channels that a score describes, and the body parts that they belong to.

Limbs are described by swings, in radians, from a T-pose with the palms down. A swing is the twist-free turn of a
segment away from its parent's line, so it stays smooth through a straight elbow and a raised arm. The right side
is described in a mirror: equal numbers on both sides make a symmetric pose.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import FINGERS, SIDES

Ranges = Callable[[Array], Array]  # changes (frames, channels) features, as a `RangeMap` does


_ROTATION = ("roll", "pitch", "yaw")  # a rotation vector
_SIDED = {
    "arm": ("upper_forward", "upper_up", "fore_forward", "fore_up"),  # in the torso's frame
    "hand": ("forward", "up", "twist"),  # twist turns the thumb from forward to up, and is not wrapped
    "leg": ("thigh_forward", "thigh_out", "shin_forward", "shin_out"),  # from straight down, in the pelvis's frame
    "foot": _ROTATION,  # in the heading's frame, so that a flat foot has no roll or pitch
    "fingers": (*FINGERS, "thumb_across", "spread"),  # each finger's total curl
}
PART_CHANNELS: dict[str, tuple[str, ...]] = {
    # The hips' middle in leg lengths, with z from the standing ankles; heading, not wrapped; the pelvis's tilt.
    "root": ("x", "y", "z", "heading", "roll", "pitch"),
    "trunk": _ROTATION,  # the torso in the heading's frame
    "head": _ROTATION,  # in the torso's frame
    **{f"{side}_{part}": channels for part, channels in _SIDED.items() for side in SIDES},
    # 1 while touching, 0 while apart.
    "foot_contacts": ("left", "right"),
    "hand_contacts": ("together", "left_on_head", "right_on_head", "left_on_hip", "right_on_hip"),
    # What bears on the floor besides the feet. An elbow stands for its forearm too, and the back for the chest.
    "floor_contacts": (
        *(f"{side}_{joint}" for joint in ("knee", "hand", "elbow") for side in SIDES),
        *("seat", "back", "head"),
    ),
}
PARTS = tuple(PART_CHANNELS)
CHANNELS = tuple(f"{part}.{channel}" for part, channels in PART_CHANNELS.items() for channel in channels)

_STARTS = np.cumsum([0, *map(len, PART_CHANNELS.values())]).tolist()
SLICES = {part: slice(_STARTS[index], _STARTS[index + 1]) for index, part in enumerate(PARTS)}

# Where each part starts, for kernels. A pair is (left, right).
ROOT, TRUNK, HEAD, FOOT_CONTACTS, HAND_CONTACTS, FLOOR_CONTACTS = (
    SLICES[part].start for part in ("root", "trunk", "head", "foot_contacts", "hand_contacts", "floor_contacts")
)
ARM, HAND, LEG, FOOT, FINGER = ((SLICES[f"left_{part}"].start, SLICES[f"right_{part}"].start) for part in _SIDED)
HEADING = ROOT + 3
SIDE_SIGNS = (1.0, -1.0)

# Places, and angles that count whole turns.
UNBOUNDED = ("root.x", "root.y", "root.z", "root.heading", "left_hand.twist", "right_hand.twist")

# Standing at ease.
REST = np.zeros(len(CHANNELS))
REST[ROOT + 2] = 1.0
REST[SLICES["left_arm"]] = REST[SLICES["right_arm"]] = (0.0, -1.4, 0.25, 0.0)
REST[SLICES["foot_contacts"]] = 1.0
REST.flags.writeable = False


def other_side(channel: str) -> str:
    return channel.replace("left", "right") if "left" in channel else channel.replace("right", "left")


_MIRROR_ORDER = [CHANNELS.index(other_side(channel)) for channel in CHANNELS]
_FLIPPED = {"root.y", "root.heading", "root.roll", "trunk.roll", "trunk.yaw", "head.roll", "head.yaw"}
_MIRROR_SIGNS = np.array([-1.0 if channel in _FLIPPED else 1.0 for channel in CHANNELS])


def mirrored(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (..., channels) values of the same movement seen in a mirror."""
    return np.ascontiguousarray(values[..., _MIRROR_ORDER] * _MIRROR_SIGNS)
