"""The makers' SDKs against servo buses that are emulated from the makers' manuals."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from kinemime.common.errors import InputError, KinemimeError
from kinemime.robots.drivers.choice import DriverChoice, open_driver
from kinemime.robots.drivers.stand_ins import dynamixel_bus as dynamixel
from kinemime.robots.drivers.stand_ins import feetech_bus as feetech
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.dynamics.interface import LinkLostError
from kinemime.robots.robot import Robot
from tests.robots.drivers.rigs import HOBBY, angle, holding, read_until, until

TABLES, ELBOW = {"dynamixel": dynamixel, "feetech": feetech}, 14


@pytest.fixture(params=TABLES)
def peer(request, hobby):
    with stand_in(request.param, hobby) as peer:
        peer.map = TABLES[request.param]
        yield peer


@pytest.fixture
def driver(peer, hobby):
    with open_driver(peer.choice, hobby) as driver:
        yield driver


def energized(peer):
    return {number for number, servo in peer.servos.items() if servo.get(peer.map.TORQUE)}


def engage(peer, driver):
    peer.blocked |= set(driver.commanded)
    hold = holding(driver)
    read_until(driver, lambda state: len(energized(peer)) == 10, sending=hold)
    peer.blocked.clear()
    return hold


def moved(command, name, to):
    return replace(command, position=np.where(np.array(command.joint_names) == name, to, command.position))


def raise_elbow(peer, driver, to=1.5):
    raised = moved(engage(peer, driver), "left_elbow", to)
    # In small steps, as the safety layer would: a servo takes no goal that is far away after a pause of ours.
    while abs((now := angle(read_until(driver), "left_elbow")) - to) > 0.02:
        driver.send(moved(raised, "left_elbow", now + np.clip(to - now, -0.09, 0.09)))
        time.sleep(0.01)
    return raised


def test_the_emulators_frame_packets_as_the_manuals_examples_do(hobby):
    bus = stand_in("dynamixel", hobby)
    read = bytearray.fromhex("00 fffffd00 01 0700 02 8400 0400 1d15")
    assert bus.next_packet(read) == (1, 2, bytes.fromhex("84000400"))
    assert bus.answer(bus.servos[1], bytes.fromhex("a6000000")) == bytes.fromhex("fffffd00 01 0800 55 00 a6000000 8cc0")
    assert bus.next_packet(bytearray.fromhex("fffffd00 01 0700 02 8400 0400 1d16")) is None
    assert stand_in("feetech", hobby).next_packet(bytearray.fromhex("ffff 01 04 02 38 02 be")) == (1, 2, b"\x38\x02")


def test_signs_and_offsets_reach_the_registers(peer, driver):
    raised = raise_elbow(peer, driver)
    sent = driver.send(replace(raised, torque=raised.torque + 1, stiffness=raised.stiffness + 5))
    read_until(driver, lambda state: peer.servos[ELBOW].get(peer.map.GOAL, 2) == 2094, raised)  # 3072 - 1.5 rad
    assert not sent.torque.any() and not sent.stiffness.any()
    assert sent.position[sent.joint_names.index("left_elbow")] == pytest.approx(978 * 2 * np.pi / 4096)


def test_bad_checksums_never_become_readings(peer, driver):
    peer.blocked |= set(driver.commanded)
    time.sleep(0.05)
    clean, peer.corrupt = read_until(driver, lambda state: np.abs(state.velocity).max() < 1e-3), 0.2
    states = [read_until(driver, lambda state: True) for _ in range(40)]
    assert all(np.array_equal(state.position, clean.position) and not state.fault for state in states)
    assert all(np.array_equal(state.temperature, clean.temperature) for state in states)
    assert max(state.age for state in states) > driver.period


def test_a_silent_servo_keeps_its_last_reading_and_is_named(peer, driver):
    peer.blocked.add("right_elbow")
    peer.place({"right_elbow": 0.7})
    read_until(driver, lambda state: abs(angle(state, "right_elbow") - 0.7) < 0.01)
    peer.absent.add(24)
    with pytest.raises(LinkLostError, match="right_elbow"):
        until(lambda: abs(angle(driver.read(), "right_elbow") - 0.7) > 0.01)
    driver.stop()
    driver.connect_seconds = 1.0
    with pytest.raises(LinkLostError, match=r"servo \d+ \(\w+\) does not answer"):
        driver.connect()


def test_an_overheating_servo_shows_its_temperature_then_its_fault_and_stays_off(peer, driver):
    hold, column = engage(peer, driver), driver.joint_names.index("left_elbow")
    peer.temperature["left_elbow"] = 67
    assert not read_until(driver, lambda state: state.temperature[column] == 67, hold).fault and driver.hottest < 67
    peer.temperature["left_elbow"] = 80
    assert "14 (left_elbow) reports overheating" in read_until(driver, lambda state: state.fault, hold).fault
    peer.temperature["left_elbow"] = 40
    read_until(driver, lambda state: state.temperature[column] == 40, holding(driver))
    assert ELBOW not in energized(peer)


def test_a_servo_that_lost_its_power_does_not_leap_back(peer, driver):
    raised = raise_elbow(peer, driver)
    peer.absent.add(ELBOW)
    peer.reboot(ELBOW)
    peer.blocked.add("left_elbow")
    peer.place({"left_elbow": 0.2})
    read_until(driver, lambda state: state.age > 0.3, raised)
    peer.absent.clear()
    read_until(driver, lambda state: angle(state, "left_elbow") < 0.3 and state.age < 0.1, raised)
    assert driver.send(raised).position[raised.joint_names.index("left_elbow")] < 0.3
    read_until(driver)
    assert ELBOW not in energized(peer)
    assert read_until(driver, sending=holding(driver)).limp == ("left_elbow",) and ELBOW not in energized(peer)
    driver.suspend()
    read_until(driver, lambda state: ELBOW in energized(peer), holding(driver))


def test_closing_leaves_it_holding_and_no_authority_releases_it_if_that_is_asked_for(peer, driver, hobby):
    driver.send(replace(engage(peer, driver), authority=0.0))
    driver.stop()
    with open_driver(replace(peer.choice, options={"release": "yes"}), hobby) as again:
        hold = holding(again)
        assert len(energized(peer)) == 10
        read_until(again, lambda state: not energized(peer), replace(hold, authority=0.0))


def test_a_servo_beyond_the_end_of_its_count_is_not_driven(peer, driver):
    peer.blocked.add("left_shoulder_roll")
    peer.place({"left_shoulder_roll": -1.7})  # 1024 - 1108, which reads 4012
    assert "12 (left_shoulder_roll) is outside" in read_until(driver, lambda state: state.fault).fault
    with pytest.raises(KinemimeError, match="by hand"):
        driver.send(holding(driver))
    assert peer.commands == 0


def test_a_servo_in_another_mode_or_of_another_kind_is_refused(peer, hobby):
    for address, words in ((peer.map.MODE, "mode 1"), (peer.map.MODEL + (peer.map is dynamixel), "only")):
        peer.reboot(ELBOW)
        peer.servos[ELBOW].table[address] = 1
        with pytest.raises(InputError, match=rf"servo 14 \(left_elbow\).*{words}"):
            open_driver(peer.choice, hobby).connect()


def test_a_second_program_cannot_share_the_port(peer, driver, hobby):
    with pytest.raises(InputError, match="no other program"):
        open_driver(peer.choice, hobby).connect()


def test_a_pulled_adapter_is_a_lost_link_and_may_come_back(hobby, tmp_path):
    port = tmp_path / "ttyUSB0"
    driver = open_driver(DriverChoice("feetech", str(port)), hobby)
    with stand_in("feetech", hobby) as peer:
        port.symlink_to(peer.choice.address)
        driver.connect()
        hold = holding(driver)
        port.unlink()
    with pytest.raises(LinkLostError):
        until(lambda: not (driver.send(hold) and driver.read()))
    with stand_in("feetech", hobby) as peer:
        port.symlink_to(peer.choice.address)
        read_until(driver)
        driver.stop()


def test_the_dynamixel_watchdog_stops_the_servos_of_a_killed_process(hobby):
    script = (
        "import sys; from kinemime.robots.drivers.choice import *; from tests.robots.drivers.rigs import *\n"
        "with open_driver(DriverChoice('dynamixel', sys.argv[1]), Robot.load(HOBBY)) as driver:\n"
        "    while True: driver.send(holding(driver)); time.sleep(0.01)"
    )
    with stand_in("dynamixel", hobby) as peer:
        peer.map, watchdogs = dynamixel, lambda: {servo.get(dynamixel.WATCHDOG) for servo in peer.servos.values()}
        with subprocess.Popen([sys.executable, "-c", script, peer.choice.address], cwd=HOBBY.parents[2]) as process:
            try:
                until(lambda: watchdogs() == {25})
            finally:
                os.kill(process.pid, signal.SIGKILL)
        until(lambda: watchdogs() == {dynamixel.TRIPPED})
        assert len(energized(peer)) == 10
        with open_driver(peer.choice, hobby) as driver:
            raise_elbow(peer, driver, 1.0)
        until(lambda: watchdogs() == {0})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("id = 24", "id = 14", "same servo id"),
        ("sign = -1, offset = 2560", "sign = 2, offset = 2560", "left_shoulder_pitch.sign"),
        ("right_elbow = {", "tail = {", "no movable joint 'tail'"),
        ("baud = 1000000", "baud = 57600", "too slow for 10 servos"),
        ("baud = 1000000", "baud = 0", "baud"),
    ],
)
def test_a_wrong_profile_is_named(tmp_path, old, new, words):
    text = HOBBY.read_text().replace(old, new).replace("hobby.urdf", HOBBY.with_suffix(".urdf").as_posix())
    (tmp_path / "wrong.toml").write_text(text)
    with pytest.raises(InputError, match=rf"wrong\.toml.*{words}"):
        open_driver(DriverChoice("dynamixel", str(tmp_path / "port")), Robot.load(tmp_path / "wrong.toml"))
