"""Training scenes: posed people of many builds, before cameras of many lenses, heights and framings."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.lifter_training.poses import PoseSampler, torso_frames
from kinemime.pipeline.tracking.cleaning.body_assembly import assemble
from kinemime.pipeline.tracking.cleaning.bones import LONG_BONES, NAMES, UPPER_ARM
from kinemime.pipeline.tracking.cleaning.priors import body_scale
from kinemime.pipeline.tracking.networks import landmarks as marks

_SIZES = np.array([(640, 360), (560, 420), (360, 640)])  # pixels
# The standard deviation of the logarithm of each bone's length.
_BUILD_SIGMA = {"trunk": 0.06, "shoulders": 0.08, "hips": 0.09, "upper_arm": 0.04, "forearm": 0.04}
# The whole body, from the thighs up and from the chest up: a share, the least and most metres that the image's height
# covers, and how far below the shoulders its middle is.
_FRAMINGS = np.array([(0.62, 2.1, 4.2, 0.5), (0.16, 1.15, 1.8, 0.15), (0.22, 0.65, 1.15, 0.0)])


def joints_named(*names: str) -> list[int]:
    """The indices of these joints' left and right."""
    return [MANNEQUIN_JOINTS.index(f"{side}_{name}") for name in names for side in SIDES]


@dataclass(frozen=True, eq=False)
class Scenes:
    """Everyone has the average person's leg length. Lengths are in metres."""

    joints: Array  # (takes, frames, `MANNEQUIN_JOINTS`, 3) in the world
    lengths: Array  # (takes, long bones)
    camera_position: Array  # (takes, 3)
    camera_axes: Array  # (takes, 3, 3) the image's right, down and forward in the world, as rows
    size: Array  # (takes, 2) pixels
    focal: Array  # (takes,) pixels

    def in_camera(self, points: Array) -> Array:
        """(takes, frames, n, 3) points of the world, in the camera frame."""
        return (points - self.camera_position[:, None, None]) @ self.camera_axes[:, None].swapaxes(2, 3)

    def pixels(self, in_camera: Array) -> Array:
        slopes = in_camera[..., :2] / np.maximum(in_camera[..., 2:], 0.1)
        return slopes * self.focal[:, None, None, None] + self.size[:, None, None] / 2


def draw_scenes(poses: PoseSampler, takes: int, frames: int, random: Generator) -> Scenes:
    directions, path = poses.draw(takes, frames, random)
    build = {name: random.normal(0, _BUILD_SIGMA.get(name, 0.025), takes) for name in AVERAGE_BONES}
    arms = random.normal(-0.03, 0.035, takes)
    build["upper_arm"] += arms
    build["forearm"] += arms
    build["shoulders"] -= 0.03
    lengths = np.column_stack([AVERAGE_BONES[name] * np.exp(build[name]) for name in NAMES])
    lengths /= body_scale(lengths)[:, None]
    joints = _joints(directions, lengths, random)

    framing = _FRAMINGS[random.choice(len(_FRAMINGS), takes, p=_FRAMINGS[:, 0])]
    is_whole = framing[:, 3] == _FRAMINGS[0, 3]
    size = _SIZES[np.where(random.random(takes) < np.where(is_whole, 0.4, 0.1), 2, random.integers(2, size=takes))]
    focal = DEFAULT_FOCAL_LENGTH * size.max(axis=1) * np.exp(random.normal(0.08, 0.25, takes))
    span = np.exp(random.uniform(*np.log(framing[:, 1:3].T))) * np.where(size[:, 1] > size[:, 0], 1.2, 1.0)
    distance = np.maximum(span * focal / size[:, 1], 0.7)

    # The path shrinks until the person stays in view.
    room = np.where(is_whole, 0.25, 0.12) * np.minimum(distance, span * size[:, 0] / size[:, 1])
    path *= np.minimum(room / (np.abs(path).max(axis=(1, 2)) + 1e-9), 1)[:, None, None]
    joints[..., :2] += path[:, :, None]
    target = joints[:, :, joints_named("shoulder")].mean(axis=(1, 2))
    target[is_whole] = joints[is_whole][:, :, joints_named("hip")].mean(axis=(1, 2))
    target[~is_whole, 2] -= framing[~is_whole, 3]

    azimuth = random.normal(0, random.choice((0.15, 0.5, 0.9, 3.0), takes, p=(0.3, 0.3, 0.25, 0.15)))
    elevation = random.normal(np.where(is_whole, 0.14, 0.0), random.choice((0.11, 0.25), takes, p=(0.55, 0.45)))
    position = target + distance[:, None] * _direction(azimuth, elevation.clip(-0.6, 0.8))
    position[:, 2] = np.maximum(position[:, 2], 0.15)
    slack = np.where(is_whole, 0.35 * (span - 1.7), 0.08 * span)
    aim = target + random.normal(0, 0.6, (takes, 3)) * slack[:, None] * (0.7, 0.7, 0.6)
    # Many cameras are set up level, wherever that puts the person.
    aim[:, 2] += (random.random(takes) < 0.4) * np.clip(position[:, 2] - aim[:, 2], -slack, slack)
    forward = unit_rows(aim - position)
    right = unit_rows(np.cross(forward, (0, 0, 1)))
    return Scenes(joints, lengths, position, np.stack([right, np.cross(forward, right), forward], axis=1), size, focal)


def _direction(azimuth: Array, elevation: Array) -> Array:
    return np.column_stack(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    )


def _joints(directions: Array, lengths: Array, random: Generator) -> Array:
    takes, frames = directions.shape[:2]
    count = takes * frames
    joints = assemble(
        directions.reshape(count, -1, 3),
        np.repeat(lengths, frames, axis=0).reshape(count, LONG_BONES),
        np.ones((count, 2)),
        np.zeros((count, marks.COUNT, marks.COLUMNS)),
        np.ones((count, marks.COUNT)),
    ).positions.reshape(takes, frames, -1, 3)
    # A shoulder follows its arm forward and up.
    torso = torso_frames(directions)
    upper_arms = directions[:, :, UPPER_ARM] @ torso.swapaxes(2, 3)
    raised = (upper_arms[..., 2] + 1) / 2
    shift = np.stack([0.03 * upper_arms[..., 0], (-0.03, 0.03) * raised**2, 0.07 * raised], axis=3)
    shift += random.normal(0, (0.015, 0.003, 0.015), shift.shape)
    shift = random.uniform(0, 1.2, (takes, 1, 1, 1)) * shift @ torso
    for name in ("shoulder", "elbow", "wrist", "hand", "index", "pinky"):
        joints[:, :, joints_named(name)] += shift
    # Necks differ, and the head juts forward.
    neck = random.normal((0.02, 0, -0.02), (0.02, 0.003, 0.018), (takes, 1, 1, 3)) @ torso
    joints[:, :, [MANNEQUIN_JOINTS.index("head"), MANNEQUIN_JOINTS.index("nose"), *joints_named("ear")]] += neck
    return joints
