"""What each stage of transcription makes of a take, for teaching and inspection. It runs the stages' own code."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.motion.channels import PART_CHANNELS, PARTS, SLICES
from kinemime.motion.features import Features
from kinemime.primitives.codebook.attention import attended_path
from kinemime.primitives.codebook.innate_codebook import (
    PERIODIC_WINDOWS,
    SHAPES,
    STILLNESS,
    Encoding,
    classify,
    encode,
)
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.cycle_detection import periodic_windows
from kinemime.primitives.innate.oscillation import ARM_OVERLAP, OTHER_OVERLAP
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.innate_cues import part_tolerance

_MOVING_PARTS = tuple(part for part in PARTS if part != "root" and not part.endswith("contacts"))
_CHOSEN_AMONG = ("arm", "leg", "trunk", "head")  # a hand's twist and a foot's yaw are fast, but say little
_ARM_SIGNALS = tuple(f"{point} {axis}" for point in ("hand", "upper arm") for axis in ("forward", "out", "up"))
_SPEED_SPAN = 0.06  # seconds to each side


class Codeword(NamedTuple):
    """The nearest codeword to one window."""

    start: float  # seconds
    end: float
    shape: str  # hold, line, arc, circle or oscillation
    similarity: float  # from 0 to 1
    frequency: float  # hertz, of a circle or an oscillation


@dataclass(frozen=True, eq=False, repr=False)
class Stages:
    """The stages of one part's transcription, in order: `signal`, `window`, `codewords`, `moves` and `cues`."""

    part: str
    time: Array  # (frames,), seconds
    speeds: dict[str, Array]  # (frames,) for each part that is seen: how fast its signal moves, per second
    signal: Array  # (frames, dimensions): what attention takes of this part, in units of about a radian
    signal_names: tuple[str, ...]
    codewords: dict[float, list[Codeword]]  # of the windows that slide along each move, by their length in seconds
    moves: tuple[Move, ...]
    cues: tuple[Cue, ...]  # this part's
    stillness: float  # the spread under which a window is a hold

    @classmethod
    def of(cls, features: Features, score: Score, tolerance: float, part: str | None = None) -> "Stages":
        """`score` is that of these features, at `tolerance` radians. The part is by default the one that moves most."""
        time = features.time
        signals = {each: _signal(features, each) for each in seen_parts(features)}
        speeds = {each: _speed(time, signal) for each, (signal, _) in signals.items()}
        if not signals:
            raise InputError("No limb, trunk or head is seen in two frames, so there are no stages to show.")
        part = part or max(speeds, key=lambda each: (each.endswith(_CHOSEN_AMONG), speeds[each].mean()))
        if part not in signals:
            raise UnknownNameError("seen part", part, tuple(signals))
        signal, names = signals[part]
        stillness = STILLNESS * part_tolerance(part, tolerance)
        borders = (move.start for move in score.moves if time[0] + 1e-3 < move.start < time[-1] - 1e-3)
        edges = (float(time[0]), *borders, float(time[-1]))
        starts, lengths, _, continues = periodic_windows(edges, ARM_OVERLAP if part.endswith("arm") else OTHER_OVERLAP)
        shapes, similarities, frequencies, _ = (
            row.tolist() for row in classify(time, signal, starts, lengths, stillness)
        )
        rows = zip(starts.tolist(), (starts + lengths).tolist(), shapes, similarities, frequencies, strict=True)
        words = [Codeword(start, end, SHAPES[shape], *rest) for start, end, shape, *rest in rows]
        codewords: dict[float, list[Codeword]] = {}
        for first, after in pairwise([*np.flatnonzero(~continues).tolist(), len(words)]):
            # In a move that is shorter than they are, windows are shortened to fit.
            length = next(length for length in PERIODIC_WINDOWS if length > lengths[first] - 1e-6)
            own = codewords.setdefault(length, [])
            own += [word for word in words[first:after] if word not in own[-1:]]
        cues = tuple(cue for cue in score.cues if part in cue.parts)
        return cls(part, time, speeds, signal, names, dict(sorted(codewords.items())), score.moves, cues, stillness)

    def window(self, start: float, end: float) -> Encoding:
        """The signal between two times, in seconds, as the wavelet transform, PCA and the codebook leave it."""
        if not self.time[0] - 1e-3 <= start < end <= self.time[-1] + 1e-3:
            raise InputError(
                f"The window from {start:g} to {end:g} s is not within the take. "
                f"Choose a start and a later end from {self.time[0]:g} to {self.time[-1]:g} s."
            )
        return encode(self.time, self.signal, start, end - start, self.stillness)

    def __repr__(self) -> str:
        windows = sum(map(len, self.codewords.values()))
        return f"<Stages of {self.part}: {windows} windows, {len(self.moves)} moves, {len(self.cues)} cues>"


def seen_parts(features: Features) -> list[str]:
    """The parts that have stages to show."""
    return [part for part in _MOVING_PARTS if np.isfinite(features.values[:, SLICES[part]]).sum(axis=0).max() > 1]


def _signal(features: Features, part: str) -> tuple[Array, tuple[str, ...]]:
    """With straight lines across the frames in which it is unseen."""
    values = features.values[:, SLICES[part]]
    seen = np.isfinite(values)
    channels = np.flatnonzero(seen.sum(axis=0) > 1)
    columns = [np.interp(features.time, features.time[seen[:, each]], values[seen[:, each], each]) for each in channels]
    signal = attended_path(part, np.column_stack(columns))
    is_own = signal.shape[1] == len(channels)
    return signal, tuple(PART_CHANNELS[part][each].replace("_", " ") for each in channels) if is_own else _ARM_SIGNALS


def _speed(time: Array, signal: Array) -> Array:
    before = (time.searchsorted(time - _SPEED_SPAN, "right") - 1).clip(0)
    after = time.searchsorted(time + _SPEED_SPAN).clip(max=len(time) - 1)
    return np.linalg.norm(signal[after] - signal[before], axis=1) / (time[after] - time[before])
