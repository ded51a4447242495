"""What each hardware driver takes of its period, against its stand-in."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime import Robot
from kinemime.robots.drivers.choice import open_driver
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.drivers.unitree.unitree_messages import LowCommand, LowState
from kinemime.robots.dynamics.interface import Command

HOBBY = Path(__file__).parents[1] / "examples/hobby/hobby.toml"


def microseconds(work: Callable[[], object], pause: float = 0.0) -> float:
    start = time.thread_time()
    work()
    spent = time.thread_time() - start
    time.sleep(pause)
    return 1e6 * spent


def period_microseconds(name: str, robot: Robot) -> tuple[float, float]:
    with stand_in(name, robot) as peer, open_driver(peer.choice, robot) as driver:
        state = driver.read()
        position = state.position[[state.joint_names.index(joint) for joint in driver.commanded]]
        hold = Command(driver.commanded, position, 0 * position, 0 * position, driver.stiffness, driver.damping)
        spent = [
            microseconds(lambda: (driver.read(), driver.send(hold)), driver.period)
            for _ in range(round(2 / driver.period))
        ]
        return float(np.median(spent)), 1e6 * driver.period


def run() -> Iterator[Figure]:
    # The maker's Python SDK leaves its messages to Cyclone's own encoder, and works its CRC out on top of that.
    wire = LowState().serialize()
    command = LowCommand()
    plain_state, plain_kind = (kind.__bases__[1] for kind in (LowState, LowCommand))
    plain_command = plain_kind.deserialize(command.serialize())
    ours, theirs = np.median(
        [
            (
                microseconds(lambda: (LowState.deserialize(wire).intact, command.serialize())),
                microseconds(lambda: (plain_state.deserialize(wire), plain_command.serialize())),
            )
            for _ in range(500)
        ],
        axis=0,
    )
    measured = f"{ours:.0f} µs with both CRCs; Cyclone's encoder {theirs:.0f} µs without ({theirs / ours:.0f}x)"
    yield Figure("G1: a state decoded and a command encoded", measured, "2x", theirs > 2 * ours)
    g1 = Robot.load(DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf")
    hobby = Robot.load(HOBBY)
    for name, robot in {"unitree": g1, "dynamixel": hobby, "feetech": hobby, "ros2": hobby}.items():
        spent, period = period_microseconds(name, robot)
        yield Figure(f"{name}: a read and a send", f"{spent:.0f} µs, {spent / period:.0%} of its period")
