"""A movement as a short, editable, robot-independent list of cues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.outputs import output_file
from kinemime.primitives.cue import Cue, parts_of
from kinemime.primitives.innate.protocol import InnatePrimitive
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.learned_primitive import LearnedPrimitive
from kinemime.primitives.score.move import LONGEST_MOVE_NAME, Move
from kinemime.primitives.score.overlaps import has_overlaps
from kinemime.primitives.score.score_file import FORMAT, MAX_SECONDS, VERSION, check_score, read_score
from kinemime.primitives.score.score_text import score_text
from kinemime.primitives.score.section import ORIGIN, Section

MAX_FPS = 2000
MAX_FRAMES = 360_000  # a frame takes up to 5 kB on its way to a file, and a run is to stay within 2 GB


@dataclass(frozen=True)
class Score:
    """A score never changes: each edit returns a new one. Times are seconds on its own clock."""

    duration: float  # seconds
    fps: float
    cues: tuple[Cue, ...]
    start: float = 0.0  # where it begins on its source's clock; cues are on that clock too
    primitives: Mapping[str, LearnedPrimitive] = field(default_factory=dict)  # the learned ones that its cues name
    moves: tuple[Move, ...] = ()  # in order, with no overlap
    sections: tuple[Section, ...] = ()  # where scores were joined, in order

    @classmethod
    def load(cls, path: str | Path) -> "Score":
        return cls(*read_score(Path(path)))

    @classmethod
    def from_json(cls, content: Any) -> "Score":
        """From a score file's parsed JSON, which is checked as a file's is."""
        return cls(*check_score(content))

    @property
    def end(self) -> float:
        return round(self.start + self.duration, 9)

    def check_time(self, time: float) -> None:
        if not self.start - 1e-6 <= time <= self.end + 1e-3:
            raise InputError(
                f"The time {time:g} s is not within the score. Choose one from {self.start:g} to {self.end:g} s."
            )

    def cue(self, index: int) -> Cue:
        if not 0 <= index < len(self.cues):
            raise InputError(f"There is no cue at index {index}: the score has {len(self.cues)}, counted from 0.")
        return self.cues[index]

    def move(self, number: int) -> Move:
        """Moves are counted from 1, as a person reads them."""
        if not self.moves:
            raise InputError("This score has no moves. Transcribe its recording again, or use `trim` and `join`.")
        if not 1 <= number <= len(self.moves):
            raise InputError(f"There is no move {number}. The score's moves are numbered from 1 to {len(self.moves)}.")
        return self.moves[number - 1]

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
        # Cues that overlap already were meant to replace one another.
        if not has_overlaps(self.cues, self.fps, [section.start for section in self.sections]):
            head["overlay"] = True
        return score_text(
            head,
            list(map(_move_as_json, self.moves)),
            list(map(_section_as_json, self.sections)),
            list(map(_as_json, self.cues)),
            {name: primitive.as_json() for name, primitive in self.primitives.items()},
        )

    def save(self, path: str | Path) -> None:
        """A score that is there, and that someone edited, is kept as NAME.old."""
        with output_file(Path(path)) as draft:
            draft.write_text(self.to_text(), encoding="utf-8")

    def checked(self, subject: str = "The score") -> "Score":
        """Itself, if it is fit to be saved and read again. `subject` begins the message if it is not."""
        cues = list(map(_as_json, self.cues))
        head = {"format": FORMAT, "version": VERSION, "start": self.start, "duration": self.duration, "cues": cues}
        try:
            check_score(head | {"primitives": {name: each.as_json() for name, each in self.primitives.items()}})
        except InputError as error:
            cause = str(error).partition(": ")[2] if len(cues) == 1 and str(error).startswith("cue 1 ") else ""
            raise InputError(f"{subject}: {cause or error}") from None
        return self

    def without_unused_primitives(self) -> "Score":
        used = {cue.primitive for cue in self.cues}
        return replace(self, primitives={name: each for name, each in self.primitives.items() if name in used})

    # The edits play the score, so they are imported when they are called.

    def trim(self, start: float | None = None, end: float | None = None) -> "Score":
        """The span between two times, which plays as it did here. It starts at 0."""
        from kinemime.primitives.editing.cutting import trim

        return trim(self, start, end)

    def excerpt(self, start: float | None = None, end: float | None = None) -> "Score":
        """As `trim`, but on this score's clock, and with times beyond its ends taken for those ends."""
        start = self.start if start is None else max(start, self.start)
        end = self.end if end is None else min(end, self.end)
        return self if (start, end) == (self.start, self.end) else self.trim(start, end).starting_at(start)

    def join(self, *others: "Score") -> "Score":
        """The others after this one. Each carries on from the place and heading reached, and a rhythm in phase."""
        from kinemime.primitives.editing.joining import join

        return join([self, *others])

    def loop(self, times: int) -> "Score":
        """So many of it in all, joined."""
        from kinemime.primitives.editing.joining import loop

        return loop(self, times)

    def arrange(self, moves: Sequence[int]) -> "Score":
        """Its moves with these numbers, counted from 1, joined in this order. It begins where this one does."""
        from kinemime.primitives.editing.joining import arrange

        return arrange(self, moves)

    def with_stance(self) -> "Score":
        """It begins and ends at rest. The movement keeps its times, so the score starts earlier."""
        from kinemime.primitives.editing.joining import with_stance

        return with_stance(self)

    def place(self, other: "Score", at: float) -> "Score":
        """The other's cues over this one's, from the time `at`. Those beneath are kept, and go on afterwards."""
        from kinemime.primitives.editing.cue_edits import place

        return place(self, other, at)

    def mirror(self) -> "Score":
        """With left and right swapped."""
        from kinemime.primitives.editing.transforms import mirror

        return mirror(self)

    def retime(self, speed: float) -> "Score":
        """The same movement, `speed` times as fast."""
        from kinemime.primitives.editing.transforms import retime

        return retime(self, speed)

    def starting_at(self, start: float) -> "Score":
        """The same movement, on a clock that reads `start` when it begins."""
        if start == self.start:
            return self
        from kinemime.primitives.editing.transforms import starting_at

        return starting_at(self, start)

    def with_duration(self, seconds: float) -> "Score":
        """A longer score holds its last pose, and a shorter one is trimmed."""
        if not 0 < seconds <= MAX_SECONDS:
            raise InputError(f"A score lasts above 0 s and up to a day, not {seconds:g} s.")
        if seconds < self.duration:
            return self.excerpt(end=self.start + seconds)
        return replace(self, duration=seconds)

    def rename_move(self, number: int, name: str, *, everywhere: bool = True) -> "Score":
        """Names a move, and unless `everywhere` is off, each of its returns too."""
        own = self.move(number)
        if not 0 < len(name.strip()) <= LONGEST_MOVE_NAME:
            raise InputError(f"A move's name has from 1 to {LONGEST_MOVE_NAME} characters.")
        chosen = [each is own or (everywhere and each.name == own.name) for each in self.moves]
        moves = (replace(each, name=name.strip()) if on else each for each, on in zip(self.moves, chosen, strict=True))
        return replace(self, moves=tuple(moves))

    def delete_move(self, number: int) -> "Score":
        """Cuts a move out, and joins what was before and after it."""
        if self.move(number) and len(self.moves) == 1:
            raise InputError("That is the score's only move. Trim it, or delete the score.")
        return self.arrange([other for other in range(1, len(self.moves) + 1) if other != number])

    def add_cue(self, cue: Cue) -> "Score":
        """The cue lies over any that are in its way, which go on afterwards as if it had not been there."""
        from kinemime.primitives.editing.cue_edits import add_cue

        return add_cue(self, cue)

    def move_cue(self, index: int, start: float) -> "Score":
        """The cue at this index in `cues`, at another time. It lies over the neighbours that it runs into."""
        from kinemime.primitives.editing.cue_edits import move_cue

        return move_cue(self, index, start)

    def trim_cue(self, index: int, start: float | None = None, end: float | None = None) -> "Score":
        """Shows less or more of a cue, at its own pace. Past its end, a steady cue goes on, and any other holds."""
        from kinemime.primitives.editing.cue_edits import trim_cue

        return trim_cue(self, index, start, end)

    def stretch_cue(self, index: int, start: float | None = None, end: float | None = None) -> "Score":
        """Fits a cue to another span, so that a reach is slower or quicker. A rhythm keeps its frequency."""
        from kinemime.primitives.editing.cue_edits import stretch_cue

        return stretch_cue(self, index, start, end)

    def set_parameters(self, index: int, parameters: Mapping[str, Any]) -> "Score":
        """Replaces all of a cue's parameters."""
        from kinemime.primitives.editing.cue_edits import set_parameters

        return set_parameters(self, index, dict(parameters))

    def set_stiffness(self, index: int, stiffness: float) -> "Score":
        """`stiffness` is a multiple of the robot's default."""
        others = {name: value for name, value in self.cue(index).parameters.items() if name != "stiffness"}
        return self.set_parameters(index, others if stiffness == 1 else others | {"stiffness": stiffness})

    def delete_cue(self, index: int) -> "Score":
        from kinemime.primitives.editing.cue_edits import delete_cue

        return delete_cue(self, index)

    def set_pose(self, time: float, part: str, pose: ArrayLike) -> "Score":
        """A key pose: the part has these channels at this time, and then goes on as it did."""
        from kinemime.primitives.editing.key_poses import set_pose

        return set_pose(self, time, part, pose)


def _as_json(cue: Cue) -> dict[str, Any]:
    head = {"start": cue.start, "end": cue.end, "part": cue.part, "primitive": cue.primitive}
    head |= _those_set(add=cue.add, layer=cue.layer)
    return {**head, "confidence": cue.confidence, "parameters": cue.parameters, **_those_set(cut=cue.cut)}


def _move_as_json(move: Move) -> dict[str, Any]:
    return {"start": move.start, "end": move.end, "name": move.name, **_those_set(mirrored=move.mirrored)}


def _section_as_json(section: Section) -> dict[str, Any]:
    place = section.place != ORIGIN and section.place
    return {"start": section.start, **_those_set(pause=section.pause, bridge=section.bridge, place=place)}


def _those_set(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _count_numbers(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_count_numbers, value.values() if isinstance(value, dict) else value))
    return int(isinstance(value, int | float))
