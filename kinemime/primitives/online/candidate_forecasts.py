"""The forecasts that all parts share in one frame: the reaches, and a recognized gesture's continuation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinemime.motion.channels import CHANNELS
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate.extrapolation import STOPPING_SECONDS
from kinemime.primitives.innate.reach import ReachForecast, RecalledPath
from kinemime.primitives.playback.sequence import COAST_SECONDS


class Playing(NamedTuple):
    cue: Cue
    path: Path  # on all channels, of which only the cue's count


class CandidateForecasts:
    """Every forecast is scored against the frame at `due`, which is a whole number of frames ahead."""

    def __init__(
        self,
        time: float,
        step: float,
        horizon: float,
        state: State,
        learned: Playing | None,
        recalled: RecalledPath | None,
    ) -> None:
        """`step` is the seconds since the last frame. `learned` has its path on its cue's channels only."""
        ahead = min(max(round(horizon / step), 1) * step, STOPPING_SECONDS)
        self.time = time
        self.step = step
        self.due = time + ahead
        self.state = state
        self.reach = ReachForecast(time, state, ahead, recalled)

        self.learned: Playing | None = None
        if learned:
            knots, values, rates = on_all_channels(learned.path, learned.cue.part)
            tracked = Path(knots, np.where(np.isnan(state.value), np.nan, values), rates)
            self.learned = Playing(learned.cue, tracked.coasting(COAST_SECONDS))
            self.learned_when_due: list[float] = self.learned.path.state(self.due).value.tolist()
            # The channels that are tracked, but that the gesture leaves free.
            self.unlearned: list[bool] = (np.isfinite(state.value) & ~np.isfinite(values[0])).tolist()

    @cached_property
    def static_path(self) -> Path:
        """Each part with a static primitive writes its pose here, so that all of them are sampled at once."""
        return Path.still(self.time, np.full(len(CHANNELS), np.nan))


def on_all_channels(path: Path, part: str) -> Path:
    """A part's path, with NaN in every other channel."""
    tables = np.full((2, len(path.time), len(CHANNELS)), np.nan)
    channels = channels_of(part)
    tables[0][:, channels] = path.values
    tables[1][:, channels] = path.rates
    return Path(path.time, tables[0], tables[1])
