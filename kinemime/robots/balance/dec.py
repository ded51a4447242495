"""Disturbance estimation and compensation (DEC): one module for each degree of freedom that keeps a posture.

A module is a PD servo with four disturbance estimators beside it. Each has a gain and a dead band, its threshold.
An ankle's torques are divided by mgh, which makes them angles. Those of the modules above are divided by the inertia
that they carry, which makes them accelerations.
"""

import math
from typing import Annotated, NamedTuple

from kinemime.common.geometry import Array, Vector, clamp, cross, dot
from kinemime.common.jit import inner
from kinemime.common.records import Record, Records
from kinemime.robots.dynamics.spatial import GRAVITY

_MAX_CONTACT = 30.0  # rad/s²


class DecModule(Record):
    stiffness: float
    damping: float
    # The gain and the threshold of each estimator.
    rotation: Annotated[Array, 2]
    translation: Annotated[Array, 2]
    gravity: Annotated[Array, 2]
    contact: Annotated[Array, 2]
    contact_seconds: float  # the time constant of `contact_force`
    rotation_seconds: float  # that of `support_rate`, without which noise would pass the threshold
    forgetting: float  # 1/s: how fast a sense of the true vertical corrects the rotation estimate
    # State.
    missed_rotation: float  # the part of the support's rotation that its estimator has missed
    support_rate: float  # smoothed
    contact_force: float  # smoothed
    last_rate: float


class Support(Record):
    """What the pelvis, or a fixed base, passes up to the waist's module. Axes are the world's."""

    rotation_error: Annotated[Array, 3]  # rad: a rotation vector, from where the reference has it
    acceleration: Annotated[Array, 3]  # m/s²


class LinkState(NamedTuple):
    """What a module above the ankles knows of its link, along the one axis that it controls."""

    error: float
    rate: float
    reference_rate: float
    support_rate: float  # of the link below
    lever: Vector  # the link's acceleration under a unit field along each of the world's axes
    last_acceleration: float  # what the last period's torques should have produced


def modules_above_ankles(count: int, *, contact_threshold: float, contact_seconds: float) -> Records[DecModule]:
    """With their estimators tuned, and no stiffness or damping yet. The threshold is in rad/s²."""
    modules = DecModule.zeros(count)
    modules["rotation"] = (1.0, 0.001)
    modules["forgetting"] = 1.0
    modules["translation"] = (0.8, 1.0)
    modules["gravity"] = (1.0, 0.002)
    modules["contact"] = (0.8, contact_threshold)
    modules["contact_seconds"] = contact_seconds
    return modules


@inner
def dead_band(estimator: Array, signal: float) -> float:
    """An estimator's output: its gain times the part of the signal beyond its threshold."""
    return estimator[0] * math.copysign(max(abs(signal) - estimator[1], 0.0), signal)


@inner
def regulate(
    module: DecModule,
    error: float,
    rate: float,
    support_rate: float,
    translation: float,
    gravity: float,
    contact: float,
    period: float,
) -> float:
    """One period of a module. Returns its torque against its link's `error` (rad) and `rate` (rad/s) in space.

    `support_rate` is how fast the link below turns. `translation`, `gravity` and `contact` are the disturbance torques
    from the support's acceleration, from the weight above, and from whatever else is sensed.
    """
    module.support_rate += (support_rate - module.support_rate) * period / max(module.rotation_seconds, period)
    fast_part = module.rotation[0] * (support_rate - module.support_rate)
    missed_rate = support_rate - (fast_part + dead_band(module.rotation, module.support_rate))
    module.missed_rotation += (missed_rate - module.forgetting * module.missed_rotation) * period
    module.contact_force += (contact - module.contact_force) * period / max(module.contact_seconds, period)
    servo = module.stiffness * (error - module.missed_rotation) + module.damping * (rate - missed_rate)
    fields = dead_band(module.translation, translation) + dead_band(module.gravity, gravity)
    return servo + fields + dead_band(module.contact, module.contact_force)


@inner
def regulate_link(module: DecModule, link: LinkState, support_acceleration: Vector, period: float) -> float:
    """One period of a module above the ankles. Returns the acceleration that it and gravity together give its link."""
    translation = -dot(link.lever, support_acceleration)
    gravity = -GRAVITY * link.lever[2]
    unexplained = (link.rate - module.last_rate) / period - link.last_acceleration - translation
    contact = clamp(unexplained, -_MAX_CONTACT, _MAX_CONTACT)
    module.last_rate = link.rate
    rate_error = link.rate - link.reference_rate
    return gravity - regulate(module, link.error, rate_error, link.support_rate, translation, gravity, contact, period)


@inner
def lever_about(axis: Vector, moment: Vector, inertia: float) -> Vector:
    """`LinkState.lever` for a load with this first moment (kg·m) and this inertia (kg·m²) about a joint."""
    x, y, z = cross(axis, moment)
    return x / inertia, y / inertia, z / inertia
