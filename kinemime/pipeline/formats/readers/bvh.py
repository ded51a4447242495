"""Reads Biovision hierarchy files."""

import re
from pathlib import Path
from typing import TextIO

import numpy as np

from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.skeleton import IDENTITY_POSE, MAX_BONES, Skeleton, poses_from_channels
from kinemime.pipeline.formats.body.skeleton_motion import skeleton_motion
from kinemime.pipeline.formats.file_errors import BadFileError, cut_off
from kinemime.pipeline.formats.read_options import ReadOptions, open_text
from kinemime.pipeline.formats.size_limits import check_frame_count
from kinemime.pipeline.formats.text.numbers import BYTES_A_NUMBER, read_numbers

_KINDS = [axis + kind for kind in ("position", "rotation") for axis in "xyz"]
_STATEMENT = re.compile(
    r"\b(?:ROOT|JOINT)[ \t]+(?P<name>[^{\n]*)|\bEnd\s*Site|(?P<brace>[{}])|\bOFFSET\s+(?P<offset>\S+\s+\S+\s+[^\s}]+)"
    r"|\bCHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation|scale))*)",
    re.IGNORECASE,
)
_TIMING = re.compile(
    r"Frames[\s:]*+(\d{1,20})\s++Frame\s*Time[\s:]*+(\d{0,20}[.,]?\d{1,99}(?:e-?\d+)?)\s*$", re.IGNORECASE
)


def read_bvh(path: Path, options: ReadOptions) -> Motion:
    with open_text(path) as file:
        header = _header(file)
        names, parents, rest, channels = _hierarchy("".join(header))
        if not (timing := _TIMING.search("".join(header[-20:]))):
            raise BadFileError("Its MOTION section does not give Frames and Frame Time as numbers. Export it again.")
        claimed = int(timing[1])
        step = 1 / options.fps if options.fps else _exact_step(timing[2].replace(",", "."))
        room = path.stat().st_size // len(channels)  # a file that claims more frames than this is cut off
        check_frame_count(min(claimed, room), BYTES_A_NUMBER * len(channels))
        values = read_numbers(file, len(channels), first_line=len(header) + 1)
    if len(values) < max(claimed, 1):
        raise cut_off(f"it promises {claimed} frames and holds {len(values)}")

    used = [column for column, (_, kind) in enumerate(channels) if kind in _KINDS]
    bones = np.array([channels[column][0] for column in used], np.int64)
    kinds = np.array([_KINDS.index(channels[column][1]) for column in used], np.int64)
    values = values if len(used) == len(channels) else values[:, used]
    _add_offsets(values, rest, bones, kinds, parents)
    time = step * np.arange(len(values), dtype=np.float64)
    skeleton = Skeleton(
        names,
        parents,
        rest,
        time,
        lambda frames: poses_from_channels(rest, bones, kinds, values[frames]),
        held_bytes=values[:1].nbytes,
    )
    return skeleton_motion(skeleton, options)


def _header(file: TextIO) -> list[str]:
    lines: list[str] = []
    for line in file:
        lines.append(line)
        if re.match(r"\s*Frame\s*Time", line, re.IGNORECASE):
            return lines
        if len(lines) > 20 * MAX_BONES:
            break
    if "HIERARCHY" in "".join(lines[:20]).upper():
        raise cut_off("it ends before its frames begin")
    raise BadFileError("This is not a BVH file: it does not start with HIERARCHY. Export it as BVH in UTF-8 text.")


def _hierarchy(text: str) -> tuple[list[str], list[int], Array, list[tuple[int, str]]]:
    """The names, parents and rest poses of the bones, and the bone and kind of each channel."""
    names: list[str] = []
    rest: list[Array] = []
    parents = []
    channels = []
    open_bones = [-1]
    try:
        for statement in _STATEMENT.finditer(text):
            if statement["brace"] == "{":
                open_bones.append(len(names) - 1)
            elif statement["brace"]:
                open_bones.pop()
            elif statement["offset"]:
                rest[open_bones[-1]][:3] = [float(number.replace(",", ".")) for number in statement["offset"].split()]
            elif statement["channels"] is not None:
                channels += [(open_bones[-1], kind) for kind in statement["channels"].lower().split()]
            else:
                names.append((statement["name"] or "").strip())
                parents.append(open_bones[-1])
                rest.append(IDENTITY_POSE.copy())
    except (IndexError, ValueError):
        open_bones = []
    if open_bones != [-1] or not channels or not np.isfinite(rest).all():
        raise BadFileError("Its hierarchy is damaged: a brace, an OFFSET or the CHANNELS are wrong. Export it again.")
    if len(names) > MAX_BONES:
        raise BadFileError(f"It has {len(names)} bones, and the most is {MAX_BONES}. Export one character alone.")
    return names, parents, np.array(rest), channels


def _exact_step(text: str) -> float:
    """The frame time in seconds, with its rounding undone: 0.0083333 means 120 frames a second."""
    step = float(text)
    if not 1e-5 <= step <= 60:
        raise BadFileError(f"Its Frame Time is {text} s. Give the true rate with `fps=`.")
    last_digit = 10.0 ** -len(text.partition(".")[2].rstrip("0"))
    rates = (round(1 / step), 10 * round(0.1 / step))
    return next((1 / rate for rate in rates[::-1] if rate and abs(1 / rate - step) < min(last_digit, step / 90)), step)


def _add_offsets(values: Array, rest: Array, bones: Indices, kinds: Indices, parents: list[int]) -> None:
    """Position channels replace a bone's offset, except in files that write them as a change from it."""
    columns = np.flatnonzero((kinds < 3) & (np.array(parents)[bones] >= 0))
    offsets = rest[bones[columns], kinds[columns]]
    if np.abs(values[0, columns]).sum() < 0.5 * np.abs(values[0, columns] - offsets).sum():
        values[:, columns] += offsets
