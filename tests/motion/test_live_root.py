"""A live performer's place, height and contacts, against movements whose own are known."""

from dataclasses import replace

import numpy as np
import pytest

from kinemime.motion.channels import CHANNELS, HEADING, ROOT, SLICES
from kinemime.motion.features import extract_features
from kinemime.motion.live_root import LiveRoot
from kinemime.motion.mannequin import MANNEQUIN_JOINTS, mannequin_motion
from kinemime.pipeline.formats.readers.reader_table import load
from tests.movements import jumping, performed, squatting, standing, walking

FEET = SLICES["foot_contacts"]


def live_features(motion):
    root = LiveRoot()
    values = np.full((len(motion), len(CHANNELS)), np.nan)
    for pose, row in zip(motion, values, strict=True):
        root.push(pose, row)
    return values


def moved(motion, offsets):
    return replace(motion, positions=motion.positions + np.reshape(offsets, (-1, 1, 3)))


@pytest.mark.parametrize(("fps", "size"), [(15, 0.6), (30, 1), (120, 1.2)])
def test_a_walk_gives_back_its_path_and_its_contacts_wherever_it_is(fps, size):
    time, true = walking(5, fps, turn=0.3)
    motion = mannequin_motion(time, true)
    values = live_features(moved(replace(motion, positions=motion.positions * size), (4, -7, 2)))
    np.testing.assert_allclose(values[:, ROOT : ROOT + 2], true[:, ROOT : ROOT + 2], atol=1e-6)
    np.testing.assert_allclose(values[:, ROOT + 2], true[:, ROOT + 2], atol=0.02)
    assert np.mean(values[:, FEET] == true[:, FEET].round()) > 0.85
    assert not values[:, SLICES["floor_contacts"]].any()


def test_a_jump_leaves_the_floor():
    time, true = jumping(0.3)
    values = live_features(mannequin_motion(time, true))
    np.testing.assert_allclose(values[:, ROOT + 2], true[:, ROOT + 2], atol=0.03)
    assert not values[true[:, ROOT + 2].argmax(), FEET].any() and values[[0, -1], FEET].all()


def test_poses_that_are_centred_on_the_hips_squat_with_their_feet_down():
    time, true = squatting()
    motion = mannequin_motion(time, true)
    values = live_features(moved(motion, -motion.path("pelvis")))
    np.testing.assert_allclose(values[:, ROOT + 2], true[:, ROOT + 2], atol=0.07)
    assert values[:, FEET].mean() > 0.7 and np.abs(values[:, ROOT : ROOT + 2]).max() < 1e-9


def test_feet_on_a_treadmill_still_bear_in_turn():
    motion = mannequin_motion(*walking(5))
    left, right = live_features(moved(motion, motion.path("pelvis") * (-1, -1, 0)))[30:-30, FEET].T
    assert (left + right > 0).mean() > 0.9 and 0.4 < left.mean() < 0.9 and 0.4 < right.mean() < 0.9


def test_a_body_that_is_carried_upwards_stays_on_its_floor():
    time, values = standing(6)
    heights = live_features(moved(mannequin_motion(time, values), np.outer(time.clip(1, 3), (0, 0, 0.1))))[:, ROOT + 2]
    assert np.abs(heights - 1).max() < 0.06 and heights[-1] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("hidden", [MANNEQUIN_JOINTS, ()])
def test_the_path_never_leaps_to_where_the_performer_turns_up(hidden):
    time, values = standing(4)
    values[time > 2, ROOT] = 3
    assert np.nanmax(np.abs(live_features(performed(time, values, hidden, during=(1, 2.5)))[:, ROOT])) < 1e-9


def test_without_legs_there_is_no_place_and_no_floor():
    legs = [joint for joint in MANNEQUIN_JOINTS if joint.endswith(("knee", "ankle", "foot", "heel"))]
    values = live_features(performed(*walking(2), legs))
    assert np.isnan(values[:, ROOT:HEADING]).all() and np.isnan(values[:, FEET]).all()


def test_on_a_real_fall_it_agrees_with_hindsight(data):
    motion = load(data / "mocap/lafan1/fall_and_get_up.bvh").between(0, 20)
    live, whole = live_features(motion), extract_features(motion).values
    assert np.mean((live == whole)[:, FEET]) > 0.9 and np.mean((live == whole)[:, SLICES["floor_contacts"]]) > 0.95
    assert live[:, SLICES["floor_contacts"]].any(axis=1).mean() > 0.2
    assert np.abs(live - whole)[:, ROOT + 2].max() < 0.06
