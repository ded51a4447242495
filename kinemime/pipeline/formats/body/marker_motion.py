"""From labelled points, be they markers on the skin or keypoints in the joints, to a Motion."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import UnknownNameError, listed
from kinemime.common.geometry import Array
from kinemime.motion.body import JOINTS, SIDES, Motion
from kinemime.motion.gap_filling import MAX_FILLED_GAP, fill_short_gaps, repair_recording
from kinemime.pipeline.formats.body.limbs import ARM, LEG
from kinemime.pipeline.formats.body.local_frames import axes_from, dots, in_frame, in_world, square, usual_rows
from kinemime.pipeline.formats.body.marker_body import MarkerBody, face_points
from kinemime.pipeline.formats.body.marker_names import find_landmarks
from kinemime.pipeline.formats.body.unlabelled_markers import find_arm
from kinemime.pipeline.formats.body.world_frame import (
    Points,
    body_size,
    choose_unit,
    choose_up,
    floor_level,
    turn_to_z_up,
    usual,
)
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions

_RIGID_GROUPS = (("_waist", "sacrum"), ("_head", "head_top", "head_front", "head_back"))
_ON_THE_SKIN = ("_waist", "sacrum", "c7", "thumb_wrist", "pinky_wrist", "lateral_wrist", "inner_elbow")
# Where to look for a joint, to a few centimetres, before the body's size is known.
_NEAR = {"hip": ("front_waist",), "wrist": ("thumb_wrist", "lateral_wrist", "pinky_wrist"), "ankle": ("heel",)}


@dataclass(frozen=True, eq=False)
class Markers:
    """Labelled points in a file's own units and axes."""

    time: Array
    labels: list[str]
    points: Array  # (frames, labels, 3)
    up: str | None  # as is usual for the format
    unit: float | None  # metres, as the file declares it


def marker_motion(markers: Markers, options: ReadOptions) -> Motion:
    labels, notes = _one_person(markers, options.take)
    columns = find_landmarks(labels)
    if len(labels) == 4 and len(columns) < 3 and not options.joints and (chain := find_arm(markers.points)):
        columns = {name: [column] for name, column in zip((*ARM, "hand"), chain, strict=True)}
        notes.append(f"Took {listed([labels[column] for column in chain])} as shoulder, elbow, wrist and finger.")
    if "elbow" in columns and not {"left_elbow", "right_elbow"} & columns.keys():
        columns = {f"right_{name}": found for name, found in columns.items()}
        notes.append("The arm's labels name no side, so it is taken as the right one (--mapping changes that).")
    given = {joint: [_column(markers.labels, name) for name in names] for joint, names in options.joints.items()}
    paths = _mended(markers, {column for found in (*columns.values(), *given.values()) for column in found}, notes)
    landmarks, mapped = (
        {
            name: path
            for name, found in table.items()
            if np.isfinite(path := np.mean([paths[c] for c in found], 0)).any()
        }
        for table in (columns, given)
    )
    rough = _rough_joints(landmarks) | mapped
    if not _has_an_arm(_rough_joints(dict.fromkeys(columns, markers.time)) | mapped):
        raise BadFileError(
            f"It has no upper body: no shoulder, elbow and wrist are among its markers ({listed(markers.labels)}). "
            "If they are there under other names, give those in a --mapping file."
        )
    if not _has_an_arm(rough):
        notes.append("It has no upper body: the arms' markers are labelled but never seen. Only the legs move.")

    size = body_size(rough)
    up = options.up or choose_up(rough, size, markers.up)
    unit, unit_name = choose_unit(size, options.unit, markers.unit)
    turn = unit * turn_to_z_up(up).T
    if _is_mirrored(landmarks, rough):
        turn[:, 1] *= -1
        notes.append("Its axes are left-handed, and were mirrored back.")
    if quarters := _quarter_turns({name: path @ turn for name, path in rough.items()}):
        turn = turn @ np.linalg.matrix_power(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), quarters)
        notes.append(f"Turned it by {-90 * quarters} degrees, so that the elbow bends forwards.")
    landmarks, mapped = ({name: path @ turn for name, path in table.items()} for table in (landmarks, mapped))
    if on_skin := any(name.endswith(_ON_THE_SKIN) for name in landmarks):
        _complete_rigid_groups(landmarks)
        clusters = {name: [paths[c] @ turn for c in found] for name, found in columns.items() if "shank" in name}
        joints = MarkerBody(landmarks, clusters, size * unit).joints() | mapped
    else:
        joints = _keypoint_joints(landmarks, size * unit) | mapped
    joints = {joint: joints[joint] for joint in JOINTS if joint in joints and np.isfinite(joints[joint]).any()}
    floor = np.array([0, 0, floor_level(joints, size * unit)])
    kind = "markers on the skin" if on_skin else "joint positions"
    notes.insert(0, f"Read {len(paths)} of its {len(labels)} points as {kind}, in {unit_name} with {up} up.")
    return repair_recording(Motion.of(markers.time, {joint: path - floor for joint, path in joints.items()}, notes))


def _keypoint_joints(landmarks: Points, metre: float) -> Points:
    joints = {name.replace("toe", "foot").removesuffix("_centre"): path for name, path in landmarks.items()}
    if {"head", "head_top", "left_shoulder", "right_shoulder"} <= joints.keys() and "nose" not in joints:
        # The line to the top of the head shows its tilt, which a neck that slopes forward does not.
        up = unit_rows(joints["head_top"] - joints["head"])
        axes = axes_from(square(joints["left_shoulder"] - joints["right_shoulder"], up), up)
        joints = face_points(joints["head"] + 0.08 * metre * up, axes * metre) | joints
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
        return labels, [f"It holds {listed(people)}; took {chosen} (--take picks another)."]
    prefix, count = Counter(label.partition("_")[0] + "_" for label in markers.labels).most_common(1)[0]
    if count > 0.7 * len(owners) and prefix.lower() not in ("l_", "r_", "left_", "right_"):
        return [label.removeprefix(prefix) for label in markers.labels], []
    return markers.labels, []


def _mended(markers: Markers, columns: set[int], notes: list[str]) -> dict[int, Array]:
    paths = {}
    filled = 0
    for column in columns:
        path = paths[column] = np.array(markers.points[:, column], np.float64)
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
        for joint in (*ARM, *LEG)
        for choice in (*_NEAR.get(joint, ())[::-1], joint, f"{joint}_centre")
        if (name := f"{side}_{choice}") in landmarks
    }


def _is_mirrored(landmarks: Points, rough: Points) -> bool:
    """Whether both feet point backwards, as they do in a game engine's left-handed axes."""
    if not {f"{side}_{name}" for side in SIDES for name in ("hip", "ankle", "toe")} <= {*rough, *landmarks}:
        return False
    left = rough["left_hip"] - rough["right_hip"]
    legs = ((rough[f"{side}_hip"], rough[f"{side}_ankle"], landmarks[f"{side}_toe"]) for side in SIDES)
    return all(usual(dots(np.cross(left, hip - ankle), toe - ankle)) < 0 for hip, ankle, toe in legs)


def _quarter_turns(joints: Points) -> int:
    """One arm alone has no trunk to show which way it faces. This is how far from x its elbow usually bends."""
    arms = [[joints[name] for joint in ARM if (name := f"{side}_{joint}") in joints] for side in SIDES]
    if sorted(map(len, arms)) != [0, 3]:
        return 0
    upper, fore = unit_rows(np.diff(max(arms, key=len), axis=0))
    x, y, _ = np.nan_to_num(usual_rows(fore - upper * dots(fore, upper)))
    # A forearm across the body is as common as one ahead of it, so x has a head start.
    return int(np.argmax([x + 0.3 + abs(y) * (x > 0.15), y, -x, -y]))


def _complete_rigid_groups(landmarks: Points) -> None:
    """A marker lost from the pelvis or the head is still fixed to any three others there."""
    for endings in _RIGID_GROUPS:
        group = [path for name, path in landmarks.items() if name.endswith(endings)]
        for path in group:
            for a, b, c in combinations([other for other in group if other is not path], 3):
                if (lost := np.isnan(path[:, 0])).any():
                    axes = axes_from(b - a, c - a)
                    path[lost] = (a + in_world(axes, usual_rows(in_frame(axes, path - a))))[lost]
