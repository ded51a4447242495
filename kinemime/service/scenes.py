"""Robots as the page draws them: standing at rest, or performing a score."""

from typing import Any

import numpy as np

from kinemime.pipeline.performance import perform
from kinemime.pipeline.rendering.animated_mesh import animate_robot, camera_paths
from kinemime.pipeline.rendering.lanes import css_colour, lanes_of, primitive_colour
from kinemime.pipeline.rendering.renderer import Backdrop
from kinemime.pipeline.rendering.robot_mesh import robot_mesh, stature, title_of
from kinemime.pipeline.reports.pages.packet import pack
from kinemime.pipeline.reports.pages.scene_payloads import animation_payload, clip_rate, mesh_payload
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot


def rest_scene(robot: Robot) -> dict[str, Any]:
    """The robot's mesh, and how to frame it, whole or close, with room for raised arms."""
    height = stature(robot)
    return {
        "title": title_of(robot),
        "lanes": lanes_of(robot),
        "actor": mesh_payload(robot_mesh(robot), height, Backdrop()),
        "poses": robot.link_poses(robot.rest, *robot.rest_root)[:, :3].astype(np.float32),
        "whole": {"level": 0.58 * height, "span": 1.36 * height},
        "close": {"level": 0.77 * height, "span": 0.95 * height},
    }


def actor_packet(robot: Robot) -> bytes:
    return pack(rest_scene(robot))


def score_packet(score: Score, robot: Robot) -> bytes:
    """The planned motion, and the colour of each primitive in it."""
    fps = clip_rate(score.duration)
    motion = perform(score, robot, fps=fps)
    act = animate_robot(robot, motion, motion.time)
    (path,) = camera_paths([act], motion.time, 1.2)
    colours = {cue.primitive: css_colour(primitive_colour(cue.primitive)) for cue in score.cues}
    return pack(
        {**animation_payload(act, path, fps), "start": score.start, "duration": score.duration, "colours": colours}
    )
