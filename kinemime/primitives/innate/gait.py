"""The gait primitive: walk at a speed while turning at a rate.

Its path is a kinematic walk, which is what a plan shows. A robot under physics takes only the intent from it: where
the root goes, and that it should keep stepping. Its own balance controller times the steps.

An added gait leaves the legs to their own cues. It carries the root along, and a robot keeps in step with those legs.
"""

import cmath
import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import FOOT_CONTACTS, HEADING, LEG, REST, ROOT
from kinemime.motion.target import IN_STEP, OWN_RHYTHM, Target
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of, parts_of, with_mirror_toggled
from kinemime.primitives.innate.protocol import BodyDetector, Preset, WholeBodyPrimitive
from kinemime.primitives.innate.step_detector import StepDetector, find_walks, left_foot_higher

if TYPE_CHECKING:
    from kinemime.primitives.innate.parameters import Parameters

GAIT_PART = "root+legs+foot_contacts"

_DEFAULT_CADENCE = 1.8  # steps a second
_MIN_CADENCE = 0.5
_MAX_CADENCE = 4.0
_MAX_SPEED = 1.5  # leg lengths a second
_MAX_TURN = 2.0  # rad/s
_LIMITS = {
    "speed": (-_MAX_SPEED, _MAX_SPEED),
    "turn": (-_MAX_TURN, _MAX_TURN),
    "frequency": (_MIN_CADENCE, _MAX_CADENCE),
}
_RAMP_SECONDS = 0.5  # in which an added gait gains or loses its speed
_HIP_HEIGHT = 0.95  # leg lengths
_FOOT_LIFT = 0.08  # leg lengths
_SWING_SHARE = 0.75  # of a step
_KNOTS_PER_STEP = 12
_STEPS_IN_A_CUE = 8
# Leg lengths of live travel within some seconds. It takes more to set off than a sway or a lunge covers.
_TRAVEL_SECONDS = 1.0
_SETTING_OFF = 0.6
_GOING_ON = 0.3


class Gait(WholeBodyPrimitive):
    name = "gait"
    colour = (226, 80, 72)
    impedance = 0.0
    editable = ("speed", "turn", "frequency")
    per_second = editable
    presets: ClassVar[Mapping[str, Preset]] = {"walk": Preset(4, GAIT_PART, {"speed": 0.4})}

    def schema(self) -> "type[Parameters]":
        from pydantic import Field, model_validator

        from kinemime.primitives.innate.parameters import Number, Parameters

        class Gait(Parameters):
            speed: float = Field(0.0, description=f"Leg lengths a second, up to {_MAX_SPEED:g}; 0 marches on the spot.")
            turn: float = Field(0.0, description=f"Radians a second, to the left, up to {_MAX_TURN:g}.")
            frequency: float = Field(
                _DEFAULT_CADENCE, description=f"Steps a second, from {_MIN_CADENCE:g} to {_MAX_CADENCE:g}."
            )
            mirror: bool = Field(False, description="It sets off with the right foot.")
            direction: Number = Field(
                0.0, description="Radians from x in which an added gait sets off; by default, ahead."
            )

            @model_validator(mode="after")
            def _is_a_walk_at_its_own_tempo(self) -> Self:
                for name, (least, most) in _LIMITS.items():
                    value = getattr(self, name)
                    if name in self.model_fields_set and not least - 1e-6 <= value / self.tempo <= most + 1e-6:
                        raise ValueError(
                            f"{name} is {value:g}, but should be from {least * self.tempo:g} to {most * self.tempo:g}"
                        )
                return self

            def hertz(self) -> float:
                return self.frequency

            def check_part(self, part: str, add: bool) -> None:
                if not (part == "root" if add else set(parts_of(GAIT_PART)) <= set(parts_of(part))):
                    raise ValueError(f"a gait's part is {GAIT_PART!r}, or 'root' if it is added")
                if "direction" in self.model_fields_set and not add:
                    raise ValueError(
                        "only an added gait has a direction; any other sets off the way that the body faces"
                    )

        return Gait

    def play(self, cue: Cue, entry: State) -> Path:
        start = REST.copy()
        start[channels_of(cue.part)] = entry.value
        steps = max(2, round(cue.duration * cue.parameters.get("frequency", _DEFAULT_CADENCE * cue.tempo)))
        phase = np.linspace(0, steps, steps * _KNOTS_PER_STEP + 1)
        time = cue.start + phase * (cue.duration / steps)
        # It gains speed over the first step and stops over the last, and still goes as far as it was told.
        pace = _smoothstep(phase) * _smoothstep(steps - phase)
        elapsed = np.concatenate([[0], np.cumsum(pace[1:] + pace[:-1])])
        elapsed *= cue.duration / elapsed[-1]
        distance = elapsed * cue.parameters.get("speed", 0.0)
        heading = start[HEADING] + elapsed * cue.parameters.get("turn", 0.0)
        path = np.concatenate([[0], np.cumsum(np.diff(distance) * np.exp(0.5j * (heading[1:] + heading[:-1])))])

        values = np.tile(REST, (len(time), 1))
        values[:, ROOT] = start[ROOT] + path.real
        values[:, ROOT + 1] = start[ROOT + 1] + path.imag
        height = 1 - (1 - _HIP_HEIGHT) * pace
        values[:, ROOT + 2] = height
        values[:, HEADING] = heading
        for turn, side in enumerate((1, 0) if cue.parameters.get("mirror") else (0, 1)):
            own = np.arange(turn, steps, 2)
            # Each foot lands where the hips will be half a step later.
            landings = np.interp([0, *own[:-1] + 1.5, steps], phase, distance)
            step = np.clip((phase - turn) // 2, 0, len(own) - 1).astype(int)
            swing = np.clip((phase - own[step] - (1 - _SWING_SHARE) / 2) / _SWING_SHARE, 0, 1)
            ahead = landings[step] + np.diff(landings)[step] * _smoothstep(swing) - distance
            drop = height - _FOOT_LIFT * np.sin(np.pi * swing) ** 2
            bend = np.arccos(np.minimum(np.hypot(ahead, drop), 1.0))
            values[:, LEG[side]] = np.arctan2(ahead, drop) + bend
            values[:, LEG[side] + 2] = -2 * bend
            values[:, FOOT_CONTACTS + side] = (swing == 0) | (swing == 1)
        rates = np.gradient(values, time, axis=0)
        rates[[0, -1]] = 0.0
        rates[:, FOOT_CONTACTS : FOOT_CONTACTS + 2] = 0.0
        return Path(time, values[:, channels_of(cue.part)], rates[:, channels_of(cue.part)])

    def is_steady(self, cue: Cue) -> bool:
        return True

    def mirrored_scalars(self, cue: Cue) -> dict[str, Any]:
        turned = {name: 0 - cue.parameters[name] for name in ("turn", "direction") if name in cue.parameters}
        return cue.parameters | turned if cue.add else with_mirror_toggled(cue.parameters | turned)

    def margin(self, cue: Cue) -> float:
        return _RAMP_SECONDS / cue.tempo / 2

    def apply(self, cues: Sequence[Cue], target: Target) -> Target:
        if all(cue.primitive != self.name for cue in cues):
            return target
        added = [cue for cue in cues if cue.add and cue.primitive == self.name]
        _add_travel(added, target.time, target.values, target.rates)
        return replace(target, gait=_stepping_modes(cues, added, target.time))

    def match_body(self, time: Array, values: Array, borders: Sequence[float]) -> tuple[list[Cue], Array]:
        cues = list(_walking_cues(time, values, borders))
        if not cues:
            return cues, values
        travel, rates = np.zeros((2, len(time), HEADING + 1))
        _add_travel(cues, time, travel, rates)
        left = values.copy()
        left[:, : HEADING + 1] -= travel
        return cues, left

    def detector(self) -> BodyDetector:
        return _WalkDetector()


class _WalkDetector:
    """A walk shows in its steps, from the third on. Travel shows it sooner, and where the steps are hard to see."""

    def __init__(self) -> None:
        self._steps = StepDetector()
        self._places: deque[tuple[float, complex]] = deque()
        self._set_off: float | None = None

    def push(self, time: float, values: Array) -> Cue | None:
        self._steps.push(time, left_foot_higher(values[None]).item())
        period = self._steps.step_period(time)
        self._follow_travel(time, complex(values[ROOT], values[ROOT + 1]))
        lifts = self._steps.lifts
        if period is not None:
            return _added_cue(lifts[0], time + period, period, len(lifts), {})
        if self._set_off is not None:
            return _added_cue(self._set_off, time + 1 / _DEFAULT_CADENCE, 1 / _DEFAULT_CADENCE, 2, {})
        return None

    def _follow_travel(self, time: float, place: complex) -> None:
        self._places.append((time, place))
        while self._places[0][0] < time - _TRAVEL_SECONDS:
            self._places.popleft()
        since, before = self._places[0]
        # With the root unseen, `abs` of a complex NaN raises OverflowError if an earlier call has left errno set.
        if cmath.isnan(place - before) or abs(place - before) <= (_SETTING_OFF if self._set_off is None else _GOING_ON):
            self._set_off = None
        elif self._set_off is None:
            self._set_off = since

    def apply(self, target: Target) -> Target:
        return replace(target, gait=np.full(len(target.time), IN_STEP))


def _stepping_modes(cues: Sequence[Cue], added: Sequence[Cue], time: Array) -> Array:
    """OWN_RHYTHM while a gait has the root, and IN_STEP while one adds to it."""
    on_root = [cue for cue in cues if "root" in cue.parts and not cue.add]
    ends = np.array([-np.inf, *(cue.end if cue.primitive == Gait.name else -np.inf for cue in on_root)])
    own = time < ends[np.searchsorted([cue.start for cue in on_root], time, "right")]
    ends = np.maximum.accumulate([-np.inf, *(cue.end for cue in added)])
    in_step = time < ends[np.searchsorted([cue.start for cue in added], time, "right")]
    return np.where(own, OWN_RHYTHM, IN_STEP * in_step)


def _add_travel(gaits: Sequence[Cue], time: Array, values: Array, rates: Array) -> None:
    """Move the root of these (samples, channels) by added gaits, in order of start. It stays where it has walked to."""
    if not gaits or not len(time):
        return
    order = np.argsort(time, kind="stable")
    rising = time[order]
    turned = 0.0
    moved, arrivals, paces = np.zeros((3, 2, len(time) + 1), np.complex128)
    for cue in gaits:
        ramp = _RAMP_SECONDS / cue.tempo
        first, last = rising.searchsorted([cue.start - ramp / 2, cue.end + ramp / 2])
        since = np.concatenate([rising[first:last], [cue.end + ramp]]) - [[cue.start], [cue.end]]
        share = np.minimum(np.maximum(since / ramp + 0.5, 0), 1)
        begun, ended = ramp / 2 * share * share + np.maximum(since - ramp / 2, 0)
        elapsed = begun - ended
        speed = cue.parameters.get("speed", 0.0)
        turn = cue.parameters.get("turn", 0.0)
        heading = values.item(order[min(first, len(time) - 1)], HEADING)
        direction = cue.parameters.get("direction", turned + (0.0 if math.isnan(heading) else heading))
        turned += turn * cue.duration
        half = np.exp(0.5j * turn * elapsed)
        chord = 2 * half.imag / turn if turn else elapsed
        along = cmath.rect(speed, direction) * half
        # Each is the place as a complex number, and then the heading.
        path = np.array([along * chord, turn * elapsed])
        moved[:, first:last] += path[:, :-1]
        arrivals[:, last] += path[:, -1]
        pace = share[0, :-1] - share[1, :-1]
        paces[0, first:last] += (along * half)[:-1] * pace
        paces[1, first:last] += turn * pace
    for table, (places, headings) in ((values, moved + arrivals.cumsum(axis=1)), (rates, paces)):
        for channel, amounts in ((ROOT, places.real), (ROOT + 1, places.imag), (HEADING, headings.real)):
            table[order, channel] += amounts[:-1]


def _walking_cues(time: Array, values: Array, borders: Sequence[float]) -> Iterator[Cue]:
    """An added gait for every few steps of each walk, with the speed and turn that take it where the performer went."""
    walks = find_walks(time, values)
    ends = [*(lifts[0] for lifts in walks[1:]), time[-1]]
    for lifts, latest in zip(walks, ends, strict=False):
        bounds = [*lifts, min(2 * lifts[-1] - lifts[-2], latest)]
        cue_count = math.ceil(len(lifts) / _STEPS_IN_A_CUE)
        for first, last in pairwise(np.linspace(0, len(lifts), cue_count + 1).round().astype(int).tolist()):
            period = (lifts[min(last, len(lifts) - 1)] - lifts[first]) / (min(last, len(lifts) - 1) - first)
            inner = borders[bisect_right(borders, bounds[first] + 1e-3) : bisect_left(borders, bounds[last] - 1e-3)]
            for start, end in pairwise([bounds[first], *inner, bounds[last]]):
                if end - start < period / 2 and (start == bounds[0] or end == bounds[-1]):
                    continue  # the walk's own ends are not known that closely
                yield _added_cue(start, end, period, len(lifts), _arc(time, values, start, end))


def _arc(time: Array, values: Array, start: float, end: float) -> dict[str, float]:
    """The parameters of the circular arc that takes the root from its place at `start` to that at `end`."""
    before, after = values[time.searchsorted([start - 1e-4, end - 1e-4])]
    x, y, _, turned = (0.0 if math.isnan(step) else step for step in (after - before)[ROOT : HEADING + 1].tolist())
    turn = min(max(turned / (end - start), -_MAX_TURN), _MAX_TURN)
    half = turn * (end - start) / 2
    chord = max(math.sin(half) / half if half else 1.0, 0.5)  # of the arc's length
    speed = min(abs(complex(x, y)) / chord / (end - start), _MAX_SPEED)
    return {"speed": round(speed, 3), "turn": round(turn, 3), "direction": round(cmath.phase(complex(x, y)) - half, 3)}


def _added_cue(start: float, end: float, step_period: float, steps: int, arc: dict[str, float]) -> Cue:
    parameters = arc | {"frequency": round(min(max(1 / step_period, _MIN_CADENCE), _MAX_CADENCE), 2)}
    return Cue(round(start, 4), round(float(end), 4), "root", Gait.name, parameters, round(1 - 1 / steps, 2), add=True)


def _smoothstep(share: Array) -> Array:
    share = np.clip(share, 0, 1)
    return share**2 * (3 - 2 * share)
