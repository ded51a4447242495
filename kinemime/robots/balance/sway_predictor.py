"""Plays the sway ahead by the delay, from what was last sensed and what has been commanded since.

The learned predictor is affine. It starts as the pendulum's own law, and recursive least squares corrects it in the
closed loop, as each forecast's true value comes in. Smith's predictor is the baseline.
"""

import math

import numpy as np

from kinemime.common.jit import inner
from kinemime.robots.balance.balance_settings import PREDICTORS, BalanceSettings
from kinemime.robots.balance.stance_estimator import along
from kinemime.robots.dynamics.spatial import Record, Records

# The commands in each third of the delay, the sway's rate, and a constant along each axis.
INPUTS = 6
_LEARNED = PREDICTORS.index("learned")
_SMITH = PREDICTORS.index("smith")
# In heights of the centre of mass: a forecast further than this from what is sensed is not used, and a forecast
# that missed by more than this was upset by a push, so nothing is learned from it.
_GATE = 0.25
_SURPRISE = 0.03
_DOUBT, _NOISE = 0.05, 2e-4  # variances: of each starting weight, and of a forecast in m²
_CONSTANT = 0.005  # m

PREDICTOR = np.dtype(
    [
        ("kind", "i8"),
        ("weights", "f8", INPUTS),
        ("covariance", "f8", (INPUTS, INPUTS)),
        ("gain", "f8", INPUTS),
        ("smith_decay", "f8"),
        ("smith_model", "c16"),
    ]
)


def new_predictor(settings: BalanceSettings) -> Records:
    predictor = np.zeros(1, PREDICTOR)
    predictor["kind"] = PREDICTORS.index(settings.predictor)
    predictor["smith_decay"] = settings.smith_decay
    predictor["weights"] = (1, 1, 1, 0, 0, 0)
    predictor["covariance"] = _DOUBT * np.eye(INPUTS)
    return predictor


@inner
def predict(predictor: Record, stance: Record, ring: Records, tick: int, delay: int, contact: complex) -> complex:
    """The capture point now."""
    now = ring[tick % len(ring)]
    late = ring[(tick - delay) % len(ring)]
    step = stance.rate * stance.period
    ahead = 0j
    if predictor.kind == _SMITH:
        # A model that topples like the robot would run away by itself, so this one forgets instead.
        driven = stance.middle - ring[(tick - 1) % len(ring)].pivot
        predictor.smith_model += (driven - predictor.smith_decay * predictor.smith_model) * step
        now.forecast = predictor.smith_model
        ahead = now.forecast - late.forecast
    elif predictor.kind == _LEARNED:
        missed = late.capture_point - late.forecast
        if delay > 1 and tick > 2 * delay and abs(missed) < _SURPRISE * stance.com_height:
            _learn(predictor, late, (1 + 0j, 1j)[tick % 2])
        now.inputs[0] = now.inputs[1] = now.inputs[2] = 0j
        growth = step
        per_period = math.exp(step)
        for age in range(delay):
            pivot = ring[(tick - 1 - age) % len(ring)].pivot
            now.inputs[3 * age // delay] += (late.capture_point + contact - pivot) * growth
            growth *= per_period
        now.inputs[3], now.inputs[4], now.inputs[5] = late.com_rate * (delay * stance.period), _CONSTANT, _CONSTANT * 1j
        for k in range(INPUTS):
            ahead += now.inputs[k] * predictor.weights[k]
        now.origin = late.capture_point
        now.forecast = late.capture_point + ahead
    return late.capture_point + (ahead if abs(ahead) < _GATE * stance.com_height else 0j)


@inner
def _learn(predictor: Record, sample: Record, axis: complex) -> None:
    error = along(sample.capture_point - sample.origin, axis)
    spread = _NOISE
    for row in range(INPUTS):
        error -= predictor.weights[row] * along(sample.inputs[row], axis)
        predictor.gain[row] = 0.0
        for column in range(INPUTS):
            predictor.gain[row] += predictor.covariance[row, column] * along(sample.inputs[column], axis)
        spread += predictor.gain[row] * along(sample.inputs[row], axis)
    for row in range(INPUTS):
        predictor.weights[row] += predictor.gain[row] * error / spread
        for column in range(INPUTS):
            predictor.covariance[row, column] -= predictor.gain[row] * predictor.gain[column] / spread
