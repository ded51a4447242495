import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from kinemime.motion.channels import PARTS, REST, SLICES
from kinemime.primitives.cue import Cue
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

ARM = SLICES["right_arm"]
A, B, C = [1.5, 0, 0, 0], [0.5, 1.0, 0.3, 0], [0, -0.5, 1.0, 1.0]


def played(*cues, seconds=6.0, fps=1000):
    score = Score(seconds, fps, cues)
    return play(score, score.times())


def test_a_reach_arrives_on_time_stops_and_stays():
    target = played(Cue(1, 2, "right_arm", "reach", {"to": A}))
    np.testing.assert_allclose(target.values[:1001], np.tile(REST, (1001, 1)))
    np.testing.assert_allclose(target.values[2000:, ARM], np.tile(A, (4001, 1)))
    assert not target.rates[2000:].any()


def test_reaches_that_flow_on_are_the_clamped_spline_through_their_points():
    target = played(
        Cue(0, 2, "right_arm", "reach", {"via": [[0.25, *A]], "to": B, "ending": "through"}),
        Cue(2, 3, "right_arm", "reach", {"to": C}),
        seconds=3,
    )
    spline = CubicSpline([0, 0.5, 2, 3], [REST[ARM], A, B, C], bc_type="clamped")
    np.testing.assert_allclose(target.values[:, ARM], spline(target.time), atol=1e-9)
    np.testing.assert_allclose(target.rates[:, ARM], spline(target.time, 1), atol=1e-9)


def test_an_oscillation_is_the_sine_that_it_states():
    parameters = {"frequency": 1.3, "center": A, "amplitude": [0, 0.4, 0, 0], "phase": [0, 0.7, 0, 0]}
    target = played(Cue(0, 6, "right_arm", "oscillation", parameters))
    np.testing.assert_allclose(
        target.values[:, ARM][:, 1], 0.4 * np.sin(2 * np.pi * 1.3 * target.time + 0.7), atol=2e-4
    )


def test_an_added_cue_is_superposed_and_leaves_nothing_behind():
    reach = Cue(0, 6, "right_arm", "reach", {"to": A})
    wave = Cue(1, 4, "right_arm", "oscillation", {"frequency": 2, "amplitude": [0, 0, 0.3, 0]}, add=True)
    offset = played(reach, wave).values - played(reach).values
    np.testing.assert_allclose(
        offset[2000:4000, ARM][:, 2], 0.3 * np.sin(4 * np.pi * np.arange(2000) / 1000), atol=2e-4
    )
    assert not offset[:1000].any() and not offset[5000:].any()


def test_a_pair_takes_one_sides_numbers_for_both_and_other_parts_stay_free():
    target = played(Cue(0, 1, "arms", "posture", {"pose": A}))
    assert target.values[0, SLICES["left_arm"]].tolist() == target.values[0, ARM].tolist() == A
    assert target.presence[:, ARM].all() and not target.presence[:, SLICES["head"]].any()


def test_reaches_hold_by_impedance_and_postures_by_joint_pd_at_their_stiffness():
    target = played(
        Cue(0, 1, "right_arm", "reach", {"to": A}), Cue(1, 3, "right_arm", "posture", {"pose": A, "stiffness": 0.5})
    )
    column = PARTS.index("right_arm")
    assert target.impedance[[500, 2500], column].tolist() == [1, 0]
    assert target.stiffness[[500, 2500], column].tolist() == [1, 0.5]


def test_a_posture_without_a_pose_lets_the_part_go_to_rest():
    target = played(Cue(0, 1, "right_arm", "posture", {"pose": A}), Cue(1, 3, "right_arm", "posture"))
    assert target.values[-1, ARM] == pytest.approx(REST[ARM])
    assert not target.presence[-1].any()


@given(st.integers(0, 10_000))
def test_any_cues_overlapping_or_apart_blend_with_no_jump_in_position_or_velocity(seed):
    rng = np.random.default_rng(seed)

    def numbers():
        return rng.uniform(-1, 1, 4).tolist()

    cues = []
    for start in np.sort(rng.uniform(0.1, 5, 8)).round(1).tolist():
        primitive, parameters = [
            ("reach", {"to": numbers(), "ending": "through"}),
            ("reach", {"from": numbers(), "to": numbers(), "to_rate": numbers()}),
            ("posture", {"pose": numbers()}),
            ("oscillation", {"frequency": 1.0, "amplitude": numbers(), "phase": numbers()}),
        ][rng.integers(4)]
        part, add = ("right_arm", "arms")[rng.integers(2)], bool(rng.random() < 0.25)
        cues.append(Cue(start, start + rng.integers(4, 15) / 10, part, primitive, parameters, add=add))
    target = played(*cues, seconds=8, fps=2000)
    steps, rates = np.diff(target.values[:, ARM], axis=0) * 2000, target.rates[:, ARM]
    assert np.abs(steps - (rates[1:] + rates[:-1]) / 2).max() < 0.1
    assert np.abs(np.diff(rates, axis=0)).max() < 0.4
    assert np.abs(np.diff(target.presence, axis=0)).max() < 0.01
