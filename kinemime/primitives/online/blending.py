"""Blends from the last Target into what the revised cues ask, with no jump in position or velocity."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, unwrap_angle
from kinemime.common.jit import kernel
from kinemime.motion.channels import CHANNELS, PARTS, REST
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.primitives.playback.sequence import HAS_NO_REST

# A Target's times, in seconds from when it takes over: densest where the blend bends it.
AHEAD = np.array([0, 0.015, 0.03, 0.045, 0.06, 0.08, 0.11, 0.14, 0.18, 0.22, 0.26, 0.3, 0.35, 0.4, 0.45, 0.5])

_REVISION_SECONDS = 0.045
_SECONDS_PER_RADIAN = 0.05  # a jump in the tracking is taken more slowly than a small revision
_MODE_SECONDS = 0.25
_STIFFNESS = np.ones((len(AHEAD), len(PARTS)))
_WRAPS = np.array([name.endswith(("heading", "twist")) for name in CHANNELS])


class Blender:
    def __init__(self) -> None:
        rates, presence = np.zeros((2, 1, len(CHANNELS)))
        impedance, stiffness = np.ones((2, 1, len(PARTS)))
        self._last = Target(np.zeros(1), REST[None].copy(), rates, presence, impedance, stiffness)
        self._eased_by = np.full(len(CHANNELS), -math.inf)
        self._entry = tuple(np.empty((3, len(CHANNELS))))
        self._entry_impedance = np.empty(len(PARTS))

    def ease(self, channels: NDArray[np.bool_], until: float) -> None:
        """These channels were lost or found, so blend them until this time instead of at once."""
        self._eased_by[channels] = until

    def next_target(self, now: float, values: Array, rates: Array, impedance: Array) -> Target:
        """The Target from `now` on. It overwrites the (samples, channels) asked at `now + AHEAD`, NaN where free."""
        last = self._last
        presence = np.empty(values.shape)
        modes = np.empty(_STIFFNESS.shape)
        value, rate, present = self._entry
        mode = self._entry_impedance
        index = sample_features(last.time, last.values, last.rates, now, value, rate)
        sample_rows(last.presence, index, present)
        sample_rows(last.impedance, index, mode)
        _blend(value, rate, present, self._eased_by - now, values, rates, presence)
        _ramp_impedance(mode, impedance, modes)
        self._last = Target(now + AHEAD, values, rates, presence, modes, _STIFFNESS.copy())
        return self._last


@kernel
def _ramp_impedance(mode: Array, wanted: Array, modes: Array) -> None:
    for sample in range(len(AHEAD)):
        most = AHEAD[sample] / _MODE_SECONDS
        for part in range(len(mode)):
            modes[sample, part] = mode[part] + max(-most, min(wanted[part] - mode[part], most))


@kernel
def _blend(
    value: Array, rate: Array, present: Array, easing: Array, values: Array, rates: Array, presence: Array
) -> None:
    """Add to each channel a cubic that starts at its offset from `value` and `rate`, and decays to zero."""
    for channel in range(len(value)):
        free = math.isnan(values[0, channel])
        if free:
            for sample in range(len(AHEAD)):
                values[sample, channel] = value[channel] if HAS_NO_REST[channel] else REST[channel]
                rates[sample, channel] = 0.0
        before = unwrap_angle(value[channel], values[0, channel]) if _WRAPS[channel] else value[channel]
        offset = before - values[0, channel]
        seconds = max(easing[channel], _REVISION_SECONDS + _SECONDS_PER_RADIAN * abs(offset))
        slope = (rate[channel] - rates[0, channel]) * seconds
        for sample in range(len(AHEAD)):
            s = min(AHEAD[sample] / seconds, 1.0)
            values[sample, channel] += (1 - s) ** 2 * (offset * (1 + 2 * s) + slope * s)
            rates[sample, channel] += (1 - s) * (slope * (1 - 3 * s) - 6 * offset * s) / seconds
            presence[sample, channel] = present[channel] + s * ((0.0 if free else 1.0) - present[channel])
