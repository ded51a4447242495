"""The live page, and the messages that assets/live.js draws."""

from pathlib import Path

import cv2
import numpy as np

from kinemime.motion.body import MAIN_JOINTS, MIN_CONFIDENCE
from kinemime.pipeline.live.status import LiveStatus, Nudge
from kinemime.pipeline.pages.actors import actor_facts
from kinemime.pipeline.pages.markup import card, legend, masthead, page, tag
from kinemime.pipeline.pages.packet import pack
from kinemime.pipeline.rendering.lanes import INNATE_COLOURS, caption, css_colour, lane_cues, lanes_of, primitive_colour
from kinemime.pipeline.rendering.renderer import Backdrop
from kinemime.pipeline.rendering.resizing import fitted_within
from kinemime.pipeline.rendering.robot_mesh import robot_mesh, stature, title_of
from kinemime.robots.robot import Robot

_ASSETS = [Path(__file__).parent / "assets" / name for name in ("live.css", "seen.js", "live.js")]
_PICTURE_SIZE = (854, 640)  # at most
_PUSH, _TILT_DEGREES = 1.0, 4.0  # newtons for each kilogram of the robot; each way


def live_page(robot: Robot) -> bytes:
    figures = tag(
        "div.figures",
        tag("span", tag("b", "–", id="fps"), "fps"),
        tag("span", tag("b", "–", id="delay"), "ms delay", title="From a frame's arrival to the command sent"),
        tag("span.swatch", "Connecting", id="link", role="status"),
    )
    seen = tag("canvas", id="seen", role="img", aria_label="The camera's picture, with the tracked skeleton")
    moving = tag("canvas", id="robot", role="img", aria_label="The robot")
    gesture = tag("div", tag("b"), tag("span"), id="gesture", hidden="", role="status")
    nudges = tag(
        "div",
        tag("button", "Push", value="push"),
        tag("button", "Push sideways", value="push sideways"),
        tag("button", "Tilt the floor", value="tilt", aria_pressed="false"),
        id="nudges",
        hidden="",
    )
    panels = tag(
        "main.panels",
        tag("figure.panel.camera", seen, tag("figcaption", "Performer"), tag("div", id="notes", role="status")),
        tag("figure.panel", moving, tag("figcaption", title_of(robot)), gesture, nudges),
    )
    lanes = (
        tag("div.lane", tag("span", name), tag("canvas"), tag("span.swatch", "idle"), data_lane=part)
        for part, name in lanes_of(robot).items()
    )
    key = legend({name: css_colour(colour) for name, colour in INNATE_COLOURS.items()})
    return page(
        "Live",
        [masthead("Live", figures), panels, card("Primitives", key, *lanes, hint="the last ten seconds")],
        _ASSETS,
    )


def opening_message(robot: Robot) -> bytes:
    """The robot's mesh, and how to frame it, whole or close, with room for raised arms."""
    height = stature(robot)
    poses = robot.link_poses(robot.rest, *robot.rest_root)[:, :3].astype(np.float32)
    whole, close = {"level": 0.58 * height, "span": 1.36 * height}, {"level": 0.77 * height, "span": 0.95 * height}
    return pack(
        {"actor": actor_facts(robot_mesh(robot), height, Backdrop()), "poses": poses, "whole": whole, "close": close}
    )


def status_message(robot: Robot, status: LiveStatus) -> bytes:
    rest_pos, rest_wxyz = robot.rest_root
    poses = robot.link_poses(
        robot.rest if status.joint_pos is None else status.joint_pos,
        rest_pos if status.root_pos is None else status.root_pos,
        rest_wxyz if status.root_wxyz is None else status.root_wxyz,
    )
    running = {part: cues[-1] for part in lanes_of(robot) if (cues := lane_cues(status.cues, part))}
    return pack(
        {
            "time": status.pose.time,
            "picture": None if status.image_bgr is None else _jpeg(status.image_bgr),
            "points": _seen_points(status),
            "poses": poses[:, :3].astype(np.float32),
            "centre": np.nan_to_num(robot.anatomy.pelvis.place(poses)).tolist(),
            "cues": {
                part: {
                    "key": f"{cue.primitive} {cue.start}",
                    "caption": caption(cue),
                    "colour": css_colour(primitive_colour(cue.primitive)),
                }
                for part, cue in running.items()
            },
            "gesture": status.gesture,
            "confidence": _number(status.gesture_confidence),
            "fps": _number(status.fps),
            "delay": _number(status.delay),
            "notes": list(status.notes),
            "can_nudge": status.nudge is not None and not robot.profile.anchored,
        }
    )


def nudge_named(robot: Robot, name: str | None) -> Nudge | None:
    """A page names what to do, and cannot choose how hard."""
    force = _PUSH * float(robot.mass.sum())
    pushes = {"push": Nudge((force, 0.0)), "push sideways": Nudge((0.0, force))}
    return {**pushes, "tilt": Nudge(tilt_degrees=_TILT_DEGREES), "level": Nudge()}.get(name or "")


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def _jpeg(image: np.ndarray) -> np.ndarray:
    if image.shape[1] > _PICTURE_SIZE[0] or image.shape[0] > _PICTURE_SIZE[1]:
        image = fitted_within(image, _PICTURE_SIZE)
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 80))[1]


def _seen_points(status: LiveStatus) -> dict[str, list[float]]:
    pose, points = status.pose, status.image_points
    seen = pose.confidence >= MIN_CONFIDENCE
    if points is None and seen.any():
        # Mocap has no picture: look at it along the x axis, in a square of 2.4 metres.
        points = 0.5 + (pose.positions - pose.positions[seen].mean(axis=0))[:, 1:] * (1, -1) / 2.4
    return (
        {}
        if points is None
        else {
            joint: point
            for joint, point, shown in zip(
                pose.joints, points.round(4).tolist(), seen & np.isfinite(points).all(axis=1), strict=True
            )
            if shown and joint in MAIN_JOINTS
        }
    )
