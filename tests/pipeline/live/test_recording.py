"""A take is on the disk as it is made, however the run ends."""

import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from kinemime import KinemimeError, Score, convert_file, load, run_live, transcribe
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.live.joint_resampler import JointResampler
from kinemime.pipeline.live.take_recorder import TakeRecorder
from kinemime.robots.dynamics.measured import Measured
from tests.disks import files_of_at_most
from tests.movements import performed, waving
from tests.pipeline.live.test_live import raising_the_right_arm

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
START = 10  # of the source's clock


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return raising_the_right_arm(tmp_path_factory.mktemp("source"), 300)


def last_time(table):
    lines = table.read_text().split("\n")[1:-1] if table.exists() else []
    return float(lines[-1].split(",")[0]) if lines else -np.inf


@contextmanager
def recording(source, folder, launcher=(), **streams):
    """The command, once its robot has raised the arm."""
    command = [*launcher, sys.executable, "-m", "kinemime", "live", "--source", source, "--record", folder, "--json"]
    with subprocess.Popen(command, text=True, env={**os.environ, "BROWSER": "true"}, **streams) as live:
        try:
            while last_time(folder / "take.joints.csv") < START + 2:
                assert live.poll() is None
                time.sleep(0.02)
            yield live
        finally:
            live.kill()


def assert_is_kept(folder, until):
    seen, robot = load(folder / "take.pose.csv"), load(folder / "take.joints.csv")
    assert seen.time[-1] >= until - 1e-5 and robot.time[-1] > until - 1 and robot.time[0] == seen.time[0]
    assert np.nanmin(arm_error_degrees(seen.between(START + 1.2, until), robot).mean(axis=1)) < 5
    for table in ("take.pose.csv", "take.joints.csv"):
        assert convert_file(folder / table, folder / f"{table}.score.json").duration > 1


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_what_was_recorded(source, tmp_path, stop):
    with recording(source, tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as live:
        live.send_signal(stop)
        output, errors = live.communicate(timeout=300)
    assert live.returncode == 0 and "Traceback" not in errors, errors
    assert len(load(tmp_path / "take.pose.csv")) == json.loads(output)["frames"] > 0
    assert Score.load(tmp_path / "take.score.json").cues


def test_ctrl_c_in_the_middle_of_a_frame_waits_for_its_end(source, tmp_path):
    shown = []

    def show(status):
        if status.pose.time >= START:
            signal.raise_signal(signal.SIGINT)
            shown.append(status.pose.time)

    result = run_live(source, record=tmp_path, show=show)
    assert len(shown) == result.frames == len(load(tmp_path / "take.pose.csv")) == 1


@posix
def test_closing_the_terminal_ends_the_run_with_its_take(source, tmp_path):
    window, terminal = os.openpty()
    at_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    with recording(source, tmp_path, (sys.executable, "-c", at_terminal), stdin=terminal) as live:
        os.close(terminal)
        os.close(window)
        assert live.wait(300) == 0
    assert_is_kept(tmp_path, START + 2)
    assert Score.load(tmp_path / "take.score.json").cues


@posix
def test_a_killed_run_leaves_its_take(source, tmp_path):
    with recording(source, tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as live:
        live.kill()
    assert_is_kept(tmp_path, START + 2)


@posix
def test_a_dead_control_process_leaves_the_take(source, tmp_path):
    shown, killed_at = [], []

    def show(status):
        shown.append(status.pose.time)
        if shown[-1] > START + 2 and not killed_at:
            killed_at.append(shown[-1])
            os.kill(status.switches.pid, signal.SIGKILL)

    with pytest.raises(KinemimeError, match="control process stopped"):
        run_live(source, record=tmp_path, show=show)
    assert_is_kept(tmp_path, killed_at[0])
    assert last_time(tmp_path / "take.pose.csv") == pytest.approx(shown[-1])
    assert Score.load(tmp_path / "take.score.json").cues


def test_a_full_disk_ends_the_run_and_says_what_is_kept(source, tmp_path):
    shown, full = [], []

    def show(status):
        shown.append(status.pose.time)
        if shown[-1] > START + 2 and not full:
            full.append(disk.enter_context(files_of_at_most((tmp_path / "take.pose.csv").stat().st_size + 1000)))

    with ExitStack() as disk, pytest.raises(KinemimeError, match=r"Free some space.* frames are kept"):
        run_live(source, record=tmp_path, show=show)
    assert_is_kept(tmp_path, shown[-1])


def test_two_runs_into_one_folder_each_keep_their_take(tmp_path):
    motion = performed(*waving(2))
    (tmp_path / "take.score.json").write_text("from a third")
    first, second = (TakeRecorder(tmp_path, [0], None) for _ in range(2))
    for pose in motion:
        first.add(pose, 0.0)
        if pose.time >= 1:
            second.add(pose, 0.0)
    second.finish(None, transcribe)
    first.finish(None, transcribe)
    assert (tmp_path / "take-1.score.json").read_text() == "from a third"
    for take, name, seconds in ((first, "take-2", 2), (second, "take", 1)):
        assert take.paths == [tmp_path / f"{name}.pose.csv", tmp_path / f"{name}.score.json"]
        assert load(take.paths[0]).duration == Score.load(take.paths[1]).duration == seconds


def test_memory_does_not_grow_with_the_take(tmp_path):
    class Control:
        joint_names = tuple("abc")

        def take_measured(self):
            rows = np.ones((30, Measured.width(3)))
            rows[:, 0] = now + np.linspace(-0.26, 0, 30)
            return rows

    take, pose, held = TakeRecorder(tmp_path, [0], Control()), performed(*waving(1)).pose(0), []
    tracemalloc.start()
    try:
        for frame in range(3001):
            now = frame / 30
            take.add(type(pose)(now, pose.joints, pose.positions.copy(), pose.confidence.copy()), 0.0)
            if frame % 1000 == 0:
                held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    take.finish(None, lambda motion: Score(motion.duration, 30, ()))
    assert held[3] - held[1] < 50_000 and last_time(tmp_path / "take.joints.csv") == 100


@pytest.mark.parametrize(("fps", "rate"), [(2, 30), (24, 30), (120, 120)])
def test_joints_are_at_an_even_rate_on_the_source_s_clock(fps, rate):
    measured_at = 500 + np.arange(-100, 700) / 125
    rows = np.ones((len(measured_at), Measured.width(1)))
    rows[:, 0] = measured_at
    Measured(rows).joint_pos[:, 0] = np.sin(measured_at - 500)
    sampler, tables, given = JointResampler(), [], 0
    for seconds in np.delete(np.arange(5 * fps + 1) / fps, [3, 4]):
        sampler.add_frame(7 + seconds, 493)
        known = measured_at.searchsorted(500 + seconds - 0.02)
        sampler.add_measured(Measured(rows[given:known]))
        given = known
        tables.append(sampler.take_rows(is_end=False))
    sampler.add_measured(Measured(rows[given:]))
    table = np.concatenate([each for each in (*tables, sampler.take_rows(is_end=True)) if each is not None])
    np.testing.assert_allclose(table[:, 0], 7 + np.arange(5 * rate + 1) / rate)
    np.testing.assert_allclose(table[:, -1], np.sin(table[:, 0] - 7), atol=1e-4)
