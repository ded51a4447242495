"""Reads Acclaim motion (AMC) with its skeleton (ASF)."""

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.errors import listed
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.skeleton import IDENTITY_POSE, MAX_BONES, Skeleton, poses_from_channels
from kinemime.pipeline.formats.body.skeleton_motion import skeleton_motion
from kinemime.pipeline.formats.file_errors import BadFileError, cut_off
from kinemime.pipeline.formats.read_options import ReadOptions, open_text
from kinemime.pipeline.formats.size_limits import check_file_size
from kinemime.pipeline.formats.text.numbers import read_numbers

_KINDS = ("tx", "ty", "tz", "rx", "ry", "rz")
_DEFAULT_FPS = 120.0
_BYTES_A_CHARACTER = 16  # of memory, while the text is split into lines


@dataclass(frozen=True)
class _Bone:
    parent: str
    offset: Array  # from its start to its end, in the world at rest
    axes: list[tuple[str, float]]  # the rotations that give its own axes, in degrees and in order
    dofs: list[str]  # its degrees of freedom, such as "rx"


def read_amc(path: Path, options: ReadOptions) -> Motion:
    asf = options.body or _find_skeleton(path)
    try:
        bones, unit = _read_asf(asf)
    except (KeyError, ValueError, IndexError):
        raise BadFileError(
            f"Its skeleton, {asf}, is damaged or is not an ASF file. Name another with `body=`."
        ) from None
    if len(bones) > MAX_BONES:
        raise BadFileError(f"Its skeleton, {asf}, has {len(bones)} bones, and the most is {MAX_BONES}. Remove some.")
    check_file_size(path, _BYTES_A_CHARACTER)
    with open_text(path) as file:
        lines = file.read().lower().split("\n")
    start = next((number for number, line in enumerate(lines) if line.strip().isdigit()), len(lines))
    header = "\n".join(lines[:start])
    columns, values = _frames(lines, start, bones, asf)
    if ":radians" in header:
        values[:, [kind.startswith("r") for _, kind in columns]] *= 180 / np.pi
    stated = re.search(r":samples-per-second\s+([1-9]\d{0,4}(?:\.\d+)?)(?!\d)", header)
    fps = options.fps or (float(stated[1]) if stated else _DEFAULT_FPS)
    numbers = values[:, 0] if (np.diff(values[:, 0]) > 0).all() else np.arange(len(values))
    motion = skeleton_motion(_skeleton(bones, columns, values, (numbers - numbers[0]) / fps, unit), options)
    guess = () if options.fps or stated else ("AMC states no rate: took 120 frames a second (`fps=` changes it).",)
    return replace(motion, notes=(f"Took the skeleton from {asf.name}.", *guess, *motion.notes))


def skeleton_files(path: Path) -> list[Path]:
    return [_find_skeleton(path)]


def _find_skeleton(path: Path) -> Path:
    """`02_01.amc` goes with `02_01.asf`, `02.asf`, or the only ASF beside it, unless that has another number."""
    for folder in (path.parent, path.resolve().parent.parent):
        found = [file for file in folder.iterdir() if file.suffix.lower() == ".asf"]
        named = [file for file in found if re.match(rf"{re.escape(file.stem)}(?!\d)", path.stem, re.IGNORECASE)]
        if named:
            return max(named, key=lambda file: len(file.stem))
        if folder == path.parent and len(found) == 1 and not (found[0].stem.isdigit() and path.stem[0].isdigit()):
            return found[0]
    raise BadFileError(
        f"Its skeleton is missing. Put {path.stem.split('_')[0]}.asf beside it, or name it with `body=`."
    )


def _read_asf(path: Path) -> tuple[dict[str, _Bone], float]:
    """The bones, parents first, and the unit in metres."""
    with open_text(path) as file:
        text = re.sub(r"#.*", "", file.read().lower())
    sections = dict(re.findall(r"^[ \t]*:(\w+)(.*?)(?=^[ \t]*:|\Z)", text, re.DOTALL | re.MULTILINE))

    def fields(block: str) -> dict[str, list[str]]:
        return {words[0]: words[1:] for line in block.split("\n") if (words := line.split())}

    units = fields(sections.get("units", ""))
    root = fields(sections["root"])
    to_degrees = 180 / np.pi if units.get("angle", ["deg"])[0].startswith("rad") else 1.0

    def rotations(angles: list[str], order: str) -> list[tuple[str, float]]:
        return [("r" + axis, float(angles["xyz".index(axis)]) * to_degrees) for axis in order]

    described = {bone["name"][0]: bone for bone in map(fields, sections["bonedata"].split("begin")[1:])}
    children: dict[str, list[str]] = {}
    for words in filter(None, map(str.split, sections["hierarchy"].split("\n"))):
        children.setdefault(words[0], []).extend(words[1:])
    bones = {
        "root": _Bone("", np.zeros(3), rotations(root.get("orientation", ["0"] * 3), root["axis"][0]), root["order"])
    }
    queue = ["root"]
    for parent in queue:
        for name in children.get(parent, []):
            bone = described.pop(name)
            offset = np.array(bone["direction"], float).reshape(3) * float(bone["length"][0])
            bones[name] = _Bone(parent, offset, rotations(bone["axis"], bone["axis"][3]), bone.get("dof", []))
            queue.append(name)
    return bones, 0.0254 / (float(units.get("length", ["1"])[0]) or 1.0)


def _frames(lines: list[str], start: int, bones: dict[str, _Bone], asf: Path) -> tuple[list[tuple[str, str]], Array]:
    """The bone and kind of each column, and a row for each frame. The first column is the frame's number."""
    lines = [stripped for line in lines[start:] if (stripped := line.strip()) and stripped[0] != "#"]
    if len(lines) < 2:
        raise BadFileError("It holds no frames. Check that it is a whole AMC file, in UTF-8 text.")
    count = next((index for index, line in enumerate(lines) if index and line.isdigit()), len(lines))
    if len(lines) % count:
        raise cut_off(f"frame {len(lines) // count + 1} lacks some of its bones")
    columns = [("", "")]
    parts = [lines[::count]]
    for index, (name, *numbers) in enumerate(map(str.split, lines[1:count]), start=1):
        if name not in bones or len(numbers) != len(bones[name].dofs):
            raise BadFileError(
                f"Its bone {name[:30]!r} does not fit the skeleton in {asf.name} ({listed(list(bones), 5)}). "
                "Name the right ASF with `body=`."
            )
        if not all(line.startswith(name) for line in lines[index::count]):
            raise BadFileError(f"Not every frame has {name!r} in the same place. Export it fully specified.")
        columns += [(name, freedom) for freedom in bones[name].dofs]
        parts.append([line[len(name) :] for line in lines[index::count]])
    return columns, read_numbers(
        io.StringIO("\n".join(map(" ".join, zip(*parts, strict=True)))), len(columns), 1, row_name="frame"
    )


def _skeleton(
    bones: dict[str, _Bone], columns: list[tuple[str, str]], values: Array, time: Array, unit: float
) -> Skeleton:
    """Each bone takes its own axes as its frame, so that its angles are plain rotations about them."""
    names = list(bones)
    places = {name: place for place, name in enumerate(names)}
    parent_names = {bone.parent for bone in bones.values()}
    ends = [name for name in names if name not in parent_names]
    parents = [-1] + [places[parent] for parent in (*(bones[name].parent for name in names[1:]), *ends)]

    def quaternion_of(rotations: list[tuple[str, float]]) -> Array:
        kinds = np.array([_KINDS.index(kind) for kind, _ in rotations], np.int64)
        return poses_from_channels(
            IDENTITY_POSE[None], np.zeros_like(kinds), kinds, np.array([[angle for _, angle in rotations]])
        )[0, 0, 3:]

    rest = np.tile(IDENTITY_POSE, (len(parents), 1))
    rest[0, 3:] = quaternion_of(bones["root"].axes[::-1])
    for index, parent in enumerate((bones[names[above]] for above in parents[1:]), start=1):
        rest[index, :3] = parent.offset @ matrix_from_wxyz(quaternion_of(parent.axes[::-1]))
        if index < len(names):
            rest[index, 3:] = quaternion_of(
                [(kind, -angle) for kind, angle in parent.axes] + bones[names[index]].axes[::-1]
            )

    # Acclaim's rotations are extrinsic, which is the same as intrinsic ones in the opposite order.
    used = [column for column, (_, kind) in enumerate(columns) if kind in _KINDS][::-1]
    used = [column for column in used if columns[column][0] == "root" or columns[column][1].startswith("r")]
    channel_bones = np.array([places[columns[column][0]] for column in used], np.int64)
    kinds = np.array([_KINDS.index(columns[column][1]) for column in used], np.int64)
    return Skeleton(
        names + [""] * len(ends),
        parents,
        rest,
        time,
        lambda frames: poses_from_channels(rest, channel_bones, kinds, values[frames][:, used]),
        unit=unit,
    )
