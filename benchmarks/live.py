"""`kinemime live` as a whole command, on rendered 720p takes whose true motion is known.

Memory is watched for a minute; set KINEMIME_SOAK_MINUTES for longer.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import psutil

from benchmarks.figure import DATA, Figure
from kinemime import Motion, Score, load
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees, arm_lag
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.primitives.player import play

COMMAND = [sys.executable, "-m", "kinemime"]
TAKES = ("143_35.amc", "18_15.amc", "02_05.amc")
# Stops at the first status, which comes once the first Target is with a running controller.
FIRST_COMMAND = "import kinemime, os, sys; kinemime.run_live(sys.argv[1], show=lambda _: os._exit(0))"


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = []
        for take in TAKES:
            truth = load(DATA / "mocap/cmu" / take)
            video = folder / f"{take}.mp4"
            render_performer(truth, video, fps=30)
            runs.append(_measure(video, replace(truth, time=truth.time - truth.time[0]), folder / take))
        p50, p99, dropped, lag, error, true_lag, true_error, replay, ratio = np.array(runs).T
        what = "Frame arrival to command, 720p at 30 fps, worst of 3 takes"
        measured = f"p50 {p50.max():.1f} ms, p99 {p99.max():.1f} ms, {dropped.sum():.0f} frames dropped"
        yield Figure(what, measured, "20 ms, 33 ms", p50.max() < 20 and p99.max() < 33)
        measured = f"lag {lag.mean() * 1000:.0f} ms, then {error.mean():.1f}°"
        yield Figure(
            "Adonis's arms against the performer as seen", measured, "100 ms, 8°", lag.mean() < 0.1 and error.mean() < 8
        )
        measured = f"lag {true_lag.mean() * 1000:.0f} ms, then {true_error.mean():.1f}°"
        yield Figure("The same against the true motion, so with one camera's error in it", measured)
        measured = f"{replay.mean():.1f}°, {ratio.mean():.1f}x"
        is_met = replay.mean() < 5 and ratio.mean() >= 3
        yield Figure("A take's score: replay error, fewer numbers than its joint table", measured, "5°, 3x", is_met)

        yield _rhythm_lag(folder)
        for what, command, limit in (
            ("`--help`", [*COMMAND, "--help"], 0.3),
            ("Start to first command", [sys.executable, "-c", FIRST_COMMAND, str(video)], 3.0),
        ):
            seconds = float(np.median([_seconds(command) for _ in range(5)]))
            yield Figure(what, f"{seconds:.2f} s", f"{limit} s", seconds < limit)
        yield _memory(video, folder / "long.mp4")


def _measure(video: Path, truth: Motion, folder: Path) -> list[float]:
    command = [*COMMAND, "live", "--source", str(video), "--record", str(folder), "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    seen = load(folder / "take.pose.csv")
    robot = load(folder / "take.joints.csv")
    figures = [*result["latency_ms"].values(), result["dropped"]]
    for performer in (seen, truth):
        lag = arm_lag(performer, robot)
        figures += [lag, np.nanmean(arm_error_degrees(performer, robot, lag))]
    score = Score.load(folder / "take.score.json")
    replay = arm_error_degrees(seen, mannequin_motion(seen.time, play(score, seen.time).values))
    table = np.loadtxt(folder / "take.joints.csv", delimiter=",", skiprows=1)
    return [*figures, np.nanmean(replay), table.size / score.count_numbers()]


def _rhythm_lag(folder: Path) -> Figure:
    truth = load(DATA / "mocap/formats/bvh/bandai_wave_both_hands.bvh")
    render_performer(truth, folder / "wave.mp4", fps=30)
    _measure(folder / "wave.mp4", truth, folder / "wave")
    seen, robot = (load(folder / "wave" / name) for name in ("take.pose.csv", "take.joints.csv"))
    lags = [arm_lag(performer.between(2.5, 5.5), robot, max_lag=0.2) * 1000 for performer in (seen, truth)]
    measured = f"{lags[0]:.0f} ms as seen, {lags[1]:.0f} ms behind the true motion"
    return Figure("Lag behind a steady wave", measured, "30 ms", max(lags) < 30)


def _seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - started


def _memory(video: Path, looped: Path) -> Figure:
    minutes = float(os.environ.get("KINEMIME_SOAK_MINUTES", 1))
    _loop(video, looped, minutes * 60)
    live = psutil.Popen(
        [*COMMAND, "live", "--source", str(looped)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    megabytes = []
    for _ in range(9):
        time.sleep(minutes * 6)
        megabytes.append(sum(process.memory_info().rss for process in (live, *live.children())) / 1e6)
    live.terminate()
    live.wait()
    measured = f"{megabytes[1]:.0f} MB early, {megabytes[-1]:.0f} MB late"
    is_met = max(megabytes) < 600 and megabytes[-1] < 1.03 * megabytes[1]
    return Figure(f"Resident memory of both processes, over {minutes:g} min", measured, "600 MB, flat", is_met)


def _loop(video: Path, looped: Path, seconds: float) -> None:
    with av.open(video) as source, av.open(looped, "w") as out:
        stream = source.streams.video[0]
        copy = out.add_stream_from_template(stream)
        length = stream.duration
        for turn in range(int(seconds / (length * stream.time_base)) + 1):
            source.seek(0)
            for packet in source.demux(stream):
                if packet.dts is not None:
                    packet.pts = packet.pts + turn * length
                    packet.dts = packet.dts + turn * length
                    packet.stream = copy
                    out.mux(packet)
