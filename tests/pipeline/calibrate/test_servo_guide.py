"""A person is played by a function that reads each request, and moves the stand-in's limp joints."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemime.calibration.servo_mounting import (
    TICK,
    GuideStep,
    count_difference,
    guide_steps,
    servo_profile,
    turned_servo,
)
from kinemime.common.errors import InputError
from kinemime.pipeline.calibrate import servo_guide as servos
from kinemime.robots.drivers.choice import open_driver
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.robot import Robot
from tests.robots.drivers.rigs import HOBBY, angle, holding, read_until

URDF = HOBBY.with_suffix(".urdf")
# The words for a positive turn of each joint, worked out from the example's URDF.
UNDERSTOOD = {
    "neck_yaw": "anticlockwise, as seen from above",
    "neck_pitch": "swings forward",
    "left_shoulder_pitch": "swings forward",
    "left_shoulder_roll": "swings to the robot's left",
    "left_shoulder_yaw": "anticlockwise, as seen from above",
    "left_elbow": "swings forward",
    "right_shoulder_pitch": "swings forward",
    "right_shoulder_roll": "swings to the robot's right",
    "right_shoulder_yaw": " clockwise, as seen from above",
    "right_elbow": "swings forward",
}


def person(peer, skips=(), sloppy=0.0):
    rng = np.random.default_rng(0)

    def do(request):
        peer.blocked |= set(UNDERSTOOD)
        pose = {name: rng.uniform(-0.02, 0.02) + sloppy * ("once more" in request) for name in UNDERSTOOD}
        if asked := re.search(r"turn (\w+) about", request):
            assert UNDERSTOOD[asked[1]] in request
            if asked[1] in skips:
                return "s"
            pose[asked[1]] += 0.55
        peer.place(pose)
        return ""

    return do


@pytest.fixture(scope="module")
def hobby():
    return Robot.load(HOBBY)


@pytest.fixture
def calibrate(monkeypatch, tmp_path):
    monkeypatch.setattr(servos, "_IDS", range(40))

    def run(peer, ask):
        choice, output = peer.choice, tmp_path / "mine.toml"
        return servos.calibrate_servos(Robot.load(URDF), choice.name, choice.address, output, ask, print)

    return run


def test_the_command_finds_the_profile_that_the_robot_was_built_to(hobby, tmp_path):
    with stand_in("feetech", hobby) as peer:
        command = [sys.executable, "-m", "kinemime", "calibrate", "servos", "--driver", "feetech", "--robot", URDF]
        command += ["--address", peer.choice.address, "-o", tmp_path / "mine.toml", "--json"]
        pipes, do = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), person(peer)
        with subprocess.Popen(command, text=True, **pipes) as process:
            for line in process.stderr:
                if "Enter" in line:
                    print(do(line), file=process.stdin, flush=True)
            facts = json.load(process.stdout)
        assert peer.commands == 0 and facts["notes"] == [] and (tmp_path / "mine.steps.png").exists()
        mine = Robot.load(tmp_path / "mine.toml")
        for name, built in hobby.profile.servos.joints.items():
            found = mine.profile.servos.joints[name]
            assert (found.id, found.sign) == (built.id, built.sign) and abs(found.offset - built.offset) < 15
        peer.place({"left_elbow": 1.0})
        with open_driver(peer.choice, mine) as driver:
            assert angle(read_until(driver), "left_elbow") == pytest.approx(1.0, abs=0.03)


def test_it_warns_before_going_limp_and_tells_of_skipped_and_short_servos(hobby, calibrate):
    with stand_in("dynamixel", hobby) as peer:
        with open_driver(peer.choice, hobby) as driver:
            driver.send(holding(driver))
        peer.servos[14].offset = 500
        asked, do = [], person(peer, skips=["neck_pitch"])
        result = calibrate(peer, lambda request: asked.append((request, peer.servos[1].get(64))) or do(request))
    assert "go limp" in asked[0][0] and [energized for _, energized in asked[:3:2]] == [1, 0]
    assert "neck_pitch" not in result.joints and result.joints["left_elbow"].upper_deg == pytest.approx(44, abs=2)
    assert "Servo 14 takes left_elbow only" in result.notes[0] and result.notes[1].endswith("limp: 2.")


def test_what_cannot_determine_it_is_refused(hobby, calibrate, tmp_path):
    with stand_in("feetech", hobby) as peer:
        with pytest.raises(InputError, match="apart in the two starting poses"):
            calibrate(peer, person(peer, sloppy=0.4))
        with pytest.raises(InputError, match="no servo was seen to turn neck_yaw"):
            calibrate(peer, lambda request: "")
        assert not (tmp_path / "mine.toml").exists()
        (tmp_path / "mine.toml").write_text("edits")
        with pytest.raises(InputError, match="needs a new file"):
            calibrate(peer, None)


def test_two_joints_that_turn_alike_are_not_told_apart():
    start = {1: 100, 2: 4000, 3: 2000}
    assert turned_servo(start, start, {1: 500, 2: 200, 3: 2000}) is None
    sagged = {1: 900, 2: 4000, 3: 2000}
    assert turned_servo(start, sagged, {1: 900, 2: 200, 3: 2000}) == 2


@given(st.sampled_from([1, -1]), st.integers(0, 4095), st.floats(-1, 1), st.sampled_from([0.5, -0.5]))
def test_any_mounting_is_recovered(sign, count, start_angle, turn):
    turned = round(count + sign * turn / TICK) % 4096
    found = servo_profile(7, GuideStep(0, turn, ""), start_angle, count, count_difference(turned, count))
    assert found.sign == sign and sign * (count - found.offset) * TICK == pytest.approx(start_angle, abs=TICK)


def test_every_joint_of_another_robot_is_asked_to_turn_inside_its_range():
    robot = Robot.load("adonis")
    assert [robot.lower[step.joint] <= step.turn <= robot.upper[step.joint] for step in guide_steps(robot)] == [
        True
    ] * 20
