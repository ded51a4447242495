"""Each feature through the command, the API and the service, on a small input and on one ten times as large."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import kinemime
from benchmarks import whole_peers
from benchmarks.figure import DATA, Figure
from benchmarks.long_takes import there_and_back
from benchmarks.stock_mediapipe import stock_file_seconds
from kinemime.pipeline.rendering.performer import render_performer
from tests.service.running import Served, checked

G1 = DATA / "robots/unitree_g1/g1_29dof_rev_1_0.urdf"
TAKE = DATA / "mocap/formats/bvh/mocapbank.bvh"  # no constant was chosen on it
_TIMED_CALL = """import sys, time, kinemime
from pathlib import Path
for source in map(Path, sys.argv[1:]):
    began = time.perf_counter()
    {call}
print(time.perf_counter() - began)"""


@dataclass(frozen=True)
class Feature:
    name: str
    inputs: tuple[Path, Path]
    command: str  # the input follows its first word
    call: str
    order: dict
    peer: tuple[str, Callable[[Path], float]] | None = None


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for feature in _features(folder):
            with Served(folder / "data") as served:  # anew, so that its memory is this feature's
                served.wait_ready()
                yield from _timed(feature, folder, served)


def _features(folder: Path) -> list[Feature]:
    shutil.make_archive(str(folder / "g1"), "zip", G1.parent)
    shutil.copytree(G1.parent, folder / "g1")
    g1 = f"g1/{G1.name}"
    fps = kinemime.load(TAKE).fps
    takes = {s: there_and_back(TAKE, folder / f"{s} s.bvh", round(s * fps)) for s in (3, 30, 60, 600)}
    short = (takes[3], takes[30])
    long = (takes[60], takes[600])
    videos, scores = (
        tuple(take.with_suffix(end) for take in each) for each, end in ((short, ".mp4"), (long, ".score.json"))
    )
    for take, video in zip(short, videos, strict=True):
        render_performer(kinemime.load(take), video, fps=30)
    for take, score in zip(long, scores, strict=True):
        kinemime.convert_file(take, score)
    lessons = _lesson(folder, 2, 4), _lesson(folder, 5, 16)

    def converting(name: str, inputs: tuple, ending: str, peer=None, verb: str = "convert", **settings) -> Feature:
        options = " ".join(f"--{key}" if value is True else f"--{key} {value}" for key, value in settings.items())
        call = f"kinemime.convert_file(source, 'out{ending}', **{settings})"
        return Feature(name, inputs, f"{verb} -o out{ending} {options}", call, {"formats": [ending], **settings}, peer)

    return [
        converting("Tracking", videos, ".pose.csv", ("MediaPipe", stock_file_seconds), "track"),
        converting(
            "Retargeting", long, ".npz", ("pybvh and mink", lambda take: whole_peers.retarget(take, G1)), robot=g1
        ),
        converting("Playing", scores, ".joints.csv", verb="play"),
        converting("Simulating", short, ".npz", robot="adonis-biped", simulate=True),
        converting("Filming", short, ".mp4"),
        Feature(
            "Learning",
            lessons,
            "learn -o out.kmlib",
            "kinemime.learn(source).library.save('out.kmlib')",
            {"kind": "learn"},
            ("MiniRocket", whole_peers.learn),
        ),
        Feature(
            "Segmenting",
            long,
            "recognize",
            "kinemime.recognize(kinemime.load(source))",
            {"kind": "recognize", "library": None},
            ("pybvh and ruptures", whole_peers.segment),
        ),
        Feature(
            "Naming",
            long,
            "recognize --library starter",
            "kinemime.recognize(kinemime.load(source), kinemime.Library.load('starter'))",
            {"kind": "recognize"},
        ),
    ]


def _lesson(folder: Path, gestures: int, clips: int) -> Path:
    lesson = folder / f"{gestures * clips} clips"
    for gesture in sorted((DATA / "gestures/utd_mhad").iterdir())[:gestures]:
        (lesson / gesture.name).mkdir(parents=True)
        for clip in sorted(gesture.iterdir())[:clips]:
            shutil.copy(clip, lesson / gesture.name)
    return lesson


def _timed(feature: Feature, folder: Path, served: Served) -> Iterator[Figure]:
    (verb, *options), small, order = feature.command.split(), feature.inputs[0], dict(feature.order)
    if order.get("robot", "").endswith(".urdf"):
        order["robot"] = checked(served.send_files("/api/robots", folder / "g1.zip"))["id"]
    _process(folder, "-m", "kinemime", verb, small, *options), _job(served, order, small)  # compiles what is missing
    for source in feature.inputs:
        command, command_mb, _ = _process(folder, "-m", "kinemime", verb, source, *options)
        _, api_mb, printed = _process(folder, "-c", _TIMED_CALL.format(call=feature.call), small, source)
        service, service_mb, _ = _watched(served.process.pid, lambda source=source: _job(served, order, source))
        measured = (
            f"command {command:.2f} s, {command_mb:.0f} MB; API {float(printed):.2f} s, {api_mb:.0f} MB; "
            f"service {service:.2f} s, {service_mb:.0f} MB"
        )
        what = f"{feature.name}, {source.name.partition('.')[0]}"
        if feature.peer is None:
            yield Figure(what, measured)
        else:
            seconds = feature.peer[1](source)
            ratio = seconds / float(printed)
            yield Figure(what, f"{measured}; {feature.peer[0]} {seconds:.2f} s: {ratio:.1f}x", "2x", ratio >= 2)


def _job(served: Served, order: dict, source: Path) -> None:
    if source.is_dir():
        library = served.post("/api/libraries", name=source.name)["id"]
        for gesture in source.iterdir():
            served.run(**order, upload=served.upload(*gesture.iterdir()), gesture=gesture.name, library=library)
    else:
        job = served.run(**order, upload=served.upload(source))
        for ending in order.get("formats", ()):
            served.output(job, ending[1:])


def _process(folder: Path, *arguments: object) -> tuple[float, float, bytes]:
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        seconds, megabytes, (printed, errors) = _watched(child.pid, child.communicate)
    assert not child.returncode, errors.decode()
    return seconds, megabytes, printed


def _watched(pid: int, work: Callable) -> tuple:
    """The work's seconds, the most megabytes that the process and its children held meanwhile, and its result."""
    began = time.perf_counter()
    most = 0
    parent = psutil.Process(pid)
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        while True:
            with suppress(psutil.Error):
                most = max(most, sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True))))
            with suppress(TimeoutError):
                result = done.result(0.05)
                return time.perf_counter() - began, most / 1e6, result
