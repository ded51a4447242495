"""A video of the performer and the robot side by side, with the running primitives under them."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.rendering.animated_mesh import (
    AnimatedMesh,
    CameraPath,
    animate_performer,
    animate_robot,
    camera_paths,
    frame_times,
)
from kinemime.pipeline.rendering.captions import INK, CaptionStrip, label
from kinemime.pipeline.rendering.lanes import lanes_of
from kinemime.pipeline.rendering.pinhole_camera import Size
from kinemime.pipeline.rendering.renderer import Renderer
from kinemime.pipeline.rendering.resizing import resize_to_fit
from kinemime.pipeline.rendering.robot_mesh import title_of
from kinemime.pipeline.rendering.shading import Image
from kinemime.pipeline.rendering.video_files import write_gif, write_mp4
from kinemime.pipeline.video_source import read_frames
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot

# Each format's width, height and highest frame rate. A GIF counts time in hundredths of a second.
_FORMATS = {".mp4": (1280, 720, 30.0), ".gif": (800, 450, 12.5)}
_PALETTE_SAMPLES = 12
_WIDEST_VIDEO = 0.62  # as a fraction of the output's width


def write_side_by_side(
    path: Path | str,
    performer: Motion | None,
    robot: Robot,
    robot_motion: RobotMotion,
    *,
    score: Score | None = None,
    video: Path | str | None = None,
    video_start: float = 0.0,
    fps: float | None = None,
    progress: Progress = no_progress,
) -> None:
    """Write an .mp4 or a .gif. Beside the robot is the `video`, or else the `performer` drawn, or else nobody.

    By default an .mp4 takes every frame, or every nth to stay within 30 fps. The score's time 0 is at
    `video_start` seconds in the video.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"{path}: A video's name must end in {' or '.join(_FORMATS)}.")
    width, height, max_fps = _FORMATS[suffix]
    if suffix == ".gif":
        fps = max_fps
    elif not fps:
        fps = robot_motion.fps / math.ceil(robot_motion.fps / max_fps - 0.02)
    time = frame_times(robot_motion.time, fps)
    zoom = width / 1280
    source_time = (
        time if robot_motion.score_time is None else np.interp(time, robot_motion.time, robot_motion.score_time)
    )
    # While the robot takes its stance, the video waits at the ends of what was tracked.
    video_time = video_start + (source_time.clip(*performer.time[[0, -1]]) if performer else source_time)
    strip = CaptionStrip(score, lanes_of(robot), width, zoom) if score else None
    panel_height = height - (strip.height if strip else 0)

    bodies = [animate_performer(performer, source_time)] if performer and not video else []
    bodies.append(animate_robot(robot, robot_motion, time))
    left_width = _video_width(Path(video), width, panel_height) if video else width // 2 * (len(bodies) - 1)
    size = (width - left_width, panel_height)
    legs = not (video and performer) or np.isfinite(performer.path("left_knee")).mean() > 0.2
    cameras = camera_paths(bodies, time, size[0] / size[1], legs=bool(legs))

    def images_at(step: int) -> Iterator[Image]:
        panels = [_video_panel(Path(video), video_time[::step], (left_width, panel_height))] if video else []
        panels += [_rendered_panel(body, camera, size, step) for body, camera in zip(bodies, cameras, strict=True)]
        names = ["Performer", title_of(robot)][-len(panels) :]
        # The kernels release the GIL, so each panel can have a core.
        with ThreadPoolExecutor(len(panels)) as pool:
            for now in source_time[::step]:
                images = list(pool.map(next, panels))
                for image, name in zip(images, names, strict=True):
                    label(image, name, zoom)
                yield np.vstack([np.hstack(images), strip.draw(now)]) if strip else np.hstack(images)

    def with_progress() -> Iterator[Image]:
        for done, image in enumerate(images_at(1), start=1):
            yield image
            progress("Rendering", done, len(time))

    if suffix == ".gif":
        write_gif(path, with_progress(), list(images_at(math.ceil(len(time) / _PALETTE_SAMPLES))), fps)
    else:
        write_mp4(path, with_progress(), (width, height), fps)


def _rendered_panel(body: AnimatedMesh, path: CameraPath, size: Size, step: int) -> Iterator[Image]:
    renderer = Renderer(body.mesh, size, body.stature, body.backdrop)
    for frame, poses in islice(enumerate(body.each_pose()), 0, None, step):
        yield renderer.draw(poses, path.camera(frame))


def _video_width(video: Path, width: int, height: int) -> int:
    with closing(read_frames(video)) as frames:
        rows, columns, _ = next(frames).image_bgr.shape
    return 2 * int(np.clip(height * columns / rows, width / 4, width * _WIDEST_VIDEO) / 2)


def _video_panel(video: Path, time: Array, size: Size) -> Iterator[Image]:
    """The video's frame nearest each time, whole, on a dark ground."""
    background = np.full((size[1], size[0], 3), INK, np.uint8)
    with closing(read_frames(video, start=max(time[0] - 0.5, 0.0))) as frames:
        frame = next(frames)
        following = None
        for now in time:
            # Nothing is read past the last time, since a cut-off video fails there.
            while frame.time < now - 2e-3:
                following = following or next(frames, None)
                if following is None or following.time - now > now - frame.time:
                    break
                frame = following
                following = None
            fitted = resize_to_fit(frame.image_bgr, size)
            panel = background.copy()
            top = (size[1] - fitted.shape[0]) // 2
            left = (size[0] - fitted.shape[1]) // 2
            rgb = cv2.cvtColor(fitted, cv2.COLOR_BGR2RGB)
            panel[top : top + fitted.shape[0], left : left + fitted.shape[1]] = rgb
            yield panel
