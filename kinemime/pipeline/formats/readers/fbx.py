"""Reads the skeletal animation of FBX files, versions 6 and 7."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.keyframes import (
    Node,
    Track,
    check_node_count,
    choose_take,
    key_times,
    keyed_skeleton,
)
from kinemime.pipeline.formats.body.skeleton import IDENTITY_POSE, Skeleton, poses_from_channels
from kinemime.pipeline.formats.body.skeleton_motion import skeleton_motion
from kinemime.pipeline.formats.file_errors import PARSE_ERRORS, BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.readers.fbx_curves import curve_track
from kinemime.pipeline.formats.readers.fbx_records import FbxRecord, read_records
from kinemime.pipeline.formats.size_limits import check_file_size

_COPIES_OF_FILE = 3  # in memory, while it is parsed
_OLD_TICKS_A_SECOND = 46_186_158_000
_NEW_TICKS_A_SECOND = 141_120_000
_OLD_TIME_CODE = 127  # as `TCDefinition`
_ORDERS = ("xyz", "xzy", "yzx", "yxz", "zxy", "zyx", "xyz")
_TRANSLATION = "Lcl Translation"
_ROTATION = "Lcl Rotation"
_SCALE = "Lcl Scaling"
_IGNORES_PARENT_SCALE = 2  # as `InheritType`

Curves = dict[tuple[Any, str, int], Track]  # by model, property and axis
Animation = tuple[Curves, Array]  # with its start and end in seconds


def read_fbx(path: Path, options: ReadOptions) -> Motion:
    check_file_size(path, _COPIES_OF_FILE)
    skeleton, notes = read_skeleton(path, options.take)
    motion = skeleton_motion(skeleton, options)
    return replace(motion, notes=(*notes, *motion.notes))


def read_skeleton(path: Path, take: str | None) -> tuple[Skeleton, tuple[str, ...]]:
    try:
        return _skeleton(read_records(path.read_bytes()), take)
    except InputError:
        raise
    except PARSE_ERRORS:
        raise BadFileError("It is damaged, cut off or not FBX. Export it again.") from None


def _skeleton(file: FbxRecord, wanted: str | None) -> tuple[Skeleton, tuple[str, ...]]:
    objects = file.first("Objects")
    if not (models := {model.values[0]: model for model in objects.all("Model")}):
        raise BadFileError("It is cut off, is not FBX, or holds no skeleton. Export it again, with its bones.")
    check_node_count(len(models))
    links: dict[Any, list[tuple[Any, str]]] = defaultdict(list)  # what hangs on each object, and on which property
    for link in file.first("Connections").all("C", "Connect"):
        links[link.values[2]].append((link.values[1], link.values[3] if len(link.values) > 3 else ""))

    ticks_a_second = _ticks_a_second(file)
    takes = _version_7_takes(objects, links, models, ticks_a_second) or _version_6_takes(file, ticks_a_second)
    takes = {name: (curves, span) for name, (curves, span) in takes.items() if curves}
    ranges = {name: _played_span(*take) for name, take in takes.items()}
    chosen, notes = choose_take({name: end - start for name, (start, end) in ranges.items()}, wanted)
    curves = list(takes.values())[chosen][0]
    time = key_times([track.time for track in curves.values()], list(ranges.values())[chosen])

    places = {key: place for place, key in enumerate(models)}
    defaults = _model_defaults(file)
    has_bones = any(model.values[-1] in ("LimbNode", "Limb") for model in models.values())
    nodes = []
    for key, model in models.items():
        children = [places[child] for child, name in links[key] if child in places and not name]
        nodes.append(_node(model, defaults | _properties(model), children, curves, time))
        nodes[-1].is_mesh = has_bones and model.values[-1] == "Mesh"
    settings = _properties(file.first("GlobalSettings")) | _properties(objects.first("GlobalSettings"))
    sign = "-" if settings.get("UpAxisSign", [1])[0] < 0 else ""
    up = sign + "xyz"[settings.get("UpAxis", [1])[0]]
    return keyed_skeleton(nodes, time, up, settings.get("UnitScaleFactor", [1])[0] / 100), notes


def _ticks_a_second(file: FbxRecord) -> int:
    """Since header version 1004, a file may choose a newer unit of time."""
    header = file.first("FBXHeaderExtension")
    (version,) = header.first("FBXHeaderVersion").values or [0]
    (time_code,) = header.first("OtherFlags").first("TCDefinition").values or [_OLD_TIME_CODE]
    return _NEW_TICKS_A_SECOND if version >= 1004 and time_code != _OLD_TIME_CODE else _OLD_TICKS_A_SECOND


def _model_defaults(file: FbxRecord) -> dict[str, list[Any]]:
    """The properties of a model that does not state them."""
    kinds = (kind for kind in file.first("Definitions").all("ObjectType") if kind.values == ["Model"])
    return next((_properties(kind.first("PropertyTemplate")) for kind in kinds), {})


def _properties(record: FbxRecord) -> dict[str, list[Any]]:
    rows = record.first("Properties70", "Properties60").children
    return {row.values[0]: row.values[4 if row.name == "P" else 3 :] for row in rows}


def _name(record: FbxRecord) -> str:
    return next(value for value in record.values if isinstance(value, str)).split("::", 1)[-1]


def _played_span(curves: Curves, span: Array) -> tuple[float, float]:
    """The part of the stated span that has keys, or all the keys if none does. In seconds."""
    first = min(curve.time[0] for curve in curves.values())
    last = max(curve.time[-1] for curve in curves.values())
    start = max(first, span[0])
    end = min(last, span[1])
    return (start, end) if end > start else (first, last)


def _version_7_takes(
    objects: FbxRecord, links: dict[Any, list[tuple[Any, str]]], models: dict[Any, FbxRecord], ticks_a_second: int
) -> dict[str, Animation]:
    """The animation stacks. Of several layers on one property, the first counts."""
    keyed = {
        curve.values[0]: curve
        for curve in objects.all("AnimationCurve")
        if any(map(len, curve.first("KeyTime").values))
    }
    driven = {
        node: (key, name) for key in models for node, name in links[key] if name in (_TRANSLATION, _ROTATION, _SCALE)
    }
    takes = {}
    for stack in objects.all("AnimationStack"):
        curves = {
            (*driven[node], "XYZ".index(axis[-1])): curve_track(keyed[curve], ticks_a_second)
            for layer, _ in links[stack.values[0]][::-1]
            for node, _ in links[layer]
            for curve, axis in links[node]
            if node in driven and curve in keyed
        }
        span = [_properties(stack).get(name, [0])[0] for name in ("LocalStart", "LocalStop")]
        takes[_name(stack)] = curves, np.array(span) / ticks_a_second
    return takes


def _version_6_takes(file: FbxRecord, ticks_a_second: int) -> dict[str, Animation]:
    """A key is its time, its value, a capital letter, and whatever that letter calls for."""
    takes = {}
    for take in file.first("Takes").all("Take"):
        curves = {}
        for model in take.all("Model"):
            transform = (
                channel
                for group in model.all("Channel")
                if group.values == ["Transform"]
                for channel in group.all("Channel")
            )
            for channel in transform:
                for axis in channel.all("Channel"):
                    keys = axis.first("Key").values
                    rows = [keys[at - 2 : at] for at, value in enumerate(keys) if value in ("L", "C", "U")]
                    if rows:
                        name = {"T": _TRANSLATION, "R": _ROTATION, "S": _SCALE}[channel.values[0]]
                        table = np.array(rows, float)
                        track = Track(table[:, 0] / ticks_a_second, table[:, 1:])
                        curves[model.values[0], name, "XYZ".index(axis.values[0])] = track
        takes[take.values[0]] = curves, np.array(take.first("LocalTime").values or [0, 0]) / ticks_a_second
    return takes


def _node(model: FbxRecord, properties: dict[str, list[Any]], children: list[int], curves: Curves, time: Array) -> Node:
    """The model's local transform over time, with FBX's pivots and offsets folded into its translation."""
    is_animated = any(
        (model.values[0], name, axis) in curves for name in (_TRANSLATION, _ROTATION, _SCALE) for axis in range(3)
    )

    def constant(name: str) -> Array:
        return np.array(properties.get(name, [1 if name == _SCALE else 0] * 3), float).reshape(3)

    def rest_and_frames(name: str) -> Array:
        tracks = [curves.get((model.values[0], name, axis)) for axis in range(3)]
        rows = np.tile(constant(name), (1 + len(time) if is_animated else 1, 1))
        for axis, track in enumerate(tracks):
            if track:
                rows[1:, axis] = track.at(time)[:, 0]
        return rows

    translations, euler_angles, scales = map(rest_and_frames, (_TRANSLATION, _ROTATION, _SCALE))
    if properties.get("RotationActive", [1])[0] and not properties.get("RotationSpaceForLimitOnly", [0])[0]:
        order = _ORDERS[properties.get("RotationOrder", [0])[0]]
        wxyz = _quaternions(euler_angles, order, constant("PreRotation"), constant("PostRotation"))
    else:
        wxyz = _quaternions(euler_angles, _ORDERS[0], np.zeros(3), np.zeros(3))
    pivot = constant("RotationPivot")
    scale = np.median(scales[1:] if is_animated else scales, axis=0)
    inner = constant("ScalingOffset") + constant("ScalingPivot") * (1 - scale) - pivot
    translations = (
        translations + constant("RotationOffset") + pivot + (matrix_from_wxyz(wxyz) @ inner if inner.any() else 0)
    )
    tracks = (Track(time, translations[1:]), Track(time, wxyz[1:])) if is_animated else ()
    node = Node(_name(model), children, translations[0], wxyz[0], scale, *tracks)
    node.ignores_parent_scale = properties.get("InheritType") == [_IGNORES_PARENT_SCALE]
    return node


def _quaternions(euler_angles: Array, order: str, pre_rotation: Array, post_rotation: Array) -> Array:
    """(frames, 4) `wxyz` of the pre-rotation, the rotation and the inverse post-rotation, each given in degrees."""
    # FBX's Euler angles are extrinsic, so each set is applied in reverse.
    axes = ["xyz".index(axis) for axis in order[::-1]]
    before = np.broadcast_to(pre_rotation[::-1], euler_angles.shape)
    after = np.broadcast_to(-post_rotation, euler_angles.shape)
    kinds = 3 + np.array([2, 1, 0, *axes, 0, 1, 2], np.int64)
    angles = np.hstack([before, euler_angles[:, axes], after])
    return poses_from_channels(IDENTITY_POSE[None], np.zeros_like(kinds), kinds, angles)[:, 0, 3:]
