"""One frame's forecasts for the whole body. Channels do not depend on each other, so all parts share the work."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.motion.channels import CHANNELS
from kinemime.motion.target import sample_features
from kinemime.primitives.cue import Cue, channels_of, nan_as_null
from kinemime.primitives.innate import reach
from kinemime.primitives.innate.cubic_path import Path, State
from kinemime.primitives.online.nearest_neighbour_predictor import ECHO_AHEAD, NearestNeighbourPredictor
from kinemime.primitives.player import COAST_SECONDS

REACH_SECONDS = 0.35  # a reach is expected to come to a stop in this time
ECHO_SECONDS = float(ECHO_AHEAD[-1])

_NO_ECHO = NearestNeighbourPredictor(0.0, np.full((len(ECHO_AHEAD), len(CHANNELS)), np.nan))
_VIA = (ECHO_AHEAD / ECHO_AHEAD[-1]).tolist()


@inner
def _travel(seconds: float) -> float:
    """How far a reach has gone after so long, for each unit of its first velocity."""
    moving = min(seconds, REACH_SECONDS)
    return moving * (1 - moving / REACH_SECONDS / 2)


@kernel
def _foretell(value: Array, rate: Array, ahead: float, trust: float, echoed: Array, table: Array) -> None:
    """Fills rows: the value, a reach's goal, the rate, the reach and the echo so far `ahead`, and the echo's points."""
    for channel in range(len(value)):
        table[0, channel], table[2, channel] = value[channel], rate[channel]
        table[1, channel] = value[channel] + rate[channel] * _travel(REACH_SECONDS)
        table[3, channel] = value[channel] + rate[channel] * _travel(ahead)
        before = value[channel]
        since = 0.0
        for point in range(len(ECHO_AHEAD)):
            # What followed last time, drawn towards a plain reach as far as the echo is doubted.
            reached = value[channel] + rate[channel] * _travel(ECHO_AHEAD[point])
            table[5 + point, channel] = after = trust * echoed[point, channel] + (1 - trust) * reached
            if since < ahead:
                table[4, channel] = before + (after - before) * (ahead - since) / (ECHO_AHEAD[point] - since)
            before = after
            since = ECHO_AHEAD[point]


@kernel
def sample_channels(
    knots: Array, values: Array, rates: Array, wanted: NDArray[np.bool_], time: Array, tables: Array
) -> None:
    """Writes a path's values and rates at these times into (2, times, channels) `tables`, on the wanted channels."""
    value = np.empty(len(wanted))
    rate = np.empty(len(wanted))
    for index in range(len(time)):
        sample_features(knots, values, rates, time[index], value, rate)
        for channel in range(len(wanted)):
            if wanted[channel]:
                tables[0, index, channel], tables[1, index, channel] = value[channel], rate[channel]


class Playing(NamedTuple):
    cue: Cue
    path: Path  # on all channels, of which only the cue's count


class CandidateForecasts:
    """The `_when_due` lists say where each rival has all channels when it is judged; NaN where it has no say.

    `learned` is a recognized gesture's continuation, on its own channels.
    """

    def __init__(
        self,
        time: float,
        step: float,
        judged_ahead: float,
        state: State,
        learned: Playing | None,
        echo: NearestNeighbourPredictor | None,
    ) -> None:
        value, rate = state
        ahead = min(max(round(judged_ahead / step), 1) * step, REACH_SECONDS)
        self.time = time
        self.step = step
        self.due = time + ahead
        table = np.empty((5 + len(ECHO_AHEAD), len(CHANNELS)))
        _foretell(value, rate, ahead, *(echo or _NO_ECHO), table)
        self.value: list[float]
        self.value, goal, self.rate, self.reach_when_due, self.echo_when_due = table[:5].tolist()
        self.reach = reach.spline(np.array([time, time + REACH_SECONDS]), table[:2], rate)
        self._from = nan_as_null(self.value)
        self._to = nan_as_null(goal)
        self._echoed = table[5:]

        self.learned: Playing | None = None
        if learned:
            knots, values, rates = on_all_channels(learned.path, learned.cue.part)
            self.learned = Playing(learned.cue, Path(knots, values + 0 * value, rates).coasting(COAST_SECONDS))
            self.learned_when_due: list[float] = self.learned.path.state(self.due).value.tolist()
            self.unlearned: list[bool] = (np.isfinite(value) & ~np.isfinite(values[0])).tolist()

    @cached_property
    def echo(self) -> Path:
        time = self.time + np.array([0.0, *ECHO_AHEAD])
        return reach.spline(time, np.vstack([self.reach.values[0], self._echoed]), self.reach.rates[0])

    @cached_property
    def postures(self) -> Path:
        """Each part that holds a pose writes it here."""
        return Path.still(self.time, np.full(len(CHANNELS), np.nan))

    def reach_parameters(self, columns: slice, *, echoed: bool) -> dict[str, Any]:
        parameters: dict[str, Any] = {
            "from": self._from[columns],
            "from_rate": self.rate[columns],
            "to": self._to[columns],
        }
        if echoed:
            *via, parameters["to"] = self._echoed[:, columns].tolist()
            parameters["via"] = [[fraction, *point] for fraction, point in zip(_VIA, via, strict=False)]
        return parameters


def on_all_channels(path: Path, part: str) -> Path:
    tables = np.full((2, len(path.time), len(CHANNELS)), np.nan)
    channels = channels_of(part)
    tables[0][:, channels] = path.values
    tables[1][:, channels] = path.rates
    return Path(path.time, tables[0], tables[1])
