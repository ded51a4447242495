"""Live transcription: from each new pose, through the running cues, to the Target for the next half second."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, Pose
from kinemime.motion.channels import CHANNELS, PARTS, REST, SLICES, Ranges, mirrored
from kinemime.motion.features import FeatureStream
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.target import IN_STEP, Target
from kinemime.primitives.cue import PAIRS, Cue
from kinemime.primitives.innate.cubic_path import Path
from kinemime.primitives.innate.gait_detector import Footfalls, left_foot_higher
from kinemime.primitives.innate.registry import INNATE, LEARNED_IMPEDANCE
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned_primitive import other_side
from kinemime.primitives.online.blending import AHEAD, Blender
from kinemime.primitives.online.candidate_forecasts import CandidateForecasts, Playing, sample_channels
from kinemime.primitives.online.nearest_neighbour_predictor import find_echo
from kinemime.primitives.online.running_cue import RunningCue
from kinemime.primitives.online.state_estimator import EASE_SECONDS, StateEstimator
from kinemime.primitives.player import play
from kinemime.primitives.recognition.online_recognizer import GestureEstimate, OnlineRecognizer
from kinemime.primitives.score.score import Score
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES, tolerance_radians

MAX_DELAY_SECONDS = 0.5  # the furthest that it plays ahead

_LIVE_SHARE = 0.85  # of the tolerance: a posture that is left late lags
_RETURN_SECONDS = 0.6
_FOLLOWING_SECONDS = 0.06  # a forecast still counts for about this long after it takes over
_HURRIED_FRAMES = 4  # for each search
_STANCE = ("trunk", "left_leg", "right_leg")
_IMPEDANCE = {name: kind.impedance for name, kind in INNATE.items()}
_PART_STARTS = np.array([SLICES[part].start for part in PARTS])
_OTHER_SIDES = [PARTS.index(other_side(part)) for part in PARTS]


class Imitator:
    """Feed it poses in order of time, from any tracker.

    `cues`, `gesture` and `features` describe the performer; with `mirror`, only the Target changes sides.
    `ranges` is a `RangeMap`, and changes what is seen before anything else.
    While `is_hurried`, every pose still revises the cues, but new gestures and rhythms are looked for less often.
    """

    def __init__(
        self,
        library: Library | None = None,
        *,
        mirror: bool = False,
        ranges: Ranges | None = None,
        tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    ) -> None:
        self.gesture: GestureEstimate | None = None
        self.features = np.full(len(CHANNELS), np.nan)  # of the last pose
        self._mirror = mirror
        self._ranges = ranges
        self.is_hurried = False
        self._unsearched = 0
        self._stream = FeatureStream()
        self._sight = StateEstimator()
        self._handover = Blender()
        tolerance = tolerance_radians(tolerance_degrees) * _LIVE_SHARE
        self._running = {
            part: RunningCue(part, self._sight, tolerance, turn=index / len(PARTS)) for index, part in enumerate(PARTS)
        }
        self._footfalls = Footfalls()
        self._gait: Cue | None = None
        self._recognizer: OnlineRecognizer | None = None
        self.use(library)

    def use(self, library: Library | None) -> None:
        """Recognize and predict with this library from the next pose on."""
        if not (self._recognizer and self._recognizer.library is library):
            self._recognizer = OnlineRecognizer(library) if library else None

    def warm_up(self) -> None:
        """Load every kernel, so that no later frame waits for one."""
        time = np.arange(20) / 15
        values = np.tile(REST, (len(time), 1))
        values[:, CHANNELS.index("left_arm.fore_forward")] += np.sin(math.tau * 2.4 * time)
        rehearsal = Imitator()
        for pose in mannequin_motion(time, values):
            rehearsal.push(pose)
        play(Score(1, 30, (Cue(0, 1, "head", "reach", {"via": [[0.5, 0, 0, 0]], "to": [0, 0, 0]}),)), time)
        if self._recognizer:
            self._recognizer.warm_up()

    @property
    def cues(self) -> list[Cue]:
        cues = [running.playing.cue for running in self._running.values() if running.playing]
        return [*cues, self._gait] if self._gait else cues

    def push(self, pose: Pose, now: float | None = None, delay: float = 0.0) -> Target:
        """The Target from `now` on, played ahead by the `delay` in seconds since the pose was true.

        `now` is on whichever clock the Target's user reads; by default, the pose's.
        """
        if not pose.time > self._sight.time:
            raise InputError(f"Poses must come in order of time, but {pose.time} came after {self._sight.time}.")
        now = pose.time + delay if now is None else now
        step = min(pose.time - self._sight.time, 1.0)
        delay = min(max(delay, 0.0), MAX_DELAY_SECONDS)
        self._unsearched = (self._unsearched + 1) % _HURRIED_FRAMES if self.is_hurried else 0
        self._see(pose, now)
        self._revise_cues(step, delay + _FOLLOWING_SECONDS)

        playing = [running.playing for running in self._running.values()]
        impedance = np.array(
            [_IMPEDANCE.get(each.cue.primitive, LEARNED_IMPEDANCE) if each else 0.0 for each in playing]
        )
        target = self._handover.next_target(now, *self._forecast(pose.time + delay + AHEAD), impedance)
        target = _mirrored(target) if self._mirror else target
        return replace(target, gait=np.full(len(target.time), IN_STEP)) if self._gait else target

    def foresee(self, *seconds: float) -> Motion:
        """A figure of average build doing what the running cues expect, so many seconds after the last pose."""
        time = self._sight.time + np.array(seconds, np.float64)
        return mannequin_motion(time, self._forecast(time)[0])

    def foresee_stance(self, seconds: float) -> Motion | None:
        """The figure now and so much later, for placing a tracker's next region; None unless a primitive has matched.

        Only a matched trunk or leg moves in it: a reach carries the tracker's own noise on, and would feed it back.
        """
        matched = [cue for cue in self.cues if cue.primitive not in ("reach", "posture") and cue.part in _STANCE]
        if not matched:
            return None
        time = self._sight.time + np.array([0.0, seconds])
        values = self._forecast(time)[0]
        moves = np.zeros(len(CHANNELS), np.bool_)
        for cue in matched:
            moves[SLICES[cue.part]] = True
        return mannequin_motion(time, np.where(moves, values, values[0]))

    def _forecast(self, time: Array) -> tuple[Array, Array]:
        """Parts share their paths, so each path is sampled once, for all the parts that follow it."""
        followed: dict[int, tuple[Path, list[str]]] = {}
        for part, running in self._running.items():
            if playing := running.playing:
                followed.setdefault(id(playing.path), (playing.path, []))[1].append(part)
        tables = np.empty((2, len(time), len(CHANNELS)))
        tables.fill(math.nan)
        for path, parts in followed.values():
            sample_channels(*path, _mask_of(tuple(parts)), time, tables)
        return tables[0], tables[1]

    def _see(self, pose: Pose, now: float) -> None:
        sight = self._sight
        self.features = self._stream.push(pose)
        if self._ranges:
            self.features = self._ranges(self.features[None])[0]
        values = self.features.copy()
        seen = values.tolist()
        foreseen = self._forecast(np.array([pose.time], np.float64))[0][0].tolist()
        hidden = np.logical_or.reduceat(np.isnan(values) & np.isfinite(sight.seen_since), _PART_STARTS).tolist()
        for running, is_hidden in zip(self._running.values(), hidden, strict=True):
            running.mend(pose.time, values, seen, foreseen, is_hidden)
        if sight.push(pose.time, values):
            self._handover.ease(sight.returned, now + _RETURN_SECONDS)
            self._handover.ease(sight.given_up, now + EASE_SECONDS)
        self._footfalls.push(pose.time, float(left_foot_higher(values + 0 * self.features)))
        self._gait = self._footfalls.running(pose.time) if pose.seen else None
        # The recognizer is spared the outliers, but is not shown its own forecasts of what is hidden.
        recognizer = self._recognizer
        searches = not self._unsearched
        self.gesture = recognizer.push(pose.time, values + 0 * self.features, search=searches) if recognizer else None

    def _revise_cues(self, step: float, judged_ahead: float) -> None:
        believed = np.logical_or.reduceat(np.isfinite(self._sight.state.value), _PART_STARTS).tolist()
        for running, is_believed in zip(self._running.values(), believed, strict=True):
            if is_believed:
                running.windows.watch(_HURRIED_FRAMES if self.is_hurried else 1)
        for pair in PAIRS.values():
            left, right = (self._running[part].windows.oscillator for part in pair)
            if left and right:
                left.couple(right)
        sight = self._sight
        gesture = self.gesture
        path = gesture.continuation(sight.state.rate) if gesture else None
        learned = Playing(gesture.cue, path) if gesture and gesture.cue and path else None
        rivals = CandidateForecasts(
            sight.time, step, judged_ahead, sight.state, learned, find_echo(sight.history, sight.time)
        )
        for running, is_believed in zip(self._running.values(), believed, strict=True):
            if is_believed:
                running.revise(rivals)
            else:
                running.playing = None


@cache
def _mask_of(parts: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.array([channel.partition(".")[0] in parts for channel in CHANNELS])


def _mirrored(target: Target) -> Target:
    values, rates, presence = map(mirrored, (target.values, target.rates, target.presence))
    by_part = (rows.take(_OTHER_SIDES, axis=1) for rows in (target.impedance, target.stiffness))
    return Target(target.time, values, rates, np.abs(presence), *by_part)
