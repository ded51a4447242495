from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinemime.motion.body import Motion
from kinemime.motion.channels import CHANNELS, REST, SLICES, mirrored
from kinemime.motion.features import FeatureStream, extract_features
from kinemime.motion.mannequin import mannequin_motion

ANGLES = [
    index
    for index, name in enumerate(CHANNELS)
    if not any(word in name for word in ("fingers", "contacts", "root.x", "root.y", "root.z"))
]
BODY_ANGLES = [index for index in ANGLES if CHANNELS[index] != "root.heading"]
seeds = st.integers(0, 10_000)


def random_take(seed, frames=5):
    values = REST + np.random.default_rng(seed).uniform(-0.8, 0.8, (frames, len(CHANNELS)))
    return values, mannequin_motion(np.arange(frames) / 30, values)


def one_pose(**points):
    return Motion.of(np.zeros(1), {name: np.array([point], float) for name, point in points.items()})


@given(seeds)
def test_features_come_back_from_the_figure_that_they_pose(seed):
    values, motion = random_take(seed)
    np.testing.assert_allclose(extract_features(motion).values[:, ANGLES], values[:, ANGLES], atol=1e-9)


@given(seeds, st.floats(-3, 3), st.floats(0.5, 2))
def test_place_heading_and_size_leave_the_body_angles_alone(seed, heading, size):
    values, motion = random_take(seed)
    moved = motion.positions @ Rotation.from_euler("z", heading).as_matrix().T * size + (3, -2, 0)
    found = extract_features(replace(motion, positions=moved)).values
    np.testing.assert_allclose(found[:, BODY_ANGLES], values[:, BODY_ANGLES], atol=1e-9)


@given(seeds)
def test_mirrored_features_are_the_features_of_the_mirror_image(seed):
    values, motion = random_take(seed)
    swap = {"left": "right", "right": "left"}
    names = tuple("_".join(swap.get(word, word) for word in name.split("_")) for name in motion.joints)
    image = replace(motion, joints=names, positions=motion.positions * (1, -1, 1))
    np.testing.assert_allclose(extract_features(image).values[:, ANGLES], mirrored(values)[:, ANGLES], atol=1e-9)


def test_an_arm_held_forward_with_the_forearm_up_has_the_angles_worked_out_by_hand():
    motion = one_pose(
        left_shoulder=(0, 0.2, 1.4), right_shoulder=(0, -0.2, 1.4), right_elbow=(0.3, -0.2, 1.4),
        right_wrist=(0.3, -0.2, 1.7),
    )  # fmt: skip
    values = extract_features(motion).values[0]
    assert values[SLICES["right_arm"]] == pytest.approx([np.pi / 2, 0, 0, np.pi / 2])
    assert np.isnan(values[SLICES["left_arm"]]).all()
    assert np.isnan(values[SLICES["right_hand"]]).all()


def test_one_arm_alone_is_described_in_the_worlds_frame():
    motion = one_pose(left_shoulder=(0, 0, 1.4), left_elbow=(0, 0, 1.1), left_wrist=(0.3, 0, 1.1))
    assert extract_features(motion).values[0, SLICES["left_arm"]] == pytest.approx([0, -np.pi / 2, np.pi / 2, 0])


def test_a_stream_of_poses_gives_the_same_angles_as_the_whole_motion():
    _, motion = random_take(1, frames=20)
    stream = FeatureStream()
    streamed = np.array([stream.push(pose) for pose in motion])
    np.testing.assert_array_equal(streamed[:, ANGLES], extract_features(motion).values[:, ANGLES])


def test_heading_counts_whole_turns():
    values = np.tile(REST, (100, 1))
    values[:, CHANNELS.index("root.heading")] = np.linspace(0, 4 * np.pi, 100)
    found = extract_features(mannequin_motion(np.arange(100) / 30, values)).values
    assert found[-1, CHANNELS.index("root.heading")] == pytest.approx(4 * np.pi)
