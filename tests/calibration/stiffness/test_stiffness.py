import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import sosfreqz
from scipy.stats import gennorm

from kinemime import InputError, Motion, load
from kinemime.calibration.stiffness import band_pass as band
from kinemime.calibration.stiffness import noise
from kinemime.calibration.stiffness.arm import Arm, inertial_terms
from kinemime.calibration.stiffness.arm_recording import ArmRecording, tracked_arm
from kinemime.calibration.stiffness.estimate import estimate
from kinemime.calibration.stiffness.online import OnlineEstimator
from tests.calibration.stiffness.excited_arm import FORE, RATE, UPPER, noisy, trial

ARM = Arm(UPPER, FORE)
INERTIA = np.array([2.3 * 0.13**2 + 1.9 * (UPPER**2 + 0.19**2) + 0.05, 1.9 * UPPER * 0.19, 1.9 * 0.19**2 + 0.03])


def errors(done, recording, **options):
    found = estimate(recording, **options)
    return np.array(done.error(found.time, found.stiffness, found.viscosity))


def test_the_moment_ratios_are_the_papers():
    ratios = [noise.moment_ratio(order, shape) for shape in (1.5, 2) for order in (4, 6)]
    # The paper's 26.7 is 1% short of its own formula's value, which the next test checks against SciPy.
    assert ratios == pytest.approx([3.76, 26.7, 3, 15], rel=0.011)


@given(st.floats(1.5, 8))
def test_tempering_follows_a_shift_as_the_error_does_and_is_never_noisier(shape):
    assert noise.moment_ratio(6, shape) == pytest.approx(gennorm.moment(6, shape) / gennorm.var(shape) ** 3)
    quantiles = gennorm.ppf((np.arange(4000) + 0.5) / 4000, shape) / gennorm.std(shape)
    assert noise.fit_distribution(quantiles) == pytest.approx((1, shape), rel=0.04)
    slope = noise.robust_errors(quantiles + 0.01, 1, shape).mean() / 0.01
    assert slope == pytest.approx(1, abs=0.05)
    assert noise.robust_errors(quantiles, 1, shape).var() / slope**2 < (0.5 if shape > 7.5 else 1.002)


def test_the_band_is_third_order_from_half_a_hertz_to_nine_and_a_half():
    sections = np.vstack([band.high_pass(RATE), band.low_pass(RATE)])
    gains = np.abs(sosfreqz(sections, [0.05, 0.5, 2.2, 9.5, 19], fs=RATE)[1])
    assert gains == pytest.approx([1e-3, 0.5**0.5, 1, 0.5**0.5, 0.123], rel=0.02)


def test_the_two_link_dynamics_are_mujocos():
    done = trial()
    rates, accelerations = ArmRecording.from_samples(done.time, done.angles).derivatives()
    needed = inertial_terms(done.angles, rates, accelerations) @ INERTIA
    assert np.abs(needed - done.torque - ARM.torque_of(done.angles, done.force))[50:-50].max() < 0.05


@pytest.mark.parametrize(("kind", "every"), [("muscle", 1), ("applied", 1), ("applied", 10)])
def test_changing_values_are_found_within_a_tenth_and_within_their_uncertainty(kind, every):
    done, rows = trial(), slice(None, None, every)
    angles = noisy(done.angles, 1e-4, 2, 0)
    torque = noisy(done.torque, 0.2, 2, 1) if kind == "muscle" else ARM.torque_of(angles, noisy(done.force, 0.3, 2, 1))
    found = estimate(ArmRecording.from_samples(done.time[rows], angles[rows], ARM, **{kind: torque[rows]}))
    assert max(done.error(found.time, found.stiffness, found.viscosity)) < 0.06
    assert found.perturbed and found.determined.mean() > 0.95
    off = (found.stiffness - done.stiffness[::50]) / found.stiffness_deviation
    assert 0.3 < np.sqrt(np.mean(off**2)) < 1.5
    assert found.inertia == pytest.approx(INERTIA * (kind == "applied"), rel=0.03)


@pytest.mark.parametrize(("shape", "most"), [(1.5, 1.0), (2, 1.002), (8, 0.93)])
def test_it_is_no_worse_than_the_plain_filter_and_better_where_noise_has_an_edge(shape, most):
    done = trial()
    recordings = [
        ArmRecording.from_samples(done.time, done.angles, muscle=noisy(done.torque, 1, shape, seed))
        for seed in range(4)
    ]
    robust, plain = (sum(errors(done, each, robust=choice).sum() for each in recordings) for choice in (True, False))
    assert robust <= most * plain


def test_spikes_and_gaps_in_the_recording_do_little_harm():
    done = trial()
    torque, angles = noisy(done.torque, 0.2, 2, 0), done.angles.copy()
    torque[::437] += 40
    angles[6000:6400] = torque[12000:12003] = np.nan
    recording = ArmRecording.from_samples(done.time, angles, muscle=torque)
    assert errors(done, recording).max() < 0.08 < errors(done, recording, robust=False).max()
    assert not estimate(recording).determined[121:128].any()


def test_the_online_estimator_follows_whatever_the_size_of_the_pieces():
    done, rows = trial(), []
    signals = done.angles, done.rates, noisy(done.torque, 0.1, 2, 0)
    estimator, at_once = OnlineEstimator(RATE), OnlineEstimator(RATE)
    for first in range(0, len(done.time), 125):
        estimator.add(*(each[first] for each in signals))
        estimator.add(*(each[first + 1 : first + 125] for each in signals))
        rows.append((estimator.stiffness, estimator.viscosity))
    at_once.add(*signals)
    assert np.array_equal(at_once.stiffness, estimator.stiffness)
    assert max(done.error(done.time[124::125], *np.swapaxes(rows, 0, 1))) < 0.1
    with pytest.raises(InputError, match="finite"):
        estimator.add((0, np.nan), (0, 0), (0, 0))


@pytest.mark.parametrize("with_torque", [False, True])
def test_an_arm_that_only_does_what_it_means_to_is_not_determined(with_torque):
    done = trial(seconds=10, shaking=0, reaching=0.3, pace=12)
    torques = {"muscle": noisy(done.torque, 0.02, 2, 0)} if with_torque else {}
    found = estimate(ArmRecording.from_samples(done.time, noisy(done.angles, 1e-4, 2, 1), ARM, **torques))
    assert not found.perturbed and not found.determined.any()
    assert (found.stiffness_deviation >= 0.9 * np.abs(found.stiffness)).mean() > 0.95


def test_a_tapped_arm_is_measured_from_its_markers_in_any_level_direction():
    done = trial(shaking=0, reaching=0, tapping=25, step=True, inertia_is_usual=True)
    turns = np.cumsum(done.angles[::4], axis=1) + 2.0
    links = np.stack([np.cos(turns), -np.sin(turns), 0 * turns], axis=2) * np.array([UPPER, FORE])[:, None]
    shoulder = np.tile([0.3, -0.2, 1.4], (len(turns), 1))
    points = {"shoulder": shoulder, "elbow": shoulder + links[:, 0], "wrist": shoulder + links.sum(axis=1)}
    motion = Motion.of(done.time[::4], {f"left_{name}": noisy(path, 1e-5, 2, 0) for name, path in points.items()})
    found = estimate(tracked_arm(motion, "left"))
    assert not found.perturbed
    for half in (found.time < 9, found.time > 11):
        rows = np.flatnonzero(half & found.determined)
        truth = done.stiffness[round(found.time[rows[0]] * RATE)]
        assert len(rows) > 40 and np.linalg.norm(np.median(found.stiffness[rows], 0) - truth) < 0.1 * np.linalg.norm(
            truth
        )


def test_the_weight_of_a_level_arm_is_its_links_moments():
    arm = Arm(0.3, 0.3, 70)
    torque = arm.torque_of_weight(np.zeros((1, 2)), np.array([[0, -9.81]]))[0]
    assert torque == pytest.approx(-9.81 * np.array([1.96 * 0.1308 + 1.54 * 0.5046, 1.54 * 0.2046]))


def test_dancing_is_never_taken_for_a_spring(data):
    for name in ("143_35.amc", "05_02.amc", "jumping_jacks.bvh"):
        assert not estimate(tracked_arm(load(data / "mocap/cmu" / name), "right")).determined.any()
