"""Finds a skeleton's arms and legs, by the bones' names or else by the topology of the tree."""

import itertools
import re

import numpy as np

from kinemime.common.batch_geometry import degrees_between
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.pipeline.formats.body.name_parsing import bare_name, side_and_words
from kinemime.pipeline.formats.body.skeleton import Skeleton

ARM = ("shoulder", "elbow", "wrist")
LEG = ("hip", "knee", "ankle")

_ENDS = {ARM: ("hand", "wrist"), LEG: ("ankle", "foot", "talus")}
_MIDDLES = {ARM: re.compile("elbow|(fore|low|lower)arm"), LEG: re.compile("knee|shin|calf|low(er)?leg")}
_TWIST_BONE = re.compile(r"twist|roll|bend2|part\d|wrist")
_NOT_AN_END = re.compile(r"twist|roll|thumb|index|mid|ring|pinky|finger|target|pole|ctrl|end$|nub")


def find_limbs(skeleton: Skeleton, positions: Array) -> dict[str, int]:
    """The bone at each limb joint that can be found, from (frames, bones, 3) positions."""
    lengths = np.nan_to_num(np.median(np.linalg.norm(positions - positions[:, skeleton.parents], axis=2), axis=0))
    lengths[np.array(skeleton.parents) < 0] = 0
    named = _limbs_by_name(skeleton, lengths)
    return named if len(named) == 12 else max(named, _limbs_by_topology(skeleton, lengths, positions), key=len)


def _joints_above(skeleton: Skeleton, lengths: Array, end: int) -> list[int]:
    """The end and its ancestors, without the bones that only spread a twist or sit on their child."""
    chain = [end]
    gap = 0.0
    for child, bone in itertools.pairwise([end, *skeleton.ancestors(end)]):
        gap += lengths[child]
        if gap > 1e-3 * lengths.mean() and not _TWIST_BONE.search(bare_name(skeleton.names[bone])):
            chain.append(bone)
            gap = 0.0
    return chain


def _limbs_by_name(skeleton: Skeleton, lengths: Array) -> dict[str, int]:
    parsed = [side_and_words(name) for name in skeleton.names]
    found: dict[str, int] = {}
    for side, other in (SIDES, SIDES[::-1]):
        ends = (bone for bone, (its_side, _) in enumerate(parsed) if its_side == other)
        trunk = {bone for end in ends for bone in skeleton.ancestors(end)} | {0}
        for limb, endings in _ENDS.items():
            candidates = (
                _joints_above(skeleton, lengths, bone)[:3]
                for ending in endings
                for bone, (its_side, words) in enumerate(parsed)
                if its_side == side and ending in "".join(words)
                if "ik" not in words and not _NOT_AN_END.search("".join(words))
            )
            # A limb with no hand or foot ends at whatever hangs on its lower bone.
            without_ends = (
                _joints_above(skeleton, lengths, max(skeleton.children[bone], key=lengths.__getitem__))[:3]
                for bone, (its_side, words) in enumerate(parsed)
                if its_side == side and skeleton.children[bone] and _MIDDLES[limb].search("".join(words))
            )
            for chain in itertools.chain(candidates, without_ends):
                if len(chain) == 3 and not trunk.intersection(chain):
                    found |= {f"{side}_{joint}": bone for joint, bone in zip(limb, chain[::-1], strict=True)}
                    break
    return found


def _limbs_by_topology(skeleton: Skeleton, lengths: Array, positions: Array) -> dict[str, int]:
    """The four longest branches are the limbs, and the pair that forks beside a fifth branch is the arms."""
    branches = _longest_branches(skeleton, lengths, 5)
    if len(branches) < 4:
        return {}
    tips = [branch[0] for branch in branches[:4]]

    def depth(pair: tuple[int, int]) -> int:
        return len(skeleton.ancestors(skeleton.common_ancestor(*pair)))

    pairings = [((tips[0], tips[a]), (tips[b], tips[c])) for a, b, c in ((1, 2, 3), (2, 1, 3), (3, 1, 2))]
    pairs = sorted(max(pairings, key=lambda pairing: sum(map(depth, pairing))), key=depth)
    chains = [
        [_long_bones(skeleton, positions, tip, skeleton.common_ancestor(*pair)) for tip in pair] for pair in pairs
    ]
    if not all(chain for pair in chains for chain in pair):
        return {}

    def span(pair: list[list[int]]) -> float:
        return float(np.linalg.norm(np.diff(positions[0, pair[0]], axis=0), axis=1).sum())

    # A skeleton rooted at the hips has the arms' fork deeper; on any other, the legs are the longer pair.
    legs, arms = chains if span(chains[0]) > 0.8 * span(chains[1]) else chains[::-1]
    across = positions[:, legs[0][0]] - positions[:, legs[1][0]]
    if np.nansum(across * (positions[:, arms[0][0]] - positions[:, arms[1][0]])) < 0:
        arms = arms[::-1]
    side = side_and_words(skeleton.names[legs[0][0]])[0] or _side_of_first(skeleton, positions, legs, across)
    order = SIDES if side == "left" else SIDES[::-1]
    return {
        f"{side}_{joint}": bone
        for limb, pair in ((ARM, arms), (LEG, legs))
        for side, chain in zip(order, pair, strict=True)
        for joint, bone in zip(limb, chain, strict=True)
    }


def _longest_branches(skeleton: Skeleton, lengths: Array, count: int) -> list[list[int]]:
    """Chains from a tip upwards that share no bone, longest first."""
    unclaimed = lengths.copy()
    branches = []
    for _ in range(count):
        reach = np.zeros(len(unclaimed) + 1)
        for bone, parent in enumerate(skeleton.parents):
            reach[bone] = reach[parent] + unclaimed[bone]
        tip = int(reach.argmax())
        if reach[tip] <= 0:
            break
        branches.append([tip, *skeleton.ancestors(tip)])
        unclaimed[branches[-1]] = 0
    return branches


def _long_bones(skeleton: Skeleton, positions: Array, tip: int, fork: int) -> list[int]:
    """The three joints around the two longest bones in a row, between a fork and a tip."""
    chain = [tip, *skeleton.ancestors(tip)]
    chain = chain[: chain.index(fork)][::-1] if fork in chain else []
    gaps = np.linalg.norm(np.diff(positions[0, chain], axis=0), axis=1)
    chain = [bone for bone, gap in zip(chain, [*gaps, np.inf], strict=False) if gap > 1e-3 * gaps.sum()]
    bones = np.diff(positions[:, chain], axis=1)
    bends = np.nan_to_num(degrees_between(bones[:, :-1], bones[:, 1:])).max(axis=0)
    joints = [bone for bone, bend in zip(chain, [180, *bends, 180], strict=False) if bend > 0.5]

    def limb_score(limb: list[int]) -> float:
        lead, upper, lower = np.linalg.norm(np.diff(positions[0, [fork, *limb]], axis=0), axis=1)
        return upper * lower if lead > 0.1 * upper and 0.35 * upper < lower < 2 * upper else 0.0

    # A joint that never bends only spreads a twist, unless the whole limb is kept straight.
    limbs = [row[first : first + 3] for row in (joints, chain) for first in range(len(row) - 2)]
    return max(filter(limb_score, limbs), key=limb_score, default=[])


def _side_of_first(skeleton: Skeleton, positions: Array, legs: list[list[int]], across: Array) -> str:
    """Whether the first leg is the left or the right, given that knees and toes point forwards."""
    forwardness = 0.0
    for hip, knee, ankle in legs:
        toes = positions[:, [ankle, *skeleton.descendants(ankle)][-1]] - positions[:, ankle]
        ahead = positions[:, knee] - (positions[:, hip] + positions[:, ankle]) / 2 + toes
        forwardness += np.nansum(np.cross(across, positions[:, hip] - positions[:, ankle]) * ahead)
    return "left" if forwardness >= 0 else "right"
