"""Whole conversions, reading beside other readers, and whether the joints depend on how a take was saved."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.figure import DATA, Figure
from benchmarks.long_takes import split_bvh, there_and_back, write_bvh
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.convert.conversion import convert
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.readers.c3d import read_markers
from kinemime.pipeline.formats.readers.reader_table import load

CMU = DATA / "mocap/cmu"
FORMATS = DATA / "mocap/formats"
G1 = str(DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf")
TAKES = ("02_01.bvh", "05_20.bvh", "13_26.bvh", "jumping_jacks.bvh")  # each has a root turned in the order z, y, x
SAME_TAKES = (
    (CMU / "02_01.amc", CMU / "02_01.bvh", 1 / 120),
    (CMU / "05_20.amc", CMU / "05_20.bvh", 1 / 120),
    (FORMATS / "bvh/rokoko_casting.bvh", FORMATS / "fbx/rokoko_casting.fbx", 0.0),
)


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        yield from _long_takes(Path(name))  # first, since a child's peak memory starts at its parent's
        yield from _reading(Path(name))
        yield from _sameness(Path(name))


def _command(source: Path, output: Path) -> tuple[float, float, float]:
    """Seconds from start to exit, seconds of CPU time, and the peak memory in gigabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "kinemime", "convert", str(source), "--robot", G1, "-o", str(output)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise RuntimeError(f"{' '.join(command)} failed")
    memory = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, memory


def _long_bvh(folder: Path, frames: int) -> Path:
    return there_and_back(CMU / "13_26.bvh", folder / "long.bvh", frames)


def _long_takes(folder: Path) -> Iterator[Figure]:
    output = folder / "long.npz"
    _command(CMU / "02_01.bvh", output)
    seconds, cpu, _ = _command(CMU / "02_01.bvh", output)
    yield Figure("A 3 s BVH to .npz on G1, whole command", f"{seconds:.1f} s ({cpu:.1f} s of CPU)")
    seconds, cpu, memory = _command(_long_bvh(folder, 72_000), output)
    yield Figure(
        "A ten-minute 120 Hz BVH, likewise", f"{seconds:.1f} s ({cpu:.1f} s of CPU)", "under 10 s", seconds < 10
    )
    yield Figure("Its peak memory", f"{memory:.2f} GB", "under 1 GB", memory < 1)
    longer, cpu, more = _command(_long_bvh(folder, 432_000), output)
    measured = f"{longer:.0f} s ({longer / seconds:.1f}x; {cpu:.0f} s of CPU), {more:.1f} GB ({more / memory:.1f}x)"
    yield Figure("An hour, six times as long", measured, "at most 6x", longer < 6 * seconds and more < 6 * memory)


def _least_seconds(*readers: Callable[[], object]) -> list[float]:
    least = [np.inf] * len(readers)
    for _ in range(3):
        for index, read in enumerate(readers):
            began = time.process_time()
            read()
            least[index] = min(least[index], time.process_time() - began)
    return least


def _reading(folder: Path) -> Iterator[Figure]:
    import bvhio
    import ezc3d
    import pandas
    import pybvh

    bvh = CMU / "13_26.bvh"
    c3d = FORMATS / "c3d/cmu_02_05.c3d"
    convert(Take(_long_bvh(folder, 72_000)), [table := folder / "read.pose.csv"])
    for what, *readers in (
        (
            "A BVH to a body, against pybvh's positions",
            lambda: load(bvh),
            lambda: pybvh.read_bvh_file(bvh).joint_positions(),
        ),
        ("A BVH to a body, against bvhio's angles", lambda: load(bvh), lambda: bvhio.readAsBvh(str(bvh))),
        ("A C3D's markers, against ezc3d", lambda: read_markers(c3d, ReadOptions()), lambda: ezc3d.c3d(str(c3d))),
        ("A ten-minute pose table, against pandas", lambda: load(table), lambda: pandas.read_csv(table)),
    ):
        ours, theirs = _least_seconds(*readers)
        measured = f"{1000 * ours:.0f} ms against {1000 * theirs:.0f} ms: {theirs / ours:.1f}x"
        yield Figure(what, measured, "2x", theirs > 2 * ours)


def _on_g1(path: Path) -> RobotMotion:
    return Take(path, Settings(robot=G1)).performed()


def _degrees_apart(whole: RobotMotion, other: RobotMotion, later: float = 0.0) -> float:
    """The mean over joints and shared frames. `other` starts `later` seconds into the whole."""
    wanted = resampled(whole.time, whole.joint_pos, other.time + later)
    return float(np.degrees(np.nanmean(np.abs(wanted - other.joint_pos))))


def _sameness(folder: Path) -> Iterator[Figure]:
    apart: dict[str, list[float]] = {}
    for name in TAKES:
        (head, rows) = split_bvh(CMU / name)
        whole = _on_g1(CMU / name)
        changed = folder / "changed.bvh"
        values = np.loadtxt(rows)
        skipped = len(rows) // 3
        turned = values.copy()
        scaled = values.copy()
        turn = Rotation.from_euler("y", 130, degrees=True)
        turned[:, :3] = turn.apply(values[:, :3])
        turned[:, 3:6] = (turn * Rotation.from_euler("ZYX", values[:, 3:6], degrees=True)).as_euler("ZYX", degrees=True)
        scaled[:, :3] *= 4.3
        larger = re.sub(r"(?<=OFFSET).*", lambda row: "".join(f" {4.3 * float(n)}" for n in row[0].split()), head)
        for change, its_head, its_values, later in (
            ("started later", head, values[skipped:], whole.time[skipped]),
            ("turned", head, turned, 0.0),
            ("scaled", larger, scaled, 0.0),
        ):
            write_bvh(changed, its_head, [" ".join(map(str, row)) for row in its_values], len(its_values))
            apart.setdefault(change, []).append(_degrees_apart(whole, _on_g1(changed), later))
        for saved in (folder / "saved.pose.csv", folder / "saved.bvh"):
            convert(Take(CMU / name), [saved])
            apart.setdefault("saved by us in another format", []).append(_degrees_apart(whole, _on_g1(saved)))
    for first, second, earlier in SAME_TAKES:
        other = _on_g1(second)
        figure = _degrees_apart(_on_g1(first), replace(other, time=other.time - earlier))
        apart.setdefault("saved by other tools in another format", []).append(figure)
    for change, figures in apart.items():
        measured = f"{np.mean(figures):.2f}° (worst of {len(figures)}: {max(figures):.2f}°)"
        yield Figure(f"G1's joints for the same take {change}", measured, "within 2°", max(figures) < 2)
    for what, first, second in (
        ("its joints' positions alone, which hold no twist", "bvh/toolbox_walk01.bvh", "csv/toolbox_walk01_pos.csv"),
        ("the markers that it was fitted to", "../cmu/02_05.amc", "c3d/cmu_02_05.c3d"),
    ):
        yield Figure(
            f"A skeleton against {what}", f"{_degrees_apart(_on_g1(FORMATS / first), _on_g1(FORMATS / second)):.2f}°"
        )
