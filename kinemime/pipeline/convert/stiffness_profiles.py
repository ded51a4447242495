"""Adds a person's measured arm stiffness to a score, as a stiffness profile on each arm cue."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.calibration.stiffness.stiffness_file import Stiffness
from kinemime.common.errors import InputError
from kinemime.motion.channels import other_side
from kinemime.primitives.cue import Cue, rounded_list
from kinemime.primitives.score.score import Score

_PROFILE_STEP = 0.2  # s between the numbers of a cue's profile


def stiffen(score: Score | Path | str, stiffness: Stiffness | Path | str, *, mirror: bool = False) -> Score:
    """Gives each cue on a measured arm a `stiffness_profile`, in multiples of the person's typical stiffness.

    The score and the measurement must be on one clock. `mirror` applies each arm's stiffness to the other arm.
    """
    score = score if isinstance(score, Score) else Score.load(score)
    name = "The stiffness"
    if not isinstance(stiffness, Stiffness):
        name = str(stiffness)
        stiffness = Stiffness.load(stiffness)
    first = min(arm.time[0] for arm in stiffness.arms)
    last = max(arm.time[-1] for arm in stiffness.arms)
    if last < score.start or first > score.start + score.duration:
        raise InputError(
            f"{name}: It was measured from {first:.1f} to {last:.1f} s, but the movement runs from {score.start:.1f} "
            f"to {score.start + score.duration:.1f} s. Put the two recordings on one clock."
        )
    return replace(score, cues=tuple(_stiffened(cue, stiffness, mirror) for cue in score.cues))


def _stiffened(cue: Cue, stiffness: Stiffness, mirror: bool) -> Cue:
    sides = {(other_side(part) if mirror else part).removesuffix("_arm") for part in cue.parts if part.endswith("_arm")}
    arms = [arm for arm in stiffness.arms if arm.side in sides or (sides and arm.side == "both")]
    if cue.add or not arms:
        return cue
    time = np.linspace(cue.whole.start, cue.whole.end, int(cue.whole.duration / _PROFILE_STEP) + 2)
    profile = rounded_list(np.mean([arm.multiples(stiffness.usual, time) for arm in arms], axis=0), 2)
    parameters = {name: value for name, value in cue.parameters.items() if name != "stiffness_profile"}
    return replace(cue, parameters=parameters if set(profile) == {1} else parameters | {"stiffness_profile": profile})
