"""The reach primitive: go to a goal, through any via points, under hand impedance control."""

from collections.abc import Sequence

import numpy as np

from kinemime.common.cholesky import solve_banded
from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.cubic_path import Path, State


def flows_on(cue: Cue) -> bool:
    return cue.primitive == "reach" and cue.parameters.get("ending") == "through"


def play(cue: Cue, entry: State) -> Path:
    return play_chain([cue], entry, None)


def play_chain(cues: Sequence[Cue], entry: State, next_rate: Array | None) -> Path:
    """Reaches that flow into one another make one spline, whose acceleration is continuous too.

    `next_rate` is the velocity of whatever the last of them flows into.
    """
    first = cues[0]
    last = cues[-1]
    if "from" in first.parameters:
        value = first.numbers(first.parameters["from"])
        rate = first.parameters.get("from_rate")
        entry = State(value, 0 * value if rate is None else first.numbers(rate))
    times = [first.start]
    points = []
    for cue in cues:
        for fraction, *point in cue.parameters.get("via", ()):
            times.append(cue.start + fraction * cue.duration)
            points.append(cue.numbers(point))
        times.append(cue.end)
        points.append(cue.numbers(cue.parameters["to"]))
    if "to_rate" in last.parameters:
        next_rate = last.numbers(last.parameters["to_rate"])
    return spline(np.array(times, np.float64), np.array([entry.value, *points]), entry.rate, next_rate)


def spline(time: Array, values: Array, first_rate: Array, last_rate: Array | None = None) -> Path:
    """Through these (knots, channels), as smoothly as can be. Without a last rate, it comes to a stop."""
    rates = np.zeros(values.shape)
    rates[0], rates[-1] = first_rate, 0.0 if last_rate is None else last_rate
    if len(time) > 2:
        _smoothest_rates(time, values, rates, np.zeros((len(time), 2)))
    return Path(time, values, rates)


@kernel
def _smoothest_rates(time: Array, values: Array, rates: Array, band: Array) -> None:
    """Fill the inner knots' rates so that acceleration is continuous, given the rates at both ends."""
    inner_knots = len(time) - 2
    for knot in range(1, inner_knots + 1):
        before = 1 / (time[knot] - time[knot - 1])
        after = 1 / (time[knot + 1] - time[knot])
        band[knot - 1, 0], band[knot - 1, 1] = 2 * (before + after), after
        for channel in range(values.shape[1]):
            total = 3 * (values[knot, channel] - values[knot - 1, channel]) * before**2
            total += 3 * (values[knot + 1, channel] - values[knot, channel]) * after**2
            total -= rates[0, channel] * before if knot == 1 else 0.0
            total -= rates[-1, channel] * after if knot == inner_knots else 0.0
            rates[knot, channel] = total
    solve_banded(band, rates[1:], inner_knots)
