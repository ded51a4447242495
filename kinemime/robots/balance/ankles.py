"""The two ankle modules, which keep the centre of mass over the feet. All that they sense reaches them late."""

import numpy as np

from kinemime.motion.compiled import kernel
from kinemime.robots.balance.dec import ankle_torque, contact_force
from kinemime.robots.balance.predictor import INPUTS, predict
from kinemime.robots.balance.stepping import STANDING
from kinemime.robots.control.spatial import Records

_MOST_CONTACT = 0.08  # rad

# One period's entry in the ring that delays them.
SENSED = np.dtype(
    [
        ("com", "c16"),
        ("com_rate", "c16"),
        ("capture_point", "c16"),
        ("support_tilting", "c16"),
        ("support_acceleration", "c16"),
        ("pivot", "c16"),  # what was commanded in this period, which the modules know at once
        # The predictor's forecast of this period's capture point, and what it was made from.
        ("forecast", "c16"),
        ("origin", "c16"),
        ("inputs", "c16", INPUTS),
    ]
)


@kernel
def estimate(stances: Records, ring: Records, tick: int, delay: int, modules: Records, predictors: Records) -> None:
    """Set the stance's capture point: as it was sensed, played ahead, and moved by the contact force."""
    stance, size = stances[0], len(ring)
    for index in range(size if tick == 0 else 1):
        new = ring[(tick + index) % size]
        new.com, new.com_rate = stance.com, stance.com_rate
        new.capture_point = new.pivot = stance.com + stance.com_rate * (1 / stance.rate)
        new.support_tilting, new.support_acceleration = stance.support_tilting, stance.support_acceleration
    if tick:
        ring[(tick - 1) % size].pivot = stance.true_pivot
    late, before = ring[(tick - delay) % size], ring[(tick - delay - 1) % size]
    newest = ring[(tick - 1) % size]
    stance.untold_lean = (newest.com - late.com) * (1 / stance.com_height)
    stance.untold_rate = (newest.com_rate - late.com_rate) * (1 / stance.com_height)
    running = (late.capture_point - before.capture_point) * (1 / (stance.period * stance.rate))
    unexplained = (running - before.capture_point + before.pivot) * stance.facing.conjugate() * (1 / stance.com_height)
    sagittal = contact_force(modules[0], unexplained.real, _MOST_CONTACT, stance.period)
    frontal = contact_force(modules[1], unexplained.imag, _MOST_CONTACT, stance.period)
    stance.contact = contact = complex(sagittal, frontal) * stance.facing * stance.com_height
    stance.capture_point = predict(predictors[0], stance, ring, tick, delay, contact) + contact


@kernel
def hold_centre(stances: Records, ring: Records, tick: int, delay: int, modules: Records, gaits: Records) -> None:
    """Set the pivot that the modules' torques amount to."""
    stance, gait, late = stances[0], gaits[0], ring[(tick - delay) % len(ring)]
    back, height = stance.facing.conjugate(), stance.com_height
    lean = (stance.capture_point - late.com_rate * (1 / stance.rate) - gait.reference) * back * (1 / height)
    rate, tilting = late.com_rate * back * (1 / height), late.support_tilting * back
    moving = late.support_acceleration * back * (gait.phase == STANDING and gait.time > 0.5)
    sagittal = ankle_torque(modules[0], lean.real, rate.real, tilting.real, moving.real, stance.period)
    frontal = ankle_torque(modules[1], lean.imag, rate.imag, tilting.imag, moving.imag, stance.period)
    stance.pivot = gait.pivot + complex(sagittal, frontal) * stance.facing * height
