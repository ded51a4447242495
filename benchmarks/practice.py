"""Adonis practises with 2 kg in each hand. With KINEMIME_ALL_TAKES=1 it does every CMU take, which takes minutes."""

import os
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime import Robot, load, perform, transcribe
from kinemime.pipeline.practice.repetitions import tracking_error_degrees
from kinemime.robots.conditions import Conditions
from kinemime.robots.drivers.choice import SIMULATORS
from kinemime.robots.practice.cerebellum import Practice
from kinemime.robots.practice.memory import Memory
from kinemime.robots.simulation import simulate
from tests.robots.practice.handling import lifting, slowest_switch

TAKES = ("02_01.amc", "02_04.amc", "05_06.amc", "jumping_jacks.bvh")  # 05_06 is the hardest of all


def run() -> Iterator[Figure]:
    adonis = Robot.load()
    folder = DATA / "mocap/cmu"
    loaded = Conditions(payload=2)
    every = {file.stem: file for ending in ("bvh", "amc") for file in sorted(folder.glob(f"*.{ending}"))}
    files = every.values() if os.environ.get("KINEMIME_ALL_TAKES") else [folder / name for name in TAKES]
    scores = [transcribe(load(file)) for file in files]
    for driver in SIMULATORS:
        errors = []
        start = time.process_time()
        for score in scores:
            tries = (perform(score, simulate=True, driver=driver, conditions=loaded, practice=n) for n in (0, 10))
            errors.append([tracking_error_degrees(perform(score), done) for done in tries])
        speed = 12 * sum(score.duration for score in scores) / (time.process_time() - start)
        (first, last) = np.mean(errors, axis=0)
        shares = np.divide(*np.transpose(errors)[::-1])
        measured = f"{first:.1f}° to {last:.2f}°; {np.median(shares):.0%} of the first, worst take {shares.max():.0%}"
        yield Figure(
            f"Tracking error over 10 repetitions, {len(scores)} CMU takes, {driver}",
            measured,
            "25%",
            shares.max() < 0.25,
        )
        yield Figure(f"Speed of practice, {driver}", f"{speed:.0f}x real time")

    memory = Memory()
    loads = (1.0, 2.0, 3.5)
    slowest_switch(adonis, memory, [(each, 3) for each in loads])
    changes = [(loads[index], 1.13) for index in np.cumsum(np.random.default_rng(0).integers(1, 3, 30)) % 3]
    slowest = slowest_switch(adonis, memory, changes)
    yield Figure(
        "The right model leads, slowest of 30 changes among 1, 2 and 3.5 kg", f"{slowest:.2f} s", "0.3 s", slowest < 0.3
    )
    drift = np.abs(memory.pairs["load"][:, 1:4] - loads).max()
    yield Figure(
        "The three loads as remembered afterwards", f"within {1000 * drift:.0f} g", "none forgotten", drift < 0.1
    )

    seconds = np.zeros((3, 2))
    for index in np.ndindex(3, 2):
        start = time.process_time()
        simulate(adonis, lifting(4), driver="mujoco", practice=Practice(Memory()) if index[1] else None)
        seconds[index] = time.process_time() - start
    yield Figure("What learning adds to a control step", f"{1e6 * np.diff(seconds.min(axis=0))[0] / 1075:.0f} µs")
