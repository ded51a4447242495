import json
import subprocess
import sys
import threading
from queue import Queue

import numpy as np
import pytest

from kinemime import InputError, Robot, RobotMotion
from kinemime.motion.channels import HEADING, ROOT
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.robots.embodiment import body_motion
from tests.movements import performed, standing, waving
from tests.pipeline.live.suits import udp_socket

WAVE = performed(*waving(4))


def session_emitting(destination):
    return LiveSession(LiveSettings(library="starter", emit=destination), backend=PlannedBackend(Robot.load("adonis")))


def test_udp_carries_a_plan_that_follows_the_performer_and_holds_at_a_stop():
    frames = []
    with udp_socket() as listener, session_emitting(f"udp://:{listener.getsockname()[1]}") as session:
        listener.settimeout(60)
        session.wait_ready()
        for pose in WAVE:
            if pose.time == 3.5:
                session.backend.switches.halt()
            session.push(Observation(pose, pose.time))
            frames.append(json.loads(listener.recv(65535)))
    time, joints, root, wxyz = (
        np.array([frame[key] for frame in frames]) for key in ("time", "joint_pos", "root_pos", "root_wxyz")
    )
    plan = RobotMotion(time, tuple(frames[0]["joint_names"]), joints, 0 * joints, root, wxyz)
    assert np.nanmean(arm_error_degrees(WAVE.between(1.5, 3.4), body_motion(Robot.load("adonis"), plan))) < 6
    assert frames[-1]["mode"] == "stopped" and not np.ptp(joints[time >= 3.5], axis=0).any()
    (start,) = (frame for frame in frames if frame["events"])
    assert start["gesture"] == start["events"][0]["name"] == "wave"


def test_the_root_travels_and_turns_and_does_not_leap_after_a_stop():
    time, values = standing(7)
    values[:, ROOT] = 0.5 * time
    values[:, HEADING] = 0.3 * time
    frames = Queue()
    robot = Robot.load("adonis-biped")
    roots = []
    with LiveSession(LiveSettings(robot, emit=frames.put), backend=PlannedBackend(robot)) as session:
        session.wait_ready()
        for pose in performed(time, values):
            if pose.time in (2, 5):
                session.backend.switches.halt() if pose.time == 2 else session.backend.switches.arm()
            session.push(Observation(pose, pose.time))
            frame = frames.get(timeout=60)
            roots.append([frame["root_pos"][0], 2 * np.arctan2(frame["root_wxyz"][3], frame["root_wxyz"][0])])
    assert np.allclose(roots[-1], (0.5 * 4 * 0.87, 0.3 * 7), atol=0.2) and np.abs(np.diff(roots, axis=0)).max() < 0.1


def test_a_reader_that_stalls_holds_nothing_up_and_misses_no_event():
    frames = []
    is_over = threading.Event()
    with session_emitting(lambda frame: is_over.wait() and frames.append(frame)) as session:
        session.wait_ready()
        for pose in WAVE:
            session.push(Observation(pose, pose.time))
        is_over.set()
    assert len(frames) < 12 and frames[-1]["time"] == 4 and any(frame["events"] for frame in frames)
    assert f"{len(WAVE) - len(frames)} frames were not emitted" in session.result().notes[0]


@pytest.mark.parametrize("destination", ["out.jsonl", "udp://", "udp://9000", "tcp://127.0.0.1:1"])
def test_a_bad_destination_is_refused(destination):
    with pytest.raises(InputError, match="udp://HOST:PORT"):
        session_emitting(destination)


def test_the_command_pipes_poses_in_and_motion_out_and_outlives_its_reader(tmp_path):
    with (path := tmp_path / "poses.jsonl").open("w") as file:
        for pose in WAVE.between(0, 2):
            joints = dict(zip(pose.joints, pose.positions.tolist(), strict=True))
            print(json.dumps({"time": pose.time, "joints": joints}), file=file)
    command = [sys.executable, "-m", "kinemime", "live", "--source", "-", "--emit", "-", "--no-view", "--json"]
    with path.open() as poses, subprocess.Popen(command, stdin=poses, stdout=-1, stderr=-1, text=True) as run:
        frame = json.loads(run.stdout.readline())
        run.stdout.close()
        said = run.stderr.read()
    assert {"time", "joint_pos", "root_pos", "root_wxyz", "gesture"} <= frame.keys()
    assert run.returncode == 0 and "left early" in said and "Error" not in said
