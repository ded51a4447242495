"""`kinemime serve` under load, from clients on the same cores, and under `kill -9`.

KINEMIME_SOAK_MINUTES (by default a third of one) says how long streams come and go, and KINEMIME_KILLS (5) how often
the service is killed.
"""

import asyncio
import io
import json
import os
import random
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import httpx
import numpy as np
import psutil
from websockets.asyncio.client import connect

from benchmarks.figure import DATA, Figure
from kinemime import Library, load
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.pipeline.video_source import read_frames
from tests.service.running import Served, checked, wait_for

FPS, SECONDS, WARMING = 30, 8, 30  # the first frames of a stream are left out of its latencies


@dataclass
class Heard:
    latencies: list[float] = field(default_factory=list)
    answered: int = 0
    refusal: str | None = None


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dance = load(DATA / "mocap/cmu/143_35.amc")
        render_performer(dance, video := folder / "dance.mp4", fps=FPS)
        frames = [_jpeg(frame.image_bgr) for frame in read_frames(video)]
        poses = [
            json.dumps(dict(zip(pose.joints, pose.positions.round(4).tolist(), strict=True)), separators=(",", ":"))
            for pose in list(dance)[:: round(dance.fps / FPS)]
        ]
        began = time.monotonic()
        with Served(folder / "data", "--cores", 2) as served:
            listening = time.monotonic() - began
            served.wait_ready()
            measured = f"{listening:.1f} s, {time.monotonic() - began:.1f} s; {_megabytes(served):.0f} MB"
            yield Figure("Start to listening, and to ready; memory then", measured)
            yield from _streams(served, frames, poses, video)
            yield _soak(served, frames, poses, float(os.environ.get("KINEMIME_SOAK_MINUTES", 1 / 3)))
        write_pose_table(dance.between(0, 3), take := folder / "take.pose.csv")
        yield _kills(folder / "killed", take, int(os.environ.get("KINEMIME_KILLS", 5)))


def _jpeg(image: np.ndarray) -> bytes:
    """As the page sends them."""
    small = cv2.resize(image, (854, 480), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()


def _streams(served: Served, frames: list[bytes], poses: list[str], video: Path) -> Iterator[Figure]:
    def trial(what: str, contents: list, count: int, extra: int = 0, is_timed: bool = False) -> Figure:
        before = _processor_seconds(served)
        heard = asyncio.run(_crowd(served, contents, count, extra))
        spent = _processor_seconds(served) - before
        running = heard[:count]
        p50, p99 = np.percentile([each for one in running for each in one.latencies], (50, 99)) * 1000
        slowest = min(one.answered for one in running) / SECONDS
        refused = sum(bool(one.refusal) for one in heard)
        measured = f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, slowest {slowest:.1f} fps"
        if is_timed:
            return Figure(what, measured, "25 ms, 50 ms", bool(p50 < 25 and p99 < 50))
        measured += f", {refused} refused, {spent / sum(one.answered for one in running) * 1000:.2f} ms of a core each"
        return Figure(what, measured, f"{FPS} fps, {extra} refused", slowest > 0.98 * FPS and refused == extra)

    yield trial("Frame sent to joint targets received", frames, 1, is_timed=True)
    yield trial("Pose sent to joint targets received", poses, 1, is_timed=True)
    yield trial("4 video streams, and 4 more that try", frames, 4, 4)
    yield trial("50 pose streams, and 10 more that try", poses, 50, 10)
    upload = served.upload(video)
    jobs = [served.post("/api/jobs", upload=upload, formats=["mp4"]) for _ in range(12)]
    yield trial("Frame sent to joint targets received, while jobs fill both cores", frames, 1, is_timed=True)
    for job in reversed(jobs):
        served.http.delete(f"/api/jobs/{job['id']}")


async def _crowd(served: Served, contents: list, count: int, extra: int) -> list[Heard]:
    start = time.monotonic() + 0.5 + count * 0.01
    chance = random.Random(0)
    running = [_stream(served, contents, start + chance.random() / FPS, SECONDS, chance) for _ in range(count)]

    async def latecomer() -> Heard:
        await asyncio.sleep(chance.uniform(2, SECONDS - 1))
        return await _stream(served, contents, 0, 1, chance)

    return await asyncio.gather(*running, *(latecomer() for _ in range(extra)))


async def _stream(
    served: Served, contents: list, start: float, seconds: float, chance: random.Random, **choices: object
) -> Heard:
    """Sends on a camera's clock, whether or not the last frame was answered."""
    heard = Heard()
    sent = {}
    first = chance.randrange(len(contents))
    is_video = isinstance(contents[0], bytes)
    count = int(seconds * FPS)

    async def listen() -> None:
        async for message in socket:
            text = message if isinstance(message, str) else message[:200].decode(errors="replace")
            if '"type":"status"' in text[:200]:
                index = round(float(text.partition('"time":')[2].partition(",")[0]) * FPS)
                heard.answered += 1
                heard.latencies += [time.monotonic() - sent[index]] if index >= WARMING else []
                if index == count - 1:
                    return

    async with connect(served.socket_url, proxy=None, compression=None, max_size=None) as socket:
        await socket.recv()
        await socket.send(json.dumps({"type": "open", "source": "frames" if is_video else "poses", **choices}))
        if isinstance(answer := await socket.recv(), str) and (refusal := json.loads(answer).get("message")):
            return Heard(refusal=refusal)
        listening = asyncio.create_task(listen())
        start = max(start, time.monotonic())
        for index in range(count):
            await asyncio.sleep(start + index / FPS - time.monotonic())
            # Back and forth, so that the performer never jumps.
            lap, place = divmod(first + index, len(contents))
            content = contents[-1 - place if lap % 2 else place]
            sent[index] = time.monotonic()
            if is_video:
                await socket.send(f'{{"type":"frame","time":{index / FPS}}}')
            await socket.send(content if is_video else f'{{"type":"pose","time":{index / FPS},"joints":{content}}}')
        await asyncio.wait_for(listening, 60)
    return heard


def _soak(served: Served, frames: list[bytes], poses: list[str], minutes: float) -> Figure:
    end = time.monotonic() + minutes * 60
    samples = []
    chance = random.Random(1)
    streams = 0

    async def come_and_go(contents: list) -> None:
        nonlocal streams
        while time.monotonic() < end:
            choices = {"robot": chance.choice(["adonis", "avatar"]), "view": chance.random() < 0.3}
            await _stream(served, contents, 0, chance.uniform(0.2, 4), chance, **choices)
            streams += 1

    async def watch() -> None:
        while time.monotonic() < end:
            samples.append(await asyncio.to_thread(_megabytes, served))
            await asyncio.sleep(minutes)

    async def everything() -> None:
        await asyncio.gather(watch(), come_and_go(frames), *(come_and_go(poses) for _ in range(4)))

    asyncio.run(everything())
    _, early, _, late = map(np.median, np.array_split(samples, 4))
    what = (
        f"Memory of all its processes, as {streams} streams come and go in {minutes:.2g} min: second and last quarter"
    )
    return Figure(what, f"{early:.0f} MB, {late:.0f} MB", "flat", bool(late < 1.02 * early))


def _kills(data: Path, take: Path, kills: int) -> Figure:
    """Each client keeps a ledger of what the service accepted, which every later start is held to."""
    chance = random.Random(2)
    faults = list[str]()
    jobs, name, edits = list[dict](), 0, 0  # the gesture is called str(name)
    with Served(data, "--cores", 1) as served:
        library = f"/api/libraries/{served.post('/api/libraries', name='Edited', copy_of='starter')['id']}"
        served.post(f"{library}/rename", old="wave", new="0")
        count = len(served.get(library)["gestures"])
        reference = served.output(served.run(upload=served.upload(take), formats=["npz"]), "npz")

    def convert(served: Served) -> None:
        jobs.append(served.post("/api/jobs", upload=served.upload(take), formats=["npz", "joints.csv", "bvh"]))
        served.ended(jobs[-3:][0])  # so that some always wait

    def edit(served: Served) -> None:
        nonlocal name, edits
        served.post(f"{library}/rename", old=str(name), new=str(name + 1))
        name = name + 1
        edits = edits + 1

    def until_killed(work: Callable[[Served], None], served: Served) -> None:
        with suppress(httpx.TransportError):
            while True:
                work(served)

    for round_ in range(kills + 1):
        with Served(data, "--cores", 1) as served:
            (data.parent / "edited.kmlib").write_bytes(served.http.get(f"{library}/file").content)
            names = Library.load(data.parent / "edited.kmlib").names
            name += str(name + 1) in names  # an edit may be stored in the instant before its answer
            listed = [gesture["name"] for gesture in served.get(library)["gestures"]]
            faults += ["library"] * (str(name) not in names or len(names) != count or listed != list(names))
            known = {job["id"] for job in checked(served.http.get("/api/jobs?limit=10000"))}
            faults += [job["id"] for job in jobs if job["id"] not in known]
            if round_ == kills:
                wanted = np.load(io.BytesIO(reference))["joint_pos"]
                for job in map(served.ended, jobs):
                    made = job["state"] == "done" and np.load(io.BytesIO(served.output(job, "npz")))["joint_pos"]
                    faults += [job["id"]] * (not np.array_equal(made, wanted))
                faults += ["scores"] * (len(served.get("/api/scores", limit=10_000)) != len(known))
                break
            before = edits, len(jobs)
            clients = [threading.Thread(target=until_killed, args=(work, served)) for work in (convert, edit)]
            for client in clients:
                client.start()
            # The kill is to find both kinds of work in full swing, and not still starting.
            wait_for(lambda before=before: edits > before[0] and len(jobs) > before[1] + 2)
            time.sleep(chance.uniform(0, 1))
            for process in served.family[: None if round_ % 2 else 1]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            for client in clients:
                client.join()
    with closing(sqlite3.connect(data / "store.sqlite")) as database:
        faults += ["database"] * (database.execute("PRAGMA integrity_check").fetchone() != ("ok",))
    measured = f"{len(faults)} lost or corrupt of {len(jobs)} jobs and {edits} edits"
    return Figure(f"kill -9 during jobs and library edits, {kills} times", measured, "none", not faults)


def _processor_seconds(served: Served) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in served.family)


def _megabytes(served: Served) -> float:
    """Resident, with shared libraries counted in each process: a share of them would vary with other programs."""
    return sum(process.memory_info().rss for process in served.family) / 1e6
