import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import find_peaks

from kinemime import Cue, InputError, Library, Score, teach
from kinemime.motion.channels import mirrored
from kinemime.motion.features import Features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.primitives.learned.performing import PlayOptions, score_of
from kinemime.primitives.player import play
from kinemime.primitives.transcription.transcribe import transcribe_features
from tests.gestures import DOWN, RIGHT, gesture, learned, one_after_another, resting, smoothstep


def played(score, fps=200):
    return play(score, score.times(fps))


def wrist(target, side="right"):
    figure = mannequin_motion(target.time, target.values)
    return figure.path(f"{side}_wrist") - figure.path(f"{side}_shoulder")


@pytest.mark.parametrize("tempo", [0.5, 1, 1.7])
def test_five_cycles_of_waving_play_as_fifty_with_no_seam(tempo):
    shown = gesture("wave", cycles=5, tempo=tempo)
    shown.values[:, RIGHT] += np.random.default_rng(0).normal(0, 0.01, (len(shown.time), 4))
    target = played(score_of(teach(None, "wave", shown)["wave"], PlayOptions(repeat=50)))
    swing, period = target.values[:, RIGHT][:, 3], 1 / 1.5 / tempo
    peaks, troughs = find_peaks(swing, prominence=0.2)[0], find_peaks(-swing, prominence=0.2)[0]
    assert len(peaks) in (49, 50)
    assert swing[peaks] - swing[troughs].mean() == pytest.approx(1.0, rel=0.05)
    assert np.diff(target.time[peaks]) == pytest.approx(period, rel=0.05)
    assert np.abs(np.diff(swing, 2)).max() * 200**2 < 2 * 0.5 * (2 * np.pi / period) ** 2


def test_a_rhythm_changes_tempo_and_size_with_no_jump(library):
    wave = library["wave"].primitive
    faster = {"frequency": 2 / wave.duration, "size": 0.5}
    cues = (Cue(0, 2.21, "right_arm", "wave"), Cue(2.21, 5, "right_arm", "wave", faster))
    target = played(Score(5, 30, cues, primitives={"wave": wave}), 1000)
    swing = target.values[:, RIGHT][:, 3]
    assert np.ptp(swing[3500:]) == pytest.approx(np.ptp(swing[:2000]) / 2, rel=0.03)
    assert np.diff(find_peaks(swing[3000:])[0]) / 1000 == pytest.approx(wave.duration / 2, rel=0.03)
    assert np.abs(np.diff(swing, 2)).max() * 1000**2 < 1.5 * np.abs(np.diff(swing[3000:], 2)).max() * 1000**2


@pytest.fixture(scope="module")
def s_shaped():
    shown = resting(2.4)
    progress = smoothstep((shown.time - 0.5) / 1.4)
    shown.values[:, RIGHT] = np.add([0.3, -1.0, 1.2, 0], np.outer(progress, [0.4, 0.4, -0.3, 0]))
    shown.values[:, RIGHT] += np.outer(np.sin(2 * np.pi * progress), [0.1, -0.1, 0, 0])
    return teach(None, "reach", shown)["reach"]


@pytest.mark.parametrize("share", [0.25, 0.5, 2])
def test_an_s_shaped_reach_goes_to_a_new_goal_smoothly_and_without_overshoot(s_shaped, share):
    start, end = wrist(played(score_of(s_shaped)))[[0, -1]]
    goal = start + share * (end - start)
    goal *= min(1, 0.55 / np.linalg.norm(goal))
    path = wrist(played(score_of(s_shaped, PlayOptions(goal=tuple(goal)))))
    along = (path - start) @ (goal - start) / np.sum((goal - start) ** 2)
    assert path[-1] == pytest.approx(goal, abs=0.003)
    assert along.max() < 1.05
    acceleration = np.linalg.norm(np.diff(path[::4], 2, axis=0), axis=1)
    assert acceleration[0] < 0.15 * acceleration.max()
    assert np.abs(np.diff(acceleration[:10])).max() < 0.25 * acceleration.max()


def test_the_wrist_passes_through_via_points_and_keeps_its_start_and_goal(library, tmp_path):
    goal, points = (0.35, -0.1, 0.2), [(0.3, -0.4, -0.1), (0.2, -0.3, 0.35)]
    for name, mirror, side in (("point", False, "right"), ("sweep", True, "left")):
        sign = (1, -1 if mirror else 1, 1)
        options = PlayOptions(mirror=mirror, goal=tuple(np.multiply(goal, sign)))
        plain = wrist(played(score_of(library[name], options)), side)
        score_of(library[name], replace(options, via=np.multiply(points, sign).tolist())).save(
            tmp_path / "a.score.json"
        )
        path = wrist(played(Score.load(tmp_path / "a.score.json")), side)
        distances = np.linalg.norm(path - np.multiply([*points, goal], sign)[:, None], axis=2)
        assert distances.min(axis=1).max() < 0.01 and (np.diff(distances.argmin(axis=1)) > 0).all()
        assert np.linalg.norm(plain - np.multiply(points[1], sign), axis=1).min() > 0.05
        assert path[[0, -1]] == pytest.approx(plain[[0, -1]], abs=1e-3)


def test_a_via_point_is_passed_at_its_own_time_with_true_rates(library):
    score = score_of(library["wave"], PlayOptions(via=[(0.3, 0.4, -0.1, 0.2)]))
    time = np.linspace(0, score.duration, 2001)
    target = play(score, time)
    assert wrist(target)[600] == pytest.approx((0.4, -0.1, 0.2), abs=0.003)
    assert np.gradient(target.values, time, axis=0)[1:-1] == pytest.approx(target.rates[1:-1], abs=0.05)


@pytest.mark.parametrize(
    ("via", "words"),
    [
        ([(0.1, 0.2)], "three numbers"),
        ([(0.1, 0, 0), (0.5, 0.1, 0, 0)], "all have a fraction"),
        ([(0.6, 0.1, 0, 0), (0.5, 0.1, 0, 0)], "must rise"),
        ([(0.1, 0, 0), (1, 0, 0)], "Via point 2 is 1.00 m"),
        ([(np.nan, 0, 0)], "Via point 1"),
    ],
)
def test_senseless_via_points_are_refused(via, words):
    with pytest.raises(InputError, match=words):
        PlayOptions(via=via)


def test_a_primitive_plays_bigger_and_mirrored(library):
    usual = played(score_of(library["sweep"])).values
    bigger = played(score_of(library["sweep"], PlayOptions(size=1.2))).values
    assert bigger - bigger[0] == pytest.approx(1.2 * (usual - usual[0]))
    assert played(score_of(library["sweep"], PlayOptions(mirror=True))).values == pytest.approx(mirrored(usual))


def test_a_mirrored_goal_is_on_the_other_arm(library):
    path = wrist(played(score_of(library["point"], PlayOptions(mirror=True, goal=(0.3, 0.2, 0.25)))), "left")
    assert np.linalg.norm(path - (0.3, 0.2, 0.25), axis=1).min() < 0.01


def test_the_mean_keeps_the_shape_of_examples_that_are_timed_differently():
    examples = []
    for power in (0.7, 0.85, 1.2, 1.4):
        shown = gesture("sweep")
        examples.append(Features((shown.time / shown.time[-1] + 1e-3) ** power * 2.8, shown.values))
    library = Library()
    for example in examples:
        library = teach(library, "sweep", example)
    mean, shown = library["sweep"].primitive.mean[:, RIGHT], gesture("sweep").values[:, RIGHT]
    assert np.ptp(mean, axis=0) == pytest.approx(np.ptp(shown, axis=0), abs=0.08)


def test_a_score_with_a_library_is_shorter_as_close_and_plays_alone(library, tmp_path):
    take = one_after_another(*(gesture(name, seed) for name, seed in [("sweep", 1), ("stretch", 70), ("point", 2)]))
    innate, short = (transcribe_features(take, library=known) for known in (None, library))
    assert {"sweep", "stretch"} <= {cue.primitive for cue in short.cues}
    assert short.count_numbers(("right_arm",)) < 0.9 * innate.count_numbers(("right_arm",))
    short.save(tmp_path / "take.score.json")
    values = play(Score.load(tmp_path / "take.score.json"), take.time).values
    assert (values == play(short, take.time).values).all()
    errors = np.degrees(np.linalg.norm((values - take.values)[:, RIGHT], axis=1))
    assert errors.mean() < 6
    assert errors.max() < 18


def test_a_gesture_may_have_an_innate_primitives_name(s_shaped):
    score = Score.from_json(json.loads(score_of(s_shaped).to_text()))
    assert score.cues[0].primitive == "reach (learned)"
    assert played(score).values[0, RIGHT] != pytest.approx(DOWN, abs=0.1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"primitive": "pont"}, "no primitive 'pont'.*'point'"),
        ({"part": "left_arm"}, "mirror"),
        ({"parameters": {"weights": [1]}}, "0 modes"),
        ({"parameters": {"frequency": 2}}, "no rhythm"),
        ({"parameters": {"timing": [0.7, 0.2]}}, "rise"),
        ({"parameters": {"goal": [1, 2]}}, "needs 7"),
        ({"parameters": {"via": [[0.5, 1, 2]]}}, "via point 1.* needs 7"),
    ],
)
def test_a_learned_cue_that_was_edited_wrongly_is_explained(change, words):
    score = score_of(learned(["point"], 1)["point"])
    with pytest.raises(InputError, match=words):
        Score.from_json(json.loads(replace(score, cues=(replace(score.cues[0], **change),)).to_text()))
