"""Points that leap, and quick movements that do not."""

from dataclasses import replace

import numpy as np
import pytest

from kinemime import Imitator, convert_file, load
from kinemime.motion.body import Motion
from kinemime.motion.gap_filling import without_leaps
from kinemime.motion.leaps import LeapFilter
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests.movements import standing, waving

WAVE = mannequin_motion(*waving(3))


def leaping(motion, joints, frames, by=(0.2, 0.4, 0.4)):
    positions = motion.positions.copy()
    for joint in joints:
        positions[frames, motion.joints.index(joint)] += by
    return replace(motion, positions=positions)


def live(motion):
    return Motion.from_poses(list(map(LeapFilter().push, motion)))


@pytest.mark.parametrize("joints", [["right_wrist"], ["left_knee", "left_ankle"], WAVE.joints])
@pytest.mark.parametrize("frames", [1, 2, 3])
@pytest.mark.parametrize(("mend", "metres"), [(without_leaps, 0.05), (live, 0.2)])
def test_a_leap_is_bridged_and_nothing_else_changes(joints, frames, mend, metres):
    spoilt = leaping(WAVE, joints, slice(40, 40 + frames))
    errors = np.linalg.norm(mend(spoilt).positions - WAVE.positions, axis=2)
    assert errors.max() < metres and np.count_nonzero(errors) <= frames * len(joints)
    assert np.abs(spoilt.positions - WAVE.positions).max() > 0.3


def test_a_leap_beside_a_gap_is_found():
    spoilt = leaping(leaping(WAVE, ["left_wrist"], slice(40, 42)), ["left_wrist"], 42, np.nan)
    assert np.nanmax(np.abs(without_leaps(spoilt).positions - WAVE.positions)) < 0.01


@pytest.mark.parametrize("fps", [15, 30, 120])
@pytest.mark.parametrize("phase", [0.0, 0.01, 0.02, 0.045])
def test_a_boxers_jab_is_left_alone(fps, phase):
    """60 cm out and back in a quarter of a second, at up to 7.5 m/s."""
    motion = mannequin_motion(*standing(2, fps))
    reach = 0.6 * np.sin(np.pi * ((motion.time - 1 - phase) / 0.25).clip(0, 1)) ** 2
    jab = leaping(motion, ["left_wrist"], slice(None), np.outer(reach, (1, 0, 0)))
    assert without_leaps(jab) is jab
    np.testing.assert_array_equal(live(jab).positions, jab.positions)


def test_a_point_that_stays_away_is_followed():
    moved = leaping(WAVE, ["left_wrist"], slice(40, None))
    assert without_leaps(moved) is moved
    np.testing.assert_array_equal(live(moved).positions[43:], moved.positions[43:])


def test_the_robots_arm_keeps_still_and_a_note_says_why(tmp_path):
    spoilt = leaping(WAVE, ["left_wrist"], slice(40, 42))
    write_pose_table(spoilt, tmp_path / "a.pose.csv")
    assert "left_wrist (1)" in load(tmp_path / "a.pose.csv").notes[0]
    tables = []
    for source in (WAVE, spoilt, tmp_path / "a.pose.csv"):
        convert_file(source, tmp_path / "a.npz")
        tables.append(np.load(tmp_path / "a.npz")["joint_pos"])
    assert np.degrees(np.ptp(tables, axis=0).max()) < 1


def test_live_the_imitation_keeps_still_and_counts_the_leap():
    imitator = Imitator()
    features = []
    for pose in leaping(WAVE, ["left_wrist"], slice(40, 43)):
        imitator.push(pose)
        features.append(imitator.foresee(0.1).path("left_wrist")[0])
    assert np.ptp(features[30:], axis=0).max() < 0.01 and imitator.leaps.counts == {"left_wrist": 1}
