"""Edits of scores that were edited already, and of scores from different takes."""

import json
from dataclasses import replace

import numpy as np
import pytest

import kinemime
from kinemime import Cue, Move, Score
from kinemime.motion.channels import SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.primitives.player import play
from tests.movements import performed, wandering, waving
from tests.primitives.editing.subjects import AHEAD, EXACT, difference, saved, seen_walking, walk, with_moves

NOD = {"start": 1, "end": 1.5, "part": "head", "primitive": "reach", "parameters": {"to": [0, 0.5, 0]}}


@pytest.fixture(scope="module")
def dance():
    return with_moves(kinemime.transcribe(performed(*wandering(2, 5))))


@pytest.fixture(scope="module")
def wave():
    return kinemime.transcribe(performed(*waving(5)))


def names(score):
    return [move.name for move in score.moves]


@pytest.mark.parametrize("part", ["head", "left_arm"])
def test_a_cue_that_is_added_after_all_others_lets_go(part):
    score = Score(5, 30, (Cue(0, 0.5, "head", "posture", {"pose": [0, 0, 0.3]}),))
    goal = AHEAD if part == "left_arm" else [0, 0.5, 0]
    for edited in (score.add_cue(Cue(1, 2, part, "reach", {"to": goal})), score.set_pose(2, part, goal)):
        assert play(saved(edited), [2]).values[0, SLICES[part]] == pytest.approx(goal)
        assert difference(saved(edited), score, 3, 5) < 1e-9


def test_a_cue_that_is_written_into_a_hold_lets_go():
    held = Cue(0, 0.8, "head", "posture", {"pose": [0, 0, 0.3]})  # the hold lasts on, through the next move
    score = Score(5, 30, (held,), moves=(Move(0, 0.8, "one"), Move(0.8, 5, "two")))
    content = json.loads(score.to_text())
    edited = saved(Score.from_json(content | {"cues": [*content["cues"], NOD]}))
    assert play(edited, [1.5]).values[0, SLICES["head"]] == pytest.approx([0, 0.5, 0])
    assert difference(edited, score, 2.5, 5) < 1e-9


@pytest.mark.parametrize("edit", ["added", "offset", "dragged"])
def test_moves_go_back_in_order_after_an_edit_across_their_border(dance, edit):
    border = dance.moves[1].start
    arm = next(i for i, cue in enumerate(dance.cues) if cue.part == "right_arm" and cue.end > border + 0.3)
    sway = {"frequency": 1, "amplitude": [0.3, 0, 0]}
    score = {
        "added": lambda: dance.add_cue(Cue(border - 0.4, border + 0.4, "right_arm", "reach", {"to": AHEAD})),
        "offset": lambda: dance.add_cue(Cue(border - 0.7, border + 0.4, "trunk", "oscillation", sway, add=True)),
        "dragged": lambda: dance.move_cue(arm, dance.cues[arm].start + 0.5),
    }[edit]()
    order = [1, 3, 2]
    if edit == "dragged":
        border = dance.cues[arm].start
        score = replace(score, moves=(Move(0, border, "before"), Move(border, score.end, "after")))
        order = [2, 1]
    back = saved(score.arrange(order)).arrange(order)
    assert not back.sections and len(back.cues) == len(score.cues)
    assert difference(back, score, 0, score.end) < EXACT


def test_a_walk_rejoins_wherever_its_clock_has_put_it():
    lead = 0.10004  # the times of a cue's two pieces then round differently
    score = seen_walking()
    border = max(cue.start for cue in score.cues if cue.add)
    whole = score.trim(lead, border).join(score.trim(border))
    assert not whole.sections and difference(whole, score, 0, whole.end, later=lead) < EXACT


def test_different_moves_of_two_takes_get_different_names(dance, wave):
    one, other = (replace(score, moves=(Move(0, score.end, "move_1"),)) for score in (dance, wave))
    joined = one.join(other, one.mirror(), other.trim(1, 3))
    assert names(joined) == ["move_1", "move_2", "move_1", "move_2"]


def test_a_joined_score_with_no_moves_survives_an_arrangement(dance):
    joined = dance.join(walk(2))
    assert names(joined) == ["a", "b", "c", "move_1"]
    assert any(cue.primitive == "gait" for cue in joined.delete_move(1).cues)


@pytest.mark.parametrize("is_kick_first", [True, False])
def test_a_kick_that_is_joined_to_standing_keeps_its_foot_above_the_floor(is_kick_first):
    def standing(contacts, *others):
        poses = {"root": [0, 0, 1, 0, 0, 0], "legs": [0, 0, 0, 0], "foot_contacts": contacts}
        return Score(2, 30, (*(Cue(0, 2, part, "posture", {"pose": pose}) for part, pose in poses.items()), *others))

    high = [1.6, 0, 0, 0]
    if is_kick_first:
        kick = Cue(1.75, 2, "right_leg", "reach", {"to": high})
        joined = standing([1, 0], kick).join(standing([1, 1]))
    else:
        kick = Cue(0, 0.25, "right_leg", "reach", {"from": high, "to": [0, 0, 0, 0]})
        joined = standing([1, 1]).join(standing([1, 0], kick))
    time = joined.times(100)
    heights = mannequin_motion(time, play(joined, time).values).path("right_ankle")[:, 2]
    assert heights.max() > 0.7 and heights.min() > heights[0] - 0.01


def test_what_is_placed_past_the_end_lies_in_the_last_move(dance):
    placed = saved(dance.place(walk(2), 4))
    assert placed.moves[-1].end == placed.end == 6


@pytest.mark.parametrize("edit", ["added", "changed"])
def test_an_edit_of_a_loops_bridge_survives_an_arrangement(wave, edit):
    looped = wave.trim(0, 4.3).loop(2)
    bridge, resumed = (section.start for section in looped.sections)
    assert looped.arrange([2, 1]).duration == pytest.approx(looped.duration, abs=0.01)
    if edit == "added":
        edited = looped.add_cue(Cue(bridge + 0.01, resumed - 0.01, "head", "reach", {"to": [0, 0.5, 0]}))
    else:
        index = next(i for i, cue in enumerate(looped.cues) if cue.part == "head" and cue.start == bridge)
        edited = looped.set_parameters(index, {"pose": [0, 0.5, 0]})
    arranged = saved(edited.arrange([2, 1])).arrange([2, 1])
    nods = [play(each, each.times(100)).values[:, SLICES["head"]][:, 1].max() for each in (edited, arranged)]
    assert nods[0] > 0.3 and nods[1] == pytest.approx(nods[0], abs=0.05)


@pytest.mark.parametrize(("earlier", "later"), [(("05_20", 5.82), ("05_06", 1.18)), (("05_02", 2), ("05_06", 1.55))])
def test_a_join_into_a_cartwheel_neither_drags_a_foot_nor_sinks_the_hips(data, earlier, later):
    pieces = [
        kinemime.transcribe(kinemime.load(data / f"mocap/cmu/{name}.amc").between(start, start + 2.5))
        for name, start in (earlier, later)
    ]

    def slide_and_heights(score):
        values = play(score, score.times(100)).values
        figure = mannequin_motion(score.times(100), values)
        ankles = np.stack([figure.path(f"{side}_ankle") for side in ("left", "right")], axis=1)
        steps = np.linalg.norm(np.diff(ankles[..., :2], axis=0), axis=-1)
        return steps[values[1:, SLICES["foot_contacts"]] > 0.5].sum(), ankles[..., 2].min(), values[:, 2].min()

    slides, ankles, hips = np.transpose([*map(slide_and_heights, pieces)])
    slide, ankle, hip = slide_and_heights(pieces[0].join(pieces[1]))
    assert slide < slides.sum() + 0.03 and ankle > ankles.min() - 0.015 and hip > hips.min() - 0.1
