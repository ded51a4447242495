"""The gait primitive: walk at a speed while turning at a rate.

Its path is a plain walk, which is what a plan shows. A robot under physics takes only the intent from it: where the
root goes, and that it should keep stepping. Its own loop finds the rhythm.

An added gait leaves the legs to their own cues. It carries the root along, and a robot keeps in step with those legs.
"""

from collections.abc import Iterable

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import FOOT_CONTACTS, HEADING, LEG, REST, ROOT
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate.cubic_path import Path, State

GAIT_PART = "root+legs+foot_contacts"
USUAL_FREQUENCY = 1.8  # steps a second
FASTEST = 1.5
FASTEST_TURN = 2.0
FREQUENCIES = (0.5, 4.0)
_GATHERING = 0.5  # seconds in which an added gait gathers or loses its speed
_HEIGHT, _LIFT = 0.95, 0.08  # leg lengths
_SWING_SHARE = 0.75
_KNOTS_PER_STEP = 12


def play(cue: Cue, entry: State) -> Path:
    start = REST.copy()
    start[channels_of(cue.part)] = entry.value
    steps = max(2, round(cue.duration * cue.parameters.get("frequency", USUAL_FREQUENCY)))
    phase = np.linspace(0, steps, steps * _KNOTS_PER_STEP + 1)
    time = cue.start + phase * (cue.duration / steps)
    # It gathers speed over the first step and stops over the last, and still goes as far as it was told.
    pace = _eased(phase) * _eased(steps - phase)
    gone = np.concatenate([[0], np.cumsum(pace[1:] + pace[:-1])])
    gone *= cue.duration / gone[-1]
    distance = gone * cue.parameters.get("speed", 0.0)
    heading = start[HEADING] + gone * cue.parameters.get("turn", 0.0)
    path = np.concatenate([[0], np.cumsum(np.diff(distance) * np.exp(0.5j * (heading[1:] + heading[:-1])))])

    values = np.tile(REST, (len(time), 1))
    values[:, ROOT], values[:, ROOT + 1] = start[ROOT] + path.real, start[ROOT + 1] + path.imag
    values[:, ROOT + 2], values[:, HEADING] = (height := 1 - (1 - _HEIGHT) * pace), heading
    for side in range(2):
        own = np.arange(side, steps, 2)
        # Each foot lands where the hips will be half a step later.
        landings = np.interp([0, *own[:-1] + 1.5, steps], phase, distance)
        step = np.clip((phase - side) // 2, 0, len(own) - 1).astype(int)
        swing = np.clip((phase - own[step] - (1 - _SWING_SHARE) / 2) / _SWING_SHARE, 0, 1)
        ahead = landings[step] + np.diff(landings)[step] * _eased(swing) - distance
        drop = height - _LIFT * np.sin(np.pi * swing) ** 2
        bend = np.arccos(np.minimum(np.hypot(ahead, drop), 1.0))
        values[:, LEG[side]], values[:, LEG[side] + 2] = np.arctan2(ahead, drop) + bend, -2 * bend
        values[:, FOOT_CONTACTS + side] = (swing == 0) | (swing == 1)
    rates = np.gradient(values, time, axis=0)
    rates[[0, -1]] = rates[:, FOOT_CONTACTS : FOOT_CONTACTS + 2] = 0.0
    return Path(time, values[:, channels_of(cue.part)], rates[:, channels_of(cue.part)])


def add_travel(cues: Iterable[Cue], time: Array, values: Array, rates: Array) -> None:
    """Move the root of these (samples, channels) by the added gaits among the cues, which are in order of their start.

    A body stays where it has walked to.
    """
    gaits = [cue for cue in cues if cue.add and cue.primitive == "gait"]
    if not gaits or not len(time):
        return
    order = np.argsort(time, kind="stable")
    rising = time[order]
    channels = [ROOT, ROOT + 1, HEADING]
    turned = 0.0
    moved, arrivals = np.zeros((2, len(time) + 1, 3))
    for cue in gaits:
        first, last = rising.searchsorted([cue.start - _GATHERING / 2, cue.end + _GATHERING / 2])
        since = np.append(rising[first:last], cue.end + _GATHERING) - np.array([[cue.start], [cue.end]])
        share = np.clip(since / _GATHERING + 0.5, 0, 1)
        gone = np.subtract(*(_GATHERING * share**2 / 2 + np.maximum(since - _GATHERING / 2, 0)))
        speed = cue.parameters.get("speed", 0.0)
        turn = cue.parameters.get("turn", 0.0)
        facing = np.nan_to_num(values[order[min(first, len(time) - 1)], HEADING]) + turned
        direction = cue.parameters.get("direction", facing)
        turned = turned + turn * cue.duration
        place = speed * gone * np.sinc(turn * gone / (2 * np.pi)) * np.exp(1j * (direction + turn * gone / 2))
        velocity = speed * np.exp(1j * (direction + turn * gone))
        path = np.column_stack([place.real, place.imag, turn * gone])
        moved[first:last] += path[:-1]
        arrivals[last] += path[-1]
        pace = np.column_stack([velocity.real, velocity.imag, turn + 0 * gone]) * np.subtract(*share)[:, None]
        rates[np.ix_(order[first:last], channels)] += pace[:-1]
    values[np.ix_(order, channels)] += (moved + arrivals.cumsum(axis=0))[:-1]


def _eased(share: Array) -> Array:
    share = np.clip(share, 0, 1)
    return share**2 * (3 - 2 * share)
