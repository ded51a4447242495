"""The gait primitive: walk at a speed while turning at a rate.

Its path is a plain walk, which is what a plan shows. A robot under physics takes only the intent from it: where the
root goes, and that it should keep stepping. Its own loop finds the rhythm.
"""

import numpy as np

from kinemime.motion.channels import FOOT_CONTACTS, HEADING, LEG, REST, ROOT
from kinemime.motion.geometry import Array
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.path import Path, State

GAIT_PART = "root+legs+foot_contacts"
USUAL_FREQUENCY = 1.8  # steps a second
_HEIGHT, _LIFT = 0.95, 0.08  # leg lengths
_SWING_SHARE, _KNOTS_PER_STEP = 0.75, 12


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
    distance, heading = gone * cue.parameters.get("speed", 0.0), start[HEADING] + gone * cue.parameters.get("turn", 0.0)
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


def _eased(share: Array) -> Array:
    share = np.clip(share, 0, 1)
    return share**2 * (3 - 2 * share)
