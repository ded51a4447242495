"""Turns one learned gesture into a Score, at another size, mirrored, repeated or by way of other points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from kinemime.primitives.learned_primitive import LearnedPrimitive, goal_knot, other_side
from kinemime.primitives.score.score import Score

FPS = 30.0
DEFAULT_CYCLES = 4
MOST_REPEATS = 1000
_LEAST_FRACTION = 0.01  # of a movement's time, between via points


@dataclass(frozen=True)
class PlayOptions:
    size: float = 1.0
    mirror: bool = False
    goal: tuple[float, float, float] | None = None  # the wrist's place from its shoulder: metres forward, left and up
    repeat: int | None = None  # by default once, or `DEFAULT_CYCLES` of a rhythm
    weights: Sequence[float] = ()  # standard deviations along its modes
    # Places like the goal for the wrist to pass through, in order. They are spread evenly over the time to the goal,
    # unless all have a fourth number in front: the fraction of the movement's time at which to pass.
    via: Sequence[Sequence[float]] = ()

    def __post_init__(self) -> None:
        if not 0.05 <= self.size <= 4:
            raise InputError(f"The size must be from 0.05 to 4 times the learned one, not {self.size:g}.")
        if self.repeat is not None and not 1 <= self.repeat <= MOST_REPEATS:
            raise InputError(f"A primitive repeats from 1 to {MOST_REPEATS:,} times, not {self.repeat}.")
        if {len(point) for point in self.via} not in (set(), {3}, {4}):
            raise InputError("Via points have three numbers each, or all have a fraction of the time before those.")
        fractions = [0, *(point[0] for point in self.via if len(point) == 4), 1]
        if not all(after - before >= _LEAST_FRACTION for before, after in pairwise(fractions)):
            raise InputError(
                f"The via points' fractions of the time must rise between 0 and 1, by {_LEAST_FRACTION:g} at least."
            )
        places = {f"Via point {number}": point[-3:] for number, point in enumerate(self.via, 1)}
        for name, place in (places | ({} if self.goal is None else {"The goal": self.goal})).items():
            if not math.hypot(*place) <= UPPER_ARM + FOREARM + 0.005:
                raise InputError(
                    f"{name} is {math.hypot(*place):.2f} m from the shoulder, and an arm reaches "
                    f"{UPPER_ARM + FOREARM:.2f} m. Give metres forward, left and up from it, such as 0.4,0,0.2."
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
    if len(options.via):
        via = _via_rows(gesture, carried, cues[0], options.via)
        cues = [replace(cue, parameters=cue.parameters | {"via": via}) for cue in cues]
    return Score(cues[-1].end, FPS, tuple(cues), primitives={name: carried})


def performed(gesture: Gesture) -> Features:
    """The features of a body that performs the gesture as learned, with its hands' shapes, and is otherwise at rest."""
    score = score_of(gesture)
    cue = score.cues[0]
    time = score.times()
    channels = channels_of(cue.part)
    values = np.tile(REST, (len(time), 1))
    for fingers in (SLICES[f"{side}_fingers"] for side in SIDES):
        values[:, fingers] = np.median(gesture.primitive.mean[:, fingers], axis=0)
    played = gesture.primitive.play(cue, State.still(REST[channels])).at(time).values
    values[:, channels] = np.where(np.isnan(played), REST[channels], played)
    return Features(time, values)


def _goal_row(gesture: Gesture, part: str, mirror: bool, goal: Sequence[float]) -> list[float | None]:
    mean = mirrored(gesture.primitive.mean) if mirror else gesture.primitive.mean
    arms = _moving_arms(gesture, mean, part)
    knot = goal_knot(np.hstack(list(arms.values())))
    return _row_reaching(goal, arms, mean.mean(axis=0) if gesture.primitive.rhythmic else mean[knot], part)


def _via_rows(
    gesture: Gesture, primitive: LearnedPrimitive, cue: Cue, points: Sequence[Sequence[float]]
) -> list[list[float | None]]:
    channels = channels_of(cue.part)
    path = primitive.play(cue, State.still(REST[channels]))
    share = (primitive.goal_time(path, cue) - cue.start) / cue.duration
    spread = share * np.arange(1, len(points) + 1) / (len(points) + 1)
    fractions = np.round([point[0] for point in points] if len(points[0]) == 4 else spread, 6)
    poses = np.full((len(points), len(REST)), np.nan)
    poses[:, channels] = path.at(cue.start + fractions * cue.duration).values
    arms = _moving_arms(gesture, mirrored(primitive.mean) if "mirror" in cue.parameters else primitive.mean, cue.part)
    rows = zip(fractions.tolist(), points, poses, strict=True)
    return [[fraction, *_row_reaching(point[-3:], arms, pose, cue.part)] for fraction, point, pose in rows]


def _moving_arms(gesture: Gesture, mean: Array, part: str) -> dict[int, Array]:
    """The (knots, 4) mean path of each side's arm that takes part."""
    arms = {side: mean[:, SLICES[f"{name}_arm"]] for side, name in enumerate(SIDES) if f"{name}_arm" in parts_of(part)}
    arms = {side: shape for side, shape in arms.items() if np.isfinite(shape).all()}
    if not arms:
        raise InputError(f"{gesture.name!r} moves no arm, so it has no goal and no via points. Leave them out.")
    return arms


def _row_reaching(wrist: Sequence[float], arms: dict[int, Array], near: Array, part: str) -> list[float | None]:
    """The busier arm puts its wrist there, and the other, if it takes part, at that place's mirror image."""
    busier = max(arms, key=lambda side: arms[side].var(axis=0).sum())
    row = np.full(len(REST), np.nan)
    for side in arms:
        own = slice(ARM[side], ARM[side] + 4)
        row[own] = _arm_reaching(np.multiply(wrist, (1, SIDE_SIGNS[busier], 1)), near[own])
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
