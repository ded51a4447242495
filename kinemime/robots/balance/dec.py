"""Disturbance estimation and compensation (DEC): one module for each degree of freedom that keeps a posture.

A module is a servo with estimators beside it. Each estimator lets through only what passes its threshold, times its
gain. Angles are radians; a torque is given over mgh, which makes it an angle too.
"""

import math

import numpy as np

from kinemime.motion.compiled import inner
from kinemime.robots.control.spatial import GRAVITY, Record, clamp

MODULE = np.dtype(
    [
        ("stiffness", "f8"),
        ("damping", "f8"),  # s
        # A gain and a threshold for each estimator.
        ("rotation", "f8", 2),
        ("translation", "f8", 2),
        ("gravity", "f8", 2),
        ("contact", "f8", 2),
        ("contact_seconds", "f8"),
        ("forgetting", "f8"),  # 1/s: how fast a sense of the true vertical corrects the rotation estimate
        # State.
        ("unnoticed", "f8"),  # the support's rotation that its estimator has missed
        ("force", "f8"),  # the contact force, smoothed
        ("last_rate", "f8"),
        ("last_acceleration", "f8"),
    ]
)


@inner
def estimated(estimator: Record, signal: float) -> float:
    return estimator[0] * math.copysign(max(abs(signal) - estimator[1], 0.0), signal)


@inner
def missed_rotation(module: Record, support_rate: float, period: float) -> float:
    """The support-rotation estimator. Returns how fast the support turns without the module noticing."""
    missed = support_rate - estimated(module.rotation, support_rate)
    module.unnoticed += (missed - module.forgetting * module.unnoticed) * period
    return missed


@inner
def contact_force(module: Record, unexplained: float, most: float, period: float) -> float:
    """The contact-force estimator: the movement that gravity and the module's own torque do not explain."""
    module.force += (clamp(unexplained, -most, most) - module.force) * period / module.contact_seconds
    return estimated(module.contact, module.force)


@inner
def resisted(module: Record, rate: float, most: float, period: float) -> float:
    """The same for a module that asks for accelerations: the one that cancels the contact force."""
    unexplained = (rate - module.last_rate) / period - module.last_acceleration
    module.last_rate = rate
    return -contact_force(module, unexplained, most, period)


@inner
def ankle_torque(
    module: Record, lean: float, lean_rate: float, support_rate: float, support_acceleration: float, period: float
) -> float:
    """The torque against a lean of the centre of mass from where it should be, in space."""
    missed = missed_rotation(module, support_rate, period)
    servo = module.stiffness * (lean - module.unnoticed) + module.damping * (lean_rate - missed)
    return servo + estimated(module.gravity, lean) - estimated(module.translation, support_acceleration) / GRAVITY
