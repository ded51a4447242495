"""The `.kmlib` file: a ZIP of `library.json` and `.npy` arrays. The same library gives the same bytes."""

import io
import json
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.archive_errors import DAMAGED_ARCHIVE
from kinemime.common.atomic_files import atomic_write
from kinemime.common.backups import flush_to_disk, move_to_backup, would_lose_content
from kinemime.common.errors import InputError
from kinemime.motion.channels import CHANNELS, FLOOR_CONTACTS, PARTS
from kinemime.motion.features import Features
from kinemime.primitives.codebook.dtw import LONGEST_STEP
from kinemime.primitives.codebook.learned_codebook import BODY, Codeword
from kinemime.primitives.codebook.posture_features import WATCHED_PARTS
from kinemime.primitives.codebook.windows import Floats
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned_primitive import LearnedPrimitive

FORMAT = "kinemime-library"
VERSION = 2
ENDING = ".kmlib"
MOST_BYTES = 2_000_000_000  # unpacked

_LARGEST = 1e6  # of any number in it
_CONTENTS = "library.json"
_COUNTER = "counter"  # the folder of the counter-examples
_COLUMNS = len(BODY.part_of)


def check_ending(path: Path) -> None:
    if path.suffix.lower() != ENDING:
        raise InputError(f"{path}: A library's name ends in {ENDING}, as in {path.stem or 'moves'}{ENDING}.")


def write_library(
    path: Path,
    gestures: Sequence[Gesture],
    metric: Floats,
    counter_examples: Sequence[Features],
    keeps_earlier: Callable[[Path], bool],
) -> None:
    """`keeps_earlier` is asked about a different file that is there."""
    check_ending(path)
    head = {"format": FORMAT, "version": VERSION, "channels": CHANNELS, "primitives": list(map(_metadata, gestures))}
    head["counter_example_frames"] = [len(example.time) for example in counter_examples]
    members = {_CONTENTS: json.dumps(head, indent=1, ensure_ascii=False).encode(), "metric.npy": _npy(metric)}
    for index, gesture in enumerate(gestures):
        members |= {f"{index}/{name}.npy": _npy(array) for name, array in _arrays(gesture).items()}
    if counter_examples:
        members |= {f"{_COUNTER}/{name}.npy": _npy(array) for name, array in _example_arrays(counter_examples).items()}
    with atomic_write(path) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        flush_to_disk(draft)
        if would_lose_content(path, draft) and keeps_earlier(path):
            move_to_backup(path)


def read_library(path: Path) -> tuple[tuple[Gesture, ...], Floats, tuple[Features, ...]]:
    """The gestures, the metric and the counter-examples."""
    if not path.is_file():
        raise InputError(f"{path}: There is no such library. `kinemime learn` makes one.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{path}: A library may unpack to {MOST_BYTES // 10**9} GB. Learn it as several.")
            head = json.loads(archive.read(_CONTENTS))
            _require(head["format"] == FORMAT)
            if head["version"] > VERSION:
                raise InputError(
                    f"{path}: This library has version {head['version']}, and this kinemime reads up to {VERSION}. "
                    "Upgrade kinemime."
                )
            _require(tuple(head["channels"]) in (CHANNELS, CHANNELS[:FLOOR_CONTACTS]))
            width = len(head["channels"])
            gestures = tuple(_gesture(archive, index, each, width) for index, each in enumerate(head["primitives"]))
            metric = _read_array(archive, "metric", (_COLUMNS, _COLUMNS)).astype(np.float32)
            _require(np.isfinite(metric).all() and len({gesture.name for gesture in gestures}) == len(gestures))
            frames = head.get("counter_example_frames")
            return gestures, metric, _examples(archive, _COUNTER, frames, width) if frames else ()
    except (InputError, PermissionError):
        raise
    except (*DAMAGED_ARCHIVE, LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise InputError(
            f"{path}: This is not a library, or it is damaged. Copy it again, or make it anew with `kinemime learn`."
        ) from None


def _metadata(gesture: Gesture) -> dict[str, Any]:
    word = gesture.codeword
    return {
        "name": gesture.name,
        "duration": gesture.primitive.duration,
        "parts": gesture.parts,
        "mode_shares": gesture.mode_shares.tolist(),
        "loop": word.loop,
        "attends": np.array(WATCHED_PARTS)[word.attends].tolist(),
        "knows": np.array(WATCHED_PARTS)[word.knows].tolist(),
        "example_frames": [len(example.time) for example in gesture.examples],
        "shown": gesture.shown,
        "sequence": gesture.sequence,
        "layers": gesture.layers,
        "variant_of": gesture.variant_of,
    }


def _arrays(gesture: Gesture) -> dict[str, np.ndarray]:
    return {
        "mean": gesture.primitive.mean,
        "modes": gesture.primitive.modes.astype(np.float16),
        "codeword": gesture.codeword.states,
        "phases": gesture.phases,
        **_example_arrays(gesture.examples),
    }


def _example_arrays(examples: Sequence[Features]) -> dict[str, np.ndarray]:
    return {
        "example_times": np.concatenate([example.time for example in examples]),
        "example_values": np.concatenate([example.values for example in examples]).astype(np.float16),
    }


def _gesture(archive: zipfile.ZipFile, index: int, metadata: dict[str, Any], width: int) -> Gesture:
    """Kernels do not check bounds, so every shape is checked here. Channels past the file's `width` are unseen."""
    first, after = map(int, metadata["loop"])
    mean = _read_array(archive, f"{index}/mean", (None, width))
    modes = _read_array(archive, f"{index}/modes", (len(metadata["mode_shares"]), *mean.shape))
    states = _read_array(archive, f"{index}/codeword", (None, _COLUMNS)).astype(np.float32)
    phases = _read_array(archive, f"{index}/phases", (len(states),))
    mean = _with_all_channels(mean, np.nan)
    modes = _with_all_channels(modes, 0.0)
    examples = _examples(archive, str(index), metadata["example_frames"], width)

    _require(isinstance(metadata["name"], str) and metadata["parts"] and set(metadata["parts"]) <= set(PARTS))
    _require(len(set(metadata["parts"])) == len(metadata["parts"]))
    _require(len(mean) >= 4 and len(states) and np.isfinite(states).all())
    _require((first, after) == (0, 0) or 0 <= first < first + LONGEST_STEP < after <= len(states))
    _require(0.01 < metadata["duration"] < 1e3)
    attends, knows = (np.isin(WATCHED_PARTS, metadata[name]) for name in ("attends", "knows"))
    return Gesture(
        metadata["name"],
        LearnedPrimitive(after > 0, float(metadata["duration"]), mean, modes),
        tuple(metadata["parts"]),
        np.array(metadata["mode_shares"], np.float64),
        Codeword(states, (first, after), attends, knows),
        phases,
        examples,
        int(metadata["shown"]),
        tuple(map(str, metadata["sequence"])),
        tuple(map(str, metadata["layers"])),
        str(metadata.get("variant_of", "")),
    )


def _examples(archive: zipfile.ZipFile, folder: str, lengths: Sequence[int], width: int) -> tuple[Features, ...]:
    frames = list(map(int, lengths))
    times = _read_array(archive, f"{folder}/example_times", (sum(frames),))
    values = _with_all_channels(_read_array(archive, f"{folder}/example_values", (sum(frames), width)), np.nan)
    cuts = np.cumsum(frames[:-1], dtype=np.int64)
    examples = tuple(map(Features, np.split(times, cuts), np.split(values, cuts)))
    _require(min(frames) >= 2)
    _require(
        all((np.diff(example.time) > 0).all() and 0 <= example.time[0] < example.time[-1] < 1e4 for example in examples)
    )
    return examples


def _with_all_channels(table: np.ndarray, fill: float) -> np.ndarray:
    widths = [(0, 0)] * (table.ndim - 1) + [(0, len(CHANNELS) - table.shape[-1])]
    return np.pad(table, widths, constant_values=fill)


def _npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
    return buffer.getvalue()


def _read_array(archive: zipfile.ZipFile, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
    array = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
    _require(all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)))
    _require(array.dtype.kind in "fiu")
    with np.errstate(invalid="ignore"):
        array = np.ascontiguousarray(array, np.float64) * 1.0  # multiplying turns a signalling NaN into a quiet one
    _require(not (np.abs(array) > _LARGEST).any())
    return array


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("a library's contents do not fit together")
