"""Turns one learned gesture into a Score, at another size, mirrored, repeated or towards another goal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.channels import ARM, REST, SIDE_SIGNS, SLICES, mirrored
from kinemime.motion.features import Features
from kinemime.motion.mannequin import FOREARM, UPPER_ARM, mannequin_motion
from kinemime.primitives.cubic_path import State
from kinemime.primitives.cue import Cue, channels_of, nan_as_null, parts_of, rounded_list
from kinemime.primitives.innate.registry import cue_name
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned_primitive import goal_knot, other_side
from kinemime.primitives.score.score import Score

FPS = 30.0
DEFAULT_CYCLES = 4
MOST_REPEATS = 1000


@dataclass(frozen=True)
class PlayOptions:
    size: float = 1.0
    mirror: bool = False
    goal: tuple[float, float, float] | None = None  # the wrist's place from its shoulder: metres forward, left and up
    repeat: int | None = None  # by default once, or `DEFAULT_CYCLES` of a rhythm
    weights: Sequence[float] = ()  # standard deviations along its modes

    def __post_init__(self) -> None:
        if not 0.05 <= self.size <= 4:
            raise InputError(f"The size must be from 0.05 to 4 times the learned one, not {self.size:g}.")
        if self.repeat is not None and not 1 <= self.repeat <= MOST_REPEATS:
            raise InputError(f"A primitive repeats from 1 to {MOST_REPEATS:,} times, not {self.repeat}.")
        if self.goal is not None and not math.hypot(*self.goal) <= UPPER_ARM + FOREARM + 0.005:
            raise InputError(
                f"The goal is {math.hypot(*self.goal):.2f} m from the shoulder, and an arm reaches "
                f"{UPPER_ARM + FOREARM:.2f} m. Give metres forward, left and up from the shoulder, such as 0.4,0,0.2."
            )


AS_LEARNED = PlayOptions()


def score_of(gesture: Gesture, options: PlayOptions = AS_LEARNED) -> Score:
    """A score that performs the gesture, and opens in its first pose."""
    primitive = gesture.primitive
    name = cue_name(gesture.name)
    part = "+".join(gesture.parts)
    part = other_side(part) if options.mirror else part
    parameters: dict[str, Any] = {"mirror": True} if options.mirror else {}
    parameters |= {"size": options.size} if options.size != 1 else {}
    parameters |= {"weights": list(options.weights)} if len(options.weights) else {}
    if options.goal is not None:
        parameters["goal"] = _goal_row(gesture, part, options.mirror, options.goal)
    seconds = primitive.duration
    if primitive.rhythmic:
        cycles = options.repeat or DEFAULT_CYCLES
        cues = [Cue(0.0, round(cycles * seconds, 4), part, name, {"phase": [0, cycles], **parameters})]
    else:
        ends = np.round(seconds * np.arange((options.repeat or 1) + 1), 4).tolist()
        cues = [Cue(start, end, part, name, parameters) for start, end in pairwise(ends)]
    carried = primitive.only(gesture.parts, len(options.weights))
    return Score(cues[-1].end, FPS, tuple(cues), primitives={name: carried})


def performed(gesture: Gesture) -> Features:
    """The features of a body that performs the gesture as learned, and is otherwise at rest."""
    score = score_of(gesture)
    cue = score.cues[0]
    time = score.times()
    channels = channels_of(cue.part)
    values = np.tile(REST, (len(time), 1))
    played = gesture.primitive.play(cue, State.still(REST[channels])).at(time).values
    values[:, channels] = np.where(np.isnan(played), REST[channels], played)
    return Features(time, values)


def _goal_row(gesture: Gesture, part: str, mirror: bool, goal: tuple[float, float, float]) -> list[float | None]:
    """The busier arm goes to the goal, and the other, if it takes part, to the goal's mirror image."""
    mean = mirrored(gesture.primitive.mean) if mirror else gesture.primitive.mean
    arms = {side: mean[:, SLICES[f"{name}_arm"]] for side, name in enumerate(SIDES) if f"{name}_arm" in parts_of(part)}
    arms = {side: shape for side, shape in arms.items() if np.isfinite(shape).all()}
    if not arms:
        raise InputError(f"{gesture.name!r} moves no arm, so it has no goal. Leave the goal out.")
    busier = max(arms, key=lambda side: arms[side].var(axis=0).sum())
    row = np.full(len(REST), np.nan)
    knot = goal_knot(np.hstack(list(arms.values())))
    for side, shape in arms.items():
        learned = shape.mean(axis=0) if gesture.primitive.rhythmic else shape[knot]
        row[ARM[side] : ARM[side] + 4] = _arm_reaching(np.multiply(goal, (1, SIDE_SIGNS[busier], 1)), learned)
    return nan_as_null(rounded_list(row[channels_of(part)], 4))


def _arm_reaching(wrist: Array, learned: Array) -> Array:
    """The left arm's channels, near `learned`, that put its wrist there: damped least squares on the mannequin."""
    arm = learned.copy()
    step = 1e-4
    for damping in np.geomspace(3e-2, 1e-5, 60):
        values = np.tile(REST, (5, 1))
        values[:, SLICES["left_arm"]] = arm + step * np.eye(5, 4, -1)
        mannequin = mannequin_motion(np.arange(5.0), values)
        places = mannequin.path("left_wrist") - mannequin.path("left_shoulder")
        jacobian = (places[1:] - places[0]).T / step
        move = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + damping * np.eye(3), wrist - places[0])
        arm += move * min(1.0, 0.2 / max(float(np.linalg.norm(move)), 1e-9))
    return arm
