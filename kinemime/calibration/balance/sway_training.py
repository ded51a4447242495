"""Trains the network on simulations alone. It needs PyTorch, and uses a GPU if there is one."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.balance.frequency_response import Response, published_response
from kinemime.calibration.balance.pendulum import NAMES, PRIOR_MEAN, PRIOR_STD
from kinemime.calibration.balance.sway_network import INPUT_SHAPE, network_input
from kinemime.calibration.balance.synthetic_subjects import SyntheticSubject
from kinemime.common.errors import MissingExtraError
from kinemime.common.outputs import output_file
from kinemime.common.progress import Progress, no_progress
from kinemime.robots.balance.prts import Prts

if TYPE_CHECKING:
    from torch import nn

_SEQUENCES = ((4, 0.25), (4, 0.25), (4, 0.25), (4, 0.2), (5, 0.25), (5, 0.2))  # stages, and seconds a step
_CHUNK = 250
_BATCH = 512
_FEATURES = 24
_HIDDEN = 96


def train_network(
    output: Path, people: int, epochs: int, seed: int = 0, progress: Progress = no_progress
) -> dict[str, float]:
    """Write the network as ONNX. Returns each parameter's R² on the 5% of subjects that are held out."""
    try:
        import torch
    except ImportError:
        raise MissingExtraError("Training the sway network", "training") from None
    from joblib import Parallel, delayed
    from torch import nn

    chunks = []
    jobs = (delayed(_examples)(min(_CHUNK, people - first), (seed, first)) for first in range(0, people, _CHUNK))
    for chunk in Parallel(-1, return_as="generator")(jobs):
        chunks.append(chunk)
        progress("Simulating", len(chunks) * _CHUNK, people)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    held_out = people // 20
    inputs, targets = (torch.from_numpy(np.concatenate(each)).to(device) for each in zip(*chunks, strict=True))

    torch.manual_seed(seed)
    layers = [
        nn.Conv2d(INPUT_SHAPE[0], _FEATURES, (1, 3), padding=(0, 1)),
        nn.Conv2d(_FEATURES, 2 * _FEATURES, (INPUT_SHAPE[1], 3), stride=(1, 2)),
        nn.Linear(2 * _FEATURES * ((INPUT_SHAPE[2] - 1) // 2), _HIDDEN),
        nn.Linear(_HIDDEN, _HIDDEN),
        nn.Linear(_HIDDEN, len(NAMES)),
    ]
    first, second, third, fourth, last = layers
    network = nn.Sequential(
        first, nn.SiLU(), second, nn.SiLU(), nn.Flatten(), third, nn.SiLU(), fourth, nn.SiLU(), last
    )
    optimizer = torch.optim.AdamW(network.to(device).parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 6e-3, epochs * math.ceil((people - held_out) / _BATCH) + 1
    )
    for epoch in range(epochs):
        for rows in (held_out + torch.randperm(people - held_out, device=device)).split(_BATCH):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(inputs[rows]), targets[rows]).backward()
            optimizer.step()
            schedule.step()
        progress("Training", epoch + 1, epochs)

    with output_file(output) as draft:
        draft.write_bytes(_as_onnx(network.cpu()))
    with torch.no_grad():
        squared_errors = (network(inputs[:held_out].cpu()) - targets[:held_out].cpu()).square().mean(0)
    return dict(zip(NAMES, (1 - squared_errors / targets[:held_out].cpu().var(0)).tolist(), strict=True))


def _examples(count: int, seed: tuple[int, int]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Network inputs for subjects under common laboratory protocols, and their parameters as standard scores."""
    random = np.random.default_rng(seed)
    inputs = []
    targets = []
    for _ in range(count):
        subject = SyntheticSubject.draw(random, has_hip=random.random() < 0.3)
        subject = replace(subject, noise=subject.noise * max(random.uniform(-0.2, 1.6), 0.0))
        stages, step = _SEQUENCES[random.integers(len(_SEQUENCES))]
        sizes = np.exp(random.uniform(np.log(0.4), np.log(8), random.choice((1, 2, 2, 3, 3))))
        seconds = random.choice((40, 60, 100, 120, 160, 160, 200, 240, 320))
        responses = subject.responses([Prts(size, stages, step) for size in sizes], seconds, random)
        if random.random() < 0.15:
            responses = [_published(each, int(random.integers(9, 14))) for each in responses]
        inputs.append(network_input(responses, subject.height))
        targets.append((subject.ankle - PRIOR_MEAN) / PRIOR_STD)
    return np.array(inputs), np.array(targets, np.float32)


def _published(response: Response, bands: int) -> Response:
    return published_response(response.speed, response.frequency[:bands], response.sway[:bands], response.bend[:bands])


def _as_onnx(network: "nn.Sequential") -> bytes:
    """PyTorch's own exporter needs one more library, and writes this machine's paths into the file."""
    from onnx import TensorProto, helper, numpy_helper

    weights: list[TensorProto] = []
    nodes = []
    value = "picture"
    for index, layer in enumerate(network):
        kind = type(layer).__name__
        result = f"layer{index}"
        tensors = [
            numpy_helper.from_array(each.numpy(), f"{result}.{name}") for name, each in layer.state_dict().items()
        ]
        inputs = [value, *(each.name for each in tensors)]
        if kind == "Conv2d":
            nodes.append(helper.make_node("Conv", inputs, [result], pads=2 * layer.padding, strides=layer.stride))
        elif kind == "Linear":
            nodes.append(helper.make_node("Gemm", inputs, [result], transB=1))
        elif kind == "SiLU":
            nodes.append(helper.make_node("Sigmoid", inputs, [f"{result}.gate"]))
            nodes.append(helper.make_node("Mul", [value, f"{result}.gate"], [result]))
        else:
            nodes.append(helper.make_node(kind, inputs, [result]))
        weights += tensors
        value = result
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, *shape))]
        for name, shape in (("picture", INPUT_SHAPE), (value, (len(NAMES),)))
    )
    graph = helper.make_graph(nodes, "sway", next(ends), next(ends), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
