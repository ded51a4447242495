"""The balance trials and the CMU takes, standing free.

By default on adonis-biped and MuJoCo. KINEMIME_BALANCE lists others, as in `g1:pybullet,talos:mujoco`.
"""

import os
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.control import cmu_takes, step_microseconds
from benchmarks.figure import DATA, Figure
from kinemime import Motion, Robot, load, transcribe
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.performance import score_target
from kinemime.pipeline.reports.balance_bench import bench_balance
from kinemime.robots.embodiment import body_motion
from kinemime.robots.simulation import simulate
from kinemime.robots.simulation.omissions import Travel

ROBOTS = {
    "g1": DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf",
    "talos": DATA / "robots/talos/example-robot-data/robots/talos_data/robots/talos_reduced.urdf",
}
STANDING_TAKES = ("02_05", "13_26", "143_35", "18_15")
WALKS = ("02_01", "07_03", "07_05", "08_01", "16_15")
BOXING = ("13_17", "13_18")


def footwork(robot: Robot, driver: str) -> Iterator[Figure]:
    """Whether it stays up through walks and boxing, and how much of each path it covers."""
    takes = {"LAFAN1's walk": load(DATA / "mocap/lafan1/walk.bvh").between(3, 23)}
    with np.load(DATA / "training/cmu_30hz_mm.npz") as cmu:
        for name in (*WALKS, *BOXING):
            positions = cmu[name] / 1000
            time = np.arange(len(positions)) / 30
            takes[name] = Motion(time, tuple(cmu["joint_names"].tolist()), positions, np.ones(positions.shape[:2]))
    for name, take in takes.items():
        target = score_target(transcribe(take))
        motion = simulate(robot, target, driver=driver)
        covered, planned = Travel.of(target, motion).lengths(robot)
        if motion.fell_at is not None or name in BOXING:
            yield Figure(f"Fall in {name}", str(motion.fell_at or "none"), "none", motion.fell_at is None)
        else:
            yield Figure(f"Path covered in {name}", f"{covered / planned:.0%}", "90%", covered >= 0.9 * planned)


def run() -> Iterator[Figure]:
    takes = cmu_takes()
    for choice in os.environ.get("KINEMIME_BALANCE", "adonis-biped:mujoco").split(","):
        name, driver = choice.split(":")
        robot = Robot.load(ROBOTS.get(name, name))
        where = f"{name}, {driver}"
        cost = step_microseconds(robot, takes["143_35"][1])
        start = time.process_time()
        motions = {take: simulate(robot, target, driver=driver) for take, (_, target) in takes.items()}
        speed = sum(np.ptp(motion.time) for motion in motions.values()) / (time.process_time() - start)
        falls = [take for take, motion in motions.items() if motion.fell_at is not None]
        error = max(np.nanmean(arm_error_degrees(takes[t][0], body_motion(robot, motions[t]))) for t in STANDING_TAKES)
        yield Figure(f"Falls in {len(takes)} CMU takes: {where}", ", ".join(falls) or "none", "none", not falls)
        yield Figure("Arm error, worst standing take", f"{error:.1f}°", "8°", error < 8)
        yield Figure("Simulation speed", f"{speed:.0f}x real time", "5x", speed >= 5)
        yield Figure("A control step, with retargeting", f"{cost:.0f} µs", "25 µs", cost < 25)
        yield from footwork(robot, driver)
        for outcome in bench_balance(robot, driver, seeds=int(os.environ.get("KINEMIME_SEEDS", 3))):
            yield Figure(outcome.trial, outcome.measured, outcome.target, outcome.met)
