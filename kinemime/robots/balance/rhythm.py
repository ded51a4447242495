"""Standing and walking as two attractors of one loop.

The body's sideways acceleration passes through two low-pass neurons, whose mix says which way the weight is going.
While the gate is open, a mix above a threshold frees the other foot to step; the step rocks the body back, and that
feeds the neurons again. Below the threshold, the sway dies away and the robot stands.
"""

import math

import numpy as np

from kinemime.motion.compiled import inner
from kinemime.robots.balance.stance import along
from kinemime.robots.control.spatial import GRAVITY, Record

_NEURON_RATE = 2.1  # in the pendulum's rate: the stride's own frequency, at which each neuron lags by 45 degrees
_MIX = (0.3, 0.7)
_THRESHOLD = 0.015  # in g
_OSCILLATOR = 0.06

RHYTHM = np.dtype([("neurons", "f8", 2), ("gate", "i8"), ("starting", "i8"), ("phase", "f8")])


@inner
def listen(rhythm: Record, stance: Record, gate: bool) -> None:
    """One period of the neurons. Opening the gate also lets in an oscillator, until the first step."""
    if gate and not rhythm.gate:
        rhythm.starting, rhythm.phase = 1, 0.0
    rhythm.gate = gate
    step = _NEURON_RATE * stance.rate * stance.period
    rhythm.phase += step
    sway = along(stance.acceleration, stance.facing * 1j) / GRAVITY
    drive = math.tanh(sway - rhythm.starting * _OSCILLATOR * math.sin(rhythm.phase)) if gate else 0.0
    rhythm.neurons[0] += (drive - rhythm.neurons[0]) * step
    rhythm.neurons[1] += (rhythm.neurons[0] - rhythm.neurons[1]) * step


@inner
def next_foot(rhythm: Record) -> int:
    """The foot that the weight is leaving, or -1 if the sway is too slight."""
    mix = _MIX[0] * rhythm.neurons[0] + _MIX[1] * rhythm.neurons[1]
    if abs(mix) < _THRESHOLD:
        return -1
    rhythm.starting = 0
    return 1 if mix > 0 else 0
