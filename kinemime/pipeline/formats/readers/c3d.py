"""Reads the markers of a C3D file, in Intel, DEC or MIPS numbers, of any length."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.marker_motion import Markers, marker_motion
from kinemime.pipeline.formats.file_errors import BadFileError, cut_off
from kinemime.pipeline.formats.read_options import METRES_PER_UNIT, ReadOptions
from kinemime.pipeline.formats.size_limits import check_frame_count

_BLOCK = 512
# The processor types, which decide the byte order and the format of floats.
_INTEL = 84
_DEC = 85
_MIPS = 86
_MAX_UINT16 = 65535
_BYTES_A_MARKER = 64  # for each frame, while it is decoded


def read_c3d(path: Path, options: ReadOptions) -> Motion:
    return marker_motion(read_markers(path, options), options)


def read_markers(path: Path, options: ReadOptions) -> Markers:
    data = np.memmap(path, np.uint8, "r").view(np.ndarray)
    section = (int(data[0]) - 1) * _BLOCK
    if len(data) < 2 or data[1] != 0x50 or section < 0:
        raise BadFileError("This is not a C3D file. Export it as C3D again.")
    if len(data) < max(section + 4, _BLOCK):
        raise cut_off("it ends inside its header")
    processor = int(data[section + 3]) if data[section + 3] in (_DEC, _MIPS) else _INTEL
    count, analog, first, last, *_, start = _integers(data[2:18], processor).astype(np.uint16).tolist()
    scale, _, rate = _floats(data[12:24], processor).tolist()
    parameters = _parameters(data[section + 4 : section + 255 * _BLOCK], processor)
    if not (count and start and math.isfinite(scale)):
        raise BadFileError("It holds no markers. Export it with its marker trajectories.")

    word = 4 if scale < 0 else 2
    frame_size = (4 * count + analog) * word
    body = data[(start - 1) * _BLOCK :]
    frames_held = len(body) // frame_size
    claimed = _claimed_frames(first, last, parameters)
    if frames_held < claimed or not frames_held:
        raise cut_off(f"it promises {claimed} frames and holds {frames_held}")
    rows = body[: frames_held * frame_size].reshape(frames_held, frame_size)[:, : 4 * count * word]
    # The header's count stops at 65,535 or wraps round, so what follows it is kept unless it is padding.
    if frames_held > _MAX_UINT16 - first and claimed <= _MAX_UINT16:
        claimed = max(claimed, np.flatnonzero(rows.any(axis=1)).max(initial=0) + 1)
    check_frame_count(claimed or frames_held, frame_size + _BYTES_A_MARKER * count)
    stored = (_floats if scale < 0 else _integers)(rows[: claimed or frames_held], processor).reshape(-1, count, 4)
    with np.errstate(invalid="ignore"):
        points = np.where(stored[..., 3:] < 0, np.nan, stored[..., :3] * np.float64(1 if scale < 0 else scale))

    rate = options.fps or rate
    if not 0.01 < rate < 1e5:
        raise BadFileError(f"Its rate is {rate:g} frames a second. Give the true one with `fps=`.")
    labels = [label for more in ("", *range(2, 10)) for label in _texts(parameters, f"POINT:LABELS{more}")][:count]
    labels += [f"#{index + 1}" for index in range(len(labels), count)]
    unit = METRES_PER_UNIT.get("".join(_texts(parameters, "POINT:UNITS")).lower())
    return Markers(np.arange(len(points), dtype=np.float64) / round(rate, 4), labels, points, "z", unit)


def _integers(raw: np.ndarray, processor: int) -> np.ndarray:
    return raw.view(">i2" if processor == _MIPS else "<i2")


def _floats(raw: np.ndarray, processor: int) -> Array:
    if processor != _DEC:
        return raw.view(">f4" if processor == _MIPS else "<f4")
    # DEC's floats have their halves swapped, and an exponent that is two higher.
    bits = raw.view("<u4")
    with np.errstate(invalid="ignore"):
        return (bits << 16 | bits >> 16).view("<f4") / 4


def _parameters(raw: np.ndarray, processor: int) -> dict[str, Any]:
    """The parameters by `GROUP:NAME`. Reading stops at a damaged tail, which is common and holds no markers."""
    groups = {}
    found = []
    at = 0
    while at + 4 < len(raw):
        size, group = raw[at : at + 2].view(np.int8).tolist()
        name = raw[at + 2 : at + 2 + abs(size)].tobytes().decode("latin-1").upper()
        at += 2 + abs(size)
        if not size or at + 4 > len(raw):
            break
        step = int(_integers(raw[at : at + 2], processor).astype(np.uint16)[0])
        if group < 0:
            groups[-group] = name
        else:
            kind = int(raw[at + 2].view(np.int8))
            begin = at + 4 + int(raw[at + 3])
            shape = raw[at + 4 : begin].tolist()
            value = raw[begin : begin + abs(kind) * math.prod(shape)]
            if len(value) and len(value) == abs(kind) * math.prod(shape):
                if kind == -1:
                    rows = value.reshape(-1, shape[0] if shape else 1)
                    found.append((group, name, [row.tobytes().decode(errors="replace").strip(" \0") for row in rows]))
                elif kind in (2, 4):
                    numbers = _floats(value, processor) if kind == 4 else _integers(value, processor).astype(np.uint16)
                    found.append((group, name, np.nan_to_num(numbers).tolist()))
        at += step or len(raw)
    return {f"{groups.get(group)}:{name}": value for group, name, value in found}


def _texts(parameters: dict[str, Any], name: str) -> list[str]:
    return [value for value in parameters.get(name, []) if isinstance(value, str)]


def _numbers(parameters: dict[str, Any], name: str) -> list[float]:
    return [value for value in parameters.get(name, []) if not isinstance(value, str)]


def _claimed_frames(first: int, last: int, parameters: dict[str, Any]) -> int:
    """Tools record a length past 65,535 in three different places."""
    counts: list[float] = [max(last - first + 1, 0)]
    if last == _MAX_UINT16:
        counts += [value for name in ("FRAMES", "LONG_FRAMES") for value in _numbers(parameters, f"POINT:{name}")[:1]]
        start, end = (_numbers(parameters, f"TRIAL:ACTUAL_{name}_FIELD") for name in ("START", "END"))
        if len(start) == len(end) == 2:
            counts.append(end[0] - start[0] + 65536 * (end[1] - start[1]) + 1)
    return int(max(counts))
