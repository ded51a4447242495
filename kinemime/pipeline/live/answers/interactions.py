"""The ways to answer. Each watches the performer frame by frame, and says which move the robot is to play."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal, NamedTuple

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.channels import CHANNELS, REST
from kinemime.motion.features import Features
from kinemime.motion.target import Target
from kinemime.pipeline.live.answers.grading import Grade, grade_attempt
from kinemime.pipeline.live.answers.movement_detector import REST_SECONDS, MovementDetector
from kinemime.pipeline.live.answers.prepared_move import PreparedMove
from kinemime.pipeline.live.events import LiveEvent
from kinemime.primitives.score.score import Score

Mode = Literal["imitate", "respond", "take_turns", "coach"]

LONGEST_TURN_SECONDS = 30.0
LONGEST_COACHED_SECONDS = 60.0
TURN_NAME = "your movement"

_PAUSE_SECONDS = 2.0  # between a grade and the next showing
_PATIENCE_SECONDS = 15.0  # without an attempt, the move is shown again
_STILL_RATE = 0.4  # rad/s


class Scene(NamedTuple):
    """One frame, as an interaction sees it."""

    time: float  # seconds on the source's clock
    features: Array  # of the performer; NaN where unseen
    imitation: Target
    events: Sequence[LiveEvent]  # the gestures' starts and ends
    is_playing: bool  # the robot is still on its last move
    is_file: bool  # the performer cannot wait for the robot
    has_ended: bool  # the file is over, and its last frame is held


class Interaction:
    """This one never answers."""

    mode: Mode = "imitate"
    imitates = True  # between its moves; otherwise the robot stands

    def __init__(self) -> None:
        self.events: list[LiveEvent] = []  # for the caller to take
        self.grade: Grade | None = None  # of the last attempt

    @property
    def prompt(self) -> str:
        """What the performer is to do while the robot plays no move."""
        return ""

    @property
    def is_busy(self) -> bool:
        """Whether an answer or a grade is on its way."""
        return False

    def warm_up(self) -> None:
        """Load every kernel, so that no later frame waits for one."""

    def watch(self, scene: Scene) -> None:
        """Called in place of `step` for a file's first frame, until the file plays."""

    def step(self, scene: Scene) -> PreparedMove | None:
        """The move to begin now, if any. Called only while the robot may move."""
        return None

    def interrupt(self) -> None:
        """The robot may not move. Nothing that was seen until now is to be answered later."""


class Respond(Interaction):
    mode = "respond"

    def __init__(self, moves: Mapping[str, PreparedMove]) -> None:
        """`moves` has the answer to each gesture, by the gesture's name."""
        super().__init__()
        self._moves = moves
        self._deaf_until = -math.inf

    @property
    def prompt(self) -> str:
        return f"The robot answers: {', '.join(sorted(self._moves))}."

    def step(self, scene: Scene) -> PreparedMove | None:
        # One long wave gets one answer, however often it is named anew.
        if scene.is_playing:
            self._deaf_until = scene.time
            return None
        for event in scene.events:
            if event.event == "gesture_start" and event.name in self._moves:
                return self._moves[event.name] if event.start is None or event.start > self._deaf_until else None
        return None


class TakeTurns(Interaction):
    mode = "take_turns"
    imitates = False

    def __init__(self, transcribe: Callable[[Features], Score]) -> None:
        super().__init__()
        self._transcribe = transcribe
        self._detector = MovementDetector(LONGEST_TURN_SECONDS)
        self._worker = ThreadPoolExecutor(1)
        self._move: Future[PreparedMove] | None = None

    @property
    def prompt(self) -> str:
        return "Watching. Come to rest when you are done." if self.is_busy else "Your turn: move, and then rest."

    @property
    def is_busy(self) -> bool:
        return self._detector.is_moving or self._move is not None

    def warm_up(self) -> None:
        time = np.arange(60) / 15
        values = np.tile(REST, (len(time), 1))
        values[:, CHANNELS.index("left_arm.fore_forward")] += np.sin(math.tau * 1.5 * time)
        values[:, CHANNELS.index("right_arm.upper_up")] += np.sin(time**2 / 4)
        self._as_move(Features(time, values))

    def watch(self, scene: Scene) -> None:
        self._detector.add(scene.time, scene.features, scene.imitation)

    def step(self, scene: Scene) -> PreparedMove | None:
        if scene.is_playing or self._move:
            self._detector.restart()
        if movement := self._detector.add(scene.time, scene.features, scene.imitation):
            self._move = self._worker.submit(self._as_move, movement)
        if not (self._move and self._move.done()):
            return None
        move = self._move.result()
        self._move = None
        return move

    def interrupt(self) -> None:
        self._detector.restart()
        self._move = None

    def _as_move(self, movement: Features) -> PreparedMove:
        return PreparedMove.of(TURN_NAME, self._transcribe(movement))


class Coach(Interaction):
    """It shows each move until an attempt comes close, then the next, and after the last begins again."""

    mode = "coach"
    imitates = False

    def __init__(self, moves: Sequence[PreparedMove]) -> None:
        super().__init__()
        for move in moves:
            if move.duration > LONGEST_COACHED_SECONDS:
                raise InputError(
                    f"{move.name} lasts {move.duration:.0f} s, and a move to try may last "
                    f"{LONGEST_COACHED_SECONDS:.0f}. Trim it."
                )
        self._moves = moves
        self._index = 0
        longest = max(LONGEST_TURN_SECONDS, *(2 * move.duration for move in moves))
        self._detector = MovementDetector(longest, max(map(_rest_seconds, moves)))
        self._worker = ThreadPoolExecutor(1)
        self._attempt: tuple[Features, Future[Grade]] | None = None
        self._shown: PreparedMove | None = None  # the move that may be tried now
        self._shown_until = -math.inf
        self._next_showing = -math.inf

    @property
    def prompt(self) -> str:
        if self._shown:
            return f"Your turn: try {self._shown.name}, and then rest."
        return f"Next: {self._moves[self._index].name}."

    @property
    def is_busy(self) -> bool:
        return self._shown is not None and (self._detector.is_moving or self._attempt is not None)

    def warm_up(self) -> None:
        target = self._moves[0].target
        grade_attempt(self._moves[0], Features(target.time[:3], target.values[:3]))

    def watch(self, scene: Scene) -> None:
        self._detector.add(scene.time, scene.features, scene.imitation)

    def step(self, scene: Scene) -> PreparedMove | None:
        movement = self._detector.add(scene.time, scene.features, scene.imitation)
        if movement and self._shown and not self._attempt:
            self._attempt = movement, self._worker.submit(grade_attempt, self._shown, movement)
        if scene.is_playing:
            self._shown_until = scene.time
            self._next_showing = scene.time + (_PATIENCE_SECONDS if self._shown else _PAUSE_SECONDS)
        if self._shown and self._attempt and self._attempt[1].done():
            self._judge(self._shown, self._attempt[0], self._attempt[1].result(), scene)
        is_due = scene.time >= self._next_showing and not (scene.is_playing or self.is_busy or scene.has_ended)
        if not (is_due and np.isfinite(scene.features).any()):
            return None
        self._shown = self._moves[self._index]
        return self._shown

    def interrupt(self) -> None:
        self._detector.restart()
        self._attempt = None
        self._shown = None
        self._next_showing = -math.inf

    def _judge(self, move: PreparedMove, attempt: Features, grade: Grade, scene: Scene) -> None:
        self._attempt = None
        start, end = attempt.time[[0, -1]].round(3).tolist()
        # Some people join in at once. Whatever else they do while they watch is no attempt.
        was_watching = not scene.is_file and end < self._shown_until + REST_SECONDS
        if was_watching and grade.verdict not in ("close", "fair"):
            return
        self.grade = grade
        self.events.append(LiveEvent("attempt", round(scene.time, 3), move.name, start, end, grade=grade))
        self._index = (self._index + (grade.verdict == "close")) % len(self._moves)
        self._shown = None
        self._next_showing = scene.time + _PAUSE_SECONDS


def _rest_seconds(move: PreparedMove) -> float:
    """How long a performer must be still for an attempt to be over: longer than any pause within the move."""
    time = move.target.time
    still = runs(np.abs(move.target.rates).max(axis=1) < _STILL_RATE)
    pauses = [float(time[last] - time[first]) for first, last in still if first > 0 and last < len(time) - 1]
    return max(REST_SECONDS, 1.5 * max(pauses, default=0.0))
