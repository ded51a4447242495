"""A performer who walks or marches gets gait cues, offline and live."""

from dataclasses import replace

import numpy as np
import pytest

from kinemime.motion.channels import HEADING, LEG, REST, ROOT
from kinemime.motion.features import extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.target import IN_STEP
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.gait import GAIT_PART
from kinemime.primitives.online.imitator import Imitator
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe


def gaits(score):
    return [cue for cue in score.cues if cue.primitive == "gait"]


def marching(lifts):
    """From the second second on, each knee rises in turn for 0.7 s, by its share in `lifts`."""
    time = np.arange(0, 3 + 0.7 * len(lifts), 1 / 30)
    values = np.tile(REST, (len(time), 1))
    for step, share in enumerate(lifts):
        bend = share * np.sin(np.pi * np.clip((time - 1) / 0.7 - step, 0, 1)) ** 2
        values[:, LEG[step % 2]] += bend
        values[:, LEG[step % 2] + 2] -= 1.5 * bend
    return mannequin_motion(time, values)


def test_a_walk_gives_back_its_speed_and_turn_and_its_path_is_kept(tmp_path):
    asked = Score(8, 30, (Cue(1, 7, GAIT_PART, "gait", {"speed": 0.6, "turn": 0.2, "frequency": 2}),))
    walk = mannequin_motion(asked.times(), play(asked, asked.times()).values)
    transcribe(walk).save(tmp_path / "a.score.json")
    score = Score.load(tmp_path / "a.score.json")
    assert gaits(score)[0].start == pytest.approx(1.2, abs=0.5) and gaits(score)[-1].end == pytest.approx(7, abs=0.5)
    for name, value in asked.cues[0].parameters.items():
        assert [cue.parameters[name] for cue in gaits(score)] == pytest.approx([value] * 2, rel=0.15)
    target, root = play(score, walk.time), slice(ROOT, HEADING + 1)
    assert np.abs(target.values - extract_features(walk).values)[:, root].max() < 0.07
    assert (target.gait[60:180] == IN_STEP).all() and not target.gait[:20].any()
    np.testing.assert_allclose(np.gradient(target.values, walk.time, axis=0)[:, root], target.rates[:, root], atol=0.1)
    # The cues carry the travel: without them it stays about where it is.
    still = replace(score, cues=tuple(cue for cue in score.cues if cue.primitive != "gait"))
    assert np.ptp(play(still, walk.time).values[:, ROOT]) < 0.15 * np.ptp(target.values[:, ROOT])


def test_marching_is_a_gait_on_the_spot_and_one_knee_alone_is_none():
    (cue,) = gaits(transcribe(marching([1] * 6)))
    assert cue.parameters["speed"] < 0.02 and cue.parameters["frequency"] == pytest.approx(1 / 0.7, rel=0.05)
    assert not gaits(transcribe(marching([1, 0] * 4))) and not gaits(transcribe(marching([1, 1])))


@pytest.mark.parametrize("mirror", [False, True])
def test_live_the_gait_runs_from_the_third_step_until_the_steps_stop(mirror):
    imitator, times = Imitator(mirror=mirror), []
    for pose in marching([1] * 6):
        target = imitator.push(pose)
        assert bool(gaits(imitator)) == (target.gait is not None and target.gait[0] == IN_STEP)
        times += [pose.time] * len(gaits(imitator))
    assert times[0] == pytest.approx(2.55, abs=0.15) and times[-1] == pytest.approx(5.6, abs=0.2)
    assert np.diff(times).max() < 0.04


def test_real_walks_are_gaits_and_other_exercises_are_not(data):
    score = transcribe(load(data / "segments/86_01.amc"))
    rows = [line.split(",") for line in (data / "segments/86_01.labels.csv").read_text().split()[1:]]
    for start, end, label in rows:
        covered = sum(max(min(cue.end, float(end)) - max(cue.start, float(start)), 0) for cue in gaits(score))
        share = covered / (float(end) - float(start))
        assert share > 0.7 if label == "walk" else share < 0.25, (label, start)
