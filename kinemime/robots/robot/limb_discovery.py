"""Finding a humanoid's arms, legs and neck from its tree and geometry. Names only break ties."""

import re
from dataclasses import dataclass
from itertools import combinations, takewhile

import numpy as np

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.robot.profile import ArmProfile, LegProfile, Profile
from kinemime.robots.robot.rounding import rounded
from kinemime.robots.robot.zero_pose import ZeroPose, perpendicular, snapped

_BASE_AXES = np.eye(3)
_SMALL_SHARE = 0.2  # of the mass of the branch beside it, under which a lone joint moves only a gear or a rod
_LONGEST_LIMB = 8
_GRIPPER_WORDS = re.compile("gripper|finger|jaw|claw|thumb", re.IGNORECASE)
_LEG_WORDS = re.compile("leg|hip|knee|ankle|thigh|calf|foot|femur|tibia", re.IGNORECASE)
_LEFT_WORDS = re.compile(r"(?i:left)|(^|_)[lL](_|$|[A-Z])")


@dataclass(frozen=True, eq=False)
class _Chain:
    """A serial chain of joints that could be a limb, with the one that would be its elbow or knee."""

    joints: list[int]
    hinge: int  # an index into `joints`
    root: Array
    tip: Array
    length: float


_Pair = tuple[_Chain, _Chain]


def discover_profile(zero_pose: ZeroPose, urdf: str) -> Profile:
    """The profile that names a humanoid's limbs. Raises InputError for any other robot."""
    pairs = sorted(_limb_pairs(zero_pose, 0), key=lambda pair: -pair[0].length)[:2]
    if not pairs:
        raise _no_humanoid(urdf, "it has no two matching limbs of three or more joints")
    arms, legs, up = _arms_legs_and_up(zero_pose, pairs, urdf)
    left = snapped(perpendicular(arms[0].root - arms[1].root, up), _BASE_AXES, 20)
    if _evidence_of_left(zero_pose, arms, legs, left, up) < 0:
        left = -left
    tree = zero_pose.tree
    names = tree.joint_names
    limbs: dict = {}
    for side, arm in zip(("right", "left"), sorted(arms, key=lambda chain: chain.root @ left), strict=True):
        shoulder, elbow, wrist = _split(arm, names, max_end_joints=3)
        wrist = list(
            takewhile(lambda name: not _GRIPPER_WORDS.search(name), wrist[: _wrist_joint_count(zero_pose, arm)])
        )
        shoulder, wrist = ([name for name in group if tree.free[tree.joint_index(name)]] for group in (shoulder, wrist))
        limbs[f"{side}_arm"] = ArmProfile(shoulder=shoulder, elbow=elbow, wrist=wrist)
    for side, leg in zip(("right", "left"), sorted(legs or (), key=lambda chain: chain.root @ left), strict=False):
        hip, knee, ankle = _split(leg, names, max_end_joints=3)
        limbs[f"{side}_leg"] = LegProfile(hip=hip, knee=knee, ankle=ankle[: _ankle_joint_count(zero_pose, leg)])
    forward = rounded(np.cross(left, up), 6)
    neck = [names[joint] for joint in _neck(zero_pose, arms, legs, up)]
    return Profile(urdf=urdf, forward=tuple(forward), up=tuple(rounded(up, 6)), neck=neck, **limbs)


def _no_humanoid(urdf: str, cause: str) -> InputError:
    return InputError(
        f"{urdf}: this robot is not a humanoid: {cause}. Give a URDF with a trunk and two arms, "
        "or name its limbs in a profile (see docs/robots.md)."
    )


def _next_joints(zero_pose: ZeroPose, link: int) -> list[int]:
    """The first hinges beyond a link's rigid body that can be part of a limb. Other joints are passed over."""
    tree = zero_pose.tree
    found: list[int] = []
    for joint in np.flatnonzero(tree.body[tree.parent[tree.joint_link]] == tree.body[link]).tolist():
        found += [joint] if zero_pose.limb_hinges[joint] else _next_joints(zero_pose, tree.joint_link[joint])
    return found


def _depth(zero_pose: ZeroPose, joint: int) -> int:
    """The length of the longest series of joints that starts with this one."""
    following = _next_joints(zero_pose, zero_pose.tree.joint_link[joint])
    return 1 + max((_depth(zero_pose, each) for each in following), default=0)


def _serial_chain(zero_pose: ZeroPose, first: int) -> list[int]:
    """Joints in series, until they fork into fingers or limbs. A gear, rod or cover on the way is no fork."""
    joints = [first]
    while following := _next_joints(zero_pose, zero_pose.tree.joint_link[joints[-1]]):
        masses = zero_pose.tree.carried_mass
        is_small = masses < _SMALL_SHARE * masses[following].max()
        depths = sorted((_depth(zero_pose, joint), joint) for joint in following)
        if sum(not is_small[joint] for joint in following) == 1 and len(joints) < _LONGEST_LIMB:
            depths = [(depth, joint) for depth, joint in depths if depth > 1 or not is_small[joint]]
        if len(depths) > 1:
            lead = depths[-1][0] - depths[-2][0]
            if lead == 0 or (len(joints) >= 4 and lead < 3):
                break
        joints.append(depths[-1][1])
    return joints


def _as_limb(zero_pose: ZeroPose, first: int) -> _Chain | None:
    """The chain from a joint, if it is long enough and has a joint far from both its ends to be an elbow."""
    joints = _serial_chain(zero_pose, first)
    if len(joints) < 3:
        return None
    root = zero_pose.origins[joints[1]]
    tip = zero_pose.tip(joints[-1], root)
    length = float(np.linalg.norm(np.diff([*zero_pose.origins[joints[1:]], tip], axis=0), axis=1).sum())
    if len(joints) >= 6:  # so that a long tool or a misplaced mesh on the hand does not hide the elbow
        length = min(length, 1.8 * float(np.linalg.norm(np.diff(zero_pose.origins[joints[1:]], axis=0), axis=1).sum()))
    if length < 0.12 * zero_pose.size:
        return None
    for hinge in (*range(2, min(len(joints), 6)), 1):
        root = zero_pose.origins[joints[min(1, hinge - 1)]]
        if (
            zero_pose.distance_to_axis(joints[hinge], root) > 0.2 * length
            and zero_pose.distance_to_axis(joints[hinge], tip) > 0.15 * length
        ):
            return _Chain(_without_double_hinge(zero_pose, joints, hinge, length), hinge, root, tip, length)
    return None


def _without_double_hinge(zero_pose: ZeroPose, joints: list[int], hinge: int, length: float) -> list[int]:
    """A rolling knee has a second axis close under its first, which is no ankle."""
    if len(joints) < hinge + 3:
        return joints
    first, second = joints[hinge : hinge + 2]
    is_parallel = abs(zero_pose.axes[first] @ zero_pose.axes[second]) > 0.99
    is_double = is_parallel and zero_pose.distance_to_axis(first, zero_pose.origins[second]) < 0.18 * length
    return [joint for joint in joints if joint != second] if is_double else joints


def _limb_pairs(zero_pose: ZeroPose, link: int) -> list[_Pair]:
    """Matching limbs on this link's body, and on every body that is reached by way of no such limb."""
    firsts = _next_joints(zero_pose, link)
    chains = list(filter(None, (_as_limb(zero_pose, first) for first in firsts)))

    def mismatch(pair: _Pair) -> float:
        a, b = pair
        # Mirrored limbs have equal spans between their joints, as far as both go.
        spans = [
            np.linalg.norm(np.diff(zero_pose.origins[c.joints[: len(a.joints)][: len(b.joints)]], axis=0), axis=1)
            for c in pair
        ]
        difference = np.abs(spans[0] - spans[1]).sum() / a.length + abs(np.log(a.length / b.length)) / 2
        return difference + 0.04 * abs(len(a.joints) - len(b.joints)) + 0.1 * abs(a.hinge - b.hinge)

    def separation(pair: _Pair) -> float:
        return float(np.linalg.norm(pair[0].root - pair[1].root)) / zero_pose.size

    pairs = []
    for pair in sorted(combinations(chains, 2), key=lambda pair: mismatch(pair) + 0.05 * separation(pair)):
        if mismatch(pair) < 0.35 and separation(pair) > 0.02 and all(chain.joints[0] in firsts for chain in pair):
            pairs.append(pair)
            firsts = [first for first in firsts if first not in (pair[0].joints[0], pair[1].joints[0])]
    return pairs + [pair for first in firsts for pair in _limb_pairs(zero_pose, zero_pose.tree.joint_link[first])]


def _middle(pair: _Pair) -> Array:
    return (pair[0].root + pair[1].root) / 2


def _mean_direction(pair: _Pair) -> Array:
    return np.mean([unit_rows_or_zero(chain.tip - chain.root) for chain in pair], axis=0)


def _arms_legs_and_up(zero_pose: ZeroPose, pairs: list[_Pair], urdf: str) -> tuple[_Pair, _Pair | None, Array]:
    """The arms, the legs if there are any, and which way is up."""
    if len(pairs) == 1:
        return pairs[0], None, _up_without_legs(zero_pose, pairs[0], urdf)
    arms, legs = pairs
    up = unit_rows_or_zero(_middle(arms) - _middle(legs))
    # Legs point away from the shoulders. Arms hang towards the hips, or stick out.
    if _mean_direction(arms) @ up > -_mean_direction(legs) @ up:
        arms, legs = legs, arms
        up = -up
    if _mean_direction(legs) @ up > -0.5:
        raise _no_humanoid(urdf, "its four limbs stand across its trunk, as an animal's do")
    shoulders, hips = (unit_rows_or_zero(pair[0].root - pair[1].root) for pair in pairs)
    if abs(shoulders @ hips) < 0.9 or abs(shoulders @ up) > 0.3:
        raise _no_humanoid(urdf, "its limbs are not mirror images about one middle")
    return arms, legs, snapped(up, _BASE_AXES, 20)


def _up_without_legs(zero_pose: ZeroPose, pair: _Pair, urdf: str) -> Array:
    tree = zero_pose.tree
    width = pair[0].root - pair[1].root
    links = tree.joint_link[[chain.joints[0] for chain in pair]]
    siblings = filter(None, (_as_limb(zero_pose, first) for first in _next_joints(zero_pose, tree.parent[links[0]])))
    if sum(len(c.joints) == len(pair[0].joints) and abs(c.length / pair[0].length - 1) < 0.1 for c in siblings) > 2:
        raise _no_humanoid(urdf, "it has three or more limbs alike, as a hand does")
    spine = perpendicular(_middle(pair) - zero_pose.poses[0, :3, 3], unit_rows_or_zero(width))
    upright = abs(unit_rows_or_zero(width)[2]) < 0.5 and (
        np.linalg.norm(spine) < 0.6 * np.linalg.norm(width) or abs(unit_rows_or_zero(spine)[2]) > 0.3
    )
    up = _BASE_AXES[2] if upright else snapped(spine, _BASE_AXES, 30)
    named_legs = np.mean([bool(_LEG_WORDS.search(tree.joint_names[joint])) for joint in pair[0].joints]) > 0.5
    lowest = all(
        (zero_pose.points_beyond(link) @ up).min() <= (zero_pose.points_beyond(0) @ up).min() + 0.01 for link in links
    )
    trunk = zero_pose.points_of_body(tree.parent[links[0]]) @ up
    below_trunk = len(trunk) > 0 and _middle(pair) @ up < np.interp(0.35, (0, 1), (trunk.min(), trunk.max()))
    if named_legs or (lowest and below_trunk):
        raise _no_humanoid(urdf, "two legs were found, but no arms")
    return up


def _evidence_of_left(zero_pose: ZeroPose, arms: _Pair, legs: _Pair | None, left: Array, up: Array) -> float:
    """Above zero if `left` is the robot's left: elbows bend forward, knees back, toes lead, and x is usually ahead."""
    forward = np.cross(left, up)

    def bends_forward(chain: _Chain) -> float:
        hinge = chain.joints[chain.hinge]
        swing = np.cross(zero_pose.axes[hinge], unit_rows_or_zero(zero_pose.origins[hinge] - chain.root))
        return zero_pose.flexion(hinge, chain.root, chain.tip) * float(swing @ forward)

    evidence = 0.9 * forward[0] + sum(bends_forward(arm) for arm in arms) / 2
    for arm in arms:
        if _LEFT_WORDS.search(zero_pose.tree.joint_names[arm.joints[0]]):
            evidence += 0.5 * np.sign((arm.root - _middle(arms)) @ left)
    for leg in legs or ():
        foot = (zero_pose.points_beyond(zero_pose.tree.joint_link[leg.joints[-1]]) - leg.root) @ forward
        evidence += np.clip(2 * (foot.max() + foot.min()) / (np.ptp(foot) + 1e-9), -0.5, 0.5) - bends_forward(leg) / 2
    return float(evidence)


def _split(chain: _Chain, names: tuple[str, ...], max_end_joints: int) -> tuple[list[str], str, list[str]]:
    named = [names[joint] for joint in chain.joints]
    return named[: chain.hinge], named[chain.hinge], named[chain.hinge + 1 :][:max_end_joints]


def _wrist_joint_count(zero_pose: ZeroPose, arm: _Chain) -> int:
    """How many joints after the elbow turn the whole hand. A last one that moves half of it is a gripper's jaw."""
    wrist = arm.joints[arm.hinge + 1 :]
    if not 0 < len(wrist) <= 3:
        return len(wrist)
    link = zero_pose.tree.joint_link[wrist[-1]]
    elbow = zero_pose.origins[arm.joints[arm.hinge]]
    before = zero_pose.points_of_body(zero_pose.tree.parent[link])
    jaw = zero_pose.points_beyond(link)
    pivot, moved, still = (
        np.linalg.norm(points - elbow, axis=1).max(initial=0) for points in (zero_pose.origins[wrist[-1:]], jaw, before)
    )
    twists = zero_pose.distance_to_axis(wrist[-1], elbow) < 0.3 * pivot
    return len(wrist) - int(not twists and still - pivot > 0.75 * (moved - pivot) > 0)


def _ankle_joint_count(zero_pose: ZeroPose, leg: _Chain) -> int:
    """A second joint that pitches like the first, further along the foot, is the toes'."""
    ankle = leg.joints[leg.hinge + 1 :]
    for count, joint in enumerate(ankle):
        if any(abs(zero_pose.axes[joint] @ zero_pose.axes[before]) > 0.95 for before in ankle[:count]):
            return count
    return len(ankle)


def _neck(zero_pose: ZeroPose, arms: _Pair, legs: _Pair | None, up: Array) -> list[int]:
    tree = zero_pose.tree
    width = arms[0].root - arms[1].root
    limbs = tree.joint_link[[chain.joints[0] for chain in (*arms, *(legs or ()))]]
    best = []
    highest = float(_middle(arms) @ up)
    for first in _next_joints(zero_pose, tree.parent[limbs[0]]):
        top = float((zero_pose.points_beyond(tree.joint_link[first]) @ up).max())
        central = abs((zero_pose.origins[first] - _middle(arms)) @ width) < 0.25 * (width @ width)
        if central and top > highest and not tree.carries[tree.joint_link[first], limbs].any():
            best = _serial_chain(zero_pose, first)[:4]
            highest = top
    # A joint that turns a small part of the head is an eye's or the jaw's.
    sizes = [np.linalg.norm(np.ptp(zero_pose.points_beyond(tree.joint_link[joint]), axis=0)) for joint in best]
    return [joint for joint, size in zip(best, sizes, strict=True) if size > 0.45 * sizes[0]]
