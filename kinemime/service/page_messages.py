"""What a page is sent of a live run, besides what every client is told: what assets/watch.js draws."""

import cv2
import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.geometry import Array
from kinemime.motion.body import MAIN_JOINTS, MIN_CONFIDENCE, Pose
from kinemime.pipeline.live.framing_hints import LEGS_UNSEEN
from kinemime.pipeline.live.live_status import LiveStatus, Nudge
from kinemime.pipeline.rendering.lanes import caption, css_colour, lane_cues, lanes_of, primitive_colour
from kinemime.pipeline.rendering.resizing import resize_to_fit
from kinemime.pipeline.reports.pages.packet import pack
from kinemime.robots.robot import Robot
from kinemime.service.scenes import rest_scene
from kinemime.service.socket_messages import JsonObject, status_json

_PICTURE_SIZE = (854, 640)  # at most
_PUSH = 1.0  # newtons for each kilogram of the robot
_TILT_DEGREES = 4.0  # each way
_MOCAP_METRES = 2.4  # the side of the square in which a performer with no picture is drawn


def opening_message(robot: Robot, fields: JsonObject) -> bytes:
    return pack(fields | rest_scene(robot))


def status_message(robot: Robot, status: LiveStatus, extra: JsonObject) -> bytes:
    """`extra` overrides the other fields. A page that sent the picture itself is spared it by `"picture": None`."""
    rest_pos, rest_wxyz = robot.rest_root
    poses = robot.link_poses(
        robot.rest if status.joint_pos is None else status.joint_pos,
        rest_pos if status.root_pos is None else status.root_pos,
        rest_wxyz if status.root_wxyz is None else status.root_wxyz,
    )
    running = {part: cues[-1] for part in lanes_of(robot) if (cues := lane_cues(status.cues, part))}
    drawn = {
        "picture": None if status.image_bgr is None or "picture" in extra else _jpeg(status.image_bgr),
        "points": _seen_points(status),
        "poses": poses[:, :3].astype(np.float32),
        "heading": _robot_heading(robot, status),
        "floor_pitch": status.floor_pitch,
        "centre": np.nan_to_num(robot.anatomy.pelvis.place(poses)).tolist(),
        "cues": {
            part: {
                "key": f"{cue.primitive} {cue.start}",
                "caption": caption(cue),
                "colour": css_colour(primitive_colour(cue.primitive)),
            }
            for part, cue in running.items()
        },
        # Nearly everyone at a laptop gets this note, so it is shown small.
        "asides": [note for note in status.notes if note == LEGS_UNSEEN],
        "can_nudge": status.nudge is not None and not robot.profile.anchored,
    }
    return pack(status_json(status) | drawn | extra)


def nudge_named(robot: Robot, name: str) -> Nudge:
    """A page names what to do, and cannot choose how hard."""
    force = _PUSH * float(robot.mass.sum())
    pushes = {"push": Nudge((force, 0.0)), "push sideways": Nudge((0.0, force))}
    return {**pushes, "tilt": Nudge(tilt_degrees=_TILT_DEGREES), "level": Nudge()}[name]


def _jpeg(image: np.ndarray) -> np.ndarray:
    if image.shape[1] > _PICTURE_SIZE[0] or image.shape[0] > _PICTURE_SIZE[1]:
        image = resize_to_fit(image, _PICTURE_SIZE)
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 80))[1]


def _seen_points(status: LiveStatus) -> dict[str, list[float]]:
    """As fractions of the picture. Mocap has none, and gets a third number: how far a joint is towards the viewer."""
    pose = status.pose
    points = status.image_points
    seen = pose.confidence >= MIN_CONFIDENCE
    if points is None and seen.any():
        points = _front_view(pose, seen)
    if points is None:
        return {}
    rows = zip(pose.joints, points.round(4).tolist(), seen & np.isfinite(points).all(axis=1), strict=True)
    return {joint: point for joint, point, is_shown in rows if is_shown and joint in MAIN_JOINTS}


def _front_view(pose: Pose, seen: np.ndarray) -> Array:
    """The performer faces the viewer, whichever way they face in the file. The page turns them as the robot is."""
    places = {joint: complex(*pose.positions[index, :2]) for index, joint in enumerate(pose.joints) if seen[index]}
    pairs = [(f"left_{joint}", f"right_{joint}") for joint in ("hip", "shoulder")]
    across = next((places[left] - places[right] for left, right in pairs if {left, right} <= places.keys()), 0) or 1j
    x, y, z = (pose.positions - pose.positions[seen].mean(axis=0)).T / _MOCAP_METRES
    level = (x + 1j * y) * abs(across) / across  # to the performer's left, and behind them
    return np.column_stack([0.5 + level.real, 0.5 - z, -level.imag])


def _robot_heading(robot: Robot, status: LiveStatus) -> float:
    """Radians by which it has turned left. Its left side tells that even when it lies down."""
    if status.root_wxyz is None:
        return 0.0
    x, y, _ = matrix_from_wxyz(status.root_wxyz) @ matrix_from_wxyz(robot.rest_root[1])[1]
    return float(np.nan_to_num(np.arctan2(-x, y)))
