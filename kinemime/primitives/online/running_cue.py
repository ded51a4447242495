"""The cue that is running on one part of a live performer, revised with each frame from the past alone.

A part has so few channels that plain lists are several times as fast as arrays.
"""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import SLICES
from kinemime.primitives.codebook.innate_codebook import HOLD, OSCILLATION, SHAPES
from kinemime.primitives.cue import Cue, channels_of, nan_as_null
from kinemime.primitives.innate import oscillation
from kinemime.primitives.innate.adaptive_oscillator import PREDICTED_SECONDS
from kinemime.primitives.innate.cubic_path import State
from kinemime.primitives.online.candidate_forecasts import (
    ECHO_SECONDS,
    REACH_SECONDS,
    CandidateForecasts,
    Playing,
    on_all_channels,
)
from kinemime.primitives.online.model_selection import ECHO, ModelSelector, distance
from kinemime.primitives.online.state_estimator import CARRY_SECONDS, StateEstimator
from kinemime.primitives.online.window_quantizer import WindowWatch

# A frame is an outlier if it leaves the forecast by more than tracking noise and muscle could in the time.
# Only a matched primitive's forecast is good enough to judge by; a reach's is given twice the room.
_OUTLIER_RADIANS = 0.3
_OUTLIER_ACCELERATION = 400.0
_OUTLIER_SECONDS = 0.075


class RunningCue:
    def __init__(self, part: str, sight: StateEstimator, tolerance: float, turn: float) -> None:
        self.part = part
        self.columns = SLICES[part]
        self.windows = WindowWatch(part, sight, tolerance, turn)
        self.playing: Playing | None = None
        self._tolerance = tolerance
        self._contest = ModelSelector()
        self._rivals: CandidateForecasts
        self._learned: Playing | None = None
        self._has_echo = False
        self._last_true = -math.inf  # the last frame that was taken as it came
        self._carrier: Playing | None = None

    def mend(self, time: float, values: Array, seen: list[float], foreseen: list[float], is_hidden: bool) -> None:
        """Overwrites this part's `values` with the forecast where they are briefly hidden, or are an outlier.

        All three are of all channels; `seen` is `values` as they came.
        """
        if self.playing is None:
            self._last_true = time
            return
        columns = self.columns
        seconds = time - self._last_true
        is_reach = self._contest.leader == "reach"
        surprise = distance(seen[columns], foreseen[columns])
        room = (_OUTLIER_RADIANS + _OUTLIER_ACCELERATION * seconds**2 / 2) * (1 + is_reach)
        is_outlier = seconds < _OUTLIER_SECONDS and surprise > room
        if not (is_hidden or is_outlier) or seconds > CARRY_SECONDS + 0.02:
            self._last_true = time
            self._carrier = None
            if not is_reach and surprise > self._tolerance / 3:
                state = zip(self._rivals.value[columns], self._rivals.rate[columns], strict=True)
                reach_miss = math.dist([value + rate * seconds for value, rate in state], seen[columns])
                if surprise > 3 * reach_miss + self._tolerance / 3:
                    self._contest.disqualify()
            return
        if self._carrier is None and (name := self._contest.best_for_long()):
            self._carrier = self._play(name)
        own = values[columns]
        if is_outlier:
            own[:] = foreseen[columns] + 0 * own
        if self._carrier:
            np.copyto(own, self._carrier.path.state(time).value[columns], where=np.isnan(own))

    def revise(self, rivals: CandidateForecasts) -> None:
        self._rivals = rivals
        columns = self.columns
        contest = self._contest
        contest.settle(rivals.time, rivals.step, rivals.value[columns])

        forecasts = {"reach": rivals.reach_when_due[columns]}
        if oscillator := self.windows.oscillator:
            oscillator.predict()
            forecasts["oscillation"] = oscillator.forecast(rivals.due).tolist()
        self._learned = learned = rivals.learned if rivals.learned and not any(rivals.unlearned[columns]) else None
        if learned:
            forecasts[learned.cue.primitive] = rivals.learned_when_due[columns]
        self._has_echo = math.isfinite(sum(echoed := rivals.echo_when_due[columns]))
        if self._has_echo:
            forecasts[ECHO] = echoed
        contest.enter(rivals.due, forecasts)

        is_still = self.windows.pose is not None and contest.leader == "reach"
        self.playing = self._carrier or self._play("posture" if is_still else contest.leader)

    def _play(self, rival: str) -> Playing:
        if self._learned and rival == self._learned.cue.primitive:
            return Playing(self._own_share(self._learned.cue), self._learned.path)
        windows = self.windows
        rivals = self._rivals
        columns = self.columns
        if rival == "oscillation" and windows.oscillator:
            cue = self._cue(rival, PREDICTED_SECONDS, windows.oscillator.parameters())
            entry = State(rivals.reach.values[0, columns], rivals.reach.rates[0, columns])
            return Playing(cue, on_all_channels(oscillation.play(cue, entry), self.part))
        if rival == "posture" and windows.pose is not None:
            pose = [held + 0 * value for held, value in zip(windows.pose, rivals.value[columns], strict=True)]
            rivals.postures.values[0, columns] = pose
            return Playing(self._cue(rival, PREDICTED_SECONDS, {"pose": nan_as_null(pose)}), rivals.postures)
        is_echoed = rival == ECHO and self._has_echo
        parameters = rivals.reach_parameters(columns, echoed=is_echoed)
        if HOLD < windows.shape < OSCILLATION:
            parameters["shape"] = SHAPES[windows.shape]
        path, seconds = (rivals.echo, ECHO_SECONDS) if is_echoed else (rivals.reach, REACH_SECONDS)
        return Playing(self._cue("reach", seconds, parameters), path)

    def _cue(self, primitive: str, seconds: float, parameters: dict) -> Cue:
        time = self._rivals.time
        return Cue(time, time + seconds, self.part, primitive, parameters, self.windows.confidence)

    def _own_share(self, cue: Cue) -> Cue:
        first = channels_of(cue.part).tolist().index(self.columns.start)
        offset = cue.parameters["offset"][first : first + self.columns.stop - self.columns.start]
        return Cue(cue.start, cue.end, self.part, cue.primitive, cue.parameters | {"offset": offset}, cue.confidence)
