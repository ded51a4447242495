"""Predicts the capture point across the delay, from what was last sensed and what has been commanded since.

The learned predictor is affine. It starts as the inverted pendulum's law, and recursive least squares corrects it in
the closed loop, as each forecast's true value comes in. The Smith predictor is the baseline.
"""

import math

import numpy as np

from kinemime.common.jit import inner
from kinemime.common.records import Records
from kinemime.robots.balance.balance_records import PREDICTOR_INPUTS, Stance, SwayPredictor, SwaySample
from kinemime.robots.balance.balance_settings import PREDICTORS, BalanceSettings
from kinemime.robots.balance.planar import planar_dot

_LEARNED = PREDICTORS.index("learned")
_SMITH = PREDICTORS.index("smith")
# In heights of the centre of mass.
_MAX_CORRECTION = 0.25  # a forecast further than this from what is sensed is not used
_OUTLIER = 0.03  # a forecast that missed by more was upset by a push, so nothing is learned from it
_PRIOR_VARIANCE = 0.05  # of each weight
_NOISE_VARIANCE = 2e-4  # m², of a forecast
_CONSTANT_INPUT = 0.005  # m


def new_predictor(settings: BalanceSettings) -> Records[SwayPredictor]:
    predictor = SwayPredictor.zeros()
    predictor["kind"] = PREDICTORS.index(settings.predictor)
    predictor["smith_decay"] = settings.smith_decay
    predictor["weights"] = (1, 1, 1, 0, 0, 0)
    predictor["covariance"] = _PRIOR_VARIANCE * np.eye(PREDICTOR_INPUTS)
    return predictor


@inner
def predict_capture_point(
    predictor: SwayPredictor, stance: Stance, history: Records[SwaySample], tick: int, delay: int
) -> complex:
    """The capture point at this tick, from that of `delay` periods before."""
    now = history[tick % len(history)]
    delayed = history[(tick - delay) % len(history)]
    step = stance.omega * stance.period
    correction = 0j
    if predictor.kind == _SMITH:
        # A model that topples like the robot would diverge by itself, so this one decays instead.
        drive = stance.middle - history[(tick - 1) % len(history)].cmp
        predictor.smith_model += (drive - predictor.smith_decay * predictor.smith_model) * step
        now.forecast = predictor.smith_model
        correction = now.forecast - delayed.forecast
    elif predictor.kind == _LEARNED:
        forecast_error = delayed.capture_point - delayed.forecast
        if delay > 1 and tick > 2 * delay and abs(forecast_error) < _OUTLIER * stance.com_height:
            _update_weights(predictor, delayed, 1j if tick % 2 else 1 + 0j)
        for third in range(3):
            now.inputs[third] = 0j
        growth = step
        growth_per_period = math.exp(step)
        for age in range(delay):
            cmp = history[(tick - 1 - age) % len(history)].cmp
            now.inputs[3 * age // delay] += (delayed.capture_point + stance.contact_offset - cmp) * growth
            growth *= growth_per_period
        now.inputs[3] = delayed.com_velocity * (delay * stance.period)
        now.inputs[4] = _CONSTANT_INPUT
        now.inputs[5] = _CONSTANT_INPUT * 1j
        for k in range(PREDICTOR_INPUTS):
            correction += now.inputs[k] * predictor.weights[k]
        now.origin = delayed.capture_point
        now.forecast = delayed.capture_point + correction
    return delayed.capture_point + (correction if abs(correction) < _MAX_CORRECTION * stance.com_height else 0j)


@inner
def _update_weights(predictor: SwayPredictor, sample: SwaySample, axis: complex) -> None:
    """One step of recursive least squares, on the sample's part along this axis."""
    error = planar_dot(sample.capture_point - sample.origin, axis)
    variance = _NOISE_VARIANCE
    for row in range(PREDICTOR_INPUTS):
        error -= predictor.weights[row] * planar_dot(sample.inputs[row], axis)
        predictor.gain[row] = 0.0
        for column in range(PREDICTOR_INPUTS):
            predictor.gain[row] += predictor.covariance[row, column] * planar_dot(sample.inputs[column], axis)
        variance += predictor.gain[row] * planar_dot(sample.inputs[row], axis)
    for row in range(PREDICTOR_INPUTS):
        predictor.weights[row] += predictor.gain[row] * error / variance
        for column in range(PREDICTOR_INPUTS):
            predictor.covariance[row, column] -= predictor.gain[row] * predictor.gain[column] / variance
