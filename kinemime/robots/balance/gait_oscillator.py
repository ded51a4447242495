"""Standing and walking as two attractors of one sensorimotor loop, after Kubisch, Werner and Hild (2011).

The body's sideways acceleration passes through two low-pass neurons. While the gate is open, their output rolls the
hips and ankles, which rocks the body and feeds the neurons again. A slight sway dies away, and a larger one grows until
it unloads each foot in turn. To start, a second pair of neurons rocks the robot until the sway sustains itself.
"""

import math

from kinemime.common.geometry import clamp
from kinemime.common.jit import inner
from kinemime.robots.balance.balance_records import GaitOscillator, Stance
from kinemime.robots.balance.planar import planar_dot
from kinemime.robots.dynamics.spatial import GRAVITY

Pair = tuple[float, float]

_NEURON_RATE = 2.1  # in units of omega: the stride's frequency, at which each neuron lags by 45 degrees
_OUTPUT_WEIGHTS = (0.3, 0.7)
_DEAD_BAND = 0.005  # g
_STEP_THRESHOLD = 0.015  # g: the output at which a foot is unloaded
_LOOP_GAIN = 2.5  # heights of the centre of mass for each g; at 1.5 a sway would just sustain itself
_STARTER_AMPLITUDE = 0.1
_MAX_SHIFT = 0.3  # of the distance between the feet
_MUTE_SECONDS = 1.2


@inner
def step_network(weights: tuple[Pair, Pair], state: Pair, inputs: Pair) -> Pair:
    """One step of a recurrent network of two tanh neurons. `inputs` includes their bias."""
    return (
        math.tanh(weights[0][0] * state[0] + weights[0][1] * state[1] + inputs[0]),
        math.tanh(weights[1][0] * state[0] + weights[1][1] * state[1] + inputs[1]),
    )


@inner
def update_oscillator(oscillator: GaitOscillator, stance: Stance, is_gate_open: bool) -> None:
    """One period of the neurons. Opening the gate also connects the starter."""
    neurons = oscillator.neurons
    starter = oscillator.starter
    if is_gate_open and not oscillator.is_gate_open:
        oscillator.is_starting = True
        starter[0] = _STARTER_AMPLITUDE
        starter[1] = 0.0
    oscillator.is_gate_open = is_gate_open
    step = _NEURON_RATE * stance.omega * stance.period
    oscillator.muted_seconds = max(oscillator.muted_seconds - stance.period, 0.0)
    sway = 0.0 if oscillator.muted_seconds else planar_dot(stance.acceleration, stance.facing * 1j) / GRAVITY
    low_pass = ((1 - step, 0.0), (step, 1 - step))
    neurons[0], neurons[1] = step_network(low_pass, (neurons[0], neurons[1]), (step * sway, 0.0))
    oscillator.output = _OUTPUT_WEIGHTS[0] * neurons[0] + _OUTPUT_WEIGHTS[1] * neurons[1]
    # A rotation that grows just as fast as tanh shrinks it.
    cosine = (1 + _STARTER_AMPLITUDE**2 / 4) * math.cos(step)
    sine = (1 + _STARTER_AMPLITUDE**2 / 4) * math.sin(step)
    starter[0], starter[1] = step_network(((cosine, -sine), (sine, cosine)), (starter[0], starter[1]), (0.0, 0.0))
    if abs(oscillator.output) > _STEP_THRESHOLD:
        oscillator.is_starting = False


@inner
def mute_oscillator(oscillator: GaitOscillator) -> None:
    """For when the weight would not shift, so the robot is being held. Its own settling back must not restart it."""
    oscillator.muted_seconds = _MUTE_SECONDS
    oscillator.neurons[0] = 0.0
    oscillator.neurons[1] = 0.0
    oscillator.is_starting = False


@inner
def sideways_shift(oscillator: GaitOscillator, stance: Stance, width: float) -> float:
    """Metres to the left that the hips and ankles should move the body, between feet `width` metres apart."""
    if not oscillator.is_gate_open:
        return 0.0
    if oscillator.is_starting:
        return oscillator.starter[0] / _STARTER_AMPLITUDE * _MAX_SHIFT * width
    shift = _LOOP_GAIN * stance.com_height * (oscillator.output - clamp(oscillator.output, -_DEAD_BAND, _DEAD_BAND))
    return clamp(shift, -_MAX_SHIFT * width, _MAX_SHIFT * width)


@inner
def unloaded_side(oscillator: GaitOscillator) -> int:
    """The foot that the weight is leaving, or -1 if the sway is too slight."""
    if abs(oscillator.output) < _STEP_THRESHOLD:
        return -1
    return 1 if oscillator.output > 0 else 0
