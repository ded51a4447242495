"""One frame's forecasts for the whole body. Channels do not depend on each other, so all parts share the work."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinemime.motion.channels import CHANNELS
from kinemime.primitives import reach
from kinemime.primitives.cue import Cue, channels_of, nan_as_null
from kinemime.primitives.path import Path, State
from kinemime.primitives.player import COAST_SECONDS
from kinemime.primitives.running.echo import ECHO_AHEAD, Echo

REACH_SECONDS = 0.35  # a reach is expected to come to a stop in this time
ECHO_SECONDS = float(ECHO_AHEAD[-1])

_VIA = (ECHO_AHEAD / ECHO_AHEAD[-1]).tolist()


def _travel(seconds: float) -> float:
    """How far a reach has gone after so long, for each unit of its first velocity."""
    moving = min(seconds, REACH_SECONDS)
    return moving * (1 - moving / REACH_SECONDS / 2)


_ECHO_TRAVEL = np.array([[_travel(seconds)] for seconds in ECHO_AHEAD])


class Playing(NamedTuple):
    cue: Cue
    path: Path  # on all channels, of which only the cue's count


class Rivals:
    """The `_when_due` lists say where each rival has all channels when it is judged; NaN where it has no say.

    `learned` is a recognized gesture's continuation, on its own channels.
    """

    def __init__(
        self, time: float, step: float, judged_ahead: float, state: State, learned: Playing | None, echo: Echo | None
    ) -> None:
        value, rate = state
        ahead = min(max(round(judged_ahead / step), 1) * step, REACH_SECONDS)
        self.time, self.step, self.due = time, step, time + ahead
        self.value: list[float] = value.tolist()
        self.rate: list[float] = rate.tolist()
        self.reach_when_due: list[float] = (value + rate * _travel(ahead)).tolist()
        self.reach = reach.spline(
            np.array([time, time + REACH_SECONDS]), np.array([value, value + rate * _travel(REACH_SECONDS)]), rate
        )
        self._from, self._to = map(nan_as_null, self.reach.values.tolist())

        self.echo_when_due: list[float] | None = None
        if echo:
            # What followed last time, drawn towards a plain reach as far as the echo is doubted.
            self._echoed = points = echo.trust * echo.points + (1 - echo.trust) * (value + _ECHO_TRAVEL * rate)
            near = min(int(ECHO_AHEAD.searchsorted(ahead)), len(ECHO_AHEAD) - 1)
            before, since = (points[near - 1], ECHO_AHEAD[near - 1]) if near else (value, 0.0)
            self.echo_when_due = (
                before + (points[near] - before) * ((ahead - since) / (ECHO_AHEAD[near] - since))
            ).tolist()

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
    tables, channels = np.full((2, len(path.time), len(CHANNELS)), np.nan), channels_of(part)
    tables[0][:, channels], tables[1][:, channels] = path.values, path.rates
    return Path(path.time, tables[0], tables[1])
