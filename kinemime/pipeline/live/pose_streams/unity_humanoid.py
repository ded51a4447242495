"""The bones of Unity's humanoid, which VMC names, and a body of average build for senders of rotations alone."""

from typing import NamedTuple


class Bone(NamedTuple):
    parent: str | None
    place: tuple[float, float, float]  # metres in a T-pose: to its left, up and forward
    is_required: bool = False  # Unity's humanoid always has it


_TRUNK = {
    "Hips": Bone(None, (0.0, 0.95, 0.0), True),
    "Spine": Bone("Hips", (0.0, 1.03, 0.0), True),
    "Chest": Bone("Spine", (0.0, 1.16, 0.0)),
    "UpperChest": Bone("Chest", (0.0, 1.29, 0.0)),
    "Neck": Bone("UpperChest", (0.0, 1.48, 0.0)),
    "Head": Bone("Neck", (0.0, 1.58, 0.0), True),
}
# The left side. A parent that is not in the trunk is on the same side.
_LIMBS = {
    "Shoulder": Bone("UpperChest", (0.04, 1.43, 0.0)),
    "UpperArm": Bone("Shoulder", (0.18, 1.43, 0.0), True),
    "LowerArm": Bone("UpperArm", (0.48, 1.43, 0.0), True),
    "Hand": Bone("LowerArm", (0.74, 1.43, 0.0), True),
    "UpperLeg": Bone("Hips", (0.09, 0.925, 0.0), True),
    "LowerLeg": Bone("UpperLeg", (0.09, 0.495, 0.0), True),
    "Foot": Bone("LowerLeg", (0.09, 0.075, 0.0), True),
    "Toes": Bone("Foot", (0.09, 0.02, 0.14)),
}
# Each finger's first joint, outwards and forwards, and the step to its next.
_FINGERS = {
    "Thumb": (0.76, 0.025, 0.025, 0.025),
    "Index": (0.83, 0.03, 0.033, 0.0),
    "Middle": (0.83, 0.01, 0.036, 0.0),
    "Ring": (0.827, -0.01, 0.033, 0.0),
    "Little": (0.82, -0.03, 0.026, 0.0),
}
_SEGMENTS = ("Proximal", "Intermediate", "Distal")


def _humanoid() -> dict[str, Bone]:
    limbs = dict(_LIMBS)
    for finger, (out, forward, step_out, step_forward) in _FINGERS.items():
        parent = "Hand"
        for step, segment in enumerate(_SEGMENTS):
            limbs[finger + segment] = Bone(parent, (out + step * step_out, 1.43, forward + step * step_forward))
            parent = finger + segment
    bones = dict(_TRUNK)
    for side, sign in (("Left", 1), ("Right", -1)):
        for name, (above, (left, up, forward), is_required) in limbs.items():
            parent = str(above) if above in _TRUNK else f"{side}{above}"
            bones[side + name] = Bone(parent, (sign * left, up, forward), is_required)
    return bones


HUMANOID = _humanoid()  # parents come before their children
