from dataclasses import replace
from xml.etree.ElementTree import SubElement

import numpy as np
import pytest

from kinemime import InputError, Robot
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, Dynamics
from kinemime.robots.retarget import retarget
from tests.robots.bodies import edited, movement, wandering
from tests.robots.safety.mock_robot import fault_trial, worst_shares
from tests.robots.safety.rig import FORWARD, OVERHEAD, Rig, with_safety


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def test_nothing_is_sent_before_the_countdown_ends_nor_if_nobody_is_there_then(rig):
    rig.run(3).interlock.arm(rig.now, 5.0)
    assert rig.run(4).interlock.mode == "counting"
    assert "Nobody" in rig.run(1.1, seen=False).interlock.reason
    assert rig.run(3).interlock.mode == "disarmed" and not rig.mock.commands
    assert rig.arm(0.1).mock.commands


def test_engaging_starts_from_the_measured_pose_and_approaches_slowly(rig):
    rig.arm(9)
    assert np.array_equal(rig.sent[0], rig.home) and rig.is_smooth and rig.interlock.mode == "following"
    assert rig.speeds.max() <= 0.5001 and np.abs(rig.sent[-1] - rig.home).max() > 2
    assert np.allclose(rig.sent[-1], retarget(rig.robot, OVERHEAD).joint_pos[-1], atol=0.05)


@pytest.mark.parametrize("seed", [10, 11])
def test_a_held_pose_that_the_robot_cannot_take_leaves_it_still(tmp_path, seed):
    rig = Rig(tmp_path, period=0.02)
    rig.target = wandering(3, seed, size=0.6).rows(np.array([100]))
    assert np.ptp(rig.arm(14).sent[-100:], axis=0).max() < 0.01 and rig.quit() == []


def test_a_joint_found_past_its_limit_comes_back_gently(tmp_path):
    robot = Robot.load("adonis")
    joint = robot.joint_index("left_wrist_bend")
    rig = Rig(tmp_path, pose={"left_wrist_bend": robot.upper[joint] + 0.3}).arm(2)
    angles = rig.sent[:, joint]
    assert angles[0] == angles.max() == robot.upper[joint] + 0.3 and angles[-1] < robot.upper[joint]
    assert rig.is_smooth and not rig.safety.faults


def test_a_false_reading_at_the_moment_of_engaging_is_not_commanded(rig):
    rig.arm(-0.03).mock.false_by = 1.0
    rig.run(0.1).mock.false_by = 0.0
    assert np.array_equal(rig.run(1.5).sent[0], rig.home)


@pytest.mark.parametrize("seconds", [-0.5, 1.5, 8])
def test_quitting_ends_in_the_pose_in_which_the_robot_was_found(rig, seconds):
    assert rig.arm(seconds).quit() == [] and rig.mock.is_stopped
    assert np.allclose(rig.mock.position, rig.home, atol=0.02)
    assert not rig.mock.commands if seconds < 0 else rig.is_smooth and rig.speeds.max() <= 0.5001


def test_a_stop_brakes_from_the_next_command_and_latches_even_through_quitting(rig):
    rig.arm(8).target = FORWARD
    rig.run(0.3).safety.halt()
    before = rig.speeds[-1]
    assert before > 0.8 and rig.run(0.01).speeds[-1] == pytest.approx(before - 0.2)
    assert rig.run(0.15).is_held
    held = rig.sent[-1]
    assert np.array_equal(rig.run(3).sent[-1], held) and rig.interlock.mode == "stopped"
    assert rig.arm(0.5).speeds[-1] > 0.4 and rig.is_smooth
    rig.safety.halt()
    held = rig.run(0.2).sent[-1]
    assert "not brought back" in rig.quit()[0] and np.array_equal(rig.sent[-1], held)


def test_lost_tracking_holds_within_half_a_second_and_disarms_after_two(rig):
    assert rig.arm(1).run(0.5, seen=False).is_held and rig.interlock.mode == "holding"
    assert rig.run(1).speeds[-1] > 0.4
    assert rig.run(2.05, seen=False).interlock.mode == "disarmed"
    count = len(rig.mock.commands)
    assert rig.run(1).is_held and len(rig.mock.commands) == count + 100 and rig.is_smooth


def test_a_late_state_holds_and_a_lost_link_latches(rig):
    rig.arm(1).mock.is_silent = True
    assert rig.run(0.3).is_held and rig.interlock.mode == "holding"
    rig.mock.is_silent = False
    assert rig.run(1).speeds[-1] > 0.4
    rig.mock.is_silent = True
    assert "does not answer" in rig.run(1.1).interlock.reason
    rig.mock.is_silent, count = False, len(rig.mock.commands)
    assert rig.run(1).is_held and len(rig.mock.commands) > count and rig.is_smooth and rig.interlock.mode == "stopped"


def test_a_garbled_state_after_a_dropout_is_not_commanded(rig):
    rig.arm(8).target = FORWARD
    rig.run(0.2).mock.blocked[:] = True  # as if the commands were lost too
    rig.mock.is_silent = True
    rig.run(0.1).mock.is_silent = False
    rig.mock.false_by = np.where(np.arange(len(rig.home)) == 0, np.nan, 0.0)
    assert np.isfinite(rig.run(0.1).sent).all()


def test_a_robot_that_fell_limp_while_cut_off_is_taken_up_where_it_is(rig):
    rig.arm(3).mock.is_silent = True
    rig.run(1.5).mock.position[:] = rig.home
    rig.mock.is_silent, count = False, len(rig.mock.commands)
    assert len(rig.run(1).mock.commands) == count
    assert np.array_equal(rig.arm(0.5).sent[count], rig.home)


def test_quitting_on_a_lost_link_is_reported(rig):
    rig.arm(1).mock.is_silent = True
    assert any("Make it safe by hand" in note for note in rig.quit()) and rig.safety.faults


def test_a_blocked_arm_stops_pressing_and_the_last_minute_is_written(rig, tmp_path):
    joint = rig.robot.joint_index("left_shoulder_raise")
    rig.run(70).arm(0.5).mock.blocked[joint] = True
    while rig.interlock.follows and rig.now < 80:
        rig.run(0.01)
    rig.safety.halt()  # as anyone would who saw it
    assert "left_shoulder_raise" in rig.run(3).interlock.reason and rig.is_held and rig.is_smooth
    assert rig.sent[-1, joint] == pytest.approx(rig.mock.position[joint], abs=0.01)
    (path,) = (rig.quit(), *tmp_path.glob("*.flight.npz"))[1:]
    with np.load(path) as record:
        assert "left_shoulder_raise" in str(record["reason"]) and record["commanded"][joint] == "left_shoulder_raise"
        assert abs(record["position"][-1, joint] - record["measured_position"][-1, joint]) > 0.3
        commands = record["position"][np.isfinite(record["position"][:, 0])]
        assert len(commands) > 50 and np.allclose(commands, rig.sent[: len(commands)], atol=1e-6)
        assert len(record["time"]) == 6000 and np.isfinite(record["measured_position"]).all()


def test_the_flight_record_is_the_last_minute(tmp_path):
    rig = Rig(tmp_path, period=0.05).arm(80)
    rig.mock.fault = "Its battery is flat."
    rig.run(0.05).quit()
    with np.load(next(tmp_path.glob("*.flight.npz"))) as record:
        assert np.allclose(record["time"], np.arange(21.1, 81.06, 0.05)) and record["reason"] == rig.mock.fault


def test_a_hot_motor_is_rested_and_must_cool_before_it_works_again(rig):
    rig.arm(3).mock.temperature[7] = 71
    assert "71 °C" in rig.run(5).interlock.reason and rig.is_held
    assert np.allclose(rig.mock.position, rig.home, atol=0.02)
    rig.mock.temperature[7] = 68
    assert rig.arm(1).interlock.mode == "stopped" and rig.is_held
    rig.mock.temperature[7] = 60
    assert rig.arm(1).interlock.mode == "engaging"


def test_a_dry_run_sends_nothing_and_names_a_joint_that_is_out_of_range(tmp_path):
    rig = Rig(tmp_path, pose={"left_elbow": -1.0}, dry_run=True).arm(3)
    assert rig.interlock.follows and "left_elbow is outside" in rig.quit()[1] and not rig.mock.commands


@pytest.mark.parametrize("seed", range(24))
def test_no_sequence_of_faults_breaks_a_limit(tmp_path, seed):
    robot = Robot.load(("adonis", "adonis-biped")[seed % 2])
    shares = worst_shares(robot, fault_trial(robot, robot.joint_names, seed, tmp_path))
    assert max(shares.values()) <= 1 + 1e-6, shares


def test_the_weight_is_borne_as_the_rigid_body_model_has_it(rig):
    rig.target = FORWARD
    mechanism, command = Mechanism.of(rig.robot), rig.arm(6).mock.commands[-1]
    dynamics = Dynamics(mechanism)
    dynamics.update(command.position[mechanism.joints], np.zeros(len(rig.home)), np.eye(4)[0], np.zeros(3))
    assert np.allclose(command.torque[mechanism.joints], dynamics.bias[BASE + 1 :], atol=0.01)
    assert np.abs(command.torque).max() > 5


def test_a_cue_scales_the_gains_and_only_the_drivers_joints_are_planned(tmp_path):
    robot = Robot.load("adonis-biped")
    arms = tuple(robot.joint_names[joint] for arm in robot.anatomy.arms for joint in arm.joints)
    rig = Rig(tmp_path, robot, arms)
    leaning = movement(1, trunk__pitch=0.6, arm__upper_forward=1.0)
    rig.target = replace(leaning, stiffness=0.6 * leaning.stiffness)
    command = rig.arm(5).mock.commands[-1]
    assert command.joint_names == arms and np.allclose(command.stiffness, 0.6 * rig.mock.stiffness)
    assert np.allclose(
        command.position, retarget(robot, movement(1, arm__upper_forward=1.0)).joint_pos[-1, rig.mock.columns], atol=0.1
    )


def test_an_arm_slides_along_a_keep_out_box_and_a_narrowed_range_holds(tmp_path):
    wall = {"name": "wall", "low": (0.45, 0.0, 0.0), "high": (2.0, 2.0, 3.0)}
    robot = with_safety(tmp_path, keep_out=[wall], ranges={"right_shoulder_raise": (-0.2, 1.0)})
    rig = Rig(tmp_path, robot)
    rig.target = FORWARD
    poses = robot.link_poses(rig.arm(8).sent, *robot.rest_root)
    reach = max(
        (poses[:, capsule.link, 0] @ (*end, 1.0)).max() + capsule.radius
        for capsule in robot.capsules
        for end in (capsule.start, capsule.end)
        if robot.link_names[capsule.link].startswith("left")
    )
    assert 0.42 < reach < 0.435 and 0.9 < rig.sent[:, robot.joint_index("right_shoulder_raise")].max() <= 1.0
    rig.target = OVERHEAD
    assert robot.anatomy.arms[0].tip.place(robot.link_poses(rig.run(4).sent[-1], *robot.rest_root))[2] > 1.9


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("joint_speed = nan", "joint_speed"),
        ("hand_sped = 1", "hand_sped"),
        ("keep_out = [{low = [0, 0, 1], high = [1, 1, 0]}]", "less than"),
        ("ranges = {left_elbow = [3.5, 4]}", "no room"),
        ("ranges = {elbow = [0, 1]}", "Choose from"),
    ],
)
def test_bad_safety_settings_are_refused(tmp_path, lines, cause):
    with_safety(tmp_path)
    path = tmp_path / "robot.toml"
    path.write_text(path.read_text().partition("[safety]")[0] + f"[safety]\n{lines}\n")
    with pytest.raises(InputError, match=cause):
        Rig(tmp_path, path)


def test_a_mimic_joint_follows_its_leader_on_a_real_robot_and_in_simulation(tmp_path):
    from kinemime.robots.simulation import simulate

    def couple(urdf):
        SubElement(urdf.find("joint[@name='neck_pitch']"), "mimic", joint="neck_roll", multiplier="-1", offset="0.1")

    rig = Rig(tmp_path, edited(tmp_path, couple, "adonis"))
    rig.target = movement(1, head__roll=lambda time: 0.3 * time)
    joints = [rig.robot.joint_index(name) for name in ("neck_roll", "neck_pitch")]
    for leader, follower in (rig.arm(2).sent[:, joints].T, simulate(rig.robot, rig.target).joint_pos[:, joints].T):
        assert np.ptp(leader) > 0.1 and np.allclose(follower, 0.1 - leader, atol=0.01)
