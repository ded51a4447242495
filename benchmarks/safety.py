"""The safety layer: its timing beside a tracker at work, its stop, its cost, and sequences of faults."""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime import Robot, load, run_live, transcribe
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.pipeline.performance import score_target
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.dynamics.interface import Command, State
from kinemime.robots.real.real_robot import RealRobot
from kinemime.robots.safety.layer import SafetyLayer
from tests.robots.safety.mock_robot import MockRobot, fault_trial, worst_shares

G1 = DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf"
SEQUENCES = 1000
# The control loop's own way of waiting, with nothing to do.
EMPTY_LOOP = """
import sys, time, numpy
from kinemime.pipeline.live.control.cycle import request_real_time_priority
request_real_time_priority()
due, times = time.monotonic(), []
for _ in range(15_000):
    time.sleep(max((due := max(due + 0.002, time.monotonic() + 0.0012)) - time.monotonic(), 0))
    times.append(time.monotonic())
numpy.save(sys.argv[1], times)
"""


def run() -> Iterator[Figure]:
    robot = Robot.load(G1)
    arms = tuple(robot.joint_names[joint] for arm in robot.anatomy.arms if arm for joint in arm.joints)
    with tempfile.TemporaryDirectory() as name:
        yield from _timing(robot, Path(name))
        for what, body, joints in (("G1's arms", robot, arms), ("Adonis", Robot.load("adonis"), None)):
            cost = _cost(body, joints or body.joint_names)
            what = f"Safety layer and flight recorder, a command: {what} in the Macarena at 500 Hz"
            yield Figure(what, f"{cost * 1e6:.1f} µs", "10 µs", cost < 10e-6)
        yield _faults([(robot, arms), (robot, robot.joint_names), (Robot.load("adonis"), ())], Path(name))


def _timing(robot: Robot, folder: Path) -> Iterator[Figure]:
    """A real video is tracked and followed. The stop is given in full flight, and found in the flight record."""
    from kinemime.pipeline.rendering.performer import render_performer

    render_performer(load(DATA / "mocap/cmu/143_35.amc"), folder / "take.mp4", fps=30)
    stops: list[float] = []
    with stand_in("unitree", robot) as g1:

        def show(status: LiveStatus) -> None:
            assert status.switches and status.safety
            if status.pose.time > 6 and not stops:
                stops.append(time.monotonic())
                status.switches.halt()
            elif status.pose.time > 6.3 and status.safety.mode == "stopped" and len(stops) == 1:
                stops.append(time.monotonic())
                status.switches.arm()
            elif status.pose.time > 8:
                g1.errors[robot.joint_names[20]] = 1  # a fault, so that the record is written

        empty = subprocess.Popen([sys.executable, "-c", EMPTY_LOOP, folder / "empty.npy"])
        run_live(folder / "take.mp4", robot=G1, driver=g1.choice, show=show, arm=True, countdown=1, record=folder)
        empty.wait()
    with np.load(next(folder.glob("*.flight.npz"))) as record:
        times = record["sent_at"]
        velocity = record["velocity"]
        wanted = record["wanted"]
        position = record["position"]
    ours, bare = (np.percentile(np.abs(np.diff(t[500:]) - 0.002), 99) for t in (times, np.load(folder / "empty.npy")))
    measured = f"{ours * 1000:.2f} ms (an empty loop beside it: {bare * 1000:.2f} ms)"
    yield Figure("Command period off 2 ms, p99, G1 while tracking", measured, "1 ms", ours < max(1e-3, 1.1 * bare))
    braking = (times > stops[0]) & (wanted == position).all(axis=1)
    first = int(braking.argmax())
    speeds = np.abs(velocity[first - 1 : first + 1]).max(axis=1)
    delay = times[first] - stops[0]
    rest = times[first + (velocity[first:] == 0).all(axis=1).argmax()] - stops[0]
    measured = f"{delay * 1000:.1f} ms; at rest from {speeds[0]:.1f} rad/s after {rest * 1000:.0f} ms"
    yield Figure("From stop to the first braking command", measured, "4 ms", delay < 0.004 and speeds[1] < speeds[0])


class _Instant(MockRobot):
    """Takes no time, so that only the layer is timed."""

    def read(self) -> State:
        return self._state

    def send(self, command: Command) -> Command:
        return command


def _cost(robot: Robot, joints: tuple[str, ...]) -> float:
    """Processor time of `read` and `send`, on what the controller asks for during a dance."""
    target = score_target(transcribe(load(DATA / "mocap/cmu/143_35.amc")))
    mock = MockRobot(robot, joints)
    real = RealRobot(robot, mock)
    asked = []
    real.start(target)
    real.safety.interlock.seen_at = math.inf
    real.safety.interlock.arm(-1.0, 0.0)
    real.step(target, -1.0)
    for now in np.arange(0, target.time[-1], mock.period).tolist():
        real.safety.read(now)
        real.safety.governor.allow_full_speed()
        asked.append((now, wanted := real.wanted(target, now)))
        real.safety.send(wanted)
    costs = []
    for _ in range(3):
        layer = SafetyLayer(_Instant(robot, joints), robot)
        layer.connect()
        layer.governor.joints["following_error"] = 10.0
        layer.interlock.seen_at = math.inf
        layer.interlock.arm(-2.0, 0.0)
        layer.read(-2.0), layer.read(-1.0), layer.governor.allow_full_speed()  # type: ignore[func-returns-value]
        start = time.thread_time()
        for now, wanted in asked:
            layer.read(now)
            layer.send(wanted)
        costs.append((time.thread_time() - start) / len(asked))
        assert layer.interlock.mode == "following"
    return min(costs)


def _faults(robots: list[tuple[Robot, tuple[str, ...]]], folder: Path) -> Figure:
    broken = 0
    commands = 0
    for seed in range(SEQUENCES):
        robot, joints = robots[seed % len(robots)]
        mock = fault_trial(robot, joints or robot.joint_names, seed, folder)
        broken = broken + (max(worst_shares(robot, mock).values()) > 1 + 1e-6)
        commands = commands + len(mock.commands)
    what = f"{SEQUENCES:,} seeded fault sequences ({commands:,} commands): with a limit broken or a step"
    return Figure(what, str(broken), "0", broken == 0)
