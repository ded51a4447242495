"""Reads the skeletal animation of glTF, GLB and VRM animation files."""

import base64
import json
import os
import struct
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array, from_y_and_z
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.keyframes import (
    Node,
    Track,
    check_node_count,
    choose_take,
    key_times,
    keyed_skeleton,
)
from kinemime.pipeline.formats.body.skeleton_motion import skeleton_motion
from kinemime.pipeline.formats.file_errors import PARSE_ERRORS, BadFileError, cut_off
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.size_limits import check_file_size

_COPIES_OF_FILE = 3  # in memory, while it is parsed
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5126: "<f4"}
_WXYZ = [3, 0, 1, 2]


def read_gltf(path: Path, options: ReadOptions) -> Motion:
    check_file_size(path, _COPIES_OF_FILE)
    try:
        document, embedded = _document_and_buffer(path.read_bytes())
        check_node_count(len(document.get("nodes", [])))
        nodes = [_node(node) for node in document.get("nodes", [])]
        if joints := {joint for skin in document.get("skins", []) for joint in skin["joints"]}:
            for index, node in enumerate(document["nodes"]):
                nodes[index].is_mesh = "mesh" in node and index not in joints
        for extension in ("VRMC_vrm_animation", "VRMC_vrm"):
            bones = document.get("extensions", {}).get(extension, {}).get("humanoid", {}).get("humanBones", {})
            for name, bone in bones.items():
                nodes[bone["node"]].name = name
        notes = _animate(nodes, document, embedded, path.parent, options.take)
        time = key_times([track.time for node in nodes for track in (node.translations, node.rotations) if track])
        skeleton = keyed_skeleton(nodes, time, "y", 1.0)
    except InputError:
        raise
    except PARSE_ERRORS as error:
        raise BadFileError(f"It is damaged, cut off or not glTF 2 ({str(error)[:80]}). Export it again.") from None
    motion = skeleton_motion(skeleton, options)
    return replace(motion, notes=(*notes, *motion.notes))


def buffer_files(path: Path) -> list[Path]:
    try:
        uris = [buffer.get("uri") for buffer in _document_and_buffer(path.read_bytes())[0].get("buffers", [])]
        return [file for uri in uris if uri and not uri.startswith("data:") if (file := _data_file(path.parent, uri))]
    except PARSE_ERRORS:  # reading it will say so
        return []


def _data_file(folder: Path, uri: str) -> Path | None:
    file = folder / unquote(uri)
    return file if os.path.isfile(file) and file.resolve().is_relative_to(folder.resolve()) else None  # noqa: PTH113


def _document_and_buffer(data: bytes) -> tuple[dict[str, Any], bytes]:
    if not data.startswith(b"glTF"):
        return json.loads(data), b""
    claimed, text_size = struct.unpack_from("<II", data, 8)
    if len(data) < claimed:
        raise cut_off(f"it promises {claimed} bytes and holds {len(data)}")
    return json.loads(data[20 : 20 + text_size]), data[28 + text_size :]


def _node(node: dict[str, Any]) -> Node:
    name = str(node.get("name") or "node")
    children = [int(child) for child in node.get("children", [])]
    if "matrix" in node:
        columns = np.array(node["matrix"], float).reshape(4, 4)[:, :3]
        scale = np.linalg.norm(columns[:3], axis=1) * np.copysign(1, np.linalg.det(columns[:3]))
        wxyz = np.array(from_y_and_z(tuple(columns[1] * scale[1]), tuple(columns[2] * scale[2])))
        return Node(name, children, columns[3], wxyz, scale)
    defaults = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
    translation, xyzw, scale = (
        np.array(node.get(key, rest), float).reshape(len(rest)) for key, rest in defaults.items()
    )
    return Node(name, children, translation, xyzw[_WXYZ], scale)


def _animate(
    nodes: list[Node], document: dict[str, Any], embedded: bytes, folder: Path, take: str | None
) -> tuple[str, ...]:
    """Gives the nodes their tracks. Returns notes."""

    @cache
    def buffer(index: int) -> bytes:
        uri = document["buffers"][index].get("uri")
        if uri is None or uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2]) if uri else embedded
        if (file := _data_file(folder, uri)) is None:
            raise BadFileError(f"Its data file {uri[:200]} is missing from its folder. Put it there, or export a .glb.")
        return file.read_bytes()

    @cache
    def numbers(index: int, width: int) -> Array:
        accessor = document["accessors"][index]
        view = document["bufferViews"][accessor["bufferView"]]
        kind = np.dtype(_COMPONENTS[accessor["componentType"]])
        if view.get("extensions") or "sparse" in accessor:
            raise BadFileError("Its animation is compressed. Export it without meshopt or sparse compression.")
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = (view.get("byteStride") or width * kind.itemsize, kind.itemsize)
        if strides[0] < width * kind.itemsize:
            raise ValueError("its rows overlap")
        raw = np.ndarray((accessor["count"], width), kind, buffer(view["buffer"]), start, strides).astype(float)
        return raw / np.iinfo(kind).max if accessor.get("normalized") else raw

    animations = document.get("animations", [])
    lengths: dict[str, float] = {}
    for index, animation in enumerate(animations):
        name = str(animation.get("name") or index)
        length = max(np.ptp(numbers(sampler["input"], 1)) for sampler in animation["samplers"])
        lengths[f"{name} {index}" if name in lengths else name] = length
    chosen, notes = choose_take(lengths, take)
    for channel in animations[chosen]["channels"]:
        sampler = animations[chosen]["samplers"][channel["sampler"]]
        target = channel["target"]
        if "node" not in target or target["path"] not in ("translation", "rotation", "scale"):
            continue
        node = nodes[target["node"]]
        time = numbers(sampler["input"], 1)[:, 0]
        values = (
            numbers(sampler["output"], 4)[:, _WXYZ] if target["path"] == "rotation" else numbers(sampler["output"], 3)
        )
        if sampler.get("interpolation") == "CUBICSPLINE":
            arriving, values, leaving = values.reshape(len(time), 3, -1).swapaxes(0, 1)
            track = Track(time, values, tangents=(arriving, leaving))
        else:
            held = np.zeros(len(time)) if sampler.get("interpolation") == "STEP" else None
            track = Track(time, values.reshape(len(time), values.shape[1]), held)
        if not (np.diff(time) >= 0).all():
            raise ValueError("its key times do not rise")
        if target["path"] == "scale":
            node.scale = np.median(track.values, axis=0)
        elif target["path"] == "rotation":
            node.rotations = track
        else:
            node.translations = track
    return notes
