"""A live performer's path over the floor, and their jumps, from a fixed camera and from the past alone.

The image gives the direction of the hips well. Their distance comes from the body's size in the image, which a crouch
or a raised arm distorts. So feet that stand still in the image hold the distance, within a dead band.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH, Size
from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.geometry import Array
from kinemime.motion import mannequin
from kinemime.motion.body import SIDES
from kinemime.motion.contacts import FOOT_RULE, ContactLatch, FootTolerance, foot_gaps
from kinemime.motion.live_contacts import FloorTracker
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.cleaning.camera_motion import CameraMotionDetector
from kinemime.pipeline.tracking.cleaning.cleaner import Body
from kinemime.pipeline.tracking.cleaning.focal_length import LiveFocalScale
from kinemime.pipeline.tracking.cleaning.priors import Priors
from kinemime.pipeline.tracking.cleaning.upright import LEVEL_CAMERA
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.video_source import Frame

# The joints that place the body, in pairs.
_JOINTS = [MANNEQUIN_JOINTS.index(f"{side}_{name}") for name in ("shoulder", "hip", "knee", "ankle") for side in SIDES]
_SHOULDERS, _HIPS, _, _ANKLES = (slice(first, first + 2) for first in range(0, len(_JOINTS), 2))
_LEG = mannequin.THIGH + mannequin.SHIN

# Someone who comes back after a gap, and is elsewhere, goes on from where the path was.
_LONGEST_GAP = 0.5  # seconds without the feet
_ELSEWHERE = 0.25  # as a share of their distance. Less may be noise, which would add up over many gaps.
_RETURN_STEP = 0.03  # seconds that a gap counts as, so that the filter glides to where they are
_CAMERA_REST_SECONDS = 3.0  # for which a camera that has moved must have kept still
_SETTLING_SECONDS = 0.3  # in which a new person's size in the image may still change for no reason
# A foot stands once it has kept its place in the image for longer than a walker's does.
_STILL_SECONDS = 0.5
_STANDING_FOOT = FootTolerance(0.3, 0.1, ((_STILL_SECONDS, 0.0, 1.0),))
_STANDING_RULE = FOOT_RULE._replace(min_seconds=0.4)
# The dead band, as shares of the distance: with no foot standing, one and both; and more in a full crouch.
_DEAD_BANDS = (0.01, 0.05, 0.25)
_CROUCH_BAND = 1.0
_UPRIGHT = 0.95  # the shoulders' height over the ankles, as a share of the most that it can be
_BAND_NARROWING = 1.0  # m/s
# rad/s, of the filter on the hips: across the image, down it, and away.
_ONE_VIEW_BANDWIDTHS = np.array([30.0, 30.0, 7.0])
_RIG_BANDWIDTHS = np.full(3, 25.0)
# Hips that rise slower start no jump. A walker's can seem to rise nearly this fast, and more so the faster they go.
_TAKE_OFF_SPEED = 0.55  # m/s
_TAKE_OFF_PER_SPEED = 0.5
_FALLING_SPEED = 3.5  # m/s, at most


class LiveTravel:
    """Moves bodies that stand at the origin to their place in the room. The path starts at the origin."""

    def __init__(self, *, is_triangulated: bool = False) -> None:
        self._bandwidths = _RIG_BANDWIDTHS if is_triangulated else _ONE_VIEW_BANDWIDTHS
        self._place = np.zeros(2)  # metres
        self._time = -math.inf  # when the feet were last seen
        self._hips: Array  # filtered, in the camera's frame
        self._distance: _HeldDistance
        self._focal = LiveFocalScale()

    def restart(self) -> None:
        """The next body is another person's, or is seen from elsewhere. The path goes on from where it is."""
        self._time = -math.inf

    def hold(self, body: Body) -> Body:
        """The body of one frame, where it last was."""
        return _shifted(body, self._place, 0.0)

    def follow_image(self, body: Body, size: Size, priors: Priors) -> Body:
        """The body of one frame from one camera, whose images have this size in pixels."""
        if not body.confidence[0, _JOINTS].all():
            return self.hold(body)
        time = float(body.time[0])
        to_body = _to_body_axes(body, priors.tilt)
        offsets = _from_hips(body) @ to_body
        pixels = body.image_points[0, _JOINTS] * size
        focal_length = DEFAULT_FOCAL_LENGTH * max(size)
        image = priors.lens.undistort(pixels) if priors.lens else (pixels - np.divide(size, 2)) / focal_length
        rays = np.column_stack([image, np.ones(len(image))])
        ray = rays[_HIPS].mean(axis=0)
        if self._is_elsewhere(time, ray * _distance_from_size(rays, offsets)):
            self.restart()
            self._distance = _HeldDistance(time)
        distance, correction, is_standing = self._distance.push(time, rays, offsets)
        ankles = rays[_ANKLES] * (distance + offsets[_ANKLES, 2:]) - ray * distance
        if priors.lens is None:
            left_higher = float(image[_ANKLES, 1] @ (-1, 1)) * distance / _LEG
            self._focal.push(time, distance * complex(-1, ray[0]), left_higher)
        to_world = to_body if priors.tilt is None else priors.tilt
        return self._follow(body, ray * distance, ankles, to_world, ray * correction, is_standing)

    def follow_rig(self, body: Body, tilt: Array | None) -> Body:
        """The body of one frame whose hips were triangulated. `tilt` is that of the camera that they are given for."""
        if not body.confidence[0, _JOINTS].all():
            return self.hold(body)
        to_body = _to_body_axes(body, tilt)
        ankles = _from_hips(body)[_ANKLES] @ to_body
        if self._is_elsewhere(float(body.time[0]), body.hips_in_camera[0]):
            self.restart()
        return self._follow(body, body.hips_in_camera[0], ankles, to_body, np.zeros(3), False)

    def _is_elsewhere(self, time: float, hips: Array) -> bool:
        if math.isinf(self._time):
            return True
        return time - self._time > _LONGEST_GAP and math.dist(hips, self._hips) > _ELSEWHERE * math.hypot(*hips)

    def _start(self, hips: Array) -> None:
        self._first_place = self._place
        self._origin = hips.copy()
        self._hips = hips.copy()
        self._velocity = np.zeros(3)
        self._points: Array | None = None  # the hips and the lower ankle, in the camera's frame
        self._heights = np.zeros(2)  # of those, from where they were at first
        self._floor = FloorTracker()
        self._clearance = 0.0

    def _follow(
        self, body: Body, hips: Array, ankles: Array, to_world: Array, correction: Array, is_standing: bool
    ) -> Body:
        """In the camera's frame: the hips, the ankles from there, and how much of the hips' move is no real one."""
        time = float(body.time[0])
        seconds = time - self._time
        self._time = time
        if math.isinf(seconds):
            self._start(hips)
            seconds = 0.0
        elif seconds > _LONGEST_GAP:
            self._velocity[:] = 0.0
            seconds = _RETURN_STEP
        self._hips += correction
        self._origin += correction
        self._filter(hips, seconds)
        self._place = self._first_place + to_world[:2] @ ((self._hips - self._origin) * (1, 1, self._focal.scale))
        feet = hips + ankles
        points = np.array([hips, feet[np.argmin(feet @ to_world[2])]])
        self._heights += _rise(points if self._points is None else self._points, points, to_world[2])
        self._points = points
        height, lowest = self._heights.tolist()
        if is_standing:
            self._floor.stand(lowest)
        walking_speed = math.hypot(*(to_world[:2] @ self._velocity))
        self._floor.push(time, lowest, height, _TAKE_OFF_SPEED + _TAKE_OFF_PER_SPEED * walking_speed)
        clearance = lowest - self._floor.level if self._floor.is_flying else 0.0
        self._clearance = max(clearance, self._clearance - _FALLING_SPEED * seconds)
        return _shifted(body, self._place, self._clearance)

    def _filter(self, hips: Array, seconds: float) -> None:
        """A critically damped alpha-beta filter, which does not lag a steady walk."""
        if not seconds > 0:
            return
        decay = np.exp(-self._bandwidths * seconds)
        self._hips += self._velocity * seconds
        innovation = hips - self._hips
        self._hips += (1 - decay**2) * innovation
        self._velocity += (1 - decay) ** 2 / seconds * innovation


class CameraTravel:
    """`LiveTravel` for one camera, which holds the performer where they are while the camera itself moves."""

    def __init__(self) -> None:
        self._travel = LiveTravel()
        self._camera_motion = CameraMotionDetector()
        self._moved_at = -math.inf
        self.restart = self._travel.restart

    @property
    def notes(self) -> list[str]:
        moved = ["The camera moved, and the performer's travel was left out while it did."]
        return moved if self._moved_at > -math.inf else []

    def follow(self, body: Body, frame: Frame, detection: Landmarks, priors: Priors) -> Body:
        if body.confidence[0, _JOINTS].all():
            self._camera_motion.update(frame, detection)
        if self._camera_motion.moved:
            self._camera_motion = CameraMotionDetector()
            self._moved_at = frame.time
            self.restart()
        if frame.time < self._moved_at + _CAMERA_REST_SECONDS:
            return self._travel.hold(body)
        return self._travel.follow_image(body, frame.size, priors)


class _HeldDistance:
    """The hips' distance along the camera's axis, in metres."""

    def __init__(self, time: float) -> None:
        self._started = time
        self._times: deque[float] = deque()
        self._feet: deque[Array] = deque()
        self._latch = ContactLatch((_STANDING_RULE, _STANDING_RULE))
        self._latch.is_touching[:] = True
        self._anchors = np.zeros(2)  # the distance of each foot that stands
        self._distance = math.nan
        self._residual = 0.0

    def push(self, time: float, rays: Array, offsets: Array) -> tuple[float, float, bool]:
        """The distance, the part of its change that only corrects the first estimate, and whether a foot stands."""
        measured = _distance_from_size(rays, offsets)
        if not self._times:
            self._distance = measured
            self._anchors = measured + offsets[_ANKLES, 2]
        seconds = time - self._times[-1] if self._times else 0.0
        stands = self._standing_feet(time, rays)
        held = float((self._anchors - offsets[_ANKLES, 2])[stands].mean()) if stands.any() else self._distance
        correction = 0.0
        if stands.all() and time - self._started < _SETTLING_SECONDS:
            correction = (measured - held) * -math.expm1(-5 * seconds / _SETTLING_SECONDS)
        band = measured * (_DEAD_BANDS[stands.sum()] + _CROUCH_BAND * max(_UPRIGHT - _uprightness(offsets), 0.0))
        band = max(band, self._residual - _BAND_NARROWING * seconds)
        self._distance = min(max(held + correction, measured - band), measured + band)
        self._residual = abs(measured - self._distance)
        self._anchors = np.where(stands, self._anchors + self._distance - held, self._distance + offsets[_ANKLES, 2])
        return self._distance, correction, bool(stands.any())

    def _standing_feet(self, time: float, rays: Array) -> np.ndarray:
        self._times.append(time)
        self._feet.append(rays[_ANKLES, None, :2])
        while len(self._times) > 2 and self._times[1] < time - _STILL_SECONDS:
            self._times.popleft()
            self._feet.popleft()
        paths = np.concatenate(self._feet, axis=1) * (self._distance / _LEG)
        times = np.array(self._times)
        times[0] = min(times[0], time - _STILL_SECONDS)
        heights = paths[:, -1:, 1].max() - paths[:, -1:, 1]
        return self._latch.push(time, foot_gaps(times, paths, heights, _STANDING_FOOT, first=-1)[:, 0])


def _rise(before: Array, after: Array, up: Array) -> Array:
    """The metres by which (n, 3) points in the camera's frame rose.

    A step along the line of sight seems a rise if the camera's pitch is misjudged, and a step along the floor seems
    one in the image. So only as much counts as both show.
    """
    in_space = (after - before) @ up
    in_image = (after * before[:, 2:] / after[:, 2:] - before) @ up
    return np.where(in_space * in_image > 0, np.sign(in_space) * np.minimum(abs(in_space), abs(in_image)), 0.0)


def _distance_from_size(rays: Array, offsets: Array) -> float:
    """The least-squares distance at which joints with these offsets from the hips lie on their rays."""
    image = rays[:, :2] - rays[:, :2].mean(axis=0)
    across = offsets[:, :2] - rays[:, :2] * offsets[:, 2:]
    return max(float((image * across).sum() / ((image * image).sum() + 1e-9)), _LEG)


def _uprightness(offsets: Array) -> float:
    shoulders = offsets[_SHOULDERS].mean(axis=0)
    reach = np.linalg.norm(offsets[_ANKLES, :2] - shoulders[:2], axis=1).max()
    hip, knee, ankle = offsets[_HIPS.start :: 2]
    return float(reach / (math.dist(hip, knee) + math.dist(knee, ankle) + math.hypot(*shoulders)))


def _to_body_axes(body: Body, tilt: Array | None) -> Array:
    """The (3, 3) rotation from the camera's frame to the axes of the body's joints."""
    return matrix_from_wxyz(body.levelling_wxyz[0]) @ (LEVEL_CAMERA if tilt is None else tilt)


def _from_hips(body: Body) -> Array:
    """In metres at the person's real size, as all lengths here are."""
    joints = body.positions[0, _JOINTS] * body.size[0]
    return joints - joints[_HIPS].mean(axis=0)


def _shifted(body: Body, place: Array, clearance: float) -> Body:
    return replace(body, positions=body.positions + np.array([*place, clearance]) / body.size[0])
