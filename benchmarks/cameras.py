"""Calibrating cameras, and two views against one, beside plain triangulation of the same landmarks."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.figure import DATA, Figure
from kinemime import Motion, Rig, calibrate_camera, load
from kinemime.calibration.body_model import SKELETON
from kinemime.calibration.camera.extrinsics import extrinsics_from_person
from kinemime.calibration.camera.lens import Lens
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.batch_geometry import degrees_between
from kinemime.common.progress import no_progress
from kinemime.motion.metrics import arm_error_degrees, resampled
from kinemime.pipeline.calibrate.performer_capture import track_recordings
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.tracking.cleaning.cleaner import Cleaner
from kinemime.pipeline.tracking.cleaning.priors import Priors
from kinemime.pipeline.tracking.video import motion_from_landmarks

SIZE = (960, 540)
# A take, its first and last second, a look, and each camera's azimuth, elevation and field of view. These stretches
# and views are not those that the weights were chosen on.
RENDERED = (
    ("143_35.amc", 6, 10, "navy", ((-25, 3, 45), (45, 15, 40))),
    ("13_26.bvh", 4, 8, "gold", ((10, 10, 50), (-60, 0, 40))),
    ("02_05.amc", 2, 6, "teal", ((-35, 5, 40), (55, 20, 50))),
    ("18_15.amc", 5, 9, "coral", ((20, 0, 40), (130, 12, 45))),
)


def run() -> Iterator[Figure]:
    for name, source, board in (
        ("chessboard", "chessboard", "9x6"),
        ("ChArUco video", "charuco/board.mp4", "charuco:4x5"),
    ):
        started = time.process_time()
        rig = calibrate_camera(DATA / "camera" / source, board=board).rig
        measured = f"{rig.rms_px:.2f} px, fx {rig.cameras[0].lens.focal[0]:.0f}, {time.process_time() - started:.2f} s"
        yield Figure(f"Intrinsics, {name}", measured, "under 0.3 px", rig.rms_px < 0.3)
    yield Figure("The chessboard by OpenCV's sample recipe", "{:.2f} px, {:.2f} s".format(*_opencv_sample()))

    folder = DATA / "video/balancing"
    views = track_recordings([folder / "cam01.mp4", folder / "cam02.mp4"], no_progress)
    yield from _figures(
        "Balancing", [_errors(load(folder / "reference.csv"), Rig.load(folder / "calibration.toml"), views)]
    )
    with tempfile.TemporaryDirectory() as scratch:
        yield from _figures("Rendered", [_errors(*rendered_take(Path(scratch), *take)) for take in RENDERED])


def _opencv_sample() -> tuple[float, float]:
    started = time.process_time()
    corners = []
    for path in sorted((DATA / "camera/chessboard").glob("*.jpg")):
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        found = cv2.findChessboardCorners(grey, (9, 6))[1]
        corners.append(cv2.cornerSubPix(grey, found, (5, 5), (-1, -1), (3, 30, 0.1)))
    board = np.insert(np.indices((9, 6)).T.reshape(-1, 2), 2, 0, axis=1).astype(np.float32)
    return cv2.calibrateCamera([board] * len(corners), corners, (640, 480), None, None)[
        0
    ], time.process_time() - started


def rendered_take(folder, take, start, end, look, shots):
    motion = load(DATA / "mocap/cmu" / take)
    motion = replace(motion, time=motion.time - motion.time[0] - start).between(0, end - start)
    cameras = []
    for name, shot in zip("ab", shots, strict=True):
        camera = render_performer(
            motion, folder / f"{name}.mp4", size=SIZE, camera=Shot("whole_body", *shot), look=look, fps=30
        )
        lens = replace(Lens.default(SIZE, camera.focal_pixels(SIZE) / SIZE[0]), is_guess=False)
        cameras.append(RigCamera(name, lens, camera.axes, -camera.axes @ np.array(camera.position)))
    return motion, Rig(tuple(cameras)), track_recordings([folder / "a.mp4", folder / "b.mp4"], no_progress)


def _errors(truth, rig, views) -> dict[str, float]:
    def error(motion):
        return np.nanmean(arm_error_degrees(truth, motion))

    started = time.process_time()
    both = motion_from_landmarks(views, rig, None)
    seconds = time.process_time() - started
    sights = [view.view().keypoints() for view in views]
    unknown = [RigCamera(c.name, Lens.default(own.size)) for c, own in zip(rig.cameras, sights, strict=True)]
    placed = extrinsics_from_person(unknown, sights)[0].cameras
    turns = [second.rotation @ first.rotation.T for first, second in (placed, rig.cameras)]
    joints = [resampled(truth.time, truth.path(joint), both.time) - both.path(joint) for joint in SKELETON]
    return {
        "one": np.mean([error(motion_from_landmarks([view], None, None)) for view in views]),
        "two": error(both),
        "plain": error(_plain(rig, sights)),
        "one in world": np.mean([_in_world(truth, _alone(c, v)) for c, v in zip(rig.cameras, views, strict=True)]),
        "two in world": _in_world(truth, both),
        "centimetres": 100 * np.nanmean(np.linalg.norm(joints, axis=2)),
        "self": error(motion_from_landmarks(views, Rig(tuple(placed)), None)),
        "turn": np.degrees(Rotation.from_matrix(turns[0] @ turns[1].T).magnitude()),
        "milliseconds": 1000 * seconds / len(both),
    }


def _plain(rig, sights) -> Motion:
    """OpenCV's linear triangulation, as Pose2Sim and Anipose start from, with left and right already repaired."""
    time = sights[0].time
    slopes = [
        c.lens.undistort(own.at(time).pixels).reshape(-1, 2).T.copy()
        for c, own in zip(rig.cameras, sights, strict=True)
    ]
    points = cv2.triangulatePoints(*(np.column_stack([c.rotation, c.translation]) for c in rig.cameras), *slopes)
    return Motion.of(
        time, dict(zip(SKELETON, (points[:3] / points[3]).T.reshape(-1, 12, 3).swapaxes(0, 1), strict=True))
    )


def _alone(camera, view) -> Motion:
    """One camera's body, turned into the rig's world by that camera's calibration."""
    known = Priors.of(Rig((camera,), has_floor=True), camera.name, view.view().size)
    body = Cleaner(True, priors=known).clean_view(view.view())
    return Motion(body.time, view.backend.joints, body.positions @ known.tilt @ camera.rotation, body.confidence)


def _in_world(truth, motion) -> float:
    """The arms' directions in the room, which leaves out the error of the torso's frame."""
    errors = []
    for start, end in zip(SKELETON[:4], SKELETON[2:6], strict=True):
        ours = resampled(motion.time, motion.path(end) - motion.path(start), truth.time)
        errors.append(degrees_between(truth.path(end) - truth.path(start), ours))
    return np.nanmean(errors)


def _figures(name, takes) -> Iterator[Figure]:
    mean = {key: np.mean([take[key] for take in takes]) for key in takes[0]}
    for what, ending in (("arm error", ""), ("arm directions in the room", " in world")):
        one = mean[f"one{ending}"]
        two = mean[f"two{ending}"]
        measured = f"{two:.1f}°; one view {one:.1f}°: {two / one:.2f}" + (
            "" if ending else f"; plain {mean['plain']:.1f}°"
        )
        yield Figure(f"{name}, two views: {what}", measured, "0.5", two <= one / 2)
    yield Figure(
        f"{name}: joints' places; time after tracking",
        "{centimetres:.1f} cm; {milliseconds:.1f} ms a frame".format(**mean),
    )
    yield Figure(f"{name}, no board or lens: camera's direction; arm error", "{turn:.1f}°; {self:.1f}°".format(**mean))
