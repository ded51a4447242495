"""Videos of a drawn person performing a Motion. Trackers see a person in them, so the motion is their ground truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from kinemime.motion.body import Motion
from kinemime.motion.errors import UnknownNameError
from kinemime.motion.geometry import Array
from kinemime.motion.progress import Progress, quietly
from kinemime.pipeline.rendering.camera import Camera, Size
from kinemime.pipeline.rendering.person import LOOKS, Look, person_mesh
from kinemime.pipeline.rendering.renderer import Renderer
from kinemime.pipeline.rendering.shading import Image
from kinemime.pipeline.rendering.skeleton import Skeleton
from kinemime.pipeline.rendering.video_files import write_mp4

_CHUNK = 256  # frames posed at once


@dataclass(frozen=True)
class Shot:
    """A fixed camera that places itself. Azimuth runs from the performer's front, at the start, to their left."""

    framing: Literal["whole_body", "chest_up"] = "whole_body"
    azimuth_degrees: float = 0.0
    elevation_degrees: float = 0.0
    fov_degrees: float = 40.0

    def camera(self, skeleton: Skeleton, size: Size) -> Camera:
        points = np.concatenate(list(skeleton.points.values()))
        if self.framing == "chest_up":
            shoulders = np.median(skeleton.points["left_shoulder"] + skeleton.points["right_shoulder"], axis=0) / 2
            points = shoulders + np.array([(0, 0, -0.14), (0, 0, 0.24)]) * skeleton.scale
        return Camera.framing(
            points,
            size,
            azimuth=skeleton.heading + math.radians(self.azimuth_degrees),
            elevation=math.radians(self.elevation_degrees),
            fov_degrees=self.fov_degrees,
            margin=0.24 * skeleton.scale,
        )


def render_performer(
    motion: Motion,
    path: Path | str,
    *,
    size: Size = (1280, 720),
    camera: Camera | Shot | None = None,
    look: Look | str = "coral",
    fps: float | None = None,
    progress: Progress = quietly,
) -> Camera:
    """Write an H.264 video whose frame n shows `motion.time[0] + n / fps`, and return the camera that saw it."""
    fps = fps or motion.fps
    time = frame_times(motion.time, fps)
    skeleton = Skeleton.of(motion, time)
    camera = camera if isinstance(camera, Camera) else (camera or Shot()).camera(skeleton, size)
    renderer = person_renderer(skeleton, size, look)

    def pictures() -> Iterator[Image]:
        for frame, poses in enumerate(person_poses(skeleton)):
            yield renderer.draw(poses, camera)
            progress("Rendering the performer", frame + 1, len(time))

    write_mp4(Path(path), pictures(), size, fps)
    return camera


def frame_times(time: Array, fps: float) -> Array:
    return np.minimum(time[0] + np.arange(math.floor((time[-1] - time[0]) * fps + 0.05) + 1) / fps, time[-1])


def person_renderer(skeleton: Skeleton, size: Size, look: Look | str = "coral") -> Renderer:
    if isinstance(look, str):
        if look not in LOOKS:
            raise UnknownNameError("look", look, LOOKS)
        look = LOOKS[look]
    return Renderer(person_mesh(look), size, 1.75 * skeleton.scale, look.backdrop)


def person_poses(skeleton: Skeleton) -> Iterator[Array | None]:
    """Each frame's bone poses, or None while nobody is seen."""
    for first in range(0, len(skeleton.seen), _CHUNK):
        frames = slice(first, first + _CHUNK)
        for seen, poses in zip(skeleton.seen[frames], skeleton.poses(frames), strict=True):
            yield poses if seen else None
