"""Robots as the page draws them: standing at rest, or performing a score."""

from typing import Any

import numpy as np

from kinemime.pipeline.performance import perform
from kinemime.pipeline.rendering.animated_mesh import AnimatedMesh, animate_robot, camera_paths
from kinemime.pipeline.rendering.lanes import css_colour, lanes_of, primitive_colour
from kinemime.pipeline.rendering.renderer import Backdrop
from kinemime.pipeline.rendering.robot_mesh import robot_mesh, stature, title_of
from kinemime.pipeline.reports.pages.packet import pack
from kinemime.pipeline.reports.pages.scene_payloads import animation_payload, clip_rate, mesh_payload
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot

_ASPECT = 1.0  # the width over the height for which a performance is framed


def rest_scene(robot: Robot) -> dict[str, Any]:
    """The robot's mesh, and how to frame it with room for raised arms."""
    height = stature(robot)
    return {
        "title": title_of(robot),
        "lanes": lanes_of(robot),
        "actor": mesh_payload(robot_mesh(robot), height, Backdrop()),
        "poses": robot.link_poses(robot.rest, *robot.rest_root)[:, :3].astype(np.float32),
        "level": 0.58 * height,
        "span": 1.36 * height,
    }


def actor_packet(robot: Robot) -> bytes:
    return pack(rest_scene(robot))


class Performance:
    """A robot's planned motion for a score, at a rate that suits the page."""

    def __init__(self, score: Score, robot: Robot) -> None:
        self.score = score
        self.robot = robot
        self._fps = clip_rate(score.duration)
        self.motion = perform(score, robot, fps=self._fps)
        self.animated_robot = animate_robot(robot, self.motion, self.motion.time)

    def scene(self, performer: AnimatedMesh | None = None) -> dict[str, Any]:
        """The animation of each body, and the colour of each primitive."""
        bodies = {**({"performer": performer} if performer else {}), "robot": self.animated_robot}
        paths = camera_paths(list(bodies.values()), self.motion.time, _ASPECT)
        return {
            "bodies": {
                name: animation_payload(body, path, self._fps)
                for (name, body), path in zip(bodies.items(), paths, strict=True)
            },
            "start": self.score.start,
            "colours": {cue.primitive: css_colour(primitive_colour(cue.primitive)) for cue in self.score.cues},
        }
