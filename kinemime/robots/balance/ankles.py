"""The two ankle modules, which keep the centre of mass over the feet. All that they sense reaches them late."""

import numpy as np

from kinemime.common.geometry import clamp
from kinemime.common.jit import inner
from kinemime.robots.balance.dec import estimated, regulate
from kinemime.robots.balance.stance_estimator import along
from kinemime.robots.balance.sway_predictor import INPUTS, predict
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records

_MOST_CONTACT = 0.08  # rad

# One period's entry in the ring that the predictor works from.
SENSED = np.dtype(
    [
        ("com_rate", "c16"),
        ("capture_point", "c16"),
        ("pivot", "c16"),  # what was commanded in this period, which the modules know at once
        # The predictor's forecast of this period's capture point, and what it was made from.
        ("forecast", "c16"),
        ("origin", "c16"),
        ("inputs", "c16", INPUTS),
    ]
)


@inner
def estimate(stance: Record, told: Record, ring: Records, tick: int, modules: Records, predictor: Record) -> None:
    """Set the stance's capture point: as the sensors told it, played ahead, and moved by the contact force."""
    size = len(ring)
    # Even with no delay added, the modules act on what was sensed one period ago.
    delay = size - 2
    capture_point = told.com + told.com_rate * (1 / told.rate)
    for index in range(size if tick == 0 else 0):
        ring[index].capture_point = ring[index].pivot = capture_point
    newest = ring[(tick - delay + 1) % size]
    newest.com_rate = told.com_rate
    newest.capture_point = capture_point
    if tick:
        ring[(tick - 1) % size].pivot = stance.true_pivot
    late = ring[(tick - delay) % size]
    before = ring[(tick - delay - 1) % size]
    running = (late.capture_point - before.capture_point) * (1 / (stance.period * stance.rate))
    stance.unexplained = running - before.capture_point + before.pivot
    stance.told_rate = late.com_rate
    lean = complex(estimated(modules[0].contact, modules[0].force), estimated(modules[1].contact, modules[1].force))
    stance.contact = contact = lean * stance.facing * stance.com_height
    stance.capture_point = predict(predictor, stance, ring, tick, delay, contact) + contact + stance.owed


@inner
def hold_centre(stance: Record, modules: Records, gait: Record) -> None:
    """Set the pivot that the modules' torques amount to."""
    error = stance.capture_point - stance.told_rate * (1 / stance.rate) - gait.reference
    stance.pivot = gait.pivot
    height = stance.com_height
    for plane in range(2):
        axis = stance.facing * (1j if plane else 1 + 0j)
        torque = regulate(
            modules[plane],
            along(error, axis) / height,
            along(stance.told_rate, axis) / height,
            along(stance.support_tilting, axis),
            -along(complex(stance.shaken[0], stance.shaken[1]), axis) / GRAVITY,
            along(error - stance.contact, axis) / height,
            clamp(along(stance.unexplained, axis) / height, -_MOST_CONTACT, _MOST_CONTACT),
            stance.period,
        )
        stance.pivot += axis * (torque * height)
