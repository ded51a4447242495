"""What an innate primitive provides, and what transcription and the live path hand to it."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.target import Target
from kinemime.primitives.codebook.innate_codebook import Matches
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, parts_of

if TYPE_CHECKING:
    from kinemime.primitives.innate.parameters import Parameters

PREDICTED_SECONDS = 1.0  # the duration of a Predictor's cue
JOIN_SECONDS = 0.2  # left free on each side of a Fit, for the reach that joins it to the next
LONGEST_CUE = 8.0  # seconds, of a transcribed cue that lists points or changes
_SHORTEST_JOIN = 0.08  # seconds


class Fit(NamedTuple):
    """A cue that describes frames `first` to `last` of a Stretch, within its tolerance."""

    first: int
    last: int
    cue: Cue
    path: Path  # of which only the first and the last state are used, to join reaches to it


@dataclass(eq=False)
class Stretch:
    """One part of a recording, or a pair such as `legs`, over a time in which the same channels were seen."""

    part: str
    time: Array  # (frames,), seconds
    values: Array  # (frames, seen channels)
    tolerance: float  # of a cue's mean error, in the channels' own units; for a pair, of each side's
    borders: Sequence[int] = ()  # the inner frames at which moves meet, in order. No cue runs across one.
    fits: list[Fit] = field(default_factory=list)  # those accepted so far

    def __post_init__(self) -> None:
        self._is_free = np.ones(len(self.time), np.bool_)
        self._taken = 0  # how many of the fits `_is_free` accounts for

    @property
    def sides(self) -> int:
        """Each has as many of the channels."""
        return len(parts_of(self.part))

    @property
    def decimals(self) -> int:
        """To how many decimals a cue's numbers can be rounded at this tolerance."""
        return max(3, math.ceil(-math.log10(self.tolerance / 20)))

    def cue(self, first: int, last: int, primitive: str, parameters: dict[str, Any], confidence: float) -> Cue:
        """A cue on this part, from one frame to another."""
        start = round(self.time.item(first), 4)
        end = round(self.time.item(last), 4)
        end = end if end >= start + 1e-3 else round(start + 1e-3, 4)
        return Cue(start, end, self.part, primitive, parameters, confidence)

    def borders_within(self, first: int, last: int) -> Sequence[int]:
        return self.borders[bisect_right(self.borders, first) : bisect_left(self.borders, last)]

    def free_runs(self, first: int, last: int, *, across_moves: bool = False) -> Iterator[tuple[int, int]]:
        """The first and last frame of each run, between these two frames, that no accepted fit has taken.

        A run lies within one move, unless the caller is to cut it at the `borders` itself.
        """
        for start, stop in pairwise([first, *(() if across_moves else self.borders_within(first, last)), last]):
            self._mark_taken()
            yield from ((start + begin, start + end) for begin, end in runs(self._is_free[start : stop + 1]))

    def accept(self, fit: Fit) -> None:
        self.fits.append(fit)

    def _mark_taken(self) -> None:
        for fit in self.fits[self._taken :]:
            start = self.time.item(fit.first)
            end = self.time.item(fit.last)
            edges = start - JOIN_SECONDS, start - _SHORTEST_JOIN, end + _SHORTEST_JOIN, end + JOIN_SECONDS
            earliest, latest, soonest, furthest = self.time.searchsorted(edges).tolist()
            # A join ends with its move, rather than leave a sliver in the next.
            before = max([earliest - 2, *self.borders_within(earliest - 2, latest)])
            after = min([furthest + 1, *self.borders_within(soonest - 1, furthest + 1)])
            self._is_free[max(before + 1, 0) : after] = False
        self._taken = len(self.fits)


class Windows(NamedTuple):
    """The latest windows of a live part, which all end now, as the innate codebook classifies them."""

    time: Array  # (frames,), seconds, over the longest window
    values: Array  # (frames, seen channels)
    lengths: Array  # (windows,), seconds, shortest first
    matches: Matches
    periodic: int | None  # the window that best shows a periodic movement, if any does


class LivePart(Protocol):
    """One part of a live performer, as of the latest frame. Lists have an entry for each of its channels."""

    name: str
    tolerance: float  # radians
    time: float  # seconds
    value: list[float]  # the estimate; NaN in channels that are lost
    seen: list[bool]
    shape: int | None  # the innate codebook's class for its windows, before this frame
    consecutive: int  # how many classifications in a row gave that class

    def since(self, start: float) -> tuple[Array, Array]:
        """The times and the (frames, channels) values from `start` on, valid until the next frame."""

    def forget_shape(self) -> None:
        """Restart the count of consecutive classifications, because the movement has changed."""


class Predictor(ABC):
    """Detects one primitive on one live part, and predicts how the movement goes on.

    While it is active, its cue competes with the others' on the error of its recent forecasts. A new predictor
    is made whenever one of the part's channels is lost or found.
    """

    longest_window: ClassVar[float] = 0.0  # seconds that it needs classified; half a second always is

    def __init__(self, part: LivePart) -> None:
        self.part = part

    @abstractmethod
    def update(self, windows: Windows | None) -> bool:
        """Take in the latest frame, and say whether it is active. `windows` comes about ten times a second."""

    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """Of the cue that covers the next `PREDICTED_SECONDS`, for all the part's channels. Asked while active."""

    def forecast(self, time: float) -> list[float] | None:
        """The cue's values at this time, if they can be had faster than by playing it. Asked before `parameters`."""
        return None

    def couple(self, other: Self) -> None:  # noqa: B027
        """Synchronize with the predictor of the same part on the other side, while both are active."""


class Preset(NamedTuple):
    """A cue that the score editor offers."""

    seconds: float
    part: str  # for "arms", the user chooses either arm or both
    parameters: dict[str, Any]


class InnatePrimitive(ABC):
    """A primitive that needs no library. One that only has `schema` and `play` is played but never detected."""

    name: ClassVar[str]  # in cues
    colour: ClassVar[tuple[int, int, int]]  # RGB, wherever its cues are drawn
    impedance: ClassVar[float] = 1.0  # how the part is held: 1 by hand impedance control, 0 by joint PD
    match_order: ClassVar[int] = 0  # offline, primitives take their frames in this order, lowest first
    is_periodic: ClassVar[bool] = False  # it repeats at its `frequency` parameter, in hertz
    # Its path is a constant that its parameters fix. Live, it does not compete but stands in for the plain reach.
    is_static: ClassVar[bool] = False
    # For edits. Any other list in its parameters is taken to end with a number for each channel, and is mirrored so.
    per_second: ClassVar[tuple[str, ...]] = ("frequency",)  # the parameters that grow with the tempo
    editable: ClassVar[tuple[str, ...]] = ()  # the scalar parameters that the score editor has a field for
    presets: ClassVar[Mapping[str, Preset]] = {}

    @abstractmethod
    def schema(self) -> "type[Parameters]":
        """The model of its parameters. Define it in here: pydantic is slow to import, and only files need it."""

    @abstractmethod
    def play(self, cue: Cue, entry: State) -> Path:
        """The cue's path on its own channels, from its start; NaN in channels that it leaves free.

        `entry` is the part's state at that start. The player blends into the path, so it need not begin there.
        """

    def match(self, stretch: Stretch) -> Iterator[Fit]:
        """Offline: fits to the stretch's free frames. Each is accepted before the next is asked for.

        Every list in a cue's parameters ends with one number for each seen channel.
        """
        return iter(())

    def match_whole(self, stretch: Stretch) -> list[Cue]:
        """Offline: cues for the whole stretch, if this primitive alone describes it. This is tried before `match`."""
        return []

    def predictor(self, part: LivePart) -> Predictor | None:
        """Live: a new predictor for this part, or None if the primitive is not looked for there."""
        return None

    def is_steady(self, cue: Cue) -> bool:
        """Whether the cue makes the same movement for longer when its end is put later, and not a slower one."""
        return self.is_static

    def mirrored_scalars(self, cue: Cue) -> dict[str, Any]:
        """Its parameters, with those changed for the mirror image that are not lists over its channels."""
        return cue.parameters

    def caption(self, cue: Cue) -> str:
        return f"{self.name} {cue.parameters['frequency']:.1f} Hz" if self.is_periodic else self.name


class BodyDetector(Protocol):
    """Detects a whole-body primitive in a live performer."""

    def push(self, time: float, values: Array) -> Cue | None:
        """The added cue that is running, given a frame of all channels with NaN where unseen."""

    def apply(self, target: Target) -> Target:
        """The live Target, with what the running cue asks for."""


class WholeBodyPrimitive(InnatePrimitive):
    """One that is detected in all channels at once, and whose added cues are more than an offset of one part."""

    @abstractmethod
    def match_body(self, time: Array, values: Array, borders: Sequence[float]) -> tuple[list[Cue], Array]:
        """Offline: its added cues, and what they leave of the (frames, channels) values for the parts' own cues.

        No cue runs across one of the `borders`, which are the times at which moves meet.
        """

    @abstractmethod
    def detector(self) -> BodyDetector: ...

    @abstractmethod
    def apply(self, cues: Sequence[Cue], target: Target) -> Target:
        """The Target with its added cues played. `cues` are all the score's, in order of their start."""

    def margin(self, cue: Cue) -> float:
        """The seconds before its start and after its end in which an added cue still moves the body."""
        return 0.0
