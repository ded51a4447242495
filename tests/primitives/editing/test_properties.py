"""What holds for every edit, on seeded choices of span and cue."""

from dataclasses import replace

import numpy as np
import pytest

from kinemime.motion.channels import HEADING, ROOT, SLICES, mirrored
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.player import play
from tests.primitives.editing.subjects import (
    AHEAD,
    ALL,
    BLEND_SECONDS,
    EXACT,
    PLACELESS,
    assert_continuous,
    assert_same,
    difference,
    saved,
    walk,
)


@pytest.fixture
def rng():
    return np.random.default_rng(17)


def span_in(score, rng):
    start = rng.uniform(0.05, 0.6) * score.duration
    return round(start, 2), round(start + rng.uniform(0.15, 0.35) * score.duration, 2)


def chosen_cues(score, rng, count=3):
    """Of those that move a limb, and can go half a second later."""
    fit = [
        index
        for index, cue in enumerate(score.cues)
        if "contacts" not in cue.part and "root" not in cue.part and cue.start < score.end - 0.8 and cue.duration > 0.2
    ]
    return rng.permutation(fit)[:count].tolist()


def assert_local(edited, score, start, end, channels=ALL, after=BLEND_SECONDS):
    assert difference(edited, score, 0, start) < EXACT
    assert difference(edited, score, end + after, score.end, channels=channels) < EXACT


def test_a_trim_plays_as_its_span_did(score, rng):
    for start, end in (span_in(score, rng), span_in(score, rng), (score.cues[-1].start, score.end)):
        trimmed = saved(score.trim(start, end))
        assert trimmed.start == 0 and trimmed.duration == pytest.approx(end - start)
        assert all(0 <= cue.start < cue.end <= trimmed.duration + 1e-9 for cue in trimmed.cues)
        assert difference(trimmed, score, 0, trimmed.end, later=start) < EXACT
        assert difference(trimmed.trim(0.05), score, 0, trimmed.end - 0.05, later=start + 0.05) < EXACT


def test_the_pieces_of_a_score_join_into_it_again(score, rng):
    start, end = span_in(score, rng)
    first, *others = (saved(score.trim(*span)) for span in ((0, start), (start, end), (end, None)))
    whole = first.join(*others)
    assert not whole.sections and len(whole.cues) == len(score.cues)
    assert difference(whole, score, 0, score.end) < EXACT


def test_mirroring_and_retiming_are_exact_and_undo_themselves(score):
    time = score.times(30)
    original = play(score, time)
    assert np.abs(mirrored(play(saved(score.mirror()), time).values) - original.values).max() < 1e-9
    assert np.abs(play(saved(score.retime(1.7)), time / 1.7).values - original.values).max() < EXACT
    assert_same(score.mirror().mirror(), score)
    assert_same(score.retime(1.6).retime(0.625), score)


def test_moves_put_back_in_order_give_the_score_back(score):
    shuffled = saved(score.arrange([3, 1, 2]))
    assert [move.name for move in shuffled.moves] == ["c", "a", "b"]
    back = shuffled.arrange([2, 3, 1])
    assert not back.sections and back.moves == score.moves
    assert difference(back, score, 0, score.end) < EXACT


def test_a_loop_repeats_the_score_from_the_place_and_heading_reached(score):
    looped = saved(score.loop(2))
    assert_continuous(looped, score)
    assert difference(looped.trim(0, score.duration), score, 0, score.end) < EXACT
    again = looped.sections[-1].start
    inside = BLEND_SECONDS, score.end
    assert difference(score, looped, *inside, later=again, channels=PLACELESS) < EXACT

    # The second time through ends as far from its start as the first, as seen from that start.
    def way(target):
        before, after = target.values
        step = complex(*(after - before)[ROOT : ROOT + 2]) * np.exp(-1j * before[HEADING])
        return [step.real, step.imag, after[HEADING] - before[HEADING]]

    assert way(play(looped, again + np.array(inside))) == pytest.approx(way(play(score, inside)), abs=EXACT)
    reached = play(score, [score.end]).values[0]
    resumed = play(looped.trim(again), [0]).values[0]
    if not looped.sections[0].bridge:
        assert resumed[HEADING] == pytest.approx(reached[HEADING], abs=EXACT)
        assert np.linalg.norm((resumed - reached)[ROOT : ROOT + 2]) < 0.5  # a foot may keep its place instead


def test_an_added_cue_takes_effect_in_its_span_alone_and_can_be_deleted(score, rng):
    start, end = span_in(score, rng)
    cue = Cue(start, end, "right_arm", "reach", {"to": AHEAD})
    edited = saved(score.add_cue(cue))
    assert play(edited, [end]).values[0, SLICES["right_arm"]] == pytest.approx(AHEAD, abs=EXACT)
    assert_continuous(edited, score)
    index = next(index for index, each in enumerate(edited.cues) if each.parameters == cue.parameters)
    assert_local(edited, score, start, end)
    assert difference(edited, score, 0, score.end, channels=np.setdiff1d(ALL, channels_of("right_arm"))) < EXACT
    assert difference(edited.delete_cue(index), score, 0, score.end) < EXACT


def test_a_placed_walk_takes_over_and_hands_back(score, rng):
    start, _ = span_in(score, rng)
    score = replace(score, cues=tuple(cue for cue in score.cues if not (cue.add and "legs" in cue.part)))
    edited = saved(score.place(walk(2), start))
    assert_continuous(edited, score)
    legs = channels_of("legs")
    assert difference(walk(2), edited, 0.85, 1.15, later=start, channels=legs) < EXACT
    assert difference(edited, score, 0, start - BLEND_SECONDS) < EXACT
    assert difference(edited, score, 0, score.end, channels=channels_of("arms+head")) < EXACT
    assert difference(edited, score, start + 2 + BLEND_SECONDS, score.end, channels=PLACELESS) < EXACT


def test_a_cue_that_is_moved_away_and_back_gives_the_score_back(score, rng):
    for index in chosen_cues(score, rng):
        edited = score
        cue = score.cues[index]
        for step in (*range(1, 8), *range(6, -1, -1)):
            edited = edited.move_cue(index, cue.start + 0.1 * step)
        assert difference(edited, score, 0, score.end) < EXACT


def test_an_edit_of_a_cue_is_local_and_can_be_undone(score, rng):
    for index in chosen_cues(score, rng):
        cue = score.cues[index]
        later = [each for each in score.cues if each.start >= cue.end - 0.05 and set(each.parts) & set(cue.parts)]
        # A part stays where an edit leaves it until its next cue, which blends in.
        until = max([cue.end, *(each.end for each in later[:1])]) if later else score.end
        middle = round(cue.start + cue.duration / 2, 3)
        shortened = saved(score.trim_cue(index, end=middle))
        assert_local(shortened, score, middle, until)
        assert difference(shortened.trim_cue(index, end=cue.end), score, 0, score.end) < EXACT
        deleted = saved(score.delete_cue(index))
        assert_local(deleted, score, cue.start, until)
        assert_continuous(deleted, score)
        stiff = score.set_stiffness(index, 2)
        assert difference(stiff, score, 0, score.end) < EXACT
        assert_same(stiff.set_stiffness(index, 1), score)


def test_a_stance_begins_and_ends_at_rest_and_leaves_the_movement_alone(score):
    framed = saved(score.with_stance())
    assert_continuous(framed, score)
    assert not play(framed, [framed.start, framed.end]).presence.any()
    assert difference(score, framed, BLEND_SECONDS, score.end - BLEND_SECONDS) < EXACT
    assert difference(score, framed, 0, score.end, channels=channels_of("arms+trunk+head")) < EXACT
    assert framed.moves == score.moves
