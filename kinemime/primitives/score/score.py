"""A movement as a short, editable, robot-independent list of cues."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.outputs import output_file
from kinemime.primitives.cue import Cue, parts_of
from kinemime.primitives.innate.protocol import InnatePrimitive
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.learned_primitive import LearnedPrimitive
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score_file import FORMAT, VERSION, check_score, read_score
from kinemime.primitives.score.score_text import score_text

MAX_FPS = 2000
MAX_FRAMES = 360_000  # a frame takes up to 5 kB on its way to a file, and a run is to stay within 2 GB


@dataclass(frozen=True)
class Score:
    duration: float  # seconds
    fps: float
    cues: tuple[Cue, ...]
    start: float = 0.0  # where it begins on its source's clock; cues are on that clock too
    primitives: Mapping[str, LearnedPrimitive] = field(default_factory=dict)  # the learned ones that its cues name
    moves: tuple[Move, ...] = ()  # in order, with no overlap

    @classmethod
    def load(cls, path: str | Path) -> "Score":
        return cls(*read_score(Path(path)))

    @classmethod
    def from_json(cls, content: Any) -> "Score":
        """From a score file's parsed JSON, which is checked as a file's is."""
        return cls(*check_score(content))

    def primitive_of(self, cue: Cue) -> InnatePrimitive | LearnedPrimitive:
        """The innate or carried primitive that a cue names."""
        return INNATE.get(cue.primitive) or self.primitives[cue.primitive]

    def times(self, fps: float | None = None, most: int = MAX_FRAMES) -> Array:
        """The times of its frames, at its own rate or another. More frames than `most` are refused."""
        fps = self.fps if fps is None else fps
        if not 0 < fps <= MAX_FPS:
            raise InputError(f"The frame rate must be above 0 and at most {MAX_FPS}, not {fps:g}.")
        frames = self.frame_count(fps)
        if frames > most:
            raise InputError(
                f"{self.duration:,.0f} s at {fps:g} frames a second is {frames:,} frames, and the limit is {most:,}. "
                "Choose a lower frame rate with `fps=`, or cut it into shorter takes."
            )
        return self.start + np.arange(frames) / fps

    def frame_count(self, fps: float | None = None) -> int:
        fps = self.fps if fps is None else fps
        # The margin keeps the last frame of a source whose times were rounded.
        return int(self.duration * fps + min(1e-3 * fps, 0.4)) + 1

    def running(self, time: float) -> list[Cue]:
        """The cues that span this time, in seconds on the score's clock."""
        return [cue for cue in self.cues if cue.start <= time < cue.end]

    def count_numbers(self, parts: tuple[str, ...] | None = None) -> int:
        """How many numbers its cues hold, on these parts or on all."""
        chosen = (cue for cue in self.cues if parts is None or set(parts_of(cue.part)) & set(parts))
        return sum(_count_numbers(_as_json(cue)) for cue in chosen)

    def to_text(self) -> str:
        """JSON with a move or a cue on each line. A long cue has a line for each parameter and each via point."""
        head = {"format": FORMAT, "version": VERSION, "start": self.start, "duration": self.duration, "fps": self.fps}
        return score_text(
            head,
            list(map(_move_as_json, self.moves)),
            list(map(_as_json, self.cues)),
            {name: primitive.as_json() for name, primitive in self.primitives.items()},
        )

    def save(self, path: str | Path) -> None:
        """A score that is there, and that someone edited, is kept as NAME.old."""
        with output_file(Path(path)) as draft:
            draft.write_text(self.to_text(), encoding="utf-8")


def _as_json(cue: Cue) -> dict[str, Any]:
    head = {"start": cue.start, "end": cue.end, "part": cue.part, "primitive": cue.primitive}
    return {**head, **({"add": True} if cue.add else {}), "confidence": cue.confidence, "parameters": cue.parameters}


def _move_as_json(move: Move) -> dict[str, Any]:
    return {"start": move.start, "end": move.end, "name": move.name, **({"mirrored": True} if move.mirrored else {})}


def _count_numbers(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_count_numbers, value.values() if isinstance(value, dict) else value))
    return int(isinstance(value, int | float))
