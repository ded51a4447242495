"""The cleaning alone, on landmarks made by projecting a known body."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import HEADING, REST, SLICES, TRUNK
from kinemime.motion.features import extract_features
from kinemime.motion.mannequin import MANNEQUIN_JOINTS, mannequin_motion
from kinemime.motion.metrics import arm_error_degrees, arm_lag
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.tracking.cleaning.cleaner import Cleaner
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.networks import landmarks as marks
from tests.movements import smooth_step, standing, wandering, waving
from tests.pipeline.tracking.scenes import FRONT, LAPTOP, SIZE

PAIRS = {
    **{name: getattr(marks, name.upper()) for name in ("ear", "shoulder", "elbow", "wrist", "pinky", "index")},
    **{name: getattr(marks, name.upper()) for name in ("hip", "knee", "ankle", "heel")},
    "foot": marks.TOE,
}
each_way = pytest.mark.parametrize("bidirectional", [False, True])


def project(motion, camera=FRONT, noise=0.0):
    points = np.repeat(motion.path("nose")[:, None], marks.COUNT, axis=1)
    for name, pair in PAIRS.items():
        points[:, pair] = np.stack([motion.path(f"{side}_{name}") for side in SIDES], axis=1)
    points[:, marks.THUMB] = points[:, marks.INDEX]
    points += np.random.default_rng(0).normal(0, noise, points.shape)
    metres = (points - motion.path("pelvis")[:, None]) @ camera.axes.T
    depth = metres[..., 2:] * camera.focal_pixels(SIZE) / camera.position[0] / 0.35
    return np.concatenate([camera.project(points, SIZE), depth, metres, np.full((*depth.shape[:2], 2), 0.9)], axis=2)


def cleaned(time, landmarks, bidirectional):
    body = Cleaner(bidirectional).clean(
        [marks.Landmarks(t, SIZE, found) for t, found in zip(time, landmarks, strict=True)]
    )
    return Motion(time, MANNEQUIN_JOINTS, body.positions, body.confidence)


def trunk_pitch_degrees(motion):
    spine = motion.path("neck") - motion.path("pelvis")
    return np.degrees(np.arctan2(spine[:, 0], spine[:, 2]))


@each_way
def test_a_neutral_person_reads_as_neutral_on_the_floor_facing_x(bidirectional):
    time, values = standing(1)
    landmarks = project(mannequin_motion(time, values))
    landmarks[:, [*marks.ELBOW, *marks.WRIST], marks.METRES + 2] -= 0.05  # as the real network has hanging arms
    motion = cleaned(time, landmarks, bidirectional)
    found = extract_features(motion).values[-1]
    for part in ("trunk", "head", "left_hand", "right_hand", "left_foot", "right_foot"):
        assert np.degrees(np.abs(found - REST)[SLICES[part]]).max() < 8, part
    assert abs(found[HEADING]) < 0.03 and motion.path("left_heel")[-1, 2] == pytest.approx(0.02, abs=0.005)


@each_way
def test_a_tilted_camera_is_levelled_and_a_bow_still_shows(bidirectional):
    time, values = standing(6)
    values[:, TRUNK + 1] = np.radians(40) * (smooth_step(time, 2, 3) - smooth_step(time, 4.5, 5.5))
    from_above = Camera((3.4, 0.0, 1.0 + 3.4 * np.tan(np.radians(15))), (0.0, 0.0, 1.0), 50)
    pitch = trunk_pitch_degrees(cleaned(time, project(mannequin_motion(time, values), from_above), bidirectional))
    assert np.abs(pitch[time < 1.8]).max() < 3 and pitch[(time > 3.6) & (time < 4.4)].min() > 30


@each_way
@pytest.mark.parametrize("first", [0, marks.HIP[0]])
def test_swapped_sides_are_repaired(bidirectional, first):
    truth = mannequin_motion(*waving(3))
    landmarks = project(truth)
    expected = cleaned(truth.time, landmarks, bidirectional)
    for frames in (slice(20, 21), slice(40, 55)):
        landmarks[frames, first:] = landmarks[frames][:, marks.OTHER_SIDE[first:]]
        if not first:  # taking the front for the back also takes near for far
            landmarks[frames, :, [marks.PIXELS + 2, marks.METRES + 2]] *= -1
    assert np.abs(cleaned(truth.time, landmarks, bidirectional).positions - expected.positions).max() < 0.2


@each_way
def test_a_real_spin_is_not_taken_for_a_swap(bidirectional):
    time, values = standing(2)
    values[:, HEADING] = 2 * np.pi * smooth_step(time, 0.3, 1.5)
    heading = extract_features(cleaned(time, project(mannequin_motion(time, values)), bidirectional)).values[:, HEADING]
    assert heading[-1] == pytest.approx(2 * np.pi, abs=0.1) and np.diff(heading).min() > -0.05


def test_bone_lengths_restore_some_depth_that_the_network_flattens():
    time, values = standing(1)
    values[:, SLICES["left_arm"]] = values[:, SLICES["right_arm"]] = (0.9, -0.3, 0.3, 0.2)
    truth = mannequin_motion(time, values)
    landmarks = project(truth)
    landmarks[..., marks.METRES + 2] *= 0.5
    flattened = Motion(time, truth.joints, truth.positions * (0.5, 1, 1), truth.confidence)
    ours = arm_error_degrees(truth, cleaned(time, landmarks, True)).mean()
    assert ours < 0.8 * arm_error_degrees(truth, flattened).mean()


def test_live_jitter_is_halved_and_a_wave_lags_little():
    truth = mannequin_motion(*waving(4))
    motion = cleaned(truth.time, project(truth, noise=0.005), bidirectional=False)
    still_arm = motion.path("left_wrist") - motion.path("left_shoulder")
    assert np.diff(still_arm[30:], axis=0).std() < 0.5 * 2 * 0.005
    assert arm_lag(truth, motion) <= 0.03


@each_way
def test_what_is_outside_the_picture_is_unseen_and_does_not_flicker(bidirectional):
    time, values = standing(3)
    landmarks = project(mannequin_motion(time, values), LAPTOP)
    landmarks[:, marks.WRIST[0], 1] = SIZE[1] + np.random.default_rng(1).normal(0, 6, len(time))
    motion = cleaned(time, landmarks, bidirectional)
    for joint in ("pelvis", "left_hip", "right_knee", "left_foot", "right_wrist"):
        assert np.isnan(motion.path(joint)).all()
    assert np.isfinite(motion.path("left_shoulder")).all()
    assert np.abs(np.diff(np.isnan(motion.path("left_wrist")[:, 0]))).sum() <= 2


@given(st.integers(0, 999), st.booleans())
def test_any_landmarks_give_finite_joints_and_steady_bones(seed, garbage):
    truth = mannequin_motion(*wandering(seed, seconds=0.5))
    motion = cleaned(truth.time, project(truth, noise=0.5 if garbage else 0.01), bidirectional=seed % 2 == 0)
    assert (np.isfinite(motion.positions).all(axis=2) == (motion.confidence > 0)).all()
    lengths = np.linalg.norm(motion.path("left_wrist") - motion.path("left_elbow"), axis=1)
    assert lengths[np.isfinite(lengths)] == pytest.approx(0.26)


def test_live_frames_one_at_a_time_give_what_a_batch_gives():
    truth = mannequin_motion(*wandering(3, seconds=1))
    landmarks, cleaner = project(truth, noise=0.01), Cleaner(bidirectional=False)
    singly = [cleaner.clean([marks.Landmarks(t, SIZE, found)]).positions[0] for t, found in zip(truth.time, landmarks)]  # noqa: B905
    np.testing.assert_allclose(singly, cleaned(truth.time, landmarks, False).positions, atol=1e-9)


@given(st.integers(0, 999), st.booleans())
def test_a_running_mean_is_the_weighted_sum_that_defines_it(seed, bidirectional):
    random = np.random.default_rng(seed)
    time, values, weights = random.uniform(0.01, 0.2, 9).cumsum(), random.normal(size=(9, 1, 2)), random.random((9, 1))
    age = time[:, None] - time
    kernel = (np.exp(-np.abs(age) / 0.15) if bidirectional else np.exp(-age / 0.3) * (age >= 0)) * weights[:, 0]
    means = Smoother(bidirectional).mean("", time, values, weights, np.array([0.3]))
    np.testing.assert_allclose(means[:, 0], kernel @ values[:, 0] / kernel.sum(axis=1, keepdims=True))
