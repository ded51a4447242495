"""The last few seconds of a stream of features, in flat memory."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS

_KEPT_FRAMES = 1024


class History:
    def __init__(self) -> None:
        self._time = np.empty(2 * _KEPT_FRAMES)
        self._values = np.empty((2 * _KEPT_FRAMES, len(CHANNELS)))
        self._count = 0

    def append(self, time: float, values: Array) -> None:
        if self._count == len(self._time):
            self._time[:_KEPT_FRAMES] = self._time[_KEPT_FRAMES:]
            self._values[:_KEPT_FRAMES] = self._values[_KEPT_FRAMES:]
            self._count = _KEPT_FRAMES
        self._time[self._count] = time
        self._values[self._count] = values
        self._count += 1

    def since(self, start: float, at_least: int = 1) -> tuple[Array, Array]:
        """Views of the times and values from `start` on, good until the next append."""
        first = max(min(int(self._time[: self._count].searchsorted(start)), self._count - at_least), 0)
        return self._time[first : self._count], self._values[first : self._count]
