"""Which primitive runs on a part: the one that has lately foretold it best."""

import math
from collections import deque

ECHO = "\techo"  # no learned primitive can have this name

_MEMORY_SECONDS = 0.3
_NEWCOMER, _TAKE_OVER = 1.15, 0.85  # a rival's miss as a share of the leader's: assumed at first, and needed to lead
_ECHO_HANDICAP = 1.5  # against a primitive that says what the movement is
_SLACK = 1e-3  # radians; where all are right, the richer primitive leads


def distance(one: list[float], other: list[float]) -> float:
    """Over the channels that both have."""
    if math.isnan(whole := math.dist(one, other)):
        return math.hypot(*(a - b for a, b in zip(one, other, strict=True) if not math.isnan(a - b)))
    return whole


class ModelSelector:
    """Rivals go by their primitives' names; `ECHO` is a reach that repeats the past. A plain reach is always in."""

    def __init__(self) -> None:
        self.leader = "reach"
        self.misses = {"reach": 0.0}  # running means of the distance between forecast and fact
        self._pending: deque[tuple[float, dict[str, list[float]]]] = deque()

    def enter(self, due: float, forecasts: dict[str, list[float]]) -> None:
        """A rival that makes no forecast has left."""
        if forecasts.keys() != self.misses.keys():
            newcomer = _NEWCOMER * self.misses["reach"] + _SLACK
            self.misses = {name: self.misses.get(name, newcomer) for name in forecasts}
        if self.leader not in forecasts:
            self.leader = "reach"
        if len(forecasts) > 1:
            self._pending.append((due, forecasts))

    def settle(self, time: float, step: float, fact: list[float]) -> None:
        """Scores the forecasts that were for this frame, which came `step` seconds after the last."""
        forecasts = None
        while self._pending and self._pending[0][0] < time + step / 2:
            forecasts = self._pending.popleft()[1]
        if not forecasts:
            return
        rate = -math.expm1(-step / _MEMORY_SECONDS)
        for name in forecasts.keys() & self.misses.keys():
            self.misses[name] += rate * (distance(forecasts[name], fact) - self.misses[name])

        def standing(name: str) -> float:
            handicap = _ECHO_HANDICAP if name == ECHO and len(self.misses) > 2 else 1.0
            miss = self.misses[name] + _SLACK * (name in ("reach", ECHO))
            return miss * handicap * (_TAKE_OVER if name == self.leader else 1.0)

        self.leader = min(self.misses, key=standing)

    def disqualify(self) -> None:
        """The performer has broken off, which the forecasts still pending would show too late."""
        self.misses[self.leader] = max(self.misses[self.leader], 1.5 * self.misses["reach"] + 2 * _SLACK)
        self.leader = "reach"

    def best_for_long(self) -> str | None:
        """The rival to trust for longer than a reach can be: it need only have kept up with the reach."""
        rivals = [
            name for name, miss in self.misses.items() if name != "reach" and miss < 2 * self.misses["reach"] + _SLACK
        ]
        return min(rivals, key=self.misses.__getitem__, default=None)
