"""The cue that is running on one part of a live performer, revised with each frame from the past alone.

A part has so few channels that plain lists are several times as fast as arrays.
"""

import math
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import SLICES
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate.protocol import PREDICTED_SECONDS, InnatePrimitive, Predictor
from kinemime.primitives.innate.reach import Reach
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.occlusion import CARRY_SECONDS
from kinemime.primitives.online.candidate_forecasts import CandidateForecasts, Playing, on_all_channels
from kinemime.primitives.online.history import History
from kinemime.primitives.online.model_selection import BASELINE, NEAREST_NEIGHBOUR, ModelSelector, distance
from kinemime.primitives.online.window_classifier import WindowClassifier

# A frame is an outlier if it leaves the forecast by more than tracking noise and muscle could in the time.
# Only a matched primitive's forecast is good enough to judge by, so the baseline's gate is twice as wide.
_OUTLIER_RADIANS = 0.3
_OUTLIER_ACCELERATION = 400.0  # rad/s²
_OUTLIER_SECONDS = 0.075  # a departure that lasts longer is real


class RunningCue:
    """Each frame calls `repair`, `detect`, `couple` and `revise`, in that order. The result is `playing`."""

    def __init__(self, part: str, history: History, tolerance: float, stagger: float) -> None:
        self.part = part
        self.columns = SLICES[part]
        self.playing: Playing | None = None
        self._tolerance = tolerance
        self._classifier = WindowClassifier(part, history, tolerance, stagger)
        self._primitives = dict(INNATE)
        self._reset_predictors()
        self._active: dict[str, Predictor] = {}
        self._selector = ModelSelector()
        self._forecasts: CandidateForecasts
        self._learned: Playing | None = None
        self._has_recalled_path = False
        self._last_accepted = -math.inf  # the time of the last frame that needed no repair
        self._was_outlier = False
        self._is_forecast_trusted = True
        self._bridge: Playing | None = None  # what carries the part through an occlusion
        self._static: tuple[str, dict[str, Any], Array] | None = None  # the last static cue played, with its pose

    def repair(
        self, time: float, values: Array, measured: list[float], predicted: list[float], is_hidden: bool
    ) -> None:
        """Overwrite this part's `values` with the forecast where they are briefly hidden, or are an outlier.

        All three hold all channels; `measured` is `values` as they came.
        """
        if self.playing is None:
            self._last_accepted = time
            return
        columns = self.columns
        seconds = time - self._last_accepted
        is_baseline = self._selector.selected == BASELINE
        innovation = distance(measured[columns], predicted[columns])
        gate = (_OUTLIER_RADIANS + _OUTLIER_ACCELERATION * seconds**2 / 2) * (2 if is_baseline else 1)
        is_outlier = self._is_forecast_trusted and seconds < _OUTLIER_SECONDS and innovation > gate
        if not (is_hidden or is_outlier) or seconds > CARRY_SECONDS + 0.02:
            self._last_accepted = time
            self._bridge = None
            # A forecast that has just missed would take the true frames for outliers, and then feed on itself.
            passed_gate = self._is_forecast_trusted and not self._was_outlier
            self._is_forecast_trusted = passed_gate or not innovation > _OUTLIER_RADIANS
            self._was_outlier = False
            if not is_baseline and self._has_broken_off(innovation, seconds, measured[columns]):
                self._selector.reject_selected()
            return
        self._was_outlier = is_outlier
        if self._bridge is None and (name := self._selector.best_for_occlusion()):
            self._bridge = self._play(name)
        own = values[columns]
        if is_outlier:
            np.copyto(own, predicted[columns], where=~np.isnan(own))
        if self._bridge:
            np.copyto(own, self._bridge.path.state(time).value[columns], where=np.isnan(own))

    def detect(self, time: float, value: list[float], seen_since: list[float], stride: int) -> None:
        """Update every primitive's predictor from the state estimator's lists, which hold all channels."""
        classifier = self._classifier
        if classifier.push(time, value[self.columns], seen_since[self.columns]):
            self._reset_predictors()
        windows = classifier.classify(self._longest_window, stride)
        self._active.clear()
        for name, predictor in self._predictors.items():
            if predictor.update(windows):
                self._active[name] = predictor
        if windows:
            classifier.record(windows)

    def couple(self, other_side: "RunningCue") -> None:
        for name, predictor in self._active.items():
            if name in other_side._active:
                predictor.couple(other_side._active[name])

    def revise(self, forecasts: CandidateForecasts) -> None:
        """Score the candidates' past forecasts, take their new ones, and play the best candidate."""
        self._forecasts = forecasts
        columns = self.columns
        selector = self._selector
        selector.score(forecasts.time, forecasts.step, forecasts.reach.value[columns])

        when_due = {BASELINE: forecasts.reach.damped_ahead[columns]}
        fallback = BASELINE
        for name, predictor in self._active.items():
            if self._primitives[name].is_static:
                fallback = name
            else:
                forecast = predictor.forecast(forecasts.due)
                when_due[name] = forecast or self._play(name).path.state(forecasts.due).value[columns].tolist()
        self._learned = forecasts.learned if forecasts.learned and not any(forecasts.unlearned[columns]) else None
        if self._learned:
            when_due[self._learned.cue.primitive] = forecasts.learned_when_due[columns]
        recalled = forecasts.reach.recalled_ahead[columns]
        self._has_recalled_path = math.isfinite(sum(recalled))
        if self._has_recalled_path:
            when_due[NEAREST_NEIGHBOUR] = recalled
        selector.submit(forecasts.due, when_due)

        self.playing = self._bridge or self._play(fallback if selector.selected == BASELINE else selector.selected)

    def _reset_predictors(self) -> None:
        made = {name: primitive.predictor(self._classifier) for name, primitive in self._primitives.items()}
        self._predictors = {name: predictor for name, predictor in made.items() if predictor}
        self._longest_window = max((each.longest_window for each in self._predictors.values()), default=0.0)

    def _has_broken_off(self, innovation: float, seconds: float, measured: list[float]) -> bool:
        """Whether constant velocity would have predicted this frame far better than the running cue did."""
        if not innovation > self._tolerance / 3:
            return False
        reach = self._forecasts.reach
        state = zip(reach.value[self.columns], reach.rate[self.columns], strict=True)
        baseline_error = math.dist([value + rate * seconds for value, rate in state], measured)
        return innovation > 3 * baseline_error + self._tolerance / 3

    def _play(self, candidate: str) -> Playing:
        if self._learned and candidate == self._learned.cue.primitive:
            return Playing(self._on_this_part(self._learned.cue), self._learned.path)
        if predictor := self._active.get(candidate):
            primitive = self._primitives[candidate]
            cue = self._cue(candidate, PREDICTED_SECONDS, predictor.parameters())
            if primitive.is_static:
                return Playing(cue, self._static_path(primitive, cue))
            return Playing(cue, on_all_channels(primitive.play(cue, self._entry()), self.part))
        recalled = candidate == NEAREST_NEIGHBOUR and self._has_recalled_path
        seconds, parameters, path = self._forecasts.reach.predict(
            self.columns, self._classifier.shape, recalled=recalled
        )
        return Playing(self._cue(Reach.name, seconds, parameters), path)

    def _static_path(self, primitive: InnatePrimitive, cue: Cue) -> Path:
        """Most parts are still most of the time, so a static cue is played again only when it changes."""
        if self._static is None or self._static[:2] != (cue.primitive, cue.parameters):
            self._static = (cue.primitive, cue.parameters, primitive.play(cue, self._entry()).values[0])
        path = self._forecasts.static_path
        path.values[0, self.columns] = self._static[2]
        return path

    def _entry(self) -> State:
        value, rate = self._forecasts.state
        return State(value[self.columns], rate[self.columns])

    def _cue(self, primitive: str, seconds: float, parameters: dict[str, Any]) -> Cue:
        time = self._forecasts.time
        return Cue(time, time + seconds, self.part, primitive, parameters, self._classifier.confidence)

    def _on_this_part(self, cue: Cue) -> Cue:
        """A learned cue of several parts, cut down to this one."""
        first = channels_of(cue.part).tolist().index(self.columns.start)
        offset = cue.parameters["offset"][first : first + self.columns.stop - self.columns.start]
        return Cue(cue.start, cue.end, self.part, cue.primitive, cue.parameters | {"offset": offset}, cue.confidence)
