"""The G1's motors and variants, as its maker's SDK and robot descriptions give them."""

from collections.abc import Collection

_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
_PARTS = (("left", _LEG), ("right", _LEG), ("waist", ("yaw", "roll", "pitch")), ("left", _ARM), ("right", _ARM))
# By motor slot. Every variant keeps this numbering.
G1_JOINTS = tuple(f"{part}_{joint}_joint" for part, joints in _PARTS for joint in joints)
WAIST = slice(12, 15)
FIRST_ARM_SLOT = 15
WEIGHT_SLOT = 29

# Each variant's missing slots, and the values of `mode_machine` that it may report.
VARIANTS = {
    "29 joints": ((), (5, 2, 11, 13, 15, 18)),
    "29 joints and a locked waist": ((13, 14), (6, 3, 12, 14, 16)),
    "23 joints": ((13, 14, 20, 21, 27, 28), (4, 1, 10)),
}


def variant_with(joint_names: Collection[str]) -> str | None:
    """The variant that has exactly these of the G1's joints."""
    missing = tuple(slot for slot, name in enumerate(G1_JOINTS) if name not in joint_names)
    return next((variant for variant, (slots, _) in VARIANTS.items() if slots == missing), None)


def variant_reporting(mode_machine: int) -> str | None:
    """The variant of a robot whose state has this `mode_machine`."""
    return next((variant for variant, (_, modes) in VARIANTS.items() if mode_machine in modes), None)
