"""A standing person as a single or double inverted pendulum, under the DEC module that balances our robots.

Angles are small, in radians from the vertical. Parameters are an array in the order of `PARAMETERS`.
"""

import math
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Records
from kinemime.robots.balance.dec import DecModule, regulate
from kinemime.robots.dynamics.spatial import GRAVITY

PERIOD = 0.01  # s
FALL_ANGLE = 0.5  # rad


class Parameter(NamedTuple):
    name: str
    unit: str
    training_low: float
    training_high: float
    fit_low: float
    fit_high: float


PARAMETERS = (
    Parameter("stiffness", "mgh", 0.6, 1.8, 0.2, 3.0),
    Parameter("damping", "mgh·s", 0.2, 0.7, 0.05, 1.2),
    Parameter("gravity_gain", "", 0.0, 0.7, 0.0, 1.2),
    Parameter("rotation_gain", "", 0.3, 1.0, 0.0, 1.0),
    Parameter("rotation_threshold", "rad/s", 0.0, 0.008, 0.0, 0.03),
    Parameter("forgetting", "1/s", 0.02, 0.35, 0.0, 1.0),
    Parameter("delay", "s", 0.07, 0.22, 0.02, 0.35),
)
NAMES = tuple(each.name for each in PARAMETERS)
TRAINING_LOW, TRAINING_HIGH, FIT_LOW, FIT_HIGH = np.array([each[2:] for each in PARAMETERS]).T
PRIOR_MEAN = (TRAINING_LOW + TRAINING_HIGH) / 2
_ROTATION_GAIN, _ROTATION_THRESHOLD, _DELAY = map(NAMES.index, ("rotation_gain", "rotation_threshold", "delay"))
PRIOR_STD = (TRAINING_HIGH - TRAINING_LOW) / math.sqrt(12)  # of a uniform distribution

# The legs without the feet, and all that is above the hips, after Winter's tables. Masses are in body masses, and
# lengths in heights: from each link's lower joint to its centre of mass, and its radius of gyration about that.
_MASSES = np.array([0.293, 0.678])
_CENTRES = np.array([0.307, 0.18])
_RADII = np.array([0.137, 0.143])
_LEG_LENGTH = 0.491
_COUPLING = _MASSES[1] * _LEG_LENGTH * np.array([[_LEG_LENGTH, _CENTRES[1]], [_CENTRES[1], 0.0]])
_INERTIA = np.diag(_MASSES * (_CENTRES**2 + _RADII**2)) + _COUPLING
_GRAVITY_MOMENTS = _MASSES * _CENTRES + (_MASSES[1] * _LEG_LENGTH, 0.0)
# The trunk's share in the lean of the centre of mass, and in the angular momentum about the ankles.
TRUNK_IN_LEAN = _GRAVITY_MOMENTS[1] / _GRAVITY_MOMENTS.sum()
TRUNK_IN_MOMENTUM = _INERTIA[1].sum() / _INERTIA.sum()


def toppling_rate(height: float) -> float:
    """The inverted pendulum's natural frequency in 1/s, sqrt(mgh / I), for a rigid person of this height in metres."""
    return math.sqrt(GRAVITY * _GRAVITY_MOMENTS.sum() / _INERTIA.sum() / height)


def uncompensated_share(parameters: Array, speed: float) -> float:
    """The share of a tilt at this speed, in rad/s, that the rotation estimator misses and the body follows."""
    return float(1 - parameters[_ROTATION_GAIN] * max(1 - parameters[_ROTATION_THRESHOLD] / speed, 0.0))


def simulate_sway(
    ankle: Array, height: float, tilt_rate: Array, noise: Array | None = None, hip: Array | None = None
) -> Array:
    """(2, samples) radians: the lean of the centre of mass, and the trunk's lean relative to the legs'.

    `tilt_rate` is the platform's in rad/s, and `noise` is a torque on the ankles over mgh. Both have a sample every
    `PERIOD`. Without parameters for the `hip`, the body is rigid. After a fall, both angles stay at `FALL_ANGLE`.
    """
    parameters = np.array([ankle] if hip is None else [ankle, hip])
    modules = DecModule.zeros(len(parameters))
    inertia = np.full((2, 2), _INERTIA.sum()) if hip is None else _INERTIA
    inverse_inertia = (1 / inertia if hip is None else np.linalg.inv(inertia)) * (GRAVITY / height)
    sway = np.empty((2, len(tilt_rate)))
    torques = np.zeros((2, len(tilt_rate)))
    noise = np.zeros(len(tilt_rate)) if noise is None else noise
    _integrate(parameters, modules, inverse_inertia, _GRAVITY_MOMENTS, tilt_rate, noise, torques, sway)
    return sway


@kernel
def _integrate(
    parameters: Array,
    modules: Records[DecModule],
    inverse_inertia: Array,
    gravity_moments: Array,
    tilt_rate: Array,
    noise: Array,
    torques: Array,
    sway: Array,
) -> None:
    has_hip = len(modules) == 2
    weight = gravity_moments[0] + gravity_moments[1]
    for index in range(len(modules)):
        _set_parameters(modules[index], parameters[index])
    share = gravity_moments[1] / weight
    legs = 0.0
    trunk = 0.0
    legs_rate = 0.0
    trunk_rate = 0.0
    for tick in range(len(tilt_rate)):
        lean = legs + share * (trunk - legs)
        if not abs(legs) + abs(trunk) < 2 * FALL_ANGLE:
            for later in range(tick, len(tilt_rate)):
                sway[0, later] = FALL_ANGLE
                sway[1, later] = FALL_ANGLE
            return
        sway[0, tick] = lean
        sway[1, tick] = trunk - legs
        at_ankle = weight * (_delayed_torque(torques, 0, tick, parameters[0, _DELAY]) - noise[tick])
        at_hip = gravity_moments[1] * _delayed_torque(torques, 1, tick, parameters[1, _DELAY]) if has_hip else 0.0
        on_legs = gravity_moments[0] * legs - at_ankle + at_hip
        on_trunk = gravity_moments[1] * trunk - at_hip
        # Leapfrog: the rates are sensed between the two halves of the kick.
        legs_kick = (inverse_inertia[0, 0] * on_legs + inverse_inertia[0, 1] * on_trunk) * PERIOD / 2
        trunk_kick = (inverse_inertia[1, 0] * on_legs + inverse_inertia[1, 1] * on_trunk) * PERIOD / 2
        legs_rate += legs_kick
        trunk_rate += trunk_kick
        lean_rate = legs_rate + share * (trunk_rate - legs_rate)
        torques[0, tick] = regulate(modules[0], lean, lean_rate, tilt_rate[tick], 0.0, lean, 0.0, PERIOD)
        if has_hip:
            torques[1, tick] = regulate(modules[1], trunk, trunk_rate, legs_rate, 0.0, trunk, 0.0, PERIOD)
        legs_rate += legs_kick
        trunk_rate += trunk_kick
        legs += legs_rate * PERIOD
        trunk += trunk_rate * PERIOD


@inner
def _set_parameters(module: DecModule, parameters: Array) -> None:
    module.stiffness = parameters[0]
    module.damping = parameters[1]
    module.gravity[0] = parameters[2]
    module.rotation[0] = parameters[3]
    module.rotation[1] = parameters[4]
    module.forgetting = parameters[5]
    module.contact_seconds = 1.0


@inner
def _delayed_torque(torques: Array, joint: int, tick: int, delay: float) -> float:
    periods = int(delay / PERIOD)
    newer = torques[joint, tick - periods] if tick >= periods else 0.0
    older = torques[joint, tick - periods - 1] if tick > periods else 0.0
    return newer + (delay / PERIOD - periods) * (older - newer)
