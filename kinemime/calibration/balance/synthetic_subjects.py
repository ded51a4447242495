"""Simulated people on a tilting platform, for training and evaluating the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kinemime.calibration.balance.frequency_response import Response, measure_response
from kinemime.calibration.balance.pendulum import PERIOD, TRAINING_HIGH, TRAINING_LOW, simulate_sway
from kinemime.common.geometry import Array
from kinemime.robots.balance.prts import Prts

_HIP_LOW, _HIP_HIGH = np.array([[1.0, 0.2, 0.5, 0.5, 0.0, 0.05, 0.02], [2.5, 0.4, 1.0, 1.0, 0.005, 0.3, 0.05]])
_NOISE = np.radians([0.04, 0.12])  # the range of the RMS torque of spontaneous sway, over mgh
_SENSOR_NOISE = np.radians(0.003)


@dataclass(frozen=True, eq=False)
class SyntheticSubject:
    ankle: Array  # parameters, as in `pendulum.PARAMETERS`
    height: float  # m
    noise: float  # the RMS torque of spontaneous sway, over mgh
    hip: Array | None = None

    @classmethod
    def draw(cls, random: np.random.Generator, *, has_hip: bool = False) -> "SyntheticSubject":
        """A stable subject, drawn uniformly from the training ranges."""
        while True:
            hip = random.uniform(_HIP_LOW, _HIP_HIGH, len(TRAINING_LOW)) if has_hip else None
            ankle = random.uniform(TRAINING_LOW, TRAINING_HIGH, len(TRAINING_LOW))
            subject = cls(ankle, random.uniform(1.3, 2.05), random.uniform(*_NOISE), hip)
            if subject.is_stable():
                return subject

    def is_stable(self) -> bool:
        """Whether an impulse dies away, and the stiffness exceeds gravity's by a margin."""
        no_tilt = np.zeros(round(12 / PERIOD))
        impulse = np.zeros_like(no_tilt)
        for size in (0.005, 0.5):  # under the thresholds, and over them
            impulse[0] = size
            sway = np.abs(simulate_sway(self.ankle, self.height, no_tilt, impulse, self.hip))
            if sway[:, -200:].max() > 0.02 * sway[0].max():
                return False
        return bool(self.ankle[0] + self.ankle[2] > 1.12)

    def record(self, prts: Prts, seconds: float, random: np.random.Generator) -> Array:
        """(3, samples) radians: the tilt, the lean of the centre of mass, and the trunk's lean minus the legs'."""
        rates = prts.speed * _steps(prts.stages, prts.step_seconds, seconds)
        pink, white = _noises()
        spontaneous, *sensed = (
            slice(first, first + len(rates)) for first in random.integers(len(pink) - len(rates), size=3)
        )
        tilt = (np.cumsum(rates) - rates / 2) * PERIOD
        lean, bend = simulate_sway(self.ankle, self.height, rates, self.noise * pink[spontaneous], self.hip)
        return np.array([tilt + white[sensed[0]], lean + white[sensed[1]], bend])

    def responses(self, tilts: Sequence[Prts], seconds: float, random: np.random.Generator) -> list[Response]:
        return [measure_response(*self.record(prts, seconds, random)) for prts in tilts]


@cache
def _steps(stages: int, step_seconds: float, seconds: float) -> Array:
    return np.sign(Prts(1, stages, step_seconds).rate(np.arange(round(seconds / PERIOD), dtype=float) * PERIOD))


@cache
def _noises(count: int = 1 << 22) -> tuple[Array, Array]:
    """Hours of pink vestibular noise and of white sensor noise, to cut samples from. Drawing anew would be slow."""
    random = np.random.default_rng(0)
    hertz = np.fft.rfftfreq(count, PERIOD)
    pink = np.fft.irfft(np.fft.rfft(random.standard_normal(count)) * np.sinc(0.1 * hertz) / np.sqrt(hertz + 0.02))
    return pink / pink.std(), _SENSOR_NOISE * random.standard_normal(count)
