import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinemime.common.errors import InputError
from kinemime.motion.channels import REST, SLICES
from kinemime.motion.features import Features, extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe, transcribe_features
from tests.movements import RAISED, performed, smooth_step, standing, wandering, waving

ARM = SLICES["right_arm"]
RIGHT_ARM = ("right_elbow", "right_wrist", "right_hand", "right_index", "right_pinky")


def on(score, part="right_arm"):
    return [cue for cue in score.cues if part in cue.parts]


def replayed(score, time):
    return mannequin_motion(time, play(score, time).values)


@pytest.mark.parametrize(("frequency", "fps"), [(0.25, 30), (0.8, 15), (1.5, 30), (2.2, 120), (4.0, 30)])
def test_waving_is_one_oscillation_with_its_frequency(frequency, fps):
    (cue,) = on(transcribe(performed(*waving(max(5, 4 / frequency), frequency, fps))))
    assert cue.primitive == "oscillation"
    assert cue.parameters["frequency"] == pytest.approx(frequency, rel=0.01)


def test_an_unsteady_noisy_wave_between_raising_and_lowering_is_still_one_oscillation():
    time, values = standing(12)
    up, cycles = smooth_step(time, 2, 3) - smooth_step(time, 9, 10), 1.6 * time + 0.15 * np.sin(time)
    wave = np.sin(2 * np.pi * cycles) * (0.45 + 0.1 * np.sin(1.7 * time)) * smooth_step(up, 0.8, 1)
    values[:, ARM] += np.outer(up, RAISED - REST[ARM]) + np.outer(wave, (0, 0.2, 0, 1))
    values += np.random.default_rng(0).normal(0, 0.008, values.shape)
    cues = on(transcribe(performed(time, values)))
    (rhythm,) = (cue for cue in cues if cue.primitive == "oscillation")
    assert rhythm.duration > 5 and rhythm.parameters["frequency"] == pytest.approx(1.6, rel=0.05)
    assert cues[0].primitive == cues[-1].primitive == "posture" and len(cues) <= 7


def test_standing_still_is_one_posture_for_each_part_even_with_jitter():
    time, values = standing(10)
    motion = performed(time, values)
    motion.positions[:] += np.random.default_rng(0).normal(0, 0.002, motion.positions.shape)
    score = transcribe(motion)
    for part in ("trunk", "head", "left_arm", "right_arm", "left_hand", "right_hand"):
        assert [cue.primitive for cue in on(score, part)] == ["posture"]


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([1, 3, 5, 12]), st.sampled_from([10, 30, 100]))
def test_the_tolerance_bounds_each_cues_mean_and_peak(seed, tolerance, fps):
    motion = performed(*wandering(seed, fps=fps))
    score = transcribe(motion, tolerance_degrees=tolerance)
    errors = arm_error_degrees(motion, replayed(score, motion.time))[:, 2:]
    for cue in on(score):
        own = errors[(motion.time >= cue.start) & (motion.time <= cue.end)]
        assert own.mean() <= tolerance and own.max() <= 3 * tolerance


@pytest.mark.parametrize("seed", range(4))
def test_legs_share_their_cues_if_both_are_busy_and_each_keeps_to_the_tolerance(seed):
    time, values = standing(10)
    rng = np.random.default_rng(seed)
    legs = SLICES["left_leg"], SLICES["right_leg"]
    # They take turns, so a bound on the two together would let the moving one stray.
    for leg, turn in zip(legs, (1 - smooth_step(time, 4, 5), smooth_step(time, 5, 6)), strict=True):
        waves = np.sin(time[:, None, None] * rng.uniform(2, 9, (4, 3)) + rng.uniform(0, 6, (4, 3))).sum(axis=2)
        values[:, leg] += 0.2 * turn[:, None] * waves
    score = transcribe_features(Features(time, values))
    errors = play(score, time).values - values
    assert {cue.part for cue in on(score, "left_leg")} == {"legs"}
    for cue in on(score, "left_leg"):
        own = errors[(time > cue.start - 1e-3) & (time < cue.end + 1e-3)]
        assert all(np.degrees(np.linalg.norm(own[:, leg], axis=1)).mean() <= 0.6 * 5 for leg in legs)
    values[:, legs[0]] = 0
    assert {cue.part for cue in on(transcribe_features(Features(time, values)), "right_leg")} == {"right_leg"}


def test_a_moves_contacts_are_one_cue_that_plays_each_change_on_time():
    time, values = standing(6)
    feet = SLICES["foot_contacts"]
    values[:, feet] = np.sin(7 * time[:, None] + (1, 4)) > -0.3
    score = Score.from_json(json.loads(transcribe_features(Features(time, values)).to_text()))
    (cue,) = on(score, "foot_contacts")
    assert np.array_equal(play(score, time).values[:, feet] > 0.5, values[:, feet])
    midway = cue.parameters["changes"][3][0] * cue.duration + 0.04
    assert set(play(score.trim_cue(score.cues.index(cue), end=midway), [5]).values[0, feet]) <= {0, 1}


def test_zero_tolerance_follows_every_frame_of_noise():
    time, values = standing(1)
    motion = performed(time, values + np.random.default_rng(0).normal(0, 0.05, values.shape))
    assert arm_error_degrees(motion, replayed(transcribe(motion, tolerance_degrees=0), time)).max() < 0.2


def test_cuts_fall_on_the_movement_not_on_where_the_file_starts():
    motion = performed(*wandering(3, seconds=12, fps=120))
    whole, later = (transcribe(motion.between(start, 12)) for start in (0, 1.37))
    cuts = [[cue.start for cue in on(score) if cue.start > 3] for score in (whole, later)]
    assert len(cuts[0]) > 2 and cuts[0] == pytest.approx(cuts[1], abs=0.01)


def test_a_lost_arm_is_carried_through_a_short_gap():
    time, values = wandering(0)
    score = transcribe(performed(time, values, RIGHT_ARM, during=(2, 2.2)))
    assert play(score, time).presence[:, ARM].all()
    assert arm_error_degrees(performed(time, values), replayed(score, time)).max() < 15


def test_a_long_lost_arm_holds_eases_to_rest_and_is_back_in_time():
    time, values = standing(10)
    values[:, ARM] = RAISED
    target = play(transcribe(performed(time, values, RIGHT_ARM, during=(2, 8))), time)
    arm = target.values[:, ARM]
    assert arm[int(2.8 * 30)] == pytest.approx(RAISED, abs=1e-3)
    assert arm[5 * 30] == pytest.approx(REST[ARM]) and not target.presence[5 * 30, ARM].any()
    assert arm[8 * 30] == pytest.approx(RAISED, abs=1e-3)
    assert np.abs(target.rates[:, ARM]).max() < 2


def test_unseen_channels_are_null_and_survive_a_file(tmp_path):
    time, values = wandering(1)
    score = transcribe(performed(time, values, ("right_index", "right_pinky")))
    assert all(cue.parameters["to"][2] is None for cue in on(score, "right_hand"))
    score.save(tmp_path / "take.score.json")
    assert Score.load(tmp_path / "take.score.json") == score
    assert play(score, time).presence[50, SLICES["right_hand"]].tolist() == [1, 1, 0]


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([1, 2, 3, 7, 200]))
def test_any_pattern_of_gaps_and_uneven_times_gives_a_valid_score(tmp_path_factory, seed, frames):
    rng = np.random.default_rng(seed)
    time = 100 + np.cumsum(rng.choice([0.004, 0.03, 0.2, 3.0], frames, p=[0.1, 0.8, 0.09, 0.01]))
    motion = performed(time, wandering(seed, seconds=7)[1][:frames], hidden=("pelvis",))
    for _ in range(12):
        first = rng.integers(frames)
        motion.confidence[first : first + rng.integers(1, 60), rng.integers(len(motion.joints))] = 0
    path = tmp_path_factory.mktemp("scores") / "take.score.json"
    transcribe(motion).save(path)
    target = play(Score.load(path), time)
    assert np.isfinite(target.values).all() and np.isfinite(target.rates).all()
    assert np.median(np.nan_to_num(arm_error_degrees(motion, mannequin_motion(time, target.values)))) < 5


def test_mirror_moves_the_other_arm():
    score = transcribe(performed(*waving(4)), mirror=True)
    assert [cue.primitive for cue in on(score, "left_arm") + on(score)] == ["oscillation", "posture"]


def test_a_senseless_tolerance_is_refused():
    with pytest.raises(InputError, match="from 0 to 90"):
        transcribe(performed(*standing(1)), tolerance_degrees=float("nan"))


def test_a_real_wave_is_one_oscillation_on_each_arm(data):
    score = transcribe(load(data / "mocap/formats/bvh/bandai_wave_both_hands.bvh"))
    for part in ("left_arm", "right_arm"):
        (wave,) = (cue for cue in on(score, part) if cue.primitive == "oscillation")
        assert wave.duration > 4.5


def test_the_real_macarena_has_its_hands_on_head_then_hips_and_one_jump_each_round(data):
    motion = load(data / "mocap/cmu/143_35.amc").between(0, 6.5)
    values = extract_features(motion).values
    _, left_head, right_head, left_hip, right_hip = values[:, SLICES["hand_contacts"]].argmax(axis=0)
    assert 0 < left_head < right_head < left_hip < right_hip
    airborne = values[:, SLICES["foot_contacts"]].sum(axis=1) == 0
    assert np.diff(airborne).sum() == 2
