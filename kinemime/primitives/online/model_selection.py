"""Selects the primitive that runs on a live part: the one whose recent forecasts had the least error."""

import math
from collections import deque

from kinemime.primitives.innate.reach import Reach

BASELINE = Reach.name  # the damped extrapolation, which is always a candidate
NEAREST_NEIGHBOUR = "\tnearest neighbour"  # a reach along a recalled path; no learned primitive can have this name

_MEMORY_SECONDS = 0.3
_INITIAL_ERROR_RATIO = 1.15  # a new candidate's assumed error, as a multiple of the baseline's
_HYSTERESIS = 0.85  # a candidate takes over once its error is below this share of the selected one's
_NEIGHBOUR_PENALTY = 1.5  # on its error, while a primitive that names the movement is a candidate too
_TIE_RADIANS = 1e-3  # where all forecasts are right, a matched primitive wins over a reach


def distance(one: list[float], other: list[float]) -> float:
    """The Euclidean distance, over the channels that both have."""
    if math.isnan(whole := math.dist(one, other)):
        return math.hypot(*(a - b for a, b in zip(one, other, strict=True) if not math.isnan(a - b)))
    return whole


class ModelSelector:
    """Candidates go by their primitives' names."""

    def __init__(self) -> None:
        self.selected = BASELINE
        self.errors = {BASELINE: 0.0}  # running means of the distance between forecast and measurement, in radians
        self._pending: deque[tuple[float, dict[str, list[float]]]] = deque()

    def submit(self, due: float, forecasts: dict[str, list[float]]) -> None:
        """Take each candidate's forecast for the time `due`. One that makes none is no longer a candidate."""
        if forecasts.keys() != self.errors.keys():
            initial = _INITIAL_ERROR_RATIO * self.errors[BASELINE] + _TIE_RADIANS
            self.errors = {name: self.errors.get(name, initial) for name in forecasts}
        if self.selected not in forecasts:
            self.selected = BASELINE
        if len(forecasts) > 1:
            self._pending.append((due, forecasts))

    def score(self, time: float, step: float, measured: list[float]) -> None:
        """Score the forecasts for this frame, which came `step` seconds after the last, and select again."""
        forecasts = None
        while self._pending and self._pending[0][0] < time + step / 2:
            forecasts = self._pending.popleft()[1]
        if not forecasts:
            return
        gain = -math.expm1(-step / _MEMORY_SECONDS)
        for name in forecasts.keys() & self.errors.keys():
            self.errors[name] += gain * (distance(forecasts[name], measured) - self.errors[name])

        def cost(name: str) -> float:
            penalty = _NEIGHBOUR_PENALTY if name == NEAREST_NEIGHBOUR and len(self.errors) > 2 else 1.0
            error = self.errors[name] + _TIE_RADIANS * (name in (BASELINE, NEAREST_NEIGHBOUR))
            return error * penalty * (_HYSTERESIS if name == self.selected else 1.0)

        self.selected = min(self.errors, key=cost)

    def reject_selected(self) -> None:
        """The performer has broken off, which the forecasts still pending would show too late."""
        self.errors[self.selected] = max(self.errors[self.selected], 1.5 * self.errors[BASELINE] + 2 * _TIE_RADIANS)
        self.selected = BASELINE

    def best_for_occlusion(self) -> str | None:
        """The candidate to follow for longer than the baseline can be. It need only have kept up with the baseline."""
        candidates = [
            name
            for name, error in self.errors.items()
            if name != BASELINE and error < 2 * self.errors[BASELINE] + _TIE_RADIANS
        ]
        return min(candidates, key=self.errors.__getitem__, default=None)
