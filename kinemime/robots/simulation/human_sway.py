"""A robot with a person's parameters in its ankle modules, on a floor that tilts in a pseudo-random sequence."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.robots.balance.person import TYPICAL, Person
from kinemime.robots.balance.prts import Prts
from kinemime.robots.conditions import Conditions
from kinemime.robots.simulation.balance_trials import STANDING, Trials, run


def sway_response(
    trials: Trials, degrees: float, frequencies: Array, person: Person = TYPICAL
) -> NDArray[np.complex128]:
    """The frequency response of the centre of mass's sway to a floor tilt of this many degrees from peak to peak.

    `frequencies` are in Hz. The tilt holds odd multiples of 0.05 Hz; others are interpolated. A fall gives NaN.
    """
    prts = Prts(degrees)
    simulation = trials.simulation(Conditions(balance=replace(person.balance(), may_step=False)))
    cycle = prts.cycle_seconds
    period = simulation.period
    ticks = np.arange(round(1.5 * cycle / period) + 1, dtype=float) * period
    tilts = np.column_stack([prts.angle(ticks), prts.rate(ticks)]).tolist()

    def tilt_floor(now: float) -> None:
        simulation.world.tilt = tuple(tilts[round(now / period)])

    motion = run(simulation, STANDING, 1.5 * cycle, tilt_floor)
    if motion.fell_at is not None:
        return np.full(len(frequencies), np.nan, np.complex128)
    steady = motion.time >= 0.5 * cycle
    time = motion.time[steady]
    centre = trials.centre_of_mass(trials.poses(motion)[steady])
    harmonics = np.arange(1, frequencies.max() * cycle + 2, 2) / cycle
    waves = np.exp(-2j * np.pi * np.outer(harmonics, time))
    sway = centre[:, 0] / centre[:, 2]
    return np.interp(frequencies, harmonics, (waves @ sway) / (waves @ prts.angle(time)))
