"""A robot's joints and parts, as JSON and as text, for `kinemime robots show`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.robots.robot import Robot
from kinemime.robots.robot.anatomy import Limb
from kinemime.robots.robot.rounding import rounded

_ARM_WORDS = ("shoulder", "elbow", "wrist")
_LEG_WORDS = ("hip", "knee", "ankle")


def robot_facts(robot: Robot) -> dict[str, Any]:
    """Landmarks are in metres, in the base link's frame, with every joint at zero. A missing limit is None."""
    anatomy = robot.anatomy
    parts: dict[str, Any] = {
        "trunk": {"link": robot.link_names[anatomy.torso.link], "joints": _names(robot, anatomy.trunk_joints)},
        "head": {"link": robot.link_names[anatomy.head.link], "joints": _names(robot, anatomy.neck_joints)},
    }
    for kind, limbs, words in (("arm", anatomy.arms, _ARM_WORDS), ("leg", anatomy.legs, _LEG_WORDS)):
        parts |= {f"{side}_{kind}": _limb(robot, limb, words) for side, limb in zip(SIDES, limbs, strict=False) if limb}
    return {
        "name": robot.name,
        "urdf": str(robot.urdf),
        "joints": [_joint(robot, joint) for joint in range(len(robot.joint_names))],
        "mass": round(float(robot.mass.sum()), 3),
        "height": round(float(np.ptp(robot.zero_pose.points_beyond(0) @ anatomy.base_axes[:, 2])), 3),
        "base": "floating" if anatomy.floating else "fixed",
        "forward": _rounded(anatomy.base_axes[:, 0]),
        "up": _rounded(anatomy.base_axes[:, 2]),
        "parts": parts,
        "capsules": [
            {"link": robot.link_names[c.link], "start": _rounded(c.start), "end": _rounded(c.end), "radius": c.radius}
            for c in robot.capsules
        ],
        "notes": [*robot.notes, *_missing_part_notes(robot)],
    }


def robot_text(robot: Robot) -> str:
    facts = robot_facts(robot)
    lines = [
        f"{robot.name}: {len(robot.joint_names)} joints, "
        + "{height:.2f} m, {mass:.1f} kg, {base} base".format(**facts),
        f"URDF: {robot.urdf}",
        f"It faces {_point(facts['forward'], 'g')}, with up {_point(facts['up'], 'g')}.",
        "Positions are in the base link's frame, at zero angles.",
        "",
    ]
    placed: set[str] = set()
    for part, found in facts["parts"].items():
        lines.append(f"{part.replace('_', ' ')} (link {found['link']})")
        groups = {word: found[word] for word in (*_ARM_WORDS, *_LEG_WORDS, "fingers") if word in found}
        for word, group in (groups or {"joints": found}).items():
            position = f"at {_point(group['position'], '.3f')} " if "position" in group else ""
            lines.append(f"  {word:9}{position}{', '.join(group['joints']) or 'no joints'}")
            placed.update(group["joints"])
    mimics = [f"{joint['name']} follows {joint['mimics']}" for joint in facts["joints"] if "mimics" in joint]
    resting = [name for name in _names(robot, np.flatnonzero(robot.free)) if name not in placed]
    if mimics:
        lines += ["", f"Mimic joints: {', '.join(mimics)}"]
    if resting:
        lines += ["", f"Kept at rest: {', '.join(resting)}"]
    return "\n".join([*lines, "", f"{len(robot.link_pairs)} pairs of links are kept apart."])


def _missing_part_notes(robot: Robot) -> list[str]:
    anatomy = robot.anatomy
    arms = [arm for arm in anatomy.arms if arm]
    can_move = {
        "legs": anatomy.legs,
        "trunk": anatomy.trunk_joints or anatomy.floating,
        "head": anatomy.neck_joints,
        "wrists": any(arm.end_joints for arm in arms),
        "fingers": any(arm.fingers for arm in arms),
    }
    missing = ", ".join(part for part, joints in can_move.items() if not joints)
    return [f"{robot.name} has no joints for a performer's {missing}, so it does not follow them."] if missing else []


def _names(robot: Robot, joints: Iterable[int]) -> list[str]:
    return [robot.joint_names[joint] for joint in joints]


def _rounded(vector: Array) -> list[float]:
    return rounded(vector, 5).tolist()


def _point(vector: list[float], style: str) -> str:
    return f"({', '.join(format(value, style) for value in rounded(vector, 3))})"


def _joint(robot: Robot, joint: int) -> dict[str, Any]:
    numbers = {key: float(getattr(robot, key)[joint]) for key in ("lower", "upper", "velocity", "effort", "rest")}
    facts = {"name": robot.joint_names[joint], **{key: n if np.isfinite(n) else None for key, n in numbers.items()}}
    return facts if robot.free[joint] else {**facts, "mimics": robot.joint_names[robot.leader[joint]]}


def _limb(robot: Robot, limb: Limb, words: tuple[str, str, str]) -> dict[str, Any]:
    groups = zip(
        words,
        (limb.root_joints, (limb.hinge,), limb.end_joints),
        limb.landmarks(robot, robot.zero_pose.poses),
        strict=True,
    )
    facts: dict[str, Any] = {
        word: {"joints": _names(robot, joints), "position": _rounded(at)} for word, joints, at in groups
    }
    if limb.fingers:
        facts["fingers"] = {"joints": _names(robot, (finger.joint for finger in limb.fingers))}
    return {"link": robot.link_names[limb.tip.link], **facts}
