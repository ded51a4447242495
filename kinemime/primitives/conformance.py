"""What every primitive must do, as checks that anyone can run on theirs."""

import copy
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kinemime.common.conformance import NonconformanceError, require
from kinemime.common.errors import InputError
from kinemime.motion.channels import CHANNELS, FOOT_CONTACTS, REST
from kinemime.motion.target import Target
from kinemime.primitives.cubic_path import State
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate.reach import Reach
from kinemime.primitives.learned_primitive import LearnedPrimitive
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

_FPS = 2000
_MARGIN = 1.5  # s, before and after the cue


@dataclass(frozen=True)
class Subject:
    cue: Cue  # a typical one, of a few seconds
    primitives: Mapping[str, LearnedPrimitive] = field(default_factory=dict)  # the learned one that it names, if any

    def score(self, *others: Cue, later: float = 0.0) -> Score:
        cue = replace(self.cue, start=self.cue.start + later, end=self.cue.end + later)
        return Score(cue.duration + 2 * _MARGIN, _FPS, (cue, *others), cue.start - _MARGIN, self.primitives)


Check = Callable[[Subject], None]


def plays_a_path_within_its_cue(subject: Subject) -> None:
    cue = copy.deepcopy(subject.cue)
    rest = REST[channels_of(subject.cue.part)]
    entry = State.still(rest.copy())
    time, values, rates = subject.score().primitive_of(cue).play(cue, entry)
    require(cue == subject.cue and np.array_equal(entry.value, rest), "playing changes its cue or the entry state")
    require(np.isclose(time[0], cue.start) and time[-1] < cue.end + 1e-9, "its path does not lie within the cue")
    require((np.diff(time) > 0).all(), "its knots' times do not rise")
    require(
        values.shape == rates.shape == (len(time), len(rest)), "its path lacks a column for each channel of the part"
    )
    require(
        np.isfinite((values + rates)[:, ~np.isnan(values[0])]).all(), "a channel that it holds is not always a number"
    )


def moves_only_its_own_part(subject: Subject) -> None:
    target = _played(subject.score())
    others = np.delete(np.arange(len(CHANNELS)), channels_of(subject.cue.part))
    require(target.presence.any(), "it holds no channel")
    require(np.allclose(target.values[:, others], REST[others]), "it moves another part")


def blends_with_its_neighbours_without_a_jump(subject: Subject) -> None:
    cue = subject.cue
    away = {"to": (REST[channels_of(subject.cue.part)] + 0.3).tolist()}
    # One reach is under way when it starts, and another cuts it short.
    before = Cue(cue.start - 1, cue.start + 0.3, cue.part, Reach.name, away)
    after = Cue(cue.end - cue.duration / 3, cue.end + 0.5, cue.part, Reach.name, away)
    for score in (subject.score(), subject.score(before, after)):
        target = _played(score)
        values, rates = (each[:, :FOOT_CONTACTS] for each in (target.values, target.rates))
        steps = np.diff(values, axis=0) * _FPS
        scale = 1 + np.abs(rates).max()
        require(np.abs(steps - (rates[1:] + rates[:-1]) / 2).max() < 0.02 * scale, "its position jumps")
        require(np.abs(np.diff(rates, axis=0)).max() < 0.1 * scale, "its velocity jumps")
        require(not rates[-1].any(), "it is still moving after its end")


def has_rates_that_fit_its_values(subject: Subject) -> None:
    rest = REST[channels_of(subject.cue.part)]
    time, values, rates = subject.score().primitive_of(subject.cue).play(subject.cue, State.still(rest))
    if len(time) > 10:  # between fewer knots, any rates make a sound path
        moving = channels_of(subject.cue.part) < FOOT_CONTACTS
        slopes = (np.diff(values, axis=0) / np.diff(time)[:, None])[:, moving]
        off = slopes - (rates[1:] + rates[:-1])[:, moving] / 2
        require(
            np.nansum(off**2) <= 0.05 * np.nansum(slopes**2) + 1e-9, "its rates are not its values' own, per second"
        )


def steps_as_it_plays_whole(subject: Subject) -> None:
    score = subject.score()
    whole = _played(score)
    for frame in np.linspace(0, len(whole.time) - 1, 12).astype(int):
        alone = play(score, whole.time[frame : frame + 1])
        require(np.allclose(alone.values[0], whole.values[frame]), "a moment played alone differs from the whole")


def plays_the_same_at_any_time(subject: Subject) -> None:
    now = _played(subject.score())
    later = _played(subject.score(later=1000.37))
    require(np.allclose(now.values, later.values, atol=1e-4), "it depends on when its cue starts")


def survives_a_score_file(subject: Subject) -> None:
    try:
        reread = Score.from_json(json.loads(subject.score().to_text()))
    except InputError as error:
        raise NonconformanceError(f"a score file refuses it: {error}") from None
    same = np.allclose(_played(reread).values, _played(subject.score()).values, atol=2e-3)
    require(same, "it plays differently once saved")


CHECKS: tuple[Check, ...] = (
    plays_a_path_within_its_cue,
    has_rates_that_fit_its_values,
    moves_only_its_own_part,
    blends_with_its_neighbours_without_a_jump,
    steps_as_it_plays_whole,
    plays_the_same_at_any_time,
    survives_a_score_file,
)


def _played(score: Score) -> Target:
    return play(score, score.times())
