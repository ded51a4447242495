"""Edits that change every cue alike: shifting in time, retiming and mirroring."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.motion.channels import CHANNELS, mirrored, other_side
from kinemime.primitives.cue import Cue, channels_of, with_mirror_toggled
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.score.score import Score

MIN_SPEED = 0.01
MAX_SPEED = 100.0
_CUT_SECONDS = ("head", "tail", "ease", "release")
_CUT_RATES = ("from_rate", "ease_rate", "to_rate")
_NOT_BY_CHANNEL = ("stiffness_profile", "weights", "timing", "travel")
_UNSIGNED = ("phase", "presence")  # by channel, but the same in a mirror


def tidy(number: float) -> float:
    """Without the rounding errors of arithmetic, so that an edit and its inverse give the same numbers back."""
    short = round(float(number), 4)
    return (short if abs(short - number) < 1e-6 else round(float(number), 9)) + 0.0


def moved(cue: Cue, seconds: float) -> Cue:
    return replace(cue, start=tidy(cue.start + seconds), end=tidy(cue.end + seconds))


def starting_at(score: Score, start: float) -> Score:
    """The same score on a clock that reads `start` seconds when it begins."""
    return _on_clock(score, lambda time: tidy(time - score.start + start))


def retime(score: Score, speed: float) -> Score:
    if not MIN_SPEED <= speed <= MAX_SPEED:
        raise InputError(f"The speed must be from {MIN_SPEED:g} to {MAX_SPEED:g} times the score's own, not {speed:g}.")
    scaled = _on_clock(score, lambda time: tidy(score.start + (time - score.start) / speed))
    return replace(
        scaled,
        duration=tidy(score.duration / speed),
        cues=tuple(_quickened(cue, speed) for cue in scaled.cues),
        sections=tuple(replace(section, pause=tidy(section.pause / speed)) for section in scaled.sections),
    ).checked(f"At {speed:g} times its speed")


def mirror(score: Score) -> Score:
    return replace(
        score,
        cues=tuple(map(_mirrored, score.cues)),
        moves=tuple(replace(move, mirrored=not move.mirrored) for move in score.moves),
        sections=tuple(replace(section, place=_mirrored_place(*section.place)) for section in score.sections),
    )


def _on_clock(score: Score, clock: Callable[[float], float]) -> Score:
    return replace(
        score,
        start=clock(score.start),
        cues=tuple(replace(cue, start=clock(cue.start), end=clock(cue.end)) for cue in score.cues),
        moves=tuple(replace(move, start=clock(move.start), end=clock(move.end)) for move in score.moves),
        sections=tuple(replace(section, start=clock(section.start)) for section in score.sections),
    )


def _quickened(cue: Cue, speed: float) -> Cue:
    rates = INNATE[cue.primitive].per_second if cue.primitive in INNATE else ("frequency",)
    parameters = _scaled({"tempo": 1.0} | cue.parameters, {"ease": 1 / speed} | dict.fromkeys(("tempo", *rates), speed))
    tempo = parameters.pop("tempo")
    cut = _scaled(cue.cut, dict.fromkeys(_CUT_SECONDS, 1 / speed) | dict.fromkeys(_CUT_RATES, speed))
    return replace(cue, parameters=parameters if tempo == 1 else parameters | {"tempo": tempo}, cut=cut)


def _scaled(fields: dict[str, Any], factors: dict[str, float]) -> dict[str, Any]:
    def times(value: Any, factor: float) -> Any:
        return [times(each, factor) for each in value] if isinstance(value, list) else value and tidy(value * factor)

    return {name: times(value, factors[name]) if name in factors else value for name, value in fields.items()}


def _mirrored_place(x: float, y: float, heading: float) -> tuple[float, float, float]:
    return x, 0 - y, 0 - heading


def _mirrored(cue: Cue) -> Cue:
    part = "+".join(map(other_side, cue.part.split("+")))
    # Each of the new part's channels comes from this one of the old part's, counted from 1, with this sign.
    numbered = np.zeros(len(CHANNELS))
    numbered[channels_of(cue.part)] = 1 + np.arange(len(channels_of(cue.part)))
    sources = mirrored(numbered)[channels_of(part)].astype(int).tolist()
    is_learned = cue.primitive not in INNATE

    def swapped(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: swapped(inner, each) for inner, each in value.items()}
        if not isinstance(value, list) or not value or name in _NOT_BY_CHANNEL or (name == "phase" and is_learned):
            return value
        if isinstance(value[0], list | dict):
            return [swapped(name, each) for each in value]
        lead = len(value) - len(sources)
        if lead < 0 or (name == "drift" and lead < 2):  # one side's numbers, for both
            return value
        row = [value[lead + abs(source) - 1] for source in sources]
        is_flipped = [source < 0 and name not in _UNSIGNED for source in sources]
        return value[:lead] + [
            0 - each if flips and each else each for each, flips in zip(row, is_flipped, strict=True)
        ]

    scalars = with_mirror_toggled(cue.parameters) if is_learned else INNATE[cue.primitive].mirrored_scalars(cue)
    cut = swapped("", cue.cut) | ({"travel": [*_mirrored_place(*cue.cut["travel"])]} if "travel" in cue.cut else {})
    return replace(cue, part=part, parameters=swapped("", scalars), cut=cut)
