"""Seconds that other tools take for a whole job, from the file on, once they are imported and compiled."""

import tempfile
import time
from pathlib import Path

import numpy as np

import kinemime
from benchmarks.ik_peers import run_mink, write_urdf

_SOLVED = 500  # frames; the time of the rest is taken to be in proportion


def retarget(take: Path, urdf: Path) -> float:
    """mink is GMR's solver. It gets its goals for nothing, and avoids no collision."""
    import pybvh

    began = time.perf_counter()
    frames = len(pybvh.read_bvh_file(take).joint_positions())
    reading = time.perf_counter() - began
    robot = kinemime.Robot.load(urdf)
    motion = kinemime.load(take)
    goals = kinemime.perform(kinemime.transcribe(motion.between(0, _SOLVED / motion.fps)), robot)
    with tempfile.TemporaryDirectory() as folder:
        return reading + frames * run_mink(robot, write_urdf(robot, Path(folder)), goals, avoid=False)[0]


def learn(folder: Path) -> float:
    """It learns to name the gestures, not to play them."""
    from benchmarks.recognition import equal_length, minirocket

    files = sorted(folder.glob("*/*.csv"))
    for _ in range(2):
        began = time.perf_counter()
        minirocket(equal_length(list(map(kinemime.load, files))), np.array([file.parent.name for file in files]))
    return time.perf_counter() - began


def segment(take: Path) -> float:
    """It finds boundaries at 10 Hz, and does not tell which activities return."""
    import pybvh
    import ruptures

    step = max(round(kinemime.load(take).fps / 10), 1)
    began = time.perf_counter()
    points = pybvh.read_bvh_file(take).joint_positions()[::step]
    rows = (points - points[:, :1]).reshape(len(points), -1)
    ruptures.KernelCPD("cosine", min_size=12).fit(rows).predict(pen=2)
    return time.perf_counter() - began
