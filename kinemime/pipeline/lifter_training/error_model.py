"""A stand-in for the body network: it gives the landmarks of a scene, with errors like the network's own.

A small network predicts each error's mean and spread from the true pose and the framing. What it leaves unexplained is
drawn from the rendered frames, whole, which keeps the errors' correlations and their long tails.
"""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import nn

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.lifter_training.scenes import Scenes, joints_named
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.landmarks import METRES, PIXEL_DEPTH_SCALE, PIXELS, VISIBILITY

_PAIRS = ("shoulder", "hip", "elbow", "knee", "wrist", "ankle", "index", "pinky", "heel", "foot", "ear")
JOINTS = [*joints_named(*_PAIRS), MANNEQUIN_JOINTS.index("nose")]
LANDMARKS = [*(n for name in _PAIRS for n in getattr(marks, name.replace("foot", "toe").upper())), marks.NOSE]
_PARENTS = [2, 3, 3, 2, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 9, 10, 11, 10, 11, 21, 0, 20]
_COLUMNS = VISIBILITY + 1
_UNITS = np.array([0.03, 0.03, 0.1, 0.05, 0.05, 0.1, 0.3], np.float32)  # typical errors: metres, and a probability
_NOISE_GAIN = np.array([0.7, 0.7, 1.3, 1.3, 1.3, 1.3, 1.3])  # real people are located better than rendered ones
_LOST = 0.14  # metres by which a shoulder is off, when the network has taken something else for it
_WIDTH = 192
_BATCH = 256


class ErrorModel:
    def __init__(self, rendered: list[tuple[Scenes, Array]], epochs: int = 40) -> None:
        """Learns from scenes and their `rendered_landmarks`."""
        examples = [_example(scenes, landmarks) for scenes, landmarks in rendered]
        inputs, errors = (torch.from_numpy(np.concatenate(each)) for each in zip(*examples, strict=True))
        self._network = nn.Sequential(
            *(nn.Linear(inputs.shape[1], _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU()),
            *(nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 2 * errors.shape[1])),
        )
        optimizer = torch.optim.AdamW(self._network.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, epochs * (len(inputs) // _BATCH + 1) + 1)
        for _ in range(epochs):
            for rows in torch.randperm(len(inputs)).split(_BATCH):
                mean, spread = self._predict(inputs[rows])
                misses = (errors[rows] - mean).abs()
                optimizer.zero_grad()
                (misses + 0.3 * (misses.detach() / spread + spread.log())).mean().backward()
                optimizer.step()
                schedule.step()
        with torch.no_grad():
            mean, spread = self._predict(inputs)
        self._residuals = ((errors - mean) / spread).clamp(-8, 8).numpy()

    def _predict(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        mean, spread = self._network(inputs).chunk(2, dim=-1)
        return mean, nn.functional.softplus(spread) + 0.02

    def landmarks(self, scenes: Scenes, points: Array, is_ideal: NDArray[np.bool_], random: Generator) -> Array:
        """(takes, frames, 33, 8) landmarks, for the (takes, frames, `JOINTS`, 3) points in the camera frame.

        Real people are not rendered ones, so each take has its own measure of each kind of error. The takes
        for which `is_ideal` have hardly any.
        """
        takes, frames = points.shape[:2]
        inputs, ideal, per_metre = _ideal(scenes, points)
        with torch.no_grad():
            mean, spread = (each.numpy() for each in self._predict(torch.from_numpy(inputs)))
        lasting = random.uniform(0.3, 0.95, (takes, 1, 1)).astype(np.float32)
        of_take, of_frame = (
            self._residuals[random.integers(len(self._residuals), size=(takes, n))] for n in (1, frames)
        )
        noise = spread * (np.sqrt(lasting) * of_take + np.sqrt(1 - lasting) * of_frame)
        shape = (takes, frames, len(JOINTS), _COLUMNS)
        bias_gain = random.normal(1, 0.25, (takes, 1, 1, 1)) * np.ones(_COLUMNS)
        noise_gain = random.uniform(0.6, 1.4, (takes, 1, 1, 1)) * _NOISE_GAIN
        bias_gain[is_ideal] *= random.uniform(-0.5, 0.6, (is_ideal.sum(), 1, 1, 1)).clip(0)
        noise_gain[is_ideal] *= 0.3
        values = (bias_gain * mean.reshape(shape) + noise_gain * noise.reshape(shape)) * _UNITS * per_metre + ideal

        # Depths are also stretched, and sheared as if the camera were elsewhere.
        stretch = np.exp(random.normal(0, 0.12, (takes, 1, 1)))
        shear = (values[..., METRES : METRES + 2] * random.normal(0, (0.05, 0.1), (takes, 1, 1, 2))).sum(axis=3)
        values[..., METRES + 2] = stretch * values[..., METRES + 2] + shear
        values[..., PIXELS + 2] = stretch * values[..., PIXELS + 2] + shear * per_metre[..., PIXELS + 2]
        values[..., VISIBILITY] = values[..., VISIBILITY].clip(0, 1)
        landmarks = np.zeros((takes, frames, marks.COUNT, marks.COLUMNS))
        landmarks[:, :, LANDMARKS, :_COLUMNS] = values
        return landmarks


def _ideal(scenes: Scenes, points: Array) -> tuple[Array, Array, Array]:
    """The model's inputs, the landmarks of a perfect network, and each of their columns' units in a metre."""
    shoulders = points[:, :, :2].mean(axis=2)
    away = unit_rows(shoulders)
    right = unit_rows(np.cross((0, 1, 0), away))
    from_hips = points - points[:, :, 2:4].mean(axis=2, keepdims=True)
    in_view = from_hips @ np.stack([right, np.cross(away, right), away], 3)
    pixels = scenes.pixels(points)
    depth = np.maximum(shoulders[..., 2:], 0.3)
    metre = (scenes.focal[:, None, None] / depth)[..., None]
    per_metre = np.concatenate([metre, metre, metre / PIXEL_DEPTH_SCALE, np.ones((*metre.shape[:3], 4))], axis=3)
    inside = np.minimum(pixels, scenes.size[:, None, None] - pixels).min(axis=3, keepdims=True) / metre
    ideal = np.concatenate([pixels, in_view[..., 2:] * per_metre[..., 2:3], in_view, 1.0 * (inside > 0)], axis=3)
    bones = unit_rows(in_view - in_view[:, :, _PARENTS] + 1e-9)
    of_points = np.concatenate([2 * in_view, bones, np.tanh(inside.clip(max=0.15) / 0.25) * 2], axis=3)
    inputs = np.concatenate([of_points.reshape(*points.shape[:2], -1), 1 / depth, 3 * away[..., :2]], axis=2)
    return inputs.astype(np.float32), ideal, per_metre


def _example(scenes: Scenes, landmarks: Array) -> tuple[Array, Array]:
    """Inputs and errors, of the frames in which the network found the person."""
    inputs, ideal, per_metre = _ideal(scenes, scenes.in_camera(scenes.joints[:, :, JOINTS]))
    errors = (landmarks[:, :, LANDMARKS, :_COLUMNS] - ideal) / per_metre
    found = np.linalg.norm(errors[:, :, :2, :2], axis=3).max(axis=2) < _LOST
    return inputs[found], (errors[found] / _UNITS).clip(-30, 30).reshape(found.sum(), -1).astype(np.float32)
