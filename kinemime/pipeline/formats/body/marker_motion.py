"""Turns labelled points, either skin markers or joint keypoints, into a `Motion`."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import UnknownNameError, listed
from kinemime.common.geometry import Array
from kinemime.motion.body import JOINTS, SIDES, Motion
from kinemime.motion.gap_filling import MAX_FILLED_GAP, fill_short_gaps
from kinemime.pipeline.formats.body.limbs import ARM, LEG
from kinemime.pipeline.formats.body.local_frames import (
    axes_from,
    dots,
    in_frame,
    in_world,
    median_row,
    perpendicular_unit,
)
from kinemime.pipeline.formats.body.marker_body import MarkerBody, face_points
from kinemime.pipeline.formats.body.marker_names import find_landmarks
from kinemime.pipeline.formats.body.support import Points
from kinemime.pipeline.formats.body.unlabelled_markers import find_arm, lacks_a_limb, landmarks_by_geometry
from kinemime.pipeline.formats.body.world_frame import infer_world_frame, place_on_floor
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.size_limits import check_frame_count

# The memory that a frame takes while its joints are estimated: for each marker that is used, and for the rest.
_BYTES_A_MARKER = 72
_BODY_BYTES = 1600
_RIGID_GROUPS = (("_waist", "sacrum"), ("_head", "head_top", "head_front", "head_back"))
_ON_THE_SKIN = ("_waist", "sacrum", "c7", "thumb_wrist", "pinky_wrist", "lateral_wrist", "inner_elbow")
# Where to look for a joint, to a few centimetres, before the body's size is known.
_NEARBY_LANDMARKS = {
    "hip": ("front_waist",),
    "wrist": ("thumb_wrist", "lateral_wrist", "pinky_wrist"),
    "ankle": ("heel",),
    "foot": ("toe",),
}


@dataclass(frozen=True, eq=False)
class Markers:
    """Labelled points in a file's own units and axes."""

    time: Array
    labels: list[str]
    points: Array  # (frames, labels, 3)
    up: str | None  # the format's convention
    unit: float | None  # metres, as the file declares it
    notes: tuple[str, ...] = ()  # what the reader decided


def marker_motion(markers: Markers, options: ReadOptions) -> Motion:
    """The body's joints in metres, with z up and the floor at 0. What `options` leaves out is inferred."""
    given = {joint: [_column(markers.labels, name) for name in names] for joint, names in options.joints.items()}
    columns, notes = _landmark_columns(markers, options.take, given)
    used = {column for found in (*columns.values(), *given.values()) for column in found}
    check_frame_count(len(markers.time), markers.points[:1].nbytes + _BYTES_A_MARKER * len(used) + _BODY_BYTES)
    paths = _gap_filled_paths(markers, used, notes)
    landmarks = _mean_paths(columns, paths)
    mapped = _mean_paths(given, paths)
    rough = _rough_joints(landmarks) | mapped
    if not _has_an_arm(_rough_joints(dict.fromkeys(columns, markers.time)) | mapped):
        raise BadFileError(
            f"It has no upper body: no shoulder, elbow and wrist are among its markers ({listed(markers.labels)}). "
            "If they are there under other names, give those in a file with `mapping=`."
        )
    if not _has_an_arm(rough):
        notes.append("It has no upper body: the arms' markers are labelled but never seen. Only the legs move.")

    frame = infer_world_frame(
        markers.time,
        lambda frames: {name: path[frames] for name, path in rough.items()},
        options,
        markers.up,
        markers.unit,
    )
    to_world = _facing_forward(frame.to_world, rough, notes)
    landmarks, mapped = ({name: path @ to_world for name, path in table.items()} for table in (landmarks, mapped))
    on_skin = any(name.endswith(_ON_THE_SKIN) for name in landmarks)
    if on_skin:
        _complete_rigid_groups(landmarks)
        clusters = {name: [paths[c] @ to_world for c in found] for name, found in columns.items() if "shank" in name}
        joints = MarkerBody(landmarks, clusters, frame.body_scale).joints() | mapped
    else:
        joints = _keypoint_joints(landmarks, frame.body_scale) | mapped
    joints = {joint: joints[joint] for joint in JOINTS if joint in joints and np.isfinite(joints[joint]).any()}
    kind = "markers on the skin" if on_skin else "joint positions"
    notes.insert(0, f"Read {len(paths)} of its {len(markers.labels)} points as {kind}, {frame}.")
    return place_on_floor(Motion.of(markers.time, joints, (*markers.notes, *notes)), frame, options)


def _landmark_columns(
    markers: Markers, person: str | None, mapped: dict[str, list[int]]
) -> tuple[dict[str, list[int]], list[str]]:
    """The columns at each landmark of one person, and notes on what was assumed."""
    labels, notes = _one_person(markers, person)
    columns = find_landmarks(labels)
    if len(labels) == 4 and len(columns) < 3 and not mapped and (chain := find_arm(markers.points)):
        columns = {name: [column] for name, column in zip((*ARM, "hand"), chain, strict=True)}
        notes.append(f"Took {listed([labels[column] for column in chain])} as shoulder, elbow, wrist and finger.")
    if "elbow" in columns and not {"left_elbow", "right_elbow"} & columns.keys():
        columns = {f"right_{name}": found for name, found in columns.items()}
        notes.append("The arm's labels name no side, so it is taken as the right one (`mapping=` changes that).")
    if lacks_a_limb(columns | mapped) and (found := landmarks_by_geometry(markers.points, labels, columns | mapped)):
        columns |= found
        choices = [f"{labels[found[name][0]]} as {name}" for name in found]
        notes.append(
            f"Where the labels say nothing, the markers' distances decided: took {listed(choices, 8)} "
            "(`mapping=` changes that)."
        )
    return columns, notes


def _facing_forward(to_world: Array, rough: Points, notes: list[str]) -> Array:
    """Corrects the (3, 3) transform of row vectors for the heading of a lone arm."""
    if quarters := _quarter_turns({name: path @ to_world for name, path in rough.items()}):
        to_world = to_world @ np.linalg.matrix_power(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), quarters)
        notes.append(f"Turned it by {-90 * quarters} degrees, so that the elbow bends forwards.")
    return to_world


def _mean_paths(columns: dict[str, list[int]], paths: dict[int, Array]) -> Points:
    """For each name, the mean of its columns' paths, unless that is never seen."""
    means = {name: np.mean([paths[column] for column in found], axis=0) for name, found in columns.items()}
    return {name: path for name, path in means.items() if np.isfinite(path).any()}


def _keypoint_joints(landmarks: Points, body_scale: float) -> Points:
    joints = {name.replace("toe", "foot").removesuffix("_centre"): path for name, path in landmarks.items()}
    if {"head", "head_top", "left_shoulder", "right_shoulder"} <= joints.keys() and "nose" not in joints:
        # The line to the top of the head shows its tilt, which a neck that slopes forward does not.
        up = unit_rows(joints["head_top"] - joints["head"])
        axes = axes_from(perpendicular_unit(joints["left_shoulder"] - joints["right_shoulder"], up), up)
        joints = face_points(joints["head"] + 0.08 * body_scale * up, axes * body_scale) | joints
    return joints


def _has_an_arm(joints: Points) -> bool:
    return any(all(f"{side}_{joint}" in joints for joint in ARM) for side in SIDES)


def _column(labels: list[str], name: str) -> int:
    for column, label in enumerate(labels):
        if name.lower() in (label.lower(), label.rpartition(":")[2].lower()):
            return column
    raise UnknownNameError("marker", name, labels)


def _one_person(markers: Markers, wanted: str | None) -> tuple[list[str], list[str]]:
    """The labels, with other people's blanked. A person's name comes before a colon, or starts every label."""
    owners = [label.rpartition(":")[0] for label in markers.labels]
    people = [name for name, count in Counter(owners).most_common() if name and count > 3]
    if wanted is not None and wanted not in people:
        raise UnknownNameError("person", wanted, people or ["(it names none)"])
    if len(people) > 1:
        chosen = wanted or people[0]
        labels = [label if owner == chosen else "" for label, owner in zip(markers.labels, owners, strict=True)]
        return labels, [f"It holds {listed(people)}; took {chosen} (`take=` picks another)."]
    prefix, count = Counter(label.partition("_")[0] + "_" for label in markers.labels).most_common(1)[0]
    if count > 0.7 * len(owners) and prefix.lower() not in ("l_", "r_", "left_", "right_"):
        return [label.removeprefix(prefix) for label in markers.labels], []
    return markers.labels, []


def _gap_filled_paths(markers: Markers, columns: set[int], notes: list[str]) -> dict[int, Array]:
    paths = {}
    filled = 0
    for column in columns:
        path = np.array(markers.points[:, column], np.float64)
        paths[column] = path
        distance = np.abs(path) @ np.ones(3)
        path[~(distance < 2.9e6)] = np.nan  # Motion Analysis writes a lost marker as 999999 or more
        # Many tools write a lost marker as zeros; a point that is always there is the origin of the others.
        zeros = distance == 0
        if not (zeros.all() and any(word in markers.labels[column].lower() for word in ("pelvis", "hip", "shoulder"))):
            path[zeros] = np.nan
        filled += len(fill_short_gaps(markers.time, path))
    if filled:
        notes.append(f"Filled {filled} missing marker positions in gaps of up to {MAX_FILLED_GAP} s.")
    return paths


def _rough_joints(landmarks: Points) -> Points:
    return {
        f"{side}_{joint}": landmarks[name]
        for side in SIDES
        for joint in (*ARM, *LEG, "heel", "foot", "ear")
        for choice in (*_NEARBY_LANDMARKS.get(joint, ())[::-1], joint, f"{joint}_centre")
        if (name := f"{side}_{choice}") in landmarks
    } | {name: landmarks[name] for name in ("head", "nose") if name in landmarks}


def _quarter_turns(joints: Points) -> int:
    """How many quarter turns from x a lone arm's elbow typically bends, since it has no trunk to show its heading."""
    arms = [[joints[name] for joint in ARM if (name := f"{side}_{joint}") in joints] for side in SIDES]
    if sorted(map(len, arms)) != [0, 3]:
        return 0
    upper, fore = unit_rows(np.diff(max(arms, key=len), axis=0))
    x, y, _ = np.nan_to_num(median_row(fore - upper * dots(fore, upper)))
    # A forearm across the body is as common as one ahead of it, so x is favoured.
    return int(np.argmax([x + 0.3 + abs(y) * (x > 0.15), y, -x, -y]))


def _complete_rigid_groups(landmarks: Points) -> None:
    """Rebuilds a lost pelvis or head marker in place, from any three others on the same rigid segment."""
    for endings in _RIGID_GROUPS:
        group = [path for name, path in landmarks.items() if name.endswith(endings)]
        for path in group:
            for a, b, c in combinations([other for other in group if other is not path], 3):
                if (lost := np.isnan(path[:, 0])).any():
                    axes = axes_from(b - a, c - a)
                    path[lost] = (a + in_world(axes, median_row(in_frame(axes, path - a))))[lost]
