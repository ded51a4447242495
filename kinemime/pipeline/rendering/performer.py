"""Videos of a rendered person performing a Motion. Trackers detect the person, so the motion is their ground truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.pipeline.rendering.animated_mesh import AnimatedMesh, animate_performer, frame_times
from kinemime.pipeline.rendering.person_mesh import Look
from kinemime.pipeline.rendering.pinhole_camera import Camera, Size
from kinemime.pipeline.rendering.renderer import Renderer
from kinemime.pipeline.rendering.shading import Image
from kinemime.pipeline.rendering.video_files import write_mp4


@dataclass(frozen=True)
class Shot:
    """A fixed camera that places itself. Azimuth runs from the performer's front, at the start, to their left."""

    framing: Literal["whole_body", "chest_up"] = "whole_body"
    azimuth_degrees: float = 0.0
    elevation_degrees: float = 0.0
    fov_degrees: float = 40.0

    def camera(self, body: AnimatedMesh, size: Size) -> Camera:
        points = body.outline.reshape(-1, 3)
        if self.framing == "chest_up":
            points = (
                np.median(body.outline[:, 1], axis=0) + np.array([(0, 0, -0.14), (0, 0, 0.24)]) * body.stature / 1.75
            )
        return Camera.framing(
            points,
            size,
            azimuth=body.heading[body.seen.argmax() :][:30].mean() + math.radians(self.azimuth_degrees),
            elevation=math.radians(self.elevation_degrees),
            fov_degrees=self.fov_degrees,
            margin=0.24 * body.stature / 1.75,
        )


def render_performer(
    motion: Motion,
    path: Path | str,
    *,
    size: Size = (1280, 720),
    camera: Camera | Shot | None = None,
    look: Look | str = "coral",
    fps: float | None = None,
    progress: Progress = no_progress,
) -> Camera:
    """Write an H.264 video whose frame n shows `motion.time[0] + n / fps`, and return the camera that saw it."""
    fps = fps or motion.fps
    time = frame_times(motion.time, fps)
    body = animate_performer(motion, time, look)
    camera = camera if isinstance(camera, Camera) else (camera or Shot()).camera(body, size)
    renderer = Renderer(body.mesh, size, body.stature, body.backdrop)

    def images() -> Iterator[Image]:
        for frame, poses in enumerate(body.each_pose()):
            yield renderer.draw(poses, camera)
            progress("Rendering the performer", frame + 1, len(time))

    write_mp4(Path(path), images(), size, fps)
    return camera
