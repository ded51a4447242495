"""Identifies markers by the distances between them, when their labels do not say what they are."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.mannequin import FOREARM, UPPER_ARM
from kinemime.pipeline.formats.body.limbs import ARM
from kinemime.pipeline.formats.body.marker_distances import MarkerCloud
from kinemime.pipeline.formats.body.marker_layout import Layout, find_layout
from kinemime.pipeline.formats.body.name_parsing import side_and_words

Columns = dict[str, list[int]]  # the markers at each landmark

# The words in the names of the landmarks that place each part. Geometry finds a part only if labels give none.
_PARTS = (
    "shoulder",
    "elbow",
    "wrist",
    "hand|index|pinky$",
    "hip|waist|sacrum|pelvis",
    "knee|shank",
    "ankle",
    "heel",
    "toe",
)
_HEAD = "head|ear|nose"
_MAX_BONE_COST = 9.0


def lacks_a_limb(columns: Columns) -> bool:
    """Whether the labels leave out a joint of an arm or a leg."""
    needed = ("shoulder", "elbow", "wrist", "hip|waist", "knee|shank", "ankle|heel")
    return not all(_at(columns, side, part) for side in SIDES for part in needed)


def landmarks_by_geometry(points: Array, labels: list[str], known: Columns) -> Columns:
    """The landmarks that the `known` ones leave out, among (frames, labels, 3) points. A blank label is left out."""
    labelled = np.flatnonzero([bool(label) for label in labels])
    cloud = MarkerCloud.of(points[:: len(points) // 1000 + 1, labelled])
    cloud = replace(cloud, columns=labelled[cloud.columns])
    taken = {column for columns in known.values() for column in columns}
    found: Columns = {}
    layout = find_layout(cloud)
    fitted = _named(layout, cloud, labels, known) if layout else {}
    if _agrees(fitted, known):
        for name, columns in fitted.items():
            part = _part_of(name)
            is_known = _at(known, None if part == _HEAD else side_and_words(name)[0], part)
            if not is_known and (free := [column for column in columns if column not in taken]):
                found[name] = free
    for side in SIDES:
        found |= _third_of_arm(cloud, labels, side, known | found)
    return found


def _part_of(landmark: str) -> str:
    return next((part for part in _PARTS if re.search(part, landmark)), _HEAD)


def _agrees(fitted: Columns, known: Columns) -> bool:
    """Whether geometry puts the labelled markers on the parts that their labels name. It can misfit half a body."""
    parts = {column: _part_of(name) for name, columns in known.items() for column in columns}
    same = [
        parts[column] == _part_of(name) for name, columns in fitted.items() for column in columns if column in parts
    ]
    return sum(same) >= 0.7 * len(same)


def _at(columns: Columns, side: str | None, part: str) -> list[int]:
    """The markers on a part, on one side or on any."""
    names = [name for name in columns if name.startswith(side or "") and re.search(part, name)]
    return [column for name in names for column in columns[name]]


def _named(layout: Layout, cloud: MarkerCloud, labels: list[str], known: Columns) -> Columns:
    """The layout's landmarks under their names. Labels that tell the sides are trusted over the axes' handedness."""
    sides = {column: side_and_words(label)[0] for column, label in enumerate(labels)}
    sides |= {column: side for side in SIDES for column in _at(known, side, "")}
    votes = [
        sign * {"left": 1, "right": -1, None: 0}[sides[cloud.columns[marker]]]
        for (sign, _), markers in layout.landmarks.items()
        for marker in markers
    ]
    left = int(np.sign(sum(votes))) if abs(sum(votes)) > 2 else layout.left
    prefixes = {left: "left_", -left: "right_", 0: ""}
    return {prefixes[sign] + name: cloud.columns[found].tolist() for (sign, name), found in layout.landmarks.items()}


def _third_of_arm(cloud: MarkerCloud, labels: list[str], side: str, known: Columns) -> Columns:
    """The one missing joint of an arm, in any posture: the marker that keeps a bone's length from its neighbours."""
    markers = {column: marker for marker, column in enumerate(cloud.columns)}
    shoulder, elbow, wrist = arm = [markers.get(next(iter(_at(known, side, joint)), -1)) for joint in ARM]
    if arm.count(None) != 1 or _at(known, side, missing := ARM[arm.index(None)]):
        return {}
    first, second = (marker for marker in arm if marker is not None)
    if elbow is None:  # the arm is taken to straighten now and then
        cloud = cloud.scaled((UPPER_ARM + FOREARM) / (cloud.length + cloud.variation)[first, second])
    else:
        cloud = cloud.scaled((FOREARM if shoulder is None else UPPER_ARM) / cloud.length[first, second])
    upper = cloud.bone_cost(UPPER_ARM + 0.02, 0.04)
    fore = cloud.bone_cost(FOREARM, 0.04)
    costs = (upper[shoulder] + fore[wrist]) / 2 if elbow is None else (upper if shoulder is None else fore)[elbow]
    if elbow is not None:  # no elbow stays folded
        costs = costs + 9 * (cloud.length[wrist if shoulder is None else shoulder] < 0.25)
    taken = {column for columns in known.values() for column in columns}
    free = [column not in taken and side_and_words(labels[column])[0] in (side, None) for column in cloud.columns]
    costs = np.where(free, costs, np.inf)
    return {f"{side}_{missing}": [int(cloud.columns[costs.argmin()])]} if costs.min() < _MAX_BONE_COST else {}


def find_arm(points: Array) -> tuple[int, ...]:
    """The columns of shoulder, elbow, wrist and finger in (frames, 4, 3) points, or () if they make no arm.

    An arm is a chain of three constant lengths, of which the last is short.
    """
    seen = points[np.isfinite(points).all(axis=(1, 2)) & (np.abs(points).max(axis=2) > 0).all(axis=1)]
    if not len(seen):
        return ()
    distances = np.linalg.norm(seen[:, :, None] - seen[:, None], axis=3)
    length = np.median(distances, axis=0)
    deviation = distances.std(axis=0)

    def length_variation(chain: tuple[int, ...]) -> float:
        upper, fore, hand = length[chain[:-1], chain[1:]]
        is_arm = 0.6 * upper < fore < 1.3 * upper and 0 < hand < 0.85 * fore and fore < length[chain[1], chain[3]]
        return float(deviation[chain[:-1], chain[1:]].sum() / upper) if is_arm else np.inf

    best = min(permutations(range(4)), key=length_variation)
    return best if length_variation(best) < 0.2 else ()
