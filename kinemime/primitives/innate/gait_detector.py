"""Finds walking and marching: feet that rise in turn, at a steady pace. Live and offline share the one watch."""

import cmath
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import HEADING, LEG, ROOT, SIDE_SIGNS
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.gait import FASTEST, FASTEST_TURN, FREQUENCIES

_LIFTED, _HIP_WIDTH, _SQUATTING = 0.06, 0.2, 0.8  # leg lengths
_SHORTEST_BEAT = 0.2  # s
_LONGEST_BEAT = 1.4  # s
_UNEVEN = 1.8  # the most that one beat of a walk is longer than the next
_FEWEST_STEPS = 3
_STEPS_IN_A_CUE = 8
_OVERDUE = 1.35  # beats
_HIDDEN_SECONDS = 2.0  # that a walk is believed to go on for with the legs out of sight


class Footfalls:
    def __init__(self) -> None:
        self.lifts: list[float] = []  # when each step of the present walk began
        self._side = 0.0
        self._seen = -np.inf

    def push(self, time: float, higher: float) -> None:
        """`higher` is from `left_foot_higher`."""
        if not np.isfinite(higher):
            return
        self._seen = time
        lifts = self.lifts
        if abs(higher) < _LIFTED or (higher * self._side > 0 and time - lifts[-1] < _LONGEST_BEAT):
            return
        beat = time - lifts[-1] if lifts else np.inf
        if higher * self._side > 0 or not _SHORTEST_BEAT < beat < _LONGEST_BEAT:
            self.lifts = lifts = []
        elif len(lifts) > 1 and not 1 / _UNEVEN < beat / (lifts[-1] - lifts[-2]) < _UNEVEN:
            self.lifts = lifts = lifts[-1:]
        lifts.append(time)
        self._side = higher

    def running(self, time: float) -> Cue | None:
        """The walk that is going on, if one is."""
        if len(self.lifts) < _FEWEST_STEPS:
            return None
        recent = self.lifts[-_STEPS_IN_A_CUE:]
        beat = (recent[-1] - recent[0]) / (len(recent) - 1)
        if self._seen > recent[-1] + _OVERDUE * beat or time > self._seen + _HIDDEN_SECONDS:
            return None
        return _cue(self.lifts[0], time + beat, beat, len(self.lifts), {})


def left_foot_higher(values: Array) -> Array:
    """By how many leg lengths, for (..., channels) features. In a squat, neither is."""
    roll = np.nan_to_num(values[..., HEADING + 1])
    pitch = np.nan_to_num(values[..., HEADING + 2])
    drops = []
    for leg, sign in zip(LEG, SIDE_SIGNS, strict=True):
        thigh = values[..., leg] - pitch
        out = values[..., leg + 1] + sign * roll
        drops.append(np.cos(out) * (np.cos(thigh) + np.cos(thigh + values[..., leg + 2])) / 2)
    return (_HIP_WIDTH * np.sin(roll) + drops[1] - drops[0]) * (np.maximum(*drops) > _SQUATTING)


def gait_cues(time: Array, values: Array) -> Iterator[Cue]:
    """An added gait for every few steps of each walk, with the speed and turn that take it where the performer went."""
    higher = left_foot_higher(values)
    watch = Footfalls()
    walks = list[list[float]]()
    lifted = np.abs(np.nan_to_num(higher)) >= _LIFTED
    for frame in np.flatnonzero(lifted).tolist():
        watch.push(float(time[frame]), float(higher[frame]))
        if len(watch.lifts) == _FEWEST_STEPS and not (walks and walks[-1] is watch.lifts):
            walks.append(watch.lifts)
    ends = [*(lifts[0] for lifts in walks[1:]), time[-1]]
    for lifts, latest in zip(walks, ends, strict=False):
        beats = [*lifts, min(2 * lifts[-1] - lifts[-2], latest)]
        cuts = np.linspace(0, len(lifts), -(-len(lifts) // _STEPS_IN_A_CUE) + 1).round().astype(int).tolist()
        for first, last in pairwise(cuts):
            beat = float(np.diff(lifts[first : last + 1]).mean())
            yield _cue(beats[first], beats[last], beat, len(lifts), _way(time, values, beats[first], beats[last]))


def _way(time: Array, values: Array, start: float, end: float) -> dict[str, float]:
    before, after = values[time.searchsorted([start, end])]
    x, y, _, turned = np.nan_to_num(after - before)[ROOT : HEADING + 1].tolist()
    turn = min(max(turned / (end - start), -FASTEST_TURN), FASTEST_TURN)
    half = turn * (end - start) / 2
    chord = max(float(np.sinc(half / np.pi)), 0.5)  # of the arc's length
    speed = min(abs(complex(x, y)) / chord / (end - start), FASTEST)
    return {"speed": round(speed, 3), "turn": round(turn, 3), "direction": round(cmath.phase(complex(x, y)) - half, 3)}


def _cue(start: float, end: float, beat: float, steps: int, way: dict[str, float]) -> Cue:
    parameters = way | {"frequency": round(min(max(1 / beat, FREQUENCIES[0]), FREQUENCIES[1]), 2)}
    return Cue(round(start, 4), round(float(end), 4), "root", "gait", parameters, round(1 - 1 / steps, 2), add=True)
