"""Live transcription: from each new pose, through the running cues, to the Target for the next half second."""

import math
from functools import cache
from itertools import compress
from pathlib import Path as FilePath

import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, Pose
from kinemime.motion.channels import CHANNELS, FOOT_CONTACTS, PARTS, REST, SLICES, Ranges, mirrored
from kinemime.motion.features import FeatureStream
from kinemime.motion.leaps import LeapFilter
from kinemime.motion.live_root import LiveRoot
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.target import Target
from kinemime.primitives.cubic_path import Path, sample_channels
from kinemime.primitives.cue import PAIRS, Cue, nan_as_null
from kinemime.primitives.innate.posture import Posture
from kinemime.primitives.innate.protocol import PREDICTED_SECONDS, BodyDetector
from kinemime.primitives.innate.reach import Reach
from kinemime.primitives.innate.registry import INNATE, whole_body_primitives
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned_primitive import LearnedPrimitive, other_side
from kinemime.primitives.occlusion import EASE_SECONDS
from kinemime.primitives.online.blending import AHEAD, Blender
from kinemime.primitives.online.candidate_forecasts import CandidateForecasts, Playing
from kinemime.primitives.online.nearest_neighbour_predictor import recall_path
from kinemime.primitives.online.running_cue import RunningCue
from kinemime.primitives.online.state_estimator import StateEstimator
from kinemime.primitives.player import play
from kinemime.primitives.recognition.online_recognizer import GestureEstimate, OnlineRecognizer
from kinemime.primitives.score.score import Score
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES, tolerance_radians

MAX_DELAY_SECONDS = 0.5  # the furthest that it plays ahead

_LIVE_SHARE = 0.85  # of the tolerance: a posture that is left late lags
_RETURN_SECONDS = 0.6
_FOLLOWING_SECONDS = 0.06  # a forecast still counts for about this long after it takes over
_SETTING_OFF_SECONDS = 0.25  # in which a root that was held catches up; at once, it would jolt the whole body
_PLACE = np.isin(CHANNELS, ("root.x", "root.y", "root.z"))
_OVERLOADED_STRIDE = 4  # frames for each search, while `is_overloaded`
_STANCE = ("trunk", "left_leg", "right_leg")
# Contacts come last. They are 0 or 1, so each is a posture until it changes, and no forecast competes for it.
_CONTACT_PARTS = tuple(part for part in PARTS if SLICES[part].start >= FOOT_CONTACTS)
_MOVING_PARTS = PARTS[: -len(_CONTACT_PARTS)]
_PART_STARTS = np.array([SLICES[part].start for part in _MOVING_PARTS])
_OTHER_SIDES = [PARTS.index(other_side(part)) for part in PARTS]


class Imitator:
    """Turns live poses into Targets. Feed it poses in order of time, from any tracker.

    `library` is a Library, the path of one, or "starter". `ranges` is a `RangeMap`, and is applied to each pose first.
    `cues`, `gesture` and `features` describe the performer; with `mirror`, only the Target changes sides.
    With `on_the_spot`, it leaves out the root's position and the contacts.
    While `is_overloaded`, every pose still revises the cues, but new gestures and rhythms are looked for less often.
    """

    def __init__(
        self,
        library: Library | str | FilePath | None = None,
        *,
        mirror: bool = False,
        ranges: Ranges | None = None,
        tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
        on_the_spot: bool = False,
    ) -> None:
        self.gesture: GestureEstimate | None = None
        self.features = np.full(len(CHANNELS), np.nan)  # of the last pose
        self._mirror = mirror
        self._ranges = ranges
        self.is_overloaded = False
        self._frames_since_search = 0
        self._stream = FeatureStream()
        self.leaps = LeapFilter()
        self._root = LiveRoot()
        self._on_the_spot = on_the_spot
        self._contacts = np.full(len(CHANNELS), np.nan)  # those that are played; NaN in every other channel
        self._estimator = StateEstimator()
        self._blender = Blender()
        tolerance = tolerance_radians(tolerance_degrees) * _LIVE_SHARE
        self._running = {
            part: RunningCue(part, self._estimator.history, tolerance, stagger=index / len(PARTS))
            for index, part in enumerate(_MOVING_PARTS)
        }
        self._impedance = {name: primitive.impedance for name, primitive in INNATE.items()}
        self._body_detectors = [primitive.detector() for primitive in whole_body_primitives()]
        self._body_cues: dict[BodyDetector, Cue] = {}
        self._recognizer: OnlineRecognizer | None = None
        self.use(library)

    def use(self, library: Library | str | FilePath | None) -> None:
        """Recognize and predict with this library from the next pose on."""
        library = None if library is None else Library.load(library)
        if not (self._recognizer and self._recognizer.library is library):
            self._recognizer = OnlineRecognizer(library) if library else None

    def warm_up(self) -> None:
        """Load every kernel, so that no later frame waits for one."""
        time = np.arange(20) / 15
        values = np.tile(REST, (len(time), 1))
        values[:, CHANNELS.index("left_arm.fore_forward")] += np.sin(math.tau * 2.4 * time)
        scratch = Imitator()
        for pose in mannequin_motion(time, values):
            scratch.push(pose)
        play(Score(1, 30, (Cue(0, 1, "head", Reach.name, {"via": [[0.5, 0, 0, 0]], "to": [0, 0, 0]}),)), time)
        if self._recognizer:
            self._recognizer.warm_up()

    @property
    def cues(self) -> list[Cue]:
        """The cue that is running on each tracked part, on the poses' clock."""
        cues = [running.playing.cue for running in self._running.values() if running.playing]
        time = self._estimator.time
        for part in _CONTACT_PARTS:
            pose = nan_as_null(self._contacts[SLICES[part]].tolist())
            if pose.count(None) < len(pose):
                cues.append(Cue(time, time + PREDICTED_SECONDS, part, Posture.name, {"pose": pose}))
        return [*cues, *self._body_cues.values()]

    def push(self, pose: Pose, now: float | None = None, delay: float = 0.0) -> Target:
        """The Target from `now` on, played ahead by the `delay` in seconds since the pose was true.

        `now` is on whichever clock the Target's user reads; by default, the pose's.
        """
        if not pose.time > self._estimator.time:
            raise InputError(f"Poses must come in order of time, but {pose.time} came after {self._estimator.time}.")
        now = pose.time + delay if now is None else now
        step = min(pose.time - self._estimator.time, 1.0)
        delay = min(max(delay, 0.0), MAX_DELAY_SECONDS)
        self._frames_since_search = (self._frames_since_search + 1) % _OVERLOADED_STRIDE if self.is_overloaded else 0
        self._measure(self.leaps.push(pose), now)
        was_held = self._holds_root()
        self._revise_cues(step, delay + _FOLLOWING_SECONDS)
        if was_held and not self._holds_root():
            self._blender.ease(_PLACE, now + _SETTING_OFF_SECONDS)

        playing = [running.playing for running in self._running.values()] + [None] * len(_CONTACT_PARTS)
        impedance = np.array(
            [self._impedance.get(each.cue.primitive, LearnedPrimitive.impedance) if each else 0.0 for each in playing]
        )
        target = self._blender.next_target(now, *self._forecast(pose.time + delay + AHEAD), impedance)
        target = mirrored_target(target) if self._mirror else target
        for detector in self._body_cues:
            target = detector.apply(target)
        return target

    def foresee(self, *seconds: float) -> Motion:
        """The predicted motion, so many seconds after the last pose, on the mannequin."""
        time = self._estimator.time + np.array(seconds, np.float64)
        return mannequin_motion(time, self._forecast(time)[0])

    def predict_stance(self, seconds: float) -> Motion | None:
        """The mannequin now and `seconds` on, for placing a tracker's next ROI; None unless a primitive has matched.

        Only a matched trunk or leg moves in it: a reach carries the tracker's own noise on, and would feed it back.
        """
        matched = [cue for cue in self.cues if cue.part in _STANCE and _is_matched_movement(cue)]
        if not matched:
            return None
        time = self._estimator.time + np.array([0.0, seconds])
        values = self._forecast(time)[0]
        moves = np.zeros(len(CHANNELS), np.bool_)
        for cue in matched:
            moves[SLICES[cue.part]] = True
        return mannequin_motion(time, np.where(moves, values, values[0]))

    def _holds_root(self) -> bool:
        playing = self._running["root"].playing
        return playing is not None and playing.cue.primitive == Posture.name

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
        tables[0, :, FOOT_CONTACTS:] = self._contacts[FOOT_CONTACTS:]
        tables[1, :, FOOT_CONTACTS:] = 0.0
        return tables[0], tables[1]

    def _measure(self, pose: Pose, now: float) -> None:
        estimator = self._estimator
        self.features = self._stream.push(pose)
        self._root.push(pose, self.features)
        if self._ranges:
            self.features = self._ranges(self.features[None])[0]
        values = self.features.copy()
        values[FOOT_CONTACTS:] = np.nan
        if self._on_the_spot:
            values[_PLACE] = np.nan
        else:
            self._contacts[FOOT_CONTACTS:] = self.features[FOOT_CONTACTS:]
        measured = values.tolist()
        predicted = self._forecast(np.array([pose.time], np.float64))[0][0].tolist()
        hidden = np.logical_or.reduceat(np.isnan(values) & np.isfinite(estimator.seen_since), _PART_STARTS).tolist()
        for running, is_hidden in zip(self._running.values(), hidden, strict=True):
            running.repair(pose.time, values, measured, predicted, is_hidden)
        if estimator.push(pose.time, values):
            self._blender.ease(estimator.returned, now + _RETURN_SECONDS)
            self._blender.ease(estimator.lost, now + EASE_SECONDS)
        # Detection is spared the outliers, but is not shown its own forecasts of what is hidden.
        visible = np.where(np.isnan(self.features), np.nan, values)
        visible[FOOT_CONTACTS:] = self.features[FOOT_CONTACTS:]
        found = {detector: detector.push(pose.time, visible) for detector in self._body_detectors}
        self._body_cues = {detector: cue for detector, cue in found.items() if cue and pose.seen}
        recognizer = self._recognizer
        self.gesture = recognizer.push(pose.time, visible, search=not self._frames_since_search) if recognizer else None

    def _revise_cues(self, step: float, horizon: float) -> None:
        estimator = self._estimator
        is_tracked = np.logical_or.reduceat(np.isfinite(estimator.state.value), _PART_STARTS).tolist()
        tracked = list(compress(self._running.values(), is_tracked))
        value = estimator.state.value.tolist()
        seen_since = estimator.seen_since.tolist()
        for running in tracked:
            running.detect(estimator.time, value, seen_since, _OVERLOADED_STRIDE if self.is_overloaded else 1)
        for left, right in PAIRS.values():
            self._running[left].couple(self._running[right])

        gesture = self._recognizer.candidate if self._recognizer else None
        path = gesture.continuation(estimator.state.rate) if gesture else None
        learned = Playing(gesture.cue, path) if gesture and gesture.cue and path else None
        recalled = recall_path(estimator.history, estimator.time)
        forecasts = CandidateForecasts(estimator.time, step, horizon, estimator.state, learned, recalled)
        for running in self._running.values():
            running.playing = None
        for running in tracked:
            running.revise(forecasts)


def _is_matched_movement(cue: Cue) -> bool:
    innate = INNATE.get(cue.primitive)
    return innate is None or not (isinstance(innate, Reach) or innate.is_static)


@cache
def _mask_of(parts: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.array([channel.partition(".")[0] in parts for channel in CHANNELS])


def mirrored_target(target: Target) -> Target:
    values, rates, presence = map(mirrored, (target.values, target.rates, target.presence))
    impedance, stiffness = (rows.take(_OTHER_SIDES, axis=1) for rows in (target.impedance, target.stiffness))
    return Target(target.time, values, rates, np.abs(presence), impedance, stiffness, target.gait)
