"""Known cameras, and what a network or a sensor would make of a known body or board. OpenCV does the projecting."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from kinemime.calibration.camera.lens import Lens
from kinemime.calibration.camera.rig import RigCamera
from kinemime.motion.body import SIDES
from kinemime.motion.channels import HEADING, REST, ROOT, SLICES
from kinemime.motion.mannequin import MANNEQUIN_JOINTS, mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.video_landmarks import CameraLandmarks
from tests.movements import standing, wandering

WIDE = Lens(
    (640, 480), np.array([(480.0, 0, 331), (0, 484, 228), (0, 0, 1)]), np.array([-0.25, 0.07, 0.002, -0.001, 0])
)
FISHEYE = replace(WIDE, distortions=np.array([0.05, -0.01, 0.0, 0.0]), fisheye=True)


def camera_at(name, azimuth_degrees, height=1.5, distance=3.4, lens=WIDE):
    turn = np.radians(azimuth_degrees)
    return placed(name, Camera((distance * np.cos(turn), distance * np.sin(turn), height), (0, 0, 1.0)), lens)


def placed(name, camera, lens):
    return RigCamera(name, lens, camera.axes, -camera.axes @ np.array(camera.position))


FRONT, SIDE, REAR = camera_at("front", -15), camera_at("side", 55, 2.0), camera_at("rear", 140, lens=FISHEYE)


def dancing(seed=0, seconds=4.0):
    """Both arms go everywhere, the body turns and drifts, and the legs stay straight."""
    time, wild = wandering(seed, seconds, size=0.7)
    values = standing(seconds)[1]
    for part in ("left_arm", "right_arm"):
        values[:, SLICES[part]] = wild[:, SLICES[part]] - REST[SLICES[part]] + (0.6, -0.4, 0.8, 0.2)
    values[:, [ROOT, ROOT + 1, HEADING]] = 0.3 * wild[:, [ROOT, ROOT + 1, HEADING]]
    return mannequin_motion(time, values)


def pixels_of(camera, points):
    project = cv2.fisheye.projectPoints if camera.lens.fisheye else cv2.projectPoints
    turn, lens = cv2.Rodrigues(camera.rotation)[0], camera.lens
    pixels = project(points.reshape(-1, 1, 3).copy(), turn, camera.translation, lens.matrix, lens.distortions)[0]
    return pixels.reshape(*points.shape[:-1], 2)


def findings(motion, camera, *, name=None, flipped=slice(0), frames=slice(None), depth_error=0.12):
    """As the network errs: a centimetre in the picture, and much more, for longer, in depth."""
    points = np.repeat(motion.path("nose")[:, None], marks.COUNT, axis=1)
    for joint in ("ear", "shoulder", "elbow", "wrist", "pinky", "index", "hip", "knee", "ankle", "heel", "foot"):
        pair = getattr(marks, joint.upper().replace("FOOT", "TOE"))
        points[:, pair] = np.stack([motion.path(f"{side}_{joint}") for side in SIDES], axis=1)
    points[:, marks.THUMB] = points[:, marks.INDEX]
    random = np.random.default_rng(sum(camera.name.encode()))
    points += random.normal(0, 0.008, points.shape)
    metres = (points - motion.path("pelvis")[:, None]) @ camera.rotation.T
    arms = [*marks.ELBOW, *marks.WRIST]
    metres[:, arms, 2] += gaussian_filter1d(random.normal(0, 5 * depth_error, (len(points), 4)), 7, axis=0)
    depth = metres[..., 2:] * camera.lens.focal[0] / np.linalg.norm(camera.position) / 0.35
    landmarks = np.dstack([pixels_of(camera, points), depth, metres, np.full((*depth.shape[:2], 2), 0.85)])
    landmarks[flipped] = landmarks[flipped][:, marks.OTHER_SIDE] * (1, 1, -1, 1, 1, -1, 1, 1)
    found = CameraLandmarks(name or f"{camera.name}.mp4", SimpleNamespace(joints=MANNEQUIN_JOINTS))
    time = motion.time[frames] - motion.time[frames][0]
    found.frames = [
        (t, marks.Landmarks(t, camera.lens.size, own)) for t, own in zip(time, landmarks[frames], strict=True)
    ]
    return found


def arm_error(truth, motion):
    return np.nanmean(arm_error_degrees(truth, motion))


def degrees_apart(one, other):
    return np.degrees(Rotation.from_matrix(one @ other.T).magnitude())


def board_poses(count, seed=0, distance=0.55, tilt_degrees=30.0):
    """Rotations and middles of a board before a camera at the origin."""
    random = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(random.uniform(-1, 1, (count, 3)) * np.radians([tilt_degrees, tilt_degrees, 20]))
    return list(
        zip(turns.as_matrix(), random.uniform(-1, 1, (count, 3)) * (0.13, 0.1, 0.05) + (0, 0, distance), strict=True)
    )


def photographs(picture, metres_across, poses, camera):
    """Grey pictures of a flat picture, at each rotation and middle in the camera's world."""
    width, height = camera.lens.size
    pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    slopes = cv2.undistortPoints(pixels.reshape(-1, 1, 2), camera.lens.matrix, camera.lens.distortions)
    scale, soft = picture.shape[1] / metres_across, cv2.GaussianBlur(picture, None, picture.shape[1] / 400)
    centring = np.array([(scale, 0, (picture.shape[1] - 1) / 2), (0, scale, (picture.shape[0] - 1) / 2), (0, 0, 1)])
    for turn, middle in poses:
        plane = np.column_stack([camera.rotation @ turn[:, :2], camera.rotation @ middle + camera.translation])
        places = cv2.perspectiveTransform(slopes, centring @ np.linalg.inv(plane)).reshape(height, width, 2)
        yield cv2.remap(soft, places, None, cv2.INTER_LINEAR, borderValue=200)
