"""Pictures, films, reports and the live page. Times are CPU time, summed over all threads."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime.pipeline.demo.dance import macarena
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.pipeline.macarena import MACARENA
from kinemime.pipeline.performance import perform
from kinemime.pipeline.rendering.animated_mesh import animate_robot, camera_paths
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.pipeline.rendering.renderer import Renderer
from kinemime.pipeline.rendering.side_by_side import write_side_by_side
from kinemime.pipeline.reports.assessment import Assessment
from kinemime.pipeline.reports.take_page import write_take_page
from kinemime.pipeline.video_source import read_frames
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.robot import Robot
from kinemime.service.live_view import LiveView
from kinemime.service.page_messages import status_message

SIZE = (640, 584)


def run() -> Iterator[Figure]:
    adonis = Robot.load("adonis")
    g1 = Robot.load(DATA / "robots" / "unitree_g1" / "g1_29dof_rev_1_0.urdf")
    if find_spec("pybullet"):
        with ProcessPoolExecutor(1, get_context("spawn"), _mute) as pool:
            yield from pool.map(_against_pybullet, (adonis.source, g1.source))
    with tempfile.TemporaryDirectory() as folder:
        yield from _films(Path(folder), adonis, g1)
    yield from _live_page(adonis)


def _mute() -> None:
    """PyBullet prints from C, into the middle of the table."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def _against_pybullet(source: str) -> Figure:
    import pybullet

    robot = Robot.load(source)
    motion = perform(Score.load(MACARENA), robot, fps=1)
    act = animate_robot(robot, motion, motion.time)
    camera = camera_paths([act], motion.time, SIZE[0] / SIZE[1])[0].camera(0)
    renderer = Renderer(act.mesh, SIZE, act.stature)
    client = pybullet.connect(pybullet.DIRECT)
    body = pybullet.loadURDF(str(robot.urdf), motion.root_pos[0])
    joints = {pybullet.getJointInfo(body, n)[1].decode(): n for n in range(pybullet.getNumJoints(body))}
    view = pybullet.computeViewMatrix(camera.position, camera.look_at, (0, 0, 1))
    lens = pybullet.computeProjectionMatrixFOV(camera.fov_degrees, SIZE[0] / SIZE[1], 0.1, 20)
    options = {"shadow": 1, "renderer": pybullet.ER_TINY_RENDERER, "flags": pybullet.ER_NO_SEGMENTATION_MASK}
    times = []
    for poses, angles in zip(act.each_pose(), motion.joint_pos, strict=True):
        for name, angle in zip(motion.joint_names, angles, strict=True):
            pybullet.resetJointState(body, joints[name], angle)
        times.append(
            (_seconds(renderer.draw, poses, camera), _seconds(pybullet.getCameraImage, *SIZE, view, lens, **options))
        )
    pybullet.disconnect(client)
    ours, theirs = 1000 * np.median(times, axis=0)
    measured = f"{ours:.1f} ms, against PyBullet's {theirs:.0f} ms ({theirs / ours:.0f}x)"
    return Figure(f"A {SIZE[0]}x{SIZE[1]} picture of {robot.name}, with shadows", measured, "2x", theirs > 2 * ours)


def _films(folder: Path, adonis: Robot, g1: Robot) -> Iterator[Figure]:
    def pace(what: str, duration: float, seconds: float) -> Figure:
        return Figure(what, f"{duration / seconds:.1f}x real time on one core", "over 1x", seconds < duration)

    dance = macarena()
    walk = load(DATA / "mocap" / "cmu" / "02_01.bvh")
    render_performer(dance.between(0, 0.1), folder / "a.mp4")  # loads the kernels
    yield pace("The drawn performer, 720p .mp4", dance.duration, _seconds(render_performer, dance, folder / "a.mp4"))
    for what, performer, robot, name, video in (
        ("A video beside Adonis, 720p .mp4", dance, adonis, "b.mp4", folder / "a.mp4"),
        ("The drawn performer beside Adonis, 720p .mp4", dance, adonis, "b.mp4", None),
        ("The same as a .gif", dance, adonis, "b.gif", None),
        ("A walk beside G1 with a moving camera, 720p .mp4", walk, g1, "b.mp4", None),
    ):
        score = transcribe(performer)
        motion = perform(score, robot)
        seconds = _seconds(write_side_by_side, folder / name, performer, robot, motion, score=score, video=video)
        yield pace(what, performer.duration, seconds)

    motion = perform(transcribe(dance), adonis)
    page = folder / "page.html"
    for _ in range(2):  # the first loads kernels
        seconds = _seconds(write_take_page, page, "", Assessment(dance, (adonis, motion)), ("A", "B"))
    yield Figure(f"The report on a {dance.duration:.0f} s take", f"{seconds:.2f} s, {page.stat().st_size / 1e6:.1f} MB")


def _live_page(robot: Robot) -> Iterator[Figure]:
    dance = macarena()
    with tempfile.TemporaryDirectory() as folder:
        render_performer(dance.between(0, 0.1), Path(folder) / "a.mp4")
        image = list(read_frames(Path(folder) / "a.mp4"))[-1].image_bgr
    status = LiveStatus(dance.pose(0), image, np.full((len(dance.joints), 2), 0.5))
    with LiveView(robot) as view:
        shown = _seconds(lambda: [view.show(status) for _ in range(100_000)]) / 100_000
    encoded = _seconds(lambda: [status_message(robot, status, {}) for _ in range(200)]) / 200
    yield Figure("The live page's cost in the loop, per frame", f"{1e6 * shown:.1f} µs")
    yield Figure("Its cost on its own thread, per 720p frame that a browser asks for", f"{1000 * encoded:.1f} ms")
