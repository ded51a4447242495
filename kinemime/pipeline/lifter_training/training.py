"""Renders scenes, fits the error model to them, and trains the lifter on scenes that are not rendered."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from kinemime.common.outputs import output_file
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.pipeline.lifter_training.error_model import ErrorModel
from kinemime.pipeline.lifter_training.examples import examples_of, simulated_examples
from kinemime.pipeline.lifter_training.network import LifterNetwork, arm_error_degrees, loss
from kinemime.pipeline.lifter_training.poses import PoseSampler
from kinemime.pipeline.lifter_training.rendered_landmarks import rendered_landmarks
from kinemime.pipeline.lifter_training.scenes import draw_scenes
from kinemime.pipeline.tracking.networks.body_network import BodyNetwork

_MEMBERS = 3  # each network has a bias of its own, of up to a few degrees in some views
_CHUNK = 200  # takes
_RENDERED_FRAMES = 5  # of a take
_SIMULATED_FRAMES = 8
_TAKES_PER_STEP = 50  # that are simulated; each is used about four times
_BATCH = 192  # takes
_WIDTH = 128
_LEARNING_RATE = 0.015
_WEIGHT_DECAY = 0.02


def train_lifter(
    recordings: Sequence[Motion], output: Path, frames: int, steps: int, seed: int = 0, progress: Progress = no_progress
) -> float:
    """Writes the weights, and returns the members' arm error in degrees on rendered frames that were held out.

    Each member renders about `frames` frames. More `steps` fit rendered people better, and real ones no better.
    """
    poses = PoseSampler(recordings)
    members = [_train_member(poses, frames, steps, seed + member, progress) for member in range(_MEMBERS)]
    networks, errors = zip(*members, strict=True)
    write_ensemble(networks, output)
    return float(np.mean(errors))


def write_ensemble(networks: Sequence[LifterNetwork], output: Path) -> None:
    members = [network.arrays() for network in networks]
    stacks = {name: np.stack([layers[name] for layers in members]) for name in members[0]}
    with output_file(output) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **stacks)


def _train_member(
    poses: PoseSampler, frames: int, steps: int, seed: int, progress: Progress
) -> tuple[LifterNetwork, float]:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    body_network = BodyNetwork(threads=1)
    takes = frames // _RENDERED_FRAMES
    size = min(_CHUNK, takes // 2)
    rendered = []
    for chunk in range(takes // size):
        scenes = draw_scenes(poses, size, _RENDERED_FRAMES, random)
        rendered.append((scenes, rendered_landmarks(scenes, body_network, random)))
        progress("Rendering", chunk + 1, takes // size)
    network = fit_lifter(poses, ErrorModel(rendered[1:]), steps, random, progress)
    return network, arm_error_degrees(network, examples_of(*rendered[0], random))


def fit_lifter(
    poses: PoseSampler, model: ErrorModel, steps: int, random: np.random.Generator, progress: Progress = no_progress
) -> LifterNetwork:
    """With the Muon optimizer for the hidden layers' matrices, and Adam for the rest."""
    count = steps * _TAKES_PER_STEP // _CHUNK + 1
    chunks = []
    for chunk in range(count):
        chunks.append(simulated_examples(draw_scenes(poses, _CHUNK, _SIMULATED_FRAMES, random), model, random))
        progress("Simulating", chunk + 1, count)
    tables = [torch.from_numpy(np.concatenate(each)) for each in zip(*chunks, strict=True)]

    network = LifterNetwork(tables[0][:2000].flatten(0, 1).float(), _WIDTH)
    momenta = {each: torch.zeros_like(each) for each in network.parameters() if each.ndim == 2}
    del momenta[network.last.weight]
    adam = torch.optim.Adam([each for each in network.parameters() if each not in momenta], betas=(0.9, 0.98))
    for step in range(steps):
        rows = torch.randint(len(tables[0]), (_BATCH,))
        inputs, *answers = (table[rows].float() for table in tables)
        network.zero_grad()
        loss(network(inputs, causal=step % 2 == 0), *answers).backward()
        rate = _LEARNING_RATE * min((step + 1) / 30, 1 - step / steps)
        adam.param_groups[0]["lr"] = rate / 6
        adam.step()
        with torch.no_grad():
            for matrix, momentum in momenta.items():
                gradient = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.1), 0.9)
                matrix.mul_(1 - rate * _WEIGHT_DECAY).sub_(_orthogonalized(gradient), alpha=rate)
        progress("Training", step + 1, steps)
    return network


def _orthogonalized(matrix: torch.Tensor) -> torch.Tensor:
    """By Newton-Schulz iteration. PyTorch's own Muon does this in bfloat16, which is slow on most processors."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
