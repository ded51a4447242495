"""The robots that Stop belongs to: planned, simulated, and real behind a stand-in on a pseudo-terminal."""

import itertools
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import pytest

from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.robot import Robot
from tests.movements import performed, waving
from tests.robots.drivers.rigs import HOBBY
from tests.service.running import Served, wait_for

WAVE = performed(*waving(2)).between(0, 1.99)
POSES = (replace(pose, time=time.monotonic()) for pose in itertools.cycle(WAVE))
REST = Robot.load("adonis").rest


@pytest.fixture
def served(service):
    yield service
    service.go_on()


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_stays_at_rest(stream):
    for _ in range(15):
        status = stream.show(next(POSES))
        assert status["safety"]["mode"] == "stopped" and status["joint_pos"] == pytest.approx(REST, abs=0.05)
        time.sleep(0.03)


def wait_until_it_follows(stream):
    wait_for(lambda: stream.show(next(POSES))["joint_pos"] != pytest.approx(REST, abs=0.5))


def test_a_stop_holds_a_clients_planned_robot_through_choices_and_sockets_and_nobody_elses(served):
    with served.stream("ada", source="poses") as stream, served.stream(source="poses") as other:
        held = stream.show(next(POSES))["joint_pos"]
        stream.say("stop")
        assert all(stream.show(pose)["joint_pos"] == held for pose in itertools.islice(POSES, 3))
        wait_until_it_follows(other)
        stream.say("open", source="poses", mirror=True)
        assert_stays_at_rest(stream)
    with served.stream("ada", source="poses") as stream:
        assert_stays_at_rest(stream)
        stream.say("arm")
        wait_until_it_follows(stream)
        stream.say("open", source="poses")
        stream.say("stop")  # while it opens
        assert_stays_at_rest(stream)
        stream.say("arm")


def test_one_client_has_the_simulated_robot_and_anyones_stop_lasts_until_it_arms(served):
    assert served.post("/api/stop")["safety"]["mode"] == "stopped"  # while nobody has it
    with served.stream(source="poses", control=True) as holder, served.socket() as other:
        other.say("open", source="poses", control=True)
        assert "Another client has the robot" in other.hear("error", code="busy")["message"]
        assert_stays_at_rest(holder)
        holder.say("stop")
        holder.say("arm")  # which must not be overtaken by that stop
        wait_until_it_follows(holder)
        other.say("stop")
        other.say("arm")  # only the holder can
        holder.hear("safety", mode="stopped")
        assert served.get("/api/control")["safety"]["mode"] == "stopped"
        holder.say("open", source="poses")  # without physics
        assert_stays_at_rest(holder)
        assert served.get("/api/control")["safety"]["mode"] == "stopped"
        holder.say("arm")
        wait_until_it_follows(holder)
    wait_for(lambda: served.get("/api/control") == {"held": False, "safety": None})


def test_a_real_robot_moves_only_while_armed_and_is_stopped_whatever_has_died(tmp_path):
    def pose():
        return np.array(list(robot.position.values()))

    def raised():
        return max(abs(angle) for joint, angle in robot.position.items() if "right_shoulder" in joint)

    def arm_and_wave():
        if holder.show(next(POSES))["safety"]["mode"] in ("disarmed", "stopped"):  # a slow machine disarms it
            holder.say("arm")
        return raised() > 0.6

    def assert_held_still():
        time.sleep(0.3)  # it brakes
        before = pose()
        time.sleep(0.5)
        assert raised() > 0.3 and pose() == pytest.approx(before, abs=0.02)

    with stand_in("dynamixel", Robot.load(HOBBY)) as robot:
        options = "--cores", 1, "--robot", HOBBY, "--driver", "dynamixel", "--address", robot.choice.address
        with Served(tmp_path / "data", *options) as served, served.socket() as holder:
            holder.say("open", source="poses", control=True, robot="avatar")
            assert "The real robot is 'server'" in holder.hear("error")["message"]
            holder.say("open", source="poses", control=True)
            assert holder.hear("opened")["hardware"] and holder.show(next(POSES))["safety"]["mode"] == "disarmed"
            holder.say("arm")
            assert "silent" in holder.hear("safety", mode="stopped")["reason"] and not robot.commands
            wait_for(arm_and_wave)
            holder.say("close")
            wait_for(lambda: not served.get("/api/control")["held"])
            has_faulted = '"faults": []' not in served.log.read_text()  # then it holds where it is
            assert has_faulted or raised() < 0.25

            holder.say("open", source="poses", control=True)
            holder.hear("opened")
            wait_for(arm_and_wave)
            control = served.control_process
            with suspended(served.stream_worker):
                assert served.post("/api/stop")["safety"]["mode"] == "stopped"
                assert_held_still()
            with suspended(control):
                assert served.http.post("/api/stop").status_code == 500
                holder.say("stop")
                holder.hear("error", code="failed")

            holder.say("open", source="poses", control=True, mirror=True)
            holder.hear("opened")
            assert holder.show(next(POSES))["safety"]["mode"] == "stopped" and has_ended(control)
            assert_held_still()

            holder.say("open", source="poses", control=True)
            holder.hear("opened")
            control = served.control_process
            wait_for(arm_and_wave)
            served.stream_worker.kill()
            assert served.post("/api/stop")["safety"]["mode"] == "stopped"
            assert_held_still()
            holder.hear("ended")
            served.wait_ready()

            # A file whose first frame has nobody cannot wait for the robot to reach that pose.
            late = replace(WAVE, positions=WAVE.positions.copy(), confidence=WAVE.confidence.copy())
            late.positions[:20], late.confidence[:20] = np.nan, 0
            write_pose_table(late, tmp_path / "late.pose.csv")
            holder.say("open", source="upload", upload=served.upload(tmp_path / "late.pose.csv"), control=True)
            holder.hear("opened")
            assert has_ended(control) and holder.hear("safety")["mode"] == "stopped"
            assert holder.hear("ended")["reason"] == "The take is over."

        with Served(tmp_path / "data", *options) as served:
            assert served.get("/api/control")["safety"]["mode"] == "stopped"
            with served.stream(source="poses", control=True) as holder:
                holder.show(next(POSES))
                control = served.control_process
                served.post("/api/stop")
                control.suspend()  # so that it is still there for the next server
                served.process.kill()
        try:
            with Served(tmp_path / "data", *options) as served:
                assert served.http.post("/api/stop").status_code == 500
                control.resume()
                assert served.post("/api/stop")["safety"]["mode"] == "stopped"
        finally:
            wait_for(lambda: has_ended(control) or control.resume())


def test_a_stream_worker_that_hangs_is_replaced_and_frees_the_robot(tmp_path):
    prelude = "from kinemime.service.streams import pool; pool.SILENCE_SECONDS = 6"
    with Served(tmp_path / "data", "--cores", 1, prelude=prelude) as served:
        served.wait_ready()
        with served.stream(source="poses", control=True) as holder:
            worker = served.stream_worker
            control = served.control_process
            worker.suspend()
            assert "stopped answering" in holder.hear("ended")["reason"]
            assert has_ended(worker) and not served.get("/api/control")["held"]
            wait_for(lambda: has_ended(control))
        served.wait_ready()
