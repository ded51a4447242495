"""Reads cameras from OpenCV's YAML, XML and JSON, under the keys that its samples, ROS and EasyMocap use."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2

from kinemime.common.errors import InputError

OPENCV_ENDINGS = (".yml", ".yaml", ".xml", ".json")

# In lower case, without underscores. A camera's own name or number may stand before or after.
_KEYS = {
    "matrix": ("cameramatrix", "intrinsicmatrix", "intrinsics", "intrinsic", "matrix", "mtx", "k", "m"),
    "distortions": (
        *("distortioncoefficients", "distcoeffs", "distcoeff", "distcoefs", "distortions", "distortion"),
        *("dist", "d"),
    ),
    "rotation": ("r", "rot", "rotation", "rvec"),
    "translation": ("t", "translation", "tvec"),
}
_SIZE_KEYS = ("imagesize", "size", "cameraresolution", "resolution")
_FISHEYE_MODELS = ("equidistant", "fisheye")
_MAX_NESTING = 200  # OpenCV's parsers recurse, and crash when the stack ends
_REMEDY = "Give the file as OpenCV's FileStorage wrote it."


def opencv_cameras(paths: Sequence[Path]) -> dict[str, dict[str, Any]]:
    """A table for each camera, by name. The files are pooled, since intrinsics and extrinsics often come apart."""
    entries: dict[str, Any] = {}
    for path in paths:
        new = _entries(path)
        if any(key in entries for key in new if key in _KEYS["matrix"]):
            raise InputError(f"{path}: It names its camera as {paths[0]} does. Turn each into TOML by itself first.")
        entries |= new
    matrices = [key for key, value in entries.items() if isinstance(value, list) and len(value) in (3, 9)]
    names = [name for name in dict.fromkeys(map(_camera_of, matrices)) if name is not None]
    if not names:
        raise InputError(f"{paths[0]}: It holds no camera_matrix. Give the file of the intrinsics too, or instead.")
    names = names if "names" in entries else sorted(names)  # 1 and 2, left and right
    cameras = {}
    for name in names:
        table = {field: _entry(entries, keys, name) for field, keys in _KEYS.items()}
        if len(names) == 2 and name == names[1] and table["translation"] is None:
            # A stereo pair's R and T lead from its first camera to its second.
            table |= {field: _entry(entries, _KEYS[field], "") for field in ("rotation", "translation")}
        width, height = (_entry(entries, (f"image{side}", side, side[0]), name, "") for side in ("width", "height"))
        table["size"] = [width, height] if width and height else _entry(entries, _SIZE_KEYS, name, "")
        table["fisheye"] = entries.get("fisheyemodel") == 1 or entries.get("distortionmodel") in _FISHEYE_MODELS
        cameras[name or paths[0].stem] = {field: value for field, value in table.items() if value is not None}
    return cameras


def _camera_of(key: str) -> str | None:
    """The name of the camera whose matrix this key holds."""
    long = "|".join(_KEYS["matrix"][:4])
    short = "|".join(_KEYS["matrix"][4:])
    forms = (rf"(?:{long})(.*)", rf"(.*)(?:{long})", rf"(?:{short})(|l|r|left|right|.*\d+)", "k(.+)")
    return next((found[1] for form in forms if (found := re.fullmatch(form, key))), None)


def _entry(entries: dict[str, Any], keys: Sequence[str], *names: str) -> Any:
    spellings = (spelling for name in names for key in keys for spelling in (key + name, name + key))
    return next((entries[spelling] for spelling in spellings if spelling in entries), None)


def _entries(path: Path) -> dict[str, Any]:
    text = path.read_text("utf-8-sig", "replace").lstrip()
    steps = (-1 if mark[0] in "]}" or mark == "</" else 1 for mark in re.findall(r"[\[\]{}]|</|<\w", text))
    widest_block = max(map(len, re.findall(r"(?m)^[ -]+", text)), default=0)
    keys_in_a_line = max(line.count(":") for line in text.split("\n")) if text[:1] != "{" else 0
    if max(*itertools.accumulate(steps, initial=0), widest_block, keys_in_a_line) > _MAX_NESTING:
        raise InputError(f"{path}: It is nested over {_MAX_NESTING} deep. {_REMEDY}")
    text = text if text.startswith(("%YAML", "<", "{")) else f"%YAML:1.0\n{text}"  # ROS leaves the header out
    try:
        storage = cv2.FileStorage(text + "\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        root = storage.root()
        keys = root.keys() if root.isMap() else ()
        return {re.sub(r"[\W_]", "", key.lower()): _plain(root.getNode(key)) for key in keys}
    except (cv2.error, SystemError):
        raise InputError(f"{path}: This is not YAML, XML or JSON that OpenCV reads. {_REMEDY}") from None


def _plain(node: cv2.FileNode) -> Any:
    """A node as Python values, with a matrix flattened. Lists over 64 long hold corners, and are left out."""
    if node.isMap():
        return _plain(node.getNode("data"))
    if node.isSeq():
        return [_plain(node.at(index)) for index in range(node.size())] if node.size() <= 64 else None
    return node.string() if node.isString() else node.real() if node.isReal() or node.isInt() else None
