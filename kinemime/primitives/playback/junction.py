"""Signals that jump where two segments meet, and how to make them smooth."""

from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array

VELOCITY_SECONDS = 0.3  # a difference in velocity is spread over this long on each side, at most


class Junction(NamedTuple):
    """The samples round a seam. Through a pause, a signal holds the last value of the segment before."""

    time: Array  # (samples,), rising
    last: int  # the earlier segment's last sample
    first: int  # the later one's first. With no pause it is the next sample, at the same time

    @property
    def end(self) -> float:
        return float(self.time[self.last])

    @property
    def start(self) -> float:
        return float(self.time[self.first])

    def jump(self, signal: Array) -> Array:
        return signal[self.first] - signal[self.last]

    def blended(self, signal: Array, begin: float, finish: float) -> Array:
        """The (samples, columns) signal with its jump spread between two times, and unchanged outside them."""
        is_after = np.arange(len(self.time)) >= self.first
        return signal + (smoothstep(self.time, begin, finish) - is_after)[:, None] * self.jump(signal)

    def smoothed(
        self,
        signal: Array,
        begin: float,
        finish: float,
        rates: Array | None = None,
        margin: float = 0.0,
        easing: float = VELOCITY_SECONDS,
    ) -> Array:
        """`blended`, and with no step in its velocity either. Without its `rates`, those are estimated.

        The jump is spread over `margin` seconds less at each end, and the step in velocity over `easing` at most.
        """
        time = self.time
        result = self.blended(signal, begin + margin, finish - margin)
        leaving = self._slope(signal, max(self.last - 1, 0), self.last)
        arriving = self._slope(signal, self.first, min(self.first + 1, len(time) - 1))
        if rates is not None:
            leaving, arriving = rates[[self.last, self.first]]
        for moment, step in ((self.end, -leaving), (self.start, arriving)):
            if begin - 1e-6 <= moment <= finish + 1e-6:
                before = float(np.clip(moment - begin, 0, easing))
                after = float(np.clip(finish - moment, 0, easing))
                result += _kink(time - moment, before, after)[:, None] * step
        return result

    def _slope(self, signal: Array, one: int, other: int) -> Array:
        return (signal[other] - signal[one]) / max(self.time[other] - self.time[one], 1e-9)


def smoothstep(time: Array, begin: float, finish: float) -> Array:
    share = np.clip((time - begin) / max(finish - begin, 1e-9), 0, 1)
    return share**2 * (3 - 2 * share)


def bump(time: Array, begin: float, finish: float) -> Array:
    """Rises from 0 to 1 and falls again."""
    return np.sin(np.pi * np.clip((time - begin) / max(finish - begin, 1e-9), 0, 1)) ** 2


def _kink(since: Array, before: float, after: float) -> Array:
    """Zero at `since` = 0, where its slope falls by 1, and zero with no slope `before` and `after` that."""
    share = before / max(before + after, 1e-9)
    rise = share * since * np.clip(1 + since / max(before, 1e-9), 0, 1) ** 2
    fall = (share - 1) * since * np.clip(1 - since / max(after, 1e-9), 0, 1) ** 2
    return np.where(since < 0, rise, fall)
