"""What the command does when a reading is false, or a joint is blocked while no state arrives."""

import numpy as np

from tests.robots.safety.rig import Rig


def moving(records, **options):
    rig = Rig(records, **options).arm(0.7)
    rig.safety.governor.allow_full_speed()
    assert rig.run(0.1).speeds[-1] > 1
    return rig


def test_a_false_reading_after_a_dropout_is_not_taken_for_lost_commands(tmp_path):
    rig = moving(tmp_path)
    rig.mock.is_silent = True
    rig.run(0.05)
    rig.mock.is_silent, rig.mock.false_by = False, 2.0
    rig.run(0.02)
    rig.mock.false_by = 0.0
    assert rig.run(0.2).is_smooth


def test_a_joint_that_is_blocked_in_a_dropout_does_not_stop_the_others_short(tmp_path):
    rig = moving(tmp_path)
    fastest = np.abs(rig.mock.commands[-1].velocity).argmax()
    rig.mock.is_silent = rig.mock.blocked[fastest] = True
    rig.run(0.07)
    rig.mock.is_silent = False
    accelerations = np.abs(np.diff(rig.run(0.05).sent, 2, axis=0)).max(axis=0) / rig.mock.period**2
    assert np.flatnonzero(accelerations > 20.001).tolist() == [fastest]


def test_the_arms_brake_while_a_joint_that_is_only_measured_reads_far_off(tmp_path):
    names = Rig(tmp_path).robot.joint_names
    commanded = tuple(name for name in names if "shoulder" in name or "elbow" in name)
    rig = moving(tmp_path, commanded=commanded)
    before = rig.speeds[-1]
    rig.mock.false_by = 2.0 * ~np.isin(names, commanded)
    assert rig.run(0.04).speeds[-1] < before - 0.5
    rig.mock.false_by = 0.0
    assert rig.run(0.2).speeds[-1] > 1 and rig.is_smooth
