import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from kinemime.common.errors import InputError, KinemimeError
from kinemime.motion.channels import REST, SLICES
from kinemime.motion.target import Target
from kinemime.pipeline.live.control.mailbox import Mailbox, RingBuffer
from kinemime.pipeline.live.control.stop_switch import StopFailedError
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.robots.robot import Robot

SCRIPT = """
import time
from kinemime.pipeline.live.control_process import ControlProcess
with ControlProcess(record=True) as control:
    control.wait_ready()
    try:
        print(control.pid, flush=True)
        time.sleep(300)
    except KeyboardInterrupt:
        time.sleep(0.3)
        control.state()
        print(len(control.stop()))
"""
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def elbow_at(angle):
    values = REST.copy()
    values[SLICES["left_arm"]] = (0, -1.4, angle, 0)
    return Target.from_features(np.array([time.monotonic()]), values[None])


def test_the_latest_target_wins_and_is_recorded():
    elbow = Robot.load("adonis").joint_index("left_elbow")
    with ControlProcess(record=True) as control:
        assert control.state() is None and control.latencies.count == 0
        for angle in np.linspace(0, 1.5, 200):
            control.publish(elbow_at(angle), time.monotonic())
        control.wait_ready()
        wait_until(lambda: abs(control.state().joint_pos[elbow] - 1.5) < 0.02)
        control.push(300, 0, 0.3)
        wait_until(lambda: np.abs(control.state().joint_pos[:3]).max() > 0.01)
        control.tilt(8)
        wait_until(lambda: abs(control.state().root_wxyz[2]) > 0.02)
        state = control.state()  # Adonis is bolted to the floor
        assert state.floor_pitch == pytest.approx(2 * np.arcsin(state.root_wxyz[2]), abs=0.005)
        with pytest.raises(InputError, match="finite"):
            control.publish(elbow_at(1.0), float("nan"))
        motion = control.stop()
    assert control.latencies.count == 1 and control.latencies.p50 > 0
    assert (np.diff(motion.time) > 0).all() and motion.time[-1] == pytest.approx(time.monotonic(), abs=5)
    assert motion.joint_pos[0, elbow] < 0.4 and not psutil.pid_exists(control.pid)


def test_a_dead_process_says_why():
    with ControlProcess("no-such-robot") as control, pytest.raises(InputError, match="no such robot"):
        control.wait_ready()
    with ControlProcess() as control, pytest.raises(KinemimeError, match="control process stopped"):
        psutil.Process(control.pid).kill()
        control.wait_ready()


@pytest.fixture
def script(tmp_path):
    """A user's script, with no `__main__` guard, once its control process runs."""
    (tmp_path / "mine.py").write_text(SCRIPT)
    options = {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(tmp_path)}, "start_new_session": True}
    with subprocess.Popen([sys.executable, "mine.py"], stdout=subprocess.PIPE, **options) as parent:
        yield parent, psutil.Process(int(parent.stdout.readline()))
        parent.kill()


@posix
def test_ctrl_c_reaches_only_the_parent(script):
    parent, child = script
    os.killpg(parent.pid, signal.SIGINT)
    assert int(parent.stdout.readline()) > 0 and parent.wait() == 0 and not child.is_running()


@posix
def test_the_process_does_not_outlive_a_killed_parent(script, tmp_path):
    parent, child = script
    parent.kill()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert not list(tmp_path.glob("kinemime-control-*"))


def test_a_half_written_message_is_not_taken(tmp_path):
    sender, receiver = Mailbox(tmp_path / "box", 4), Mailbox(tmp_path / "box")
    sender.put(np.arange(3.0))
    with (tmp_path / "box").open("r+b") as file:
        file.seek(20)
        file.write(b"torn")
    assert receiver.take() is None
    sender.put(np.arange(2.0))
    assert receiver.take().tolist() == [0, 1] and receiver.take() is None


def test_play_in_real_time_and_with_pushes(kinemime, tmp_path):
    cue = {"start": 0, "end": 0.5, "part": "arms", "primitive": "posture", "parameters": {"pose": [1, 0, 0.5, 0]}}
    score = tmp_path / "a.score.json"
    score.write_text(json.dumps({"format": "kinemime-score", "version": 1, "duration": 0.5, "fps": 30, "cues": [cue]}))
    assert json.loads(kinemime("play", score, "--json", check=True).stdout)["duration"] == 0.5

    pushed = ("play", score, "-o", tmp_path / "a.npz", "--json", "--push", "0.1,300,0,0.3")
    assert "--simulate" in kinemime(*pushed).stderr
    json.loads(kinemime(*pushed, "--simulate", check=True).stdout)
    with np.load(tmp_path / "a.npz") as table:
        assert table["joint_pos"][:, list(table["joint_names"]).index("waist_pitch")].max() > 0.01
    refused = kinemime("play", score, "--push", "1,2")
    assert refused.returncode == 2 and "T,FX,FY,SECONDS" in refused.stderr


@posix
def test_a_stop_is_obeyed_before_the_start_and_reported_if_the_process_hangs():
    with ControlProcess() as control:
        control.halt()
        control.wait_ready()
        assert control.safety.mode == "stopped"
        control.arm()
        wait_until(lambda: control.safety.mode == "following")
        os.kill(control.pid, signal.SIGSTOP)
        with pytest.raises(StopFailedError, match="emergency stop"):
            control.halt()
        assert control.safety.mode == "following"
        os.kill(control.pid, signal.SIGCONT)
        wait_until(lambda: control.safety.mode == "stopped")


def test_a_ring_gives_each_row_once_and_drops_the_oldest_when_it_is_full(tmp_path):
    writer, reader = RingBuffer(tmp_path / "ring", 40), RingBuffer(tmp_path / "ring")
    rows = np.arange(200.0).reshape(-1, 2)
    for first, last, kept in ((0, 15, 15), (15, 30, 15), (30, 100, 18)):
        for row in rows[first:last]:
            writer.put(row)
        assert np.array_equal(reader.take(2), rows[last - kept : last])
