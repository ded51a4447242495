"""A performer or a robot over the frames of a film, and cameras that keep several of them in like views."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, frame_rate
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.rendering.mesh import Mesh
from kinemime.pipeline.rendering.person_mesh import Look, look_named, person_mesh
from kinemime.pipeline.rendering.person_skeleton import Skeleton
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.renderer import Backdrop
from kinemime.pipeline.rendering.robot_mesh import robot_mesh, stature
from kinemime.robots.embodiment import joint_positions
from kinemime.robots.robot import Robot

_CHUNK = 256  # frames posed at once
# The lens and the place of the camera, as assets/stage.js has them too.
_FOCAL = 3.4
_AZIMUTH = 0.3
_ELEVATION = 0.12


@dataclass(frozen=True, eq=False)
class AnimatedMesh:
    mesh: Mesh
    stature: float  # metres
    backdrop: Backdrop
    poses: Callable[[slice], Array]  # (frames, bones, 4, 4)
    seen: NDArray[np.bool_]  # (frames,)
    outline: Array  # (frames, points, 3): the pelvis, the shoulders' middle, then the body's extremes
    heading: Array  # (frames,), radians, not wrapped

    def each_pose(self) -> Iterator[Array | None]:
        """None while nobody is seen."""
        for first in range(0, len(self.seen), _CHUNK):
            frames = slice(first, first + _CHUNK)
            for seen, poses in zip(self.seen[frames], self.poses(frames), strict=True):
                yield poses if seen else None


@dataclass(frozen=True, eq=False)
class CameraPath:
    centre: Array  # (frames, 3), what it looks at
    heading: Array  # (frames,), where the body's front is taken to be
    span: float  # metres from the picture's top to its bottom

    def camera(self, frame: int) -> Camera:
        azimuth = self.heading[frame] + _AZIMUTH
        centre = self.centre[frame]
        back = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(_ELEVATION)]) * math.cos(_ELEVATION)
        return Camera(
            tuple(centre + back * self.span / 2 * _FOCAL), tuple(centre), math.degrees(2 * math.atan(1 / _FOCAL))
        )


def frame_times(time: Array, fps: float) -> Array:
    return np.minimum(time[0] + np.arange(math.floor((time[-1] - time[0]) * fps + 0.05) + 1) / fps, time[-1])


def animate_performer(motion: Motion, time: Array, look: Look | str = "coral") -> AnimatedMesh:
    skeleton = Skeleton.of(motion, time)
    looks = look_named(look)
    points = skeleton.points
    heading = _heading(points["left_hip"] - points["right_hip"])
    shoulders = (points["left_shoulder"] + points["right_shoulder"]) / 2
    outline = np.stack([points["pelvis"], shoulders, *points.values()], axis=1)
    return AnimatedMesh(
        person_mesh(looks), 1.75 * skeleton.scale, looks.backdrop, skeleton.poses, skeleton.seen, outline, heading
    )


def animate_robot(robot: Robot, motion: RobotMotion, time: Array) -> AnimatedMesh:
    rows = np.rint(np.interp(time, motion.time, np.arange(len(motion)))).astype(np.int64)
    joint_pos = joint_positions(robot, motion)[rows]

    def poses(frames: slice) -> Array:
        return robot.link_poses(joint_pos[frames], motion.root_pos[rows[frames]], motion.root_wxyz[rows[frames]])

    anatomy = robot.anatomy
    outline = []
    left = []
    marks = [
        anatomy.pelvis,
        anatomy.torso,
        anatomy.head,
        *(mark for limb in anatomy.limbs for mark in (limb.middle, limb.end)),
    ]
    for first in range(0, len(time), _CHUNK):
        links = poses(slice(first, first + _CHUNK))
        outline.append(np.stack([mark.place(links) for mark in marks], axis=1))
        left.append(anatomy.pelvis.rotation(links)[:, :, 1])
    seen = np.ones(len(time), bool)
    heading = _heading(np.concatenate(left))
    return AnimatedMesh(robot_mesh(robot), stature(robot), Backdrop(), poses, seen, np.concatenate(outline), heading)


def camera_paths(acts: Sequence[AnimatedMesh], time: Array, aspect: float, *, legs: bool = True) -> list[CameraPath]:
    """Each body is shown at the same size and from the same side as the last, even if only one of them turns."""
    fps = frame_rate(time)
    leader = acts[-1]
    places = [_steady(act.outline[:, 0, :2], fps, 0.5 * act.stature) for act in acts]
    # All in statures.
    top = 0.0
    width = 0.0
    for act, place in zip(acts, places, strict=True):
        top = max(top, 1.06 * np.nanmax(act.outline[..., 2]) / act.stature + 0.17)
        width = max(width, 2 * np.nanmax(np.linalg.norm(act.outline[..., :2] - place[:, None], axis=2)) / act.stature)
    bottom = -0.11 if legs else 0.36
    span = float(max(top - bottom, (width + 0.25) / aspect))
    middle = max((top + bottom) / 2, span / 2 - 0.2)

    # A stride shows better from further round.
    paths = []
    front = np.median(leader.heading[: math.ceil(fps)]) + (0.45 if np.ptp(places[-1], axis=0).any() else 0)
    for act, place in zip(acts, places, strict=True):
        turn = _steady(np.unwrap(act.heading - leader.heading)[:, None], fps, math.radians(60))[:, 0]
        centre = np.column_stack([place, np.full(len(place), middle * act.stature)])
        paths.append(CameraPath(centre, front + turn, span * act.stature))
    return paths


def _heading(leftward: Array) -> Array:
    return np.unwrap(np.arctan2(-leftward[:, 0], leftward[:, 1]))


def _steady(values: Array, fps: float, slack: float) -> Array:
    """(frames, n) values held at their middle if they stay within `slack`, or else smoothed."""
    if np.ptp(values, axis=0).max() < slack:
        return np.broadcast_to(np.median(values, axis=0), values.shape)
    reach = math.ceil(fps)
    window = np.hanning(2 * reach + 1) / reach
    padded = np.pad(values, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, window, "valid") for column in padded.T])
