"""The lifter in PyTorch, with its loss. `tracking/cleaning/lifter_network.py` runs the same layers without PyTorch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, silu

from kinemime.pipeline.lifter_training.examples import Examples
from kinemime.pipeline.tracking.cleaning.bones import FOREARM, LONG_BONES, SHOULDER_LINE, SPINE, UPPER_ARM
from kinemime.pipeline.tracking.cleaning.lifter_features import BONE_COLUMNS
from kinemime.pipeline.tracking.cleaning.lifter_network import MEMORIES

_MEMORY_SIZE = 6
_DIRECTIONS = LONG_BONES + 1
_ARMS = [*UPPER_ARM, *FOREARM]
# The trunk's three lines, upper arms, thighs, forearms, shins and the vertical.
_IMPORTANCE = torch.tensor([1.5, 1.0, 0.4, 0.6, 0.6, 0.7, 0.7, 0.6, 0.6, 0.7, 0.7, 1.5])


class LifterNetwork(nn.Module):
    def __init__(self, inputs: Tensor, width: int) -> None:
        """`inputs` is a (n, inputs) sample, which gives their means and spreads."""
        super().__init__()
        self._mean = inputs.mean(0)
        self._spread = inputs.std(0).clamp(min=0.15)
        self.first = nn.Linear(inputs.shape[1], width)
        self.inner = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.outer = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.remember = nn.Linear(width, MEMORIES * (_MEMORY_SIZE + 1))
        self.recall = nn.Linear(MEMORIES * _MEMORY_SIZE, width)
        self.last = nn.Linear(width, 4 * _DIRECTIONS + 1)
        with torch.no_grad():
            self.last.weight *= 0.1

    def forward(self, inputs: Tensor, causal: bool) -> tuple[Tensor, Tensor, Tensor]:
        """For (takes, frames, inputs): unit directions, and the logarithms of their doubts and of the distance."""
        hidden = self._block(0, silu(self.first((inputs - self._mean) / self._spread)))
        memory = self.remember(hidden).unflatten(2, (MEMORIES, -1))
        weights = torch.exp(4 * torch.tanh(memory[..., :1] / 4))
        sums = torch.cat([weights, weights * memory[..., 1:]], dim=3)
        sums = sums.cumsum(1) if causal else sums.sum(1, keepdim=True)
        hidden = hidden + self.recall((sums[..., 1:] / sums[..., :1]).flatten(2))
        outputs = self.last(self._block(2, self._block(1, hidden)))
        of_directions = outputs[..., :-1].unflatten(2, (_DIRECTIONS, 4))
        in_image = inputs[..., : LONG_BONES * BONE_COLUMNS].unflatten(2, (LONG_BONES, -1))[..., :2]
        directions = normalize(of_directions[..., :3] + nn.functional.pad(in_image, (0, 1, 0, 1)), dim=3)
        return directions, of_directions[..., 3], outputs[..., -1]

    def _block(self, index: int, hidden: Tensor) -> Tensor:
        return hidden + self.outer[index](silu(self.inner[index](hidden)))

    def arrays(self) -> dict[str, np.ndarray]:
        """Each layer as (inputs + 1, outputs), with its bias in the last row. The first takes raw inputs."""
        layers = {name: layer for name, layer in self.named_modules() if isinstance(layer, nn.Linear)}
        tables = {name: torch.vstack([layer.weight.T, layer.bias]).detach() for name, layer in layers.items()}
        first = tables["first"]
        first[:-1] /= self._spread[:, None]
        first[-1] -= self._mean @ first[:-1]
        return {name: table.numpy().astype(np.float16) for name, table in tables.items()}


def arm_error_degrees(network: LifterNetwork, examples: Examples) -> float:
    """The mean over the arms that are seen, in the torso's frame."""
    inputs, true, weights, _ = (torch.from_numpy(each).float() for each in examples)
    with torch.no_grad():
        chords = _distance(_arms_in_torso(network(inputs, causal=False)[0]), _arms_in_torso(true))
    return float(torch.rad2deg(2 * torch.asin(chords.clamp(max=2) / 2))[weights[..., _ARMS] > 0.5].mean())


def loss(outputs: tuple[Tensor, Tensor, Tensor], true: Tensor, weights: Tensor, log_distance: Tensor) -> Tensor:
    directions, log_error, found_distance = outputs
    in_view = _distance(directions, true)
    in_torso = _distance(_arms_in_torso(directions), _arms_in_torso(true))
    doubt = in_view.detach() * torch.exp(-log_error) + log_error
    total = (weights * (_IMPORTANCE * in_view + 0.02 * doubt)).sum(2) + (weights[..., _ARMS] * in_torso).sum(2)
    return (total + weights[..., SPINE] * (found_distance - log_distance).abs()).mean()


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return ((a - b).square().sum(3) + 1e-4).sqrt()


def _arms_in_torso(directions: Tensor) -> Tensor:
    across = directions[:, :, SHOULDER_LINE]
    forward = normalize(torch.linalg.cross(across, directions[:, :, SPINE]), dim=2, eps=0.05)
    axes = torch.stack([forward, across, torch.linalg.cross(forward, across)], dim=2)
    return (directions[:, :, _ARMS, None] * axes[:, :, None]).sum(4)
