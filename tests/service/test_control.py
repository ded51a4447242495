"""The server's one robot: simulated, and real behind a stand-in on a pseudo-terminal."""

import itertools
import time
from dataclasses import replace

import pytest

from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.robot import Robot
from tests.movements import performed, waving
from tests.robots.drivers.rigs import HOBBY
from tests.service.running import Served, wait_for


def waving_now():
    return (replace(pose, time=time.monotonic()) for pose in itertools.cycle(performed(*waving(2)).between(0, 1.99)))


def test_one_client_has_the_simulated_robot_and_anyone_can_stop_it(service):
    poses = waving_now()
    with service.stream(source="poses", control=True) as holder, service.socket() as other:
        other.say("open", source="poses", control=True)
        assert "Another client has the robot" in other.hear("error", code="busy")["message"]
        rest = holder.show(next(poses))["joint_pos"]
        wait_for(lambda: holder.show(next(poses))["joint_pos"] != pytest.approx(rest, abs=0.5))
        other.say("stop")
        holder.hear("safety", mode="stopped")
        assert service.get("/api/control")["safety"]["mode"] == "stopped"
        holder.say("arm")
        holder.hear("safety", mode="following")
    wait_for(lambda: service.get("/api/control") == {"held": False, "safety": None})


def test_a_real_robot_moves_only_while_its_armed_client_is_there(tmp_path):
    with stand_in("dynamixel", Robot.load(HOBBY)) as robot:
        options = "--cores", 1, "--robot", HOBBY, "--driver", "dynamixel", "--address", robot.choice.address
        with Served(tmp_path / "data", *options) as served:

            def raised():
                return max(abs(angle) for joint, angle in robot.position.items() if "right_shoulder" in joint)

            def arm_and_wave():
                if holder.show(next(poses))["safety"]["mode"] in ("disarmed", "stopped"):  # a slow machine disarms it
                    holder.say("arm")
                return raised() > 0.6

            with served.socket() as holder:
                holder.say("open", source="poses", control=True, robot="avatar")
                assert "The real robot is 'server'" in holder.hear("error")["message"]
                holder.say("open", source="poses", control=True)
                poses = waving_now()
                assert holder.hear("opened")["hardware"] and holder.show(next(poses))["safety"]["mode"] == "disarmed"
                holder.say("arm")
                assert "silent" in holder.hear("safety", mode="stopped")["reason"] and not robot.commands
                wait_for(arm_and_wave)
            wait_for(lambda: not served.get("/api/control")["held"])
            has_faulted = '"faults": []' not in served.log.read_text()  # then it holds where it is
            assert has_faulted or raised() < 0.25
