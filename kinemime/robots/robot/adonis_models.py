"""The built-in robots: one figure, 1.8 m tall, with feet fixed, with legs, or with legs, a spine and fingers.

At zero it stands with its arms hanging, palms in and thumbs forward. Parts are written for the left side.
Colliding solids stop short of the ball joints, so that neighbouring parts do not overlap as they turn.
"""

from dataclasses import replace

from kinemime.common.geometry import Vector, X, Y, Z
from kinemime.robots.robot.urdf_builder import Hinge, Part, Solid, urdf_text

_COLOURS: dict[str, Vector] = {
    "shell": (0.93, 0.91, 0.86),
    "suit": (0.13, 0.42, 0.56),
    "joint": (0.2, 0.22, 0.27),
    "accent": (0.96, 0.55, 0.18),
    "white": (1.0, 1.0, 1.0),
}
# Of living body segments, in kg/m³ (Dempster, 1955).
_TRUNK_DENSITY = 1030
_HEAD_DENSITY = 1110
_UPPER_ARM_DENSITY = 1070
_FOREARM_DENSITY = 1130
_HAND_DENSITY = 1160
_THIGH_DENSITY = 1050
_SHIN_DENSITY = 1090
_FOOT_DENSITY = 1100
# In metres.
_HIP_HEIGHT = 0.94
_THIGH_LENGTH = 0.44
_SHIN_LENGTH = 0.42
_HIP_OFFSET = 0.088
_WAIST = 0.09
_ORIGIN: Vector = (0, 0, 0)


def adonis() -> bytes:
    """The legs are a part of the base, whose frame lies on the floor."""
    thigh, shin, foot = _leg()
    knee = _HIP_HEIGHT - _THIGH_LENGTH
    ankle = _HIP_HEIGHT - _THIGH_LENGTH - _SHIN_LENGTH
    placed = ((thigh, _HIP_HEIGHT), (shin, knee), (foot, ankle))
    leg = [_moved(solid, (0, _HIP_OFFSET, height)) for part, height in placed for solid in part.solids]
    solids = [*(_moved(solid, (0, 0, _HIP_HEIGHT)) for solid in _pelvis().solids), *_on_both_sides(*leg)]
    base = Part("base", None, _ORIGIN, (), _THIGH_DENSITY, solids)
    torso = replace(_torso(), parent="base", at=(0, 0, _HIP_HEIGHT + _WAIST))
    return urdf_text("adonis", [base, torso, _head(), *_left_and_right(*_arm(), _rigid_hand())], _COLOURS)


def adonis_biped() -> bytes:
    parts = [_pelvis(), _torso(), _head(), *_left_and_right(*_arm(), _rigid_hand()), *_left_and_right(*_leg())]
    return urdf_text("adonis-biped", parts, _COLOURS)


def avatar() -> bytes:
    torso = _torso()
    halves = [
        replace(h, lower_degrees=h.lower_degrees * 0.6, upper_degrees=h.upper_degrees * 0.6) for h in torso.hinges
    ]
    belly = Part("belly", "pelvis", torso.at, halves, _TRUNK_DENSITY, [Solid("joint", 0.09, (0, 0, 0.07))])
    spine = [replace(hinge, name=hinge.name.replace("waist", "spine")) for hinge in halves]
    lowered = (0, 0, -0.07)
    chest = Part(
        "torso", "belly", (0, 0, 0.07), spine, _TRUNK_DENSITY, [_moved(solid, lowered) for solid in torso.solids]
    )
    head, upper_arm, forearm = (
        replace(part, at=_sum(part.at, lowered)) if part.parent == "torso" else part for part in (_head(), *_arm())
    )
    arms = _left_and_right(upper_arm, forearm, _palm(), *_fingers())
    return urdf_text("avatar", [_pelvis(), belly, chest, head, *arms, *_left_and_right(*_leg())], _COLOURS)


def _pelvis() -> Part:
    solids = [
        Solid("suit", 0.112, (-0.008, -0.058, 0.01), (-0.008, 0.058, 0.01)),
        Solid("suit", 0.07, (0, -0.085, 0.02), (0, 0.085, 0.02), collides=True),
        Solid("joint", 0.094, (0, 0, _WAIST), collides=True),
    ]
    return Part("pelvis", None, _ORIGIN, (), _TRUNK_DENSITY, solids)


def _torso() -> Part:
    hinges = [
        Hinge("waist_yaw", Z, -90, 90, 10, 200),
        Hinge("waist_roll", X, -60, 60, 10, 300),
        Hinge("waist_pitch", Y, -50, 105, 10, 300),
    ]
    solids = [
        *_skinned(
            "waist",
            Solid("joint", 0.099, (0, -0.018, 0.025), (0, 0.018, 0.025)),
            Solid("joint", 0.102, (0, -0.03, 0.11), (0, 0.03, 0.11)),
        ),
        *_skinned(
            "chest",
            Solid("shell", 0.108, (0, -0.034, 0.205), (0, 0.034, 0.205), collides=True),
            Solid("shell", 0.118, (-0.008, -0.032, 0.295), (-0.008, 0.032, 0.295), collides=True),
            Solid("shell", 0.094, (-0.008, -0.06, 0.365), (-0.008, 0.06, 0.365), collides=True),
            Solid("shell", 0.05, (0, -0.145, 0.425), (0, 0.145, 0.425)),
        ),
        Solid("accent", 0.032, (0.086, 0, 0.315)),
    ]
    return Part("torso", "pelvis", (0, 0, _WAIST), hinges, _TRUNK_DENSITY, solids)


def _head() -> Part:
    hinges = [
        Hinge("neck_yaw", Z, -95, 95, 12, 20),
        Hinge("neck_roll", X, -60, 60, 12, 30),
        Hinge("neck_pitch", Y, -75, 75, 12, 30),
    ]
    face = _on_both_sides(
        Solid("white", 0.022, (0.074, 0.035, 0.178)),
        Solid("joint", 0.0125, (0.0875, 0.038, 0.178)),
        Solid("joint", 0.005, (0.088, 0.02, 0.209), (0.076, 0.053, 0.207)),
        Solid("joint", 0.0045, (0.0945, 0, 0.113), (0.0915, 0.02, 0.117)),
        Solid("joint", 0.0045, (0.0915, 0.02, 0.117), (0.087, 0.035, 0.127)),
        Solid("accent", 0.024, (0, 0.08, 0.16)),
    )
    solids = [
        Solid("joint", 0.04, (0, 0, -0.02), (0, 0, 0.07)),
        Solid("shell", 0.09, (0.005, 0, 0.137), (0.005, 0, 0.18), collides=True),
        Solid("suit", 0.092, (-0.016, 0, 0.189)),
        Solid("accent", 0.013, (0.099, 0, 0.15)),
        *face,
    ]
    return Part("head", "torso", (0, 0, 0.49), hinges, _HEAD_DENSITY, solids)


def _arm() -> tuple[Part, Part]:
    # The arm is raised in the shoulder blade's plane, 40 degrees ahead of the side. That puts its two singularities
    # at the very ends of a person's horizontal range, and far from hanging, sideways, forward and overhead.
    shoulder = [
        Hinge("shoulder_raise", (0.766, -0.643, 0), -100, 225, 15, 80),
        Hinge("shoulder_sweep", (-0.643, -0.766, 0), -86, 86, 15, 80),
        Hinge("shoulder_twist", Z, -150, 150, 15, 50),
    ]
    upper = [
        Solid("accent", 0.056, _ORIGIN),
        *_skinned(
            "upper_arm",
            Solid("shell", 0.047, (0, 0, -0.06), (0, 0, -0.16)),
            Solid("shell", 0.041, (0, 0, -0.04), (0, 0, -0.275), collides=True),
        ),
    ]
    fore = [
        Solid("joint", 0.039, _ORIGIN),
        *_skinned(
            "forearm",
            Solid("shell", 0.04, (0, 0, -0.06), (0, 0, -0.11)),
            Solid("shell", 0.033, (0, 0, -0.02), (0, 0, -0.215), collides=True),
        ),
    ]
    elbow = [Hinge("elbow", (0, -1, 0), 0, 160, 15, 60)]
    return (
        Part("upper_arm", "torso", (0, 0.205, 0.425), shoulder, _UPPER_ARM_DENSITY, upper),
        Part("forearm", "upper_arm", (0, 0, -0.31), elbow, _FOREARM_DENSITY, fore),
    )


# Each finger's knuckle along the palm's width, and its length.
_KNUCKLES = {"index": (0.03, 0.08), "middle": (0.01, 0.088), "ring": (-0.01, 0.08), "pinky": (-0.03, 0.064)}


def _palm() -> Part:
    wrist = [
        Hinge("wrist_twist", Z, -135, 135, 15, 15),
        Hinge("wrist_tilt", Y, -60, 60, 15, 15),
        Hinge("wrist_bend", (-1, 0, 0), -90, 90, 15, 15),
    ]
    solids = [
        Solid("joint", 0.027, _ORIGIN),
        *(
            Solid("suit", 0.018, (x * 0.7, 0, -0.04), (x, 0, -0.085), collides=bool(x), skin="palm")
            for x in (-0.023, 0, 0.023)
        ),
        Solid("accent", 0.016, (0, -0.007, -0.055), (0, -0.007, -0.072)),
    ]
    return Part("hand", "forearm", (0, 0, -0.265), wrist, _HAND_DENSITY, solids)


def _rigid_hand() -> Part:
    """A hand whose fingers do not move."""
    fingers = [
        Solid("suit", 0.0105, (x, 0, -0.09), (x * 1.15, -0.01, -0.09 - size), collides=name in ("index", "ring"))
        for name, (x, size) in _KNUCKLES.items()
    ]
    thumb = Solid("accent", 0.012, (0.026, -0.004, -0.04), (0.066, -0.012, -0.088))
    return replace(_palm(), solids=[*_palm().solids, *fingers, thumb])


def _fingers() -> list[Part]:
    parts = []
    for name, (x, size) in _KNUCKLES.items():
        parent = "hand"
        at = (x, 0.0, -0.098)
        for number, (share, lower, upper) in enumerate(((0.45, -20, 90), (0.32, 0, 105), (0.23, 0, 80)), start=1):
            hinge = Hinge(f"{name}_{number}", (-1, 0, 0), lower, upper, 15, 2)
            tip = (0.0, 0.0, -size * share)
            parts.append(
                Part(f"{hinge.name}_link", parent, at, [hinge], _HAND_DENSITY, [Solid("suit", 0.0095, _ORIGIN, tip)])
            )
            parent = parts[-1].name
            at = tip
    parent = "hand"
    at = (0.022, -0.004, -0.03)
    for number, (axis, size) in enumerate(
        (((0, 0, -1), 0.04), ((-0.6, 0.57, -0.55), 0.032), ((-0.6, 0.57, -0.55), 0.026))
    ):
        hinge = Hinge(f"thumb_{number + 1}", axis, -10, 80, 15, 2)
        tip = (0.68 * size, 0.0, -0.73 * size)
        parts.append(
            Part(f"{hinge.name}_link", parent, at, [hinge], _HAND_DENSITY, [Solid("accent", 0.0115, _ORIGIN, tip)])
        )
        parent = parts[-1].name
        at = tip
    return parts


def _leg() -> tuple[Part, Part, Part]:
    hip = [
        Hinge("hip_pitch", Y, -140, 60, 15, 250),
        Hinge("hip_roll", X, -35, 80, 15, 200),
        Hinge("hip_yaw", Z, -60, 80, 15, 120),
    ]
    ankle = [Hinge("ankle_pitch", Y, -50, 60, 15, 180), Hinge("ankle_roll", X, -35, 35, 15, 100)]
    thigh = _skinned(
        "thigh",
        Solid("suit", 0.082, (0, 0, -0.07), (0, 0, -0.23)),
        Solid("suit", 0.066, (0, 0, -0.16), (0, 0, -0.375), collides=True),
    )
    shin = [
        Solid("joint", 0.056, _ORIGIN),
        *_skinned(
            "shin",
            Solid("shell", 0.06, (-0.004, 0, -0.08), (-0.004, 0, -0.19)),
            Solid("shell", 0.046, (0, 0, -0.03), (0, 0, -0.35), collides=True),
        ),
    ]
    foot = [
        Solid("joint", 0.04, _ORIGIN),
        *_skinned(
            "foot",
            *_on_both_sides(Solid("accent", 0.03, (-0.05, 0.016, -0.05), (0.155, 0.022, -0.05))),
            Solid("accent", 0.032, (0, 0, -0.025), (0.12, 0, -0.046)),
        ),
    ]
    sole = (0.05, 0, -0.065), (0.26, 0.1, 0.03)
    return (
        Part("thigh", "pelvis", (0, _HIP_OFFSET, 0), hip, _THIGH_DENSITY, thigh),
        Part("shin", "thigh", (0, 0, -_THIGH_LENGTH), [Hinge("knee", Y, 0, 155, 18, 280)], _SHIN_DENSITY, shin),
        Part("foot", "shin", (0, 0, -_SHIN_LENGTH), ankle, _FOOT_DENSITY, foot, sole),
    )


def _sum(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def _moved(solid: Solid, by: Vector) -> Solid:
    return replace(solid, start=_sum(solid.start, by), end=_sum(solid.end, by) if solid.end else None)


def _mirrored_point(v: Vector) -> Vector:
    return v[0], -v[1], v[2]


def _mirrored(solid: Solid) -> Solid:
    end = _mirrored_point(solid.end) if solid.end else None
    skin = f"{solid.skin}'" if solid.skin else ""
    return replace(solid, start=_mirrored_point(solid.start), end=end, skin=skin)


def _skinned(name: str, *solids: Solid) -> list[Solid]:
    return [replace(solid, skin=name) for solid in solids]


def _on_both_sides(*solids: Solid) -> list[Solid]:
    return [*solids, *map(_mirrored, solids)]


def _left_and_right(*parts: Part) -> list[Part]:
    """The left parts and their mirror images. Equal angles on both sides make a symmetric pose."""
    right = [
        replace(
            part,
            at=_mirrored_point(part.at),
            hinges=[replace(h, axis=(-h.axis[0], h.axis[1], -h.axis[2])) for h in part.hinges],
            solids=[_mirrored(solid) for solid in part.solids],
        )
        for part in parts
    ]
    own = {part.name for part in parts}
    return [
        replace(
            part,
            name=f"{side}_{part.name}",
            parent=f"{side}_{part.parent}" if part.parent in own else part.parent,
            hinges=[replace(hinge, name=f"{side}_{hinge.name}") for hinge in part.hinges],
        )
        for side, limb in (("left", parts), ("right", right))
        for part in limb
    ]
