"""Live transcription: from each new pose, through the running cues, to the Target for the next half second."""

import math

import numpy as np

from kinemime.motion.body import Pose
from kinemime.motion.channels import CHANNELS, PARTS, REST, SLICES, mirrored
from kinemime.motion.errors import InputError
from kinemime.motion.features import FeatureStream
from kinemime.motion.figure import figure_motion
from kinemime.motion.geometry import Array
from kinemime.motion.target import Target
from kinemime.pipeline.transcription import DEFAULT_TOLERANCE_DEGREES, tolerance_radians
from kinemime.primitives.cue import PAIRS, Cue
from kinemime.primitives.handover import AHEAD, Handover
from kinemime.primitives.kinds import INNATE
from kinemime.primitives.path import Path
from kinemime.primitives.running_cue import RunningCue
from kinemime.primitives.sight import CARRY_SECONDS, EASE_SECONDS, Sight

MAX_DELAY_SECONDS = 0.5  # the furthest that it plays ahead

_LIVE_SHARE = 0.7  # of the tolerance: a posture that is left late lags
_RETURN_SECONDS = 0.6
_PART_STARTS = [SLICES[part].start for part in PARTS]


class Imitator:
    """Feed it poses in order of time, from any tracker. `cues` are those that are running."""

    def __init__(self, *, mirror: bool = False, tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES) -> None:
        self._mirror = mirror
        self._features, self._sight, self._handover = FeatureStream(), Sight(), Handover()
        tolerance = tolerance_radians(tolerance_degrees) * _LIVE_SHARE
        self._running = {
            part: RunningCue(part, self._sight, tolerance, turn=index / len(PARTS)) for index, part in enumerate(PARTS)
        }
        self._playing: dict[str, tuple[Cue, Path]] = {}

    @classmethod
    def warm_up(cls) -> None:
        """Load every kernel, so that no later frame waits for one."""
        time = np.arange(30) / 30
        values = np.tile(REST, (len(time), 1))
        values[:, CHANNELS.index("left_arm.fore_forward")] += np.sin(math.tau * 2.5 * time)
        imitator = cls()
        for pose in figure_motion(time, values):
            imitator.push(pose)

    @property
    def cues(self) -> list[Cue]:
        return [cue for cue, _ in self._playing.values()]

    def push(self, pose: Pose, now: float | None = None, delay: float = 0.0) -> Target:
        """The Target from `now` on, played ahead by the `delay` in seconds since the pose was true.

        `now` is on whichever clock the Target's user reads; by default, the pose's.
        """
        if not pose.time > self._sight.time:
            raise InputError(f"Poses must come in order of time, but {pose.time} came after {self._sight.time}.")
        now = pose.time + delay if now is None else now
        values = self._features.push(pose)
        self._see(pose.time, mirrored(values) if self._mirror else values, now)
        self._revise_cues(pose.time)

        asked, rates = np.full((2, len(AHEAD), len(CHANNELS)), np.nan)
        impedance = np.zeros(len(PARTS))
        time = pose.time + min(max(delay, 0.0), MAX_DELAY_SECONDS) + AHEAD
        for part, (cue, path) in self._playing.items():
            _, asked[:, SLICES[part]], rates[:, SLICES[part]] = path.at(time)
            impedance[PARTS.index(part)] = INNATE[cue.primitive].impedance
        return self._handover.next_target(now, asked, rates, impedance)

    def _see(self, time: float, values: Array, now: float) -> None:
        sight = self._sight
        unseen_for, believed = time - sight.last_seen, np.isfinite(sight.state.value)
        sight.push(time, values)
        self._handover.ease(np.isfinite(values) & (unseen_for > CARRY_SECONDS), now + _RETURN_SECONDS)
        self._handover.ease(believed & np.isnan(sight.state.value), now + EASE_SECONDS)

    def _revise_cues(self, time: float) -> None:
        believed = np.logical_or.reduceat(np.isfinite(self._sight.state.value), _PART_STARTS)
        revised = []
        for running, is_believed in zip(self._running.values(), believed.tolist(), strict=True):
            if not is_believed:
                self._playing.pop(running.part, None)
            elif self._is_carried(running.part, time):
                running.state.value[:], running.state.rate[:] = self._playing[running.part][1].state(time)
            else:
                running.watch()
                revised.append(running)
        for pair in PAIRS.values():
            left, right = (self._running[part].oscillator for part in pair)
            if left and right:
                left.couple(right)
        for running in revised:
            cue = running.cue()
            self._playing[cue.part] = cue, INNATE[cue.primitive].play(cue, running.state)

    def _is_carried(self, part: str, time: float) -> bool:
        """A rhythm goes on through a short occlusion."""
        if part not in self._playing or self._playing[part][0].primitive != "oscillation":
            return False
        return bool(0 < time - self._sight.last_seen[SLICES[part]].min() <= CARRY_SECONDS)
