"""The cue that is running on one part of a live performer, revised with each frame from the past alone."""

import math
from typing import Any, NamedTuple

import numpy as np

from kinemime.motion.channels import SLICES
from kinemime.motion.geometry import Array
from kinemime.primitives.cue import Cue, nan_as_null
from kinemime.primitives.fitting.codebook import HOLD, OSCILLATION, SHAPES
from kinemime.primitives.kinds import INNATE
from kinemime.primitives.path import Path, State
from kinemime.primitives.player import COAST_SECONDS
from kinemime.primitives.running.contest import ECHO, Contest
from kinemime.primitives.running.echo import ECHO_AHEAD, Echo
from kinemime.primitives.running.oscillator import PREDICTED_SECONDS
from kinemime.primitives.running.sight import CARRY_SECONDS, Sight
from kinemime.primitives.running.window_watch import WindowWatch

_REACH_SECONDS = 0.35  # a reach is expected to come to a stop in this time
# A frame is an outlier if it leaves the forecast by more than tracking noise and muscle could in the time.
# Only a matched primitive's forecast is good enough to judge by; a reach's is given twice the room.
_OUTLIER_RADIANS, _OUTLIER_ACCELERATION, _OUTLIER_SECONDS = 0.3, 400.0, 0.075


def _travel(seconds: float) -> float:
    """How far a reach has gone after so long, for each unit of its first velocity."""
    moving = min(seconds, _REACH_SECONDS)
    return moving * (1 - moving / _REACH_SECONDS / 2)


_ECHO_TRAVEL = np.array([[_travel(seconds)] for seconds in ECHO_AHEAD])


class Playing(NamedTuple):
    cue: Cue
    path: Path


class RunningCue:
    def __init__(self, part: str, sight: Sight, tolerance: float, turn: float) -> None:
        self.part, self.windows = part, WindowWatch(part, sight, tolerance, turn)
        self.playing: Playing | None = None
        self._sight, self._columns, self._tolerance = sight, SLICES[part], tolerance
        self._state = State(sight.state.value[self._columns], sight.state.rate[self._columns])
        self._contest = Contest()
        self._learned: Playing | None = None
        self._echo: Echo | None = None
        self._last_true = -math.inf  # the last frame that was taken as it came
        self._carrier: Playing | None = None

    def mend(self, time: float, values: Array) -> None:
        """Overwrites this part's channels with the forecast where they are briefly hidden, or are an outlier."""
        if self.playing is None:
            self._last_true = time
            return
        own, seconds = values[self._columns], time - self._last_true
        foreseen = self.playing.path.state(time).value
        surprises = (own - foreseen).tolist()
        is_hidden = bool(np.isnan(own[np.isfinite(self._sight.seen_since[self._columns])]).any())
        surprise = math.hypot(*(number for number in surprises if not math.isnan(number)))
        room = (_OUTLIER_RADIANS + _OUTLIER_ACCELERATION * seconds**2 / 2) * (1 + (self._contest.leader == "reach"))
        is_outlier = seconds < _OUTLIER_SECONDS and surprise > room
        if not (is_hidden or is_outlier) or seconds > CARRY_SECONDS + 0.02:
            self._last_true, self._carrier = time, None
            reach_miss = math.hypot(*(self._state.value + self._state.rate * seconds - own).tolist())
            if self._contest.leader != "reach" and surprise > 3 * reach_miss + self._tolerance / 3:
                self._contest.disqualify()
            return
        if self._carrier is None and (name := self._contest.best_for_long()):
            self._carrier = self._play(name)
        if is_outlier:
            own[:] = foreseen + 0 * own
        if self._carrier:
            np.copyto(own, self._carrier.path.state(time).value, where=np.isnan(own))

    def revise(self, step: float, judged_ahead: float, learned: Playing | None, echo: Echo | None) -> None:
        """`learned` is a recognized gesture's continuation. Rivals are judged `judged_ahead` seconds on."""
        value, rate = self._state
        self._learned = learned if learned and np.isfinite(learned.path.values[0][np.isfinite(value)]).all() else None
        self._contest.settle(self._sight.time, step, value)

        ahead = min(max(round(judged_ahead / step), 1) * step, _REACH_SECONDS)
        due = self._sight.time + ahead
        forecasts = {"reach": (value + rate * _travel(ahead)).tolist()}
        if oscillator := self.windows.oscillator:
            oscillator.predict()
            forecasts["oscillation"] = oscillator.forecast(due).tolist()
        if self._learned:
            cue, path = self._learned
            self._learned = Playing(cue, Path(path.time, path.values + 0 * value, path.rates).coasting(COAST_SECONDS))
            forecasts[cue.primitive] = self._learned.path.state(due).value.tolist()
        self._echo = echo if echo and math.isfinite(echo.on(self.part)[0].sum() + value.sum()) else None
        if self._echo:
            near = min(int(ECHO_AHEAD.searchsorted(ahead)), len(ECHO_AHEAD) - 1)
            points = self._echoed_points(self._echo)
            before, since = (points[near - 1], ECHO_AHEAD[near - 1]) if near else (value, 0.0)
            forecasts[ECHO] = (
                before + (points[near] - before) * ((ahead - since) / (ECHO_AHEAD[near] - since))
            ).tolist()
        self._contest.enter(due, forecasts)

        is_still = self.windows.pose is not None and self._contest.leader == "reach"
        self.playing = self._carrier or self._play("posture" if is_still else self._contest.leader)

    def _echoed_points(self, echo: Echo) -> Array:
        """Those that followed last time, drawn towards a plain reach's as far as the echo is doubted."""
        value, rate = self._state
        return echo.trust * echo.on(self.part) + (1 - echo.trust) * (value + _ECHO_TRAVEL * rate)

    def _play(self, rival: str) -> Playing:
        if self._learned and rival == self._learned.cue.primitive:
            return self._learned
        windows, time, (value, rate) = self.windows, self._sight.time, self._state
        primitive, seconds = rival, PREDICTED_SECONDS
        parameters: dict[str, Any]
        if rival == "oscillation" and windows.oscillator:
            parameters = windows.oscillator.parameters()
        elif rival == "posture" and windows.pose is not None:
            parameters = {"pose": nan_as_null((windows.pose + 0 * value).tolist())}
        else:
            primitive, seconds, goal = "reach", _REACH_SECONDS, value + rate * _travel(_REACH_SECONDS)
            parameters = {
                "from": nan_as_null(value.tolist()),
                "from_rate": rate.tolist(),
                "to": nan_as_null(goal.tolist()),
            }
            if rival == ECHO and self._echo:
                *via, last = np.column_stack([ECHO_AHEAD / ECHO_AHEAD[-1], self._echoed_points(self._echo)]).tolist()
                parameters, seconds = parameters | {"via": via, "to": last[1:]}, ECHO_AHEAD[-1]
            if HOLD < windows.shape < OSCILLATION:
                parameters["shape"] = SHAPES[windows.shape]
        cue = Cue(time, time + seconds, self.part, primitive, parameters, windows.confidence)
        return Playing(cue, INNATE[primitive].play(cue, self._state))
