"""The ankle modules with a person's parameters, on a floor that tilts in a pseudo-random ternary sequence (PRTS)."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.geometry import Array
from kinemime.robots.balance.settings import AnkleTuning, BalanceSettings
from kinemime.robots.balance.trials import STANDING, Trials, run
from kinemime.robots.conditions import Conditions

CYCLE_SECONDS = 20.0
# A low loop gain, a long delay, and estimators that miss part of a slow tilt: a person with eyes closed.
HUMAN = BalanceSettings(
    delay=0.13,
    predictor="none",
    ankles=AnkleTuning(
        stiffness=0.85,
        damping=1.1,
        rotation=(0.75, math.radians(0.18)),
        translation=(0.0, 0.0),
        gravity=(0.5, 0.0),
        contact=(0.5, 0.0),
        contact_seconds=8.0,
        forgetting=0.1,
    ),
    may_step=False,
)


def ternary_rates() -> Array:
    """One cycle of a maximal-length sequence of -1, 0 and 1."""
    states = [0, 0, 0, 1]
    while len(states) < 80:
        states.append((states[-3] + states[-4]) % 3)
    return np.array([0.0, 1.0, -1.0])[states]


def sway_response(trials: Trials, degrees: float, frequencies: Array) -> NDArray[np.complex128]:
    """The centre of mass's sway over the floor's tilt, for a tilt of this many degrees from peak to peak.

    The frequencies are odd multiples of 1 / CYCLE_SECONDS, or are rounded to those.
    """
    rates = ternary_rates()
    knots, angles = np.linspace(0, CYCLE_SECONDS, len(rates) + 1), np.concatenate([[0], np.cumsum(rates)])
    angles *= math.radians(degrees) / np.ptp(angles)
    slopes, simulation = np.diff(angles) / np.diff(knots), trials.simulation(Conditions(balance=HUMAN))

    def tilt(now: float) -> None:
        within = now % CYCLE_SECONDS
        simulation.world.tilt = float(np.interp(within, knots, angles)), float(slopes[int(within / knots[1])])

    motion = run(simulation, STANDING, 1.5 * CYCLE_SECONDS, tilt)
    if motion.fell_at is not None:
        return np.full(len(frequencies), np.nan, np.complex128)
    steady = motion.time >= 0.5 * CYCLE_SECONDS
    time, centre = motion.time[steady], trials.centre_of_mass(trials.poses(motion)[steady])
    harmonics = 2 * np.round((frequencies * CYCLE_SECONDS - 1) / 2) + 1
    waves = np.exp(-2j * np.pi * np.outer(harmonics, time / CYCLE_SECONDS))
    return (waves @ (centre[:, 0] / centre[:, 2])) / (waves @ np.interp(time % CYCLE_SECONDS, knots, angles))
