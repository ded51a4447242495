"""A performer's or a robot's mesh posed at each frame of a video, and camera paths that show several alike."""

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
# The camera, as assets/stage.js has it too: its focal length in half image heights, and its direction in radians.
_FOCAL = 3.4
_AZIMUTH = 0.3
_ELEVATION = 0.12


@dataclass(frozen=True, eq=False)
class AnimatedMesh:
    mesh: Mesh
    stature: float  # metres
    backdrop: Backdrop
    poses: Callable[[slice], Array]  # (frames, bones, 4, 4) bone-to-world transforms
    seen: NDArray[np.bool_]  # (frames,)
    outline: Array  # (frames, points, 3): the pelvis, the shoulders' middle, then the body's extremes
    heading: Array  # (frames,), radians, not wrapped

    def each_pose(self) -> Iterator[Array | None]:
        """Each frame's (bones, 4, 4) poses, or None while nobody is seen."""
        for first in range(0, len(self.seen), _CHUNK):
            frames = slice(first, first + _CHUNK)
            for seen, poses in zip(self.seen[frames], self.poses(frames), strict=True):
                yield poses if seen else None


@dataclass(frozen=True, eq=False)
class CameraPath:
    centre: Array  # (frames, 3), what it looks at
    heading: Array  # (frames,), where the body's front is taken to be
    span: float  # metres from the image's top to its bottom

    def camera(self, frame: int) -> Camera:
        azimuth = self.heading[frame] + _AZIMUTH
        centre = self.centre[frame]
        back = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(_ELEVATION)]) * math.cos(_ELEVATION)
        return Camera(
            tuple(centre + back * self.span / 2 * _FOCAL), tuple(centre), math.degrees(2 * math.atan(1 / _FOCAL))
        )


def frame_times(time: Array, fps: float) -> Array:
    """The times of a video's frames over the span of `time`, in seconds."""
    return np.minimum(time[0] + np.arange(math.floor((time[-1] - time[0]) * fps + 0.05) + 1) / fps, time[-1])


def animate_performer(motion: Motion, time: Array, look: Look | str = "coral") -> AnimatedMesh:
    """The rendered person, posed as the motion is at each of these times in seconds."""
    skeleton = Skeleton.of(motion, time)
    appearance = look_named(look)
    points = skeleton.points
    heading = _heading(points["left_hip"] - points["right_hip"])
    shoulders = (points["left_shoulder"] + points["right_shoulder"]) / 2
    outline = np.stack([points["pelvis"], shoulders, *points.values()], axis=1)
    return AnimatedMesh(
        person_mesh(appearance),
        1.75 * skeleton.scale,
        appearance.backdrop,
        skeleton.poses,
        skeleton.seen,
        outline,
        heading,
    )


def animate_robot(robot: Robot, motion: RobotMotion, time: Array) -> AnimatedMesh:
    """The robot, posed as in the motion's frame nearest each of these times in seconds."""
    rows = np.rint(np.interp(time, motion.time, np.arange(len(motion)))).astype(np.int64)
    joint_pos = joint_positions(robot, motion)[rows]

    def poses(frames: slice) -> Array:
        return robot.link_poses(joint_pos[frames], motion.root_pos[rows[frames]], motion.root_wxyz[rows[frames]])

    anatomy = robot.anatomy
    outline = []
    left = []
    landmarks = [
        anatomy.pelvis,
        anatomy.torso,
        anatomy.head,
        *(landmark for limb in anatomy.limbs for landmark in (limb.middle, limb.end)),
    ]
    for first in range(0, len(time), _CHUNK):
        links = poses(slice(first, first + _CHUNK))
        outline.append(np.stack([landmark.place(links) for landmark in landmarks], axis=1))
        left.append(anatomy.pelvis.rotation(links)[:, :, 1])
    seen = np.ones(len(time), bool)
    heading = _heading(np.concatenate(left))
    return AnimatedMesh(robot_mesh(robot), stature(robot), Backdrop(), poses, seen, np.concatenate(outline), heading)


def camera_paths(bodies: Sequence[AnimatedMesh], time: Array, aspect: float, *, legs: bool = True) -> list[CameraPath]:
    """A camera path for each body, which shows it at the same size and from the same side as the last body.

    `aspect` is the image's width over its height. Without `legs`, only the upper body is framed.
    """
    fps = frame_rate(time)
    leader = bodies[-1]
    floor_paths = [_held_or_smoothed(body.outline[:, 0, :2], fps, 0.5 * body.stature) for body in bodies]
    # All in statures.
    top = 0.0
    width = 0.0
    for body, floor_path in zip(bodies, floor_paths, strict=True):
        top = max(top, 1.06 * np.nanmax(body.outline[..., 2]) / body.stature + 0.17)
        width = max(
            width, 2 * np.nanmax(np.linalg.norm(body.outline[..., :2] - floor_path[:, None], axis=2)) / body.stature
        )
    bottom = -0.11 if legs else 0.36
    span = float(max(top - bottom, (width + 0.25) / aspect))
    middle = max((top + bottom) / 2, span / 2 - 0.2)

    # A stride shows better from further round.
    paths = []
    front = np.median(leader.heading[: math.ceil(fps)]) + (0.45 if np.ptp(floor_paths[-1], axis=0).any() else 0)
    for body, floor_path in zip(bodies, floor_paths, strict=True):
        turn = _held_or_smoothed(np.unwrap(body.heading - leader.heading)[:, None], fps, math.radians(60))[:, 0]
        centre = np.column_stack([floor_path, np.full(len(floor_path), middle * body.stature)])
        paths.append(CameraPath(centre, front + turn, span * body.stature))
    return paths


def _heading(leftward: Array) -> Array:
    return np.unwrap(np.arctan2(-leftward[:, 0], leftward[:, 1]))


def _held_or_smoothed(values: Array, fps: float, tolerance: float) -> Array:
    """(frames, n) values held at their middle if they stay within `tolerance`, or else smoothed."""
    if np.ptp(values, axis=0).max() < tolerance:
        return np.broadcast_to(np.median(values, axis=0), values.shape)
    half_window = math.ceil(fps)
    window = np.hanning(2 * half_window + 1) / half_window
    padded = np.pad(values, ((half_window, half_window), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, window, "valid") for column in padded.T])
