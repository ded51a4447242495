"""Standing and walking as two attractors of one loop.

The body's sideways acceleration passes through two low-pass neurons. While the gate is open their mix rolls the hips
and ankles, which rocks the body and feeds the neurons again. A slight sway dies away, and a larger one grows until it
frees each foot in turn to step. To start itself, the robot lets an oscillator rock it until the sway has taken hold.
"""

import math

import numpy as np

from kinemime.common.geometry import clamp
from kinemime.common.jit import inner
from kinemime.robots.balance.stance_estimator import along
from kinemime.robots.dynamics.spatial import GRAVITY, Record

Pair = tuple[float, float]

_NEURON_RATE = 2.1  # in the pendulum's rate: the stride's own frequency, at which each neuron lags by 45 degrees
_MIX = (0.3, 0.7)
_SLIGHT, _THRESHOLD = 0.005, 0.015  # in g: a mix that rolls nothing, and one that frees a foot
_LOOP_GAIN = 2.5  # heights of the centre of mass for each g; at 1.5 a sway would just keep itself up
_OSCILLATOR = 0.1  # its outputs' size
_MOST_ROLL = 0.3  # the furthest shift, in the distance between the feet
_HUSH = 1.2  # s

RHYTHM = np.dtype(
    [("neurons", "f8", 2), ("oscillator", "f8", 2), ("mix", "f8"), ("gate", "i8"), ("starting", "i8"), ("hushed", "f8")]
)


@inner
def fire(weights: tuple[Pair, Pair], state: Pair, inputs: Pair) -> Pair:
    """One step of a network of two neurons. `inputs` includes their bias."""
    return (
        math.tanh(weights[0][0] * state[0] + weights[0][1] * state[1] + inputs[0]),
        math.tanh(weights[1][0] * state[0] + weights[1][1] * state[1] + inputs[1]),
    )


@inner
def listen(rhythm: Record, stance: Record, gate: bool) -> None:
    """One period of the neurons. Opening the gate also lets in the oscillator."""
    if gate and not rhythm.gate:
        rhythm.starting = 1
        rhythm.oscillator[0] = _OSCILLATOR
        rhythm.oscillator[1] = 0.0
    rhythm.gate = gate
    step = _NEURON_RATE * stance.rate * stance.period
    rhythm.hushed = max(rhythm.hushed - stance.period, 0.0)
    sway = 0.0 if rhythm.hushed else along(stance.acceleration, stance.facing * 1j) / GRAVITY
    rhythm.neurons[0], rhythm.neurons[1] = fire(
        ((1 - step, 0.0), (step, 1 - step)), (rhythm.neurons[0], rhythm.neurons[1]), (step * sway, 0.0)
    )
    rhythm.mix = _MIX[0] * rhythm.neurons[0] + _MIX[1] * rhythm.neurons[1]
    # A rotation that grows just as fast as tanh shrinks it.
    cosine = (1 + _OSCILLATOR**2 / 4) * math.cos(step)
    sine = (1 + _OSCILLATOR**2 / 4) * math.sin(step)
    rhythm.oscillator[0], rhythm.oscillator[1] = fire(
        ((cosine, -sine), (sine, cosine)), (rhythm.oscillator[0], rhythm.oscillator[1]), (0.0, 0.0)
    )
    if abs(rhythm.mix) > _THRESHOLD:
        rhythm.starting = 0


@inner
def hush(rhythm: Record) -> None:
    """The weight would not shift, so the robot is being held. Its own settling back must not start it again."""
    rhythm.hushed = _HUSH
    rhythm.neurons[0] = 0.0
    rhythm.neurons[1] = 0.0
    rhythm.starting = 0


@inner
def roll(rhythm: Record, stance: Record, width: float) -> float:
    """How far to the left the hips and ankles should roll the body, between feet this far apart."""
    if not rhythm.gate:
        return 0.0
    if rhythm.starting:
        return rhythm.oscillator[0] / _OSCILLATOR * _MOST_ROLL * width
    shift = _LOOP_GAIN * stance.com_height * (rhythm.mix - clamp(rhythm.mix, -_SLIGHT, _SLIGHT))
    return clamp(shift, -_MOST_ROLL * width, _MOST_ROLL * width)


@inner
def next_foot(rhythm: Record) -> int:
    """The foot that the weight is leaving, or -1 if the sway is too slight."""
    if abs(rhythm.mix) < _THRESHOLD:
        return -1
    return 1 if rhythm.mix > 0 else 0
