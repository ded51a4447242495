"""LAFAN1 to the G1 as whole commands, beside GMR. `KINEMIME_GMR_PYTHON` names an interpreter that can import GMR."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from benchmarks.long_takes import split_bvh, write_bvh
from kinemime.motion.robot_motion import RobotMotion

G1 = DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf"
CONVERT = (sys.executable, "-m", "kinemime", "convert", "--robot", G1)
LAFAN1 = DATA / "mocap/lafan1"
GMR_PYTHON = os.environ.get("KINEMIME_GMR_PYTHON")
GMR = Path(__file__).with_name("gmr_command.py")
TAKES = ("walk", "run", "dance", "fall_and_get_up")
TEN_MINUTES = (*TAKES, "walk", "dance", "fall_and_get_up")
CLIP_FRAMES = slice(1050, 1650)  # no weight was tuned on these
ROUNDS = 5


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clips = [_copy(take, folder / f"{take}.bvh", CLIP_FRAMES) for take in TAKES]
        _convert(clips[-1])  # compiles what is missing
        imports = []
        ours = []
        for _ in range(ROUNDS):
            imports.append(_seconds(sys.executable, "-c", "import numpy"))
            ours.append(statistics.mean(map(_convert, clips)))
        clip = statistics.median(ours)
        ratio = clip / statistics.median(imports)
        yield Figure("A 20 s clip", f"{clip:.2f} s: {ratio:.1f} imports of NumPy", "6 imports", ratio <= 6)
        if GMR_PYTHON:
            theirs = statistics.mean(_seconds(GMR_PYTHON, GMR, folder, each) for each in clips)
            yield _against_gmr("The same", clip, theirs, 10)

        (folder / "long").mkdir()
        takes = [_copy(take, folder / f"long/{index}.bvh", slice(None)) for index, take in enumerate(TEN_MINUTES)]
        each = statistics.median(sum(map(_convert, takes)) for _ in range(ROUNDS))
        batch = statistics.median(_convert_batch(folder / "long", folder / f"out{n}") for n in range(ROUNDS))
        yield Figure("Ten minutes in seven files", f"{each:.1f} s as seven commands, {batch:.1f} s as a batch")
        if GMR_PYTHON:
            theirs = sum(_seconds(GMR_PYTHON, GMR, folder, take) for take in takes)
            yield _against_gmr("As seven commands", each, theirs, 20)
            yield _against_gmr("As a batch", batch, _seconds(GMR_PYTHON, GMR, folder, *takes), 50)


def run_gmr(take: str, frames: slice, joint_names: tuple[str, ...]) -> tuple[RobotMotion, float]:
    """GMR's motion of the G1 for these frames, and its processor time for them from memory."""
    with tempfile.TemporaryDirectory() as folder:
        clip = _copy(take, Path(folder) / "take.bvh", frames)
        printed = subprocess.run([GMR_PYTHON, GMR, folder, clip], check=True, capture_output=True, text=True).stdout
        root_pos, root_wxyz, joint_pos = np.split(pickle.loads(clip.with_suffix(".pkl").read_bytes()), [3, 7], axis=1)
    times = np.arange(len(joint_pos)) / 30
    motion = RobotMotion(times, joint_names, joint_pos, np.gradient(joint_pos, times, axis=0), root_pos, root_wxyz)
    return motion, float(printed.rpartition("seconds:")[2])


def _against_gmr(what: str, ours: float, theirs: float, target: float) -> Figure:
    ratio = theirs / ours
    return Figure(f"{what}, against GMR", f"{ratio:.1f}x ({theirs:.1f} s)", f"{target}x", ratio >= target)


def _copy(take: str, path: Path, frames: slice) -> Path:
    head, rows = split_bvh(LAFAN1 / f"{take}.bvh")
    return write_bvh(path, head, rows[frames], len(rows[frames]))


def _convert(take: Path) -> float:
    return _seconds(*CONVERT, take, "-o", take.with_suffix(".npz"))


def _convert_batch(takes: Path, output: Path) -> float:
    inputs = sorted(takes.glob("*.bvh"))
    return _seconds(*CONVERT, *inputs, "-o", output, "--format", "npz")


def _seconds(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - began
