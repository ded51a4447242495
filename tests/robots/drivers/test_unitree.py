"""The G1's driver against its stand-in, and its bytes against what the maker's own SDK gives."""

import hashlib
import socket
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("cyclonedds")

from kinemime.common.errors import InputError, KinemimeError
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.choice import DriverChoice, open_driver
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.drivers.unitree import unitree_driver as unitree
from kinemime.robots.drivers.unitree import unitree_messages as messages
from kinemime.robots.robot import Robot
from tests.robots.drivers.rigs import angle, g1_like, holding, read_until, until

WHOLE_BODY = {"whole_body": True, "supported": True}


def sent(peer, field):
    return np.array([message["motor_cmd"][field] for message in list(peer.received)])


def test_the_types_are_described_as_the_maker_does():
    """These hashes are in the maker's C++ headers and Python SDK. With others, its Cyclone 0.10 can crash."""
    kinds = messages.LowCommand, messages.LowState, messages.Request, messages.Response
    assert [bytes(kind.__idl__.get_type_info().minimal.typeid_with_size.type_id.value).hex() for kind in kinds] == [
        "6569fc15f0d47aa8600b9e91fbbc",
        "2f38296b52aa0230b92d378b1e39",
        "cba4dc965d393ada76b4de081925",
        "48c997d379c3e18c530b5f8fe946",
    ]


def test_bytes_and_crc_are_those_that_the_makers_sdk_gave_for_the_same_messages():
    command, state, slots = messages.LowCommand(), messages.LowState(), np.arange(35)
    command.fields["mode_machine"] = state.fields["mode_machine"] = 5
    for name, value in {"mode": 1, "q": slots / 4, "dq": -1, "tau": 2, "kp": 60, "kd": 1.5}.items():
        command.fields["motor_cmd"][name] = value
    for name, value in {"mode": 1, "q": slots / 100, "temperature": np.c_[30 + slots, 40 + 0 * slots]}.items():
        state.fields["motor_state"][name] = value
    state.fields["tick"], imu = 7, state.fields["imu_state"]
    imu["quaternion"], imu["temperature"] = (1, 0, 0, 0), 41
    for message, crc, digest in ((command, 0x8C84B137, "8942fa902d448446"), (state, 0x48F0BAE5, "1aadf33546ea2bca")):
        wire = message.serialize()
        assert message.fields["crc"] == crc and hashlib.sha256(wire).hexdigest().startswith(digest)
        assert type(message).deserialize(wire).struct == message.struct
        assert not type(message).deserialize(wire[:200] + bytes([wire[200] ^ 1]) + wire[201:]).intact


def test_arms_only_sends_its_authority_as_the_weight_and_holds_the_waist_in_every_message(g1):
    with stand_in("unitree", g1) as peer, open_driver(peer.choice, g1) as driver:
        assert driver.balances_itself and len(driver.commanded) == 14 and len(driver.held) == 3
        waist, hold = peer.position["waist_pitch_joint"], holding(driver, left_elbow_joint=0.5)
        goal = hold.position[hold.joint_names.index("left_elbow_joint")]
        read_until(driver, lambda state: abs(angle(state, "left_elbow_joint") - goal) < 0.1, hold)
        legs_too = replace(hold, joint_names=("left_knee_joint", *hold.joint_names[1:]))
        assert driver.send(legs_too).joint_names == hold.joint_names[1:]
        read_until(driver, lambda state: sent(peer, "q")[-1, 29] == 0.25, replace(hold, authority=0.25))
    stiffness = sent(peer, "kp")
    assert (stiffness[:, 12:29] > 0).all() and (sent(peer, "kd")[:, 12:29] > 0).all() and not stiffness[:, :12].any()
    assert sent(peer, "q")[:, 14] == pytest.approx(waist, abs=0.02) and sent(peer, "q")[0, 18] == np.float32(goal)
    assert peer.commands == len(peer.received), "a command had a wrong CRC, machine type or topic"


@pytest.mark.parametrize(
    ("robot", "options", "words"),
    [
        ({"controller": "ai"}, WHOLE_BODY, r"own controller is running.*debug mode"),
        ({"controller": ""}, {}, "own controller is off"),
        ({"mode_machine": 4}, {}, "has 23 joints.*URDF has 29 joints"),
        ({"mode_machine": 6}, {}, "locked waist"),
        ({"mode_machine": 77}, {}, "not known here"),
    ],
)
def test_it_sends_nothing_to_a_robot_that_is_not_as_asked_and_says_what_to_do(g1, robot, options, words):
    with stand_in("unitree", g1) as peer:
        vars(peer).update(robot)
        with open_driver(replace(peer.choice, options=peer.choice.options | options), g1) as driver:
            read_until(driver, lambda state: state.fault)
            with pytest.raises(KinemimeError, match=words):
                driver.send(holding(driver))
    assert peer.commands == 0


def test_a_real_robot_that_does_not_say_whether_its_controller_runs_is_not_taken_over(g1, monkeypatch):
    monkeypatch.setattr(unitree, "_RESPONSE_TIMEOUT", 0.1)
    with stand_in("unitree", g1, whole_body=True) as peer:
        peer.controller = None
        with open_driver(peer.choice, g1) as driver:
            assert not read_until(driver).fault
            driver.may_be_simulated = False
            assert "may be running" in read_until(driver).fault


def test_it_yields_to_another_program_on_its_topic(g1):
    with stand_in("unitree", g1) as peer, open_driver(peer.choice, g1) as first, open_driver(peer.choice, g1) as second:
        hold = holding(first)
        assert "Another program" in until(lambda: first.send(hold) and second.read().fault)
        assert not read_until(first).fault


def test_a_motors_error_and_temperature_are_reported(g1):
    with stand_in("unitree", g1) as peer, open_driver(peer.choice, g1) as driver:
        peer.temperature["left_knee_joint"], peer.errors["right_elbow_joint"] = 83, 0x200
        state = read_until(driver, lambda state: state.fault)
    assert "right_elbow_joint reports error 0x200" in state.fault
    assert state.temperature[state.joint_names.index("left_knee_joint")] == 83 > driver.hottest


def test_the_23_joint_robot_keeps_the_numbering_of_the_29(tmp_path):
    robot = g1_like(tmp_path, "waist_roll", "waist_pitch", "wrist_pitch", "wrist_yaw")
    with stand_in("unitree", robot) as peer, open_driver(peer.choice, robot) as driver:
        read_until(driver, lambda state: peer.received, holding(driver))
    assert peer.received[0]["mode_machine"] == 4
    assert np.flatnonzero(sent(peer, "kp")[0]).tolist() == [12, 13, 14, 15, 16, 17, 18, 19, 22, 23, 24, 25, 26]


def test_the_makers_urdf_is_driven_slot_by_slot(data):
    robot = Robot.load(data / "robots/unitree_g1/g1_29dof_rev_1_0.urdf")
    driver = open_driver(DriverChoice("unitree", "127.0.0.1", WHOLE_BODY), robot)
    assert driver.commanded == robot.joint_names and driver.variant == "29 joints"


@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        (None, {}, "never searched for"),
        ("no-such-interface", {}, socket.if_nameindex()[0][1]),
        ("127.0.0.1", {"whole_body": "true"}, '"supported": True'),
        ("127.0.0.1", {"domain": "999"}, "domain=999"),
        ("127.0.0.1", {"wholebody": "true"}, "Choose from: supported, domain, whole_body"),
    ],
)
def test_bad_choices_are_refused_before_anything_connects(g1, address, options, words):
    with pytest.raises(InputError, match=words):
        open_driver(DriverChoice("unitree", address, options), g1)


def test_loopback_has_multicast_off_and_no_peer_elsewhere():
    for name in ("lo", "127.0.0.1"):
        assert "<AllowMulticast>false<" in (text := dds.configuration(name)) and text.count("<Peer ") == 1
        assert '<Peer Address="127.0.0.1"' in text
