"""Disturbance estimation and compensation (DEC): one module for each degree of freedom that keeps a posture.

A module is a servo with four estimators beside it. Each lets through only what passes its threshold, times its gain.
An ankle's torques are given over mgh, which makes them angles. The modules above give theirs over the inertia that
they carry, which makes them accelerations.
"""

import math

import numpy as np

from kinemime.common.geometry import Vector, clamp, cross, dot
from kinemime.common.jit import inner
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records

MODULE = np.dtype(
    [
        ("stiffness", "f8"),
        ("damping", "f8"),
        # A gain and a threshold for each estimator.
        ("rotation", "f8", 2),
        ("translation", "f8", 2),
        ("gravity", "f8", 2),
        ("contact", "f8", 2),
        ("contact_seconds", "f8"),
        ("rotation_seconds", "f8"),  # the threshold judges a rate smoothed over these, or noise would carry it past
        ("forgetting", "f8"),  # 1/s: how fast a sense of the true vertical corrects the rotation estimate
        # State.
        ("unnoticed", "f8"),  # the support's rotation that its estimator has missed
        ("turning", "f8"),  # the support's rate, smoothed
        ("force", "f8"),  # the contact force, smoothed
        ("last_rate", "f8"),
    ]
)
_MOST_CONTACT = 30.0  # rad/s²


def modules_above_ankles(count: int, contact_threshold: float, contact_seconds: float) -> Records:
    modules = np.zeros(count, MODULE)
    modules["rotation"] = (1.0, 0.001)
    modules["forgetting"] = 1.0
    modules["translation"] = (0.8, 1.0)
    modules["gravity"] = (1.0, 0.002)
    modules["contact"] = (0.8, contact_threshold)
    modules["contact_seconds"] = contact_seconds
    return modules


@inner
def estimated(estimator: Record, signal: float) -> float:
    return estimator[0] * math.copysign(max(abs(signal) - estimator[1], 0.0), signal)


@inner
def regulate(
    module: Record,
    error: float,
    rate: float,
    support_rate: float,
    translation: float,
    gravity: float,
    contact: float,
    period: float,
) -> float:
    """One period of a module. Returns its torque against the `error` in space of what it holds, and that one's `rate`.

    `support_rate` is how fast the link below turns. `translation`, `gravity` and `contact` are the torques that the
    support's acceleration, the weight above, and whatever else is sensed add to the error.
    """
    module.turning += (support_rate - module.turning) * period / max(module.rotation_seconds, period)
    noticed = module.rotation[0] * (support_rate - module.turning) + estimated(module.rotation, module.turning)
    missed = support_rate - noticed
    module.unnoticed += (missed - module.forgetting * module.unnoticed) * period
    module.force += (contact - module.force) * period / max(module.contact_seconds, period)
    servo = module.stiffness * (error - module.unnoticed) + module.damping * (rate - missed)
    fields = estimated(module.translation, translation) + estimated(module.gravity, gravity)
    return servo + fields + estimated(module.contact, module.force)


@inner
def hold_link(
    module: Record,
    error: float,
    rate: float,
    planned_rate: float,
    support_rate: float,
    lever: Vector,
    shaken: Vector,
    given: float,
    period: float,
) -> float:
    """The acceleration that a module above the ankles and gravity together give what it holds.

    `lever` is that acceleration for a unit field along each axis, `shaken` the support's own acceleration, and `given`
    what the last period's torques should have made.
    """
    translation = -dot(lever, shaken)
    gravity = -GRAVITY * lever[2]
    contact = clamp((rate - module.last_rate) / period - given - translation, -_MOST_CONTACT, _MOST_CONTACT)
    module.last_rate = rate
    return gravity - regulate(module, error, rate - planned_rate, support_rate, translation, gravity, contact, period)


@inner
def lever_about(axis: Vector, moment: Vector, inertia: float) -> Vector:
    """For a load with this mass times its offset from a joint, and this inertia about it."""
    x, y, z = cross(axis, moment)
    return x / inertia, y / inertia, z / inertia
