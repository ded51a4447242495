"""What one body part does through a score: each cue takes over from the last."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.cubic_path import Path, State


class PartTimeline:
    def __init__(self, start: float, state: State, levels: tuple[float, ...] | None = None) -> None:
        self.width = len(state.value)
        self._pieces = [Path(np.array([start], np.float64), np.array([state.value]), np.array([state.rate]))]
        # Impedance, stiffness and each channel's presence, with straight lines between these times.
        self._level_times = [start - 1.0]
        self._levels = [levels or (0.0, 1.0, *[0.0] * self.width)]

    def state(self, time: float) -> State:
        """Where the part is at a time since the last piece began."""
        return self._pieces[-1].state(time)

    def replace_from(self, piece: Path) -> None:
        """The piece replaces all that was to come from its start on."""
        last = self._pieces[-1]
        kept = np.searchsorted(last.time, piece.time[0] - 1e-9)
        self._pieces[-1:] = [Path(last.time[:kept], last.values[:kept], last.rates[:kept]), piece]

    def fade(self, start: float, seconds: float, levels: tuple[float, ...]) -> None:
        """Ramp the impedance, the stiffness and each channel's presence to these levels."""
        if levels == self._levels[-1]:
            return
        before = self._levels[-1]
        if start < self._level_times[-1]:
            begun = self._level_times[-2]
            due = self._level_times.pop()
            done = max(start - begun, 0.0) / (due - begun)
            goal = self._levels.pop()
            before = tuple(old + done * (new - old) for old, new in zip(self._levels[-1], goal, strict=True))
        self._level_times += [start if seconds else start - 1e-9, start + seconds]
        self._levels += [before, levels]

    def resume_fade(self, start: float, seconds: float, presence: list[float], levels: tuple[float, ...]) -> None:
        """Opens in the middle of a fade that began at this presence."""
        self._level_times = [start, start + seconds]
        self._levels = [(*levels[:2], *presence), levels]

    def presence(self, time: float) -> Array:
        """Of each channel, at a time since the last fade began."""
        goal = np.array(self._levels[-1][2:])
        if time >= self._level_times[-1] or len(self._levels) == 1:
            return goal
        left = (self._level_times[-1] - time) / (self._level_times[-1] - self._level_times[-2])
        return goal + min(left, 1.0) * (self._levels[-2][2:] - goal)

    def path(self) -> Path:
        return Path(*map(np.concatenate, zip(*self._pieces, strict=True)))

    def levels(self, time: Array) -> Array:
        knots = np.maximum.accumulate(self._level_times)
        return np.column_stack([np.interp(time, knots, column) for column in np.array(self._levels).T])
