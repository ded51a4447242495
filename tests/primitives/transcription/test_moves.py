import csv
from dataclasses import replace

import numpy as np
import pytest

from kinemime.motion.channels import REST, SLICES, mirrored
from kinemime.motion.features import Features, extract_features
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.primitives.learned.library import Library
from kinemime.primitives.player import play
from kinemime.primitives.recognition.moves import find_moves
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription import transcribe as transcribing
from kinemime.primitives.transcription.transcribe import transcribe, transcribe_features
from tests.gestures import gesture as shown
from tests.gestures import one_after_another
from tests.movements import RAISED, performed, smooth_step, standing, wandering, waving

AHEAD = (1.57, 0, 0, 0)
OVERHEAD = (0.2, 1.3, 0, 0.3)
ACROSS = (1.0, -1.0, 1.8, -0.7)
ON_HIP = (-0.6, -0.7, 0.6, -1.4)


def gesture(part, pose, seconds=2.4):
    """Out to a pose and back, with a short rest on either side."""
    time, values = standing(seconds)
    out = smooth_step(time, 0.4, seconds / 2) - smooth_step(time, seconds / 2, seconds - 0.4)
    values[:, SLICES[part]] += np.outer(out, pose - REST[SLICES[part]])
    return values


def dance(*poses, beat=0.45):
    """The arms go to each pose in turn, a beat each."""
    time, values = standing(2 * beat * len(poses))
    for turn, part in enumerate(("right_arm", "left_arm")):
        for step, pose in enumerate(poses):
            share = smooth_step(time, (2 * step + turn) * beat, (2 * step + turn + 1) * beat)[:, None]
            values[:, SLICES[part]] += share * (pose - values[-1, SLICES[part]])
    return Features(time, values)


def in_turn(*tables):
    values = np.vstack(tables)
    return Features(np.arange(len(values)) / 30, values)


def pattern(moves):
    names = [move.name for move in moves]
    return "".join(
        "-" if name == "still" else "abcdefghijklmnop"[list(dict.fromkeys(names)).index(name)] for name in names
    )


def assert_cut_at_borders(score):
    assert score.moves[0].start == score.start and score.moves[-1].end == pytest.approx(score.start + score.duration)
    assert [move.end for move in score.moves[:-1]] == [move.start for move in score.moves[1:]]
    for move in score.moves[1:]:
        assert not [cue for cue in score.cues if cue.start + 1e-3 < move.start < cue.end - 1e-3]


def test_a_gesture_that_returns_in_a_mirror_has_its_first_name():
    point, bow, lift = gesture("right_arm", AHEAD), gesture("trunk", (0, 0.8, 0)), gesture("right_arm", OVERHEAD)
    moves = find_moves(in_turn(point, bow, mirrored(gesture("right_arm", AHEAD, 3)), lift, bow, point))
    assert pattern(moves) == "abacba"
    assert [move.mirrored for move in moves] == [False, False, True, False, False, False]
    assert [move.start for move in moves] == pytest.approx([0, 2.4, 4.9, 7.9, 10.3, 12.8], abs=0.4)


def test_a_dance_is_cut_into_its_steps_however_often_it_is_danced():
    moves = find_moves(dance(*[AHEAD, ACROSS, OVERHEAD, ON_HIP, RAISED, REST[SLICES["left_arm"]]] * 3))
    assert pattern(moves) == "abcdef" * 3
    assert [move.start for move in moves] == pytest.approx(0.9 * np.arange(18), abs=0.1)


def test_a_step_keeps_its_name_when_it_comes_from_another_pose():
    assert pattern(find_moves(dance(AHEAD, ACROSS, OVERHEAD, ON_HIP, RAISED, ACROSS, AHEAD))) == "abcdeba"


@pytest.mark.parametrize("frequency", [0.2, 0.5, 1.5, 3.0])
def test_a_run_of_one_movement_is_one_move(frequency):
    assert len(find_moves(Features(*waving(40, frequency)))) == 1


def test_a_long_rest_is_a_move_of_its_own():
    point = gesture("right_arm", AHEAD)
    assert pattern(find_moves(in_turn(point, standing(5)[1], point))) == "a-a"
    assert pattern(find_moves(Features(*standing(5)))) == "-"


def test_moves_take_a_librarys_names_and_its_cues_stay_within_them(library):
    salute = shown("salute", 7)
    unknown = Features(np.arange(72) / 30, gesture("trunk", (0, 0.8, 0)))
    take = one_after_another(
        salute, unknown, shown("sweep", 8), Features(salute.time, mirrored(salute.values)), unknown
    )
    score = transcribe_features(take, library=library)
    named = [(move.name, move.mirrored) for move in score.moves]
    assert named == [("salute", False), ("move_1", False), ("sweep", False), ("salute", True), ("move_1", False)]
    assert {"salute", "sweep"} & {cue.primitive for cue in score.cues}
    assert_cut_at_borders(score)


@pytest.mark.parametrize("fps", [10, 30, 100])
def test_cues_are_cut_where_moves_meet(fps):
    score = transcribe(performed(*wandering(2, seconds=14, fps=fps)))
    assert len(score.moves) > 2
    assert_cut_at_borders(score)


def test_cutting_the_cues_of_an_unseen_part_leaves_its_movement_as_it_was(monkeypatch):
    features = dance(AHEAD, ACROSS, OVERHEAD, ON_HIP, RAISED, AHEAD, ON_HIP, ACROSS, AHEAD)
    features.values[:, SLICES["head"]] = (0.1, 0.4, np.nan)
    features.values[20:200, SLICES["head"]] = np.nan
    cut = transcribe_features(features)
    assert_cut_at_borders(cut)
    monkeypatch.setattr(transcribing, "with_unseen_cues_cut", lambda score: score)
    whole = transcribe_features(features)
    assert len(whole.cues) < len(cut.cues) - 3
    assert play(cut, features.time).values == pytest.approx(play(whole, features.time).values, abs=1e-3)


def test_a_score_file_has_short_lines_and_reads_back_the_same(tmp_path):
    score = transcribe(performed(*wandering(0, size=0.6)), tolerance_degrees=1)
    profiled = replace(score.cues[0], parameters=score.cues[0].parameters | {"stiffness_profile": [1.125] * 200})
    score = replace(score, cues=(profiled, *score.cues[1:]))
    score.save(tmp_path / "take.score.json")
    assert max(map(len, score.to_text().splitlines())) <= 160
    assert Score.load(tmp_path / "take.score.json") == score


def test_the_real_macarena_reads_as_its_steps(data):
    score = transcribe(load(data / "mocap/cmu/143_35.amc"))
    assert_cut_at_borders(score)
    # Arms out, palms up, shoulders, head, hips, a jump, and all again but the jump. The arms then go out from the hips,
    # and the last step runs on into letting them down.
    assert pattern(score.moves) == "abcdefabcdg"
    assert [move.start for move in score.moves[1:8]] == pytest.approx([1.2, 2, 2.7, 3.4, 4.2, 5.4, 6.3], abs=0.15)


def test_the_starter_names_the_real_macarenas_steps_in_both_rounds(data):
    moves = transcribe(load(data / "mocap/cmu/143_35.amc"), library=Library.load("starter")).moves
    seen = {"arms_out": (0.9, 5.9), "shoulders": (2.3, 7.4), "head": (3.0, 8.2)}
    for step, times in seen.items():
        named = [move for move in moves if move.name == f"macarena_{step}"]
        assert [move.start < time < move.end for move, time in zip(named, times, strict=True)] == [True, True]
    assert 10 <= len(moves) <= 14


def test_a_name_does_not_run_on_into_the_next_exercise(data):
    moves = transcribe(load(data / "segments/13_30.amc"), library=Library.load("starter")).moves
    assert [move.name for move in moves] == ["jumping_jack_arms", "twist", "move_1", "move_2", "move_3"]


def test_a_real_exercise_take_reads_as_its_exercises(data):
    moves = find_moves(extract_features(load(data / "segments/13_30.amc")))
    published = csv.DictReader((data / "segments/13_30.labels.csv").read_text("utf-8").splitlines())
    assert [move.start for move in moves] == pytest.approx([float(row["start"]) for row in published], abs=0.5)
    assert pattern(moves) == "abcde"
