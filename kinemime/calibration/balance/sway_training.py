"""Trains the network on simulations alone. It needs PyTorch, and uses a GPU if there is one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.balance.frequency_response import Response, published_response
from kinemime.calibration.balance.pendulum import MIDDLE, NAMES, SPREAD
from kinemime.calibration.balance.sway_network import PICTURE, picture
from kinemime.calibration.balance.synthetic_subjects import Subject
from kinemime.common.errors import MissingExtraError
from kinemime.common.outputs import output_file
from kinemime.common.progress import Progress, no_progress
from kinemime.robots.balance.prts import Prts

_SEQUENCES = ((4, 0.25), (4, 0.25), (4, 0.25), (4, 0.2), (5, 0.25), (5, 0.2))  # stages, and seconds a step
_CHUNK = 250
_BATCH = 512
_FEATURES = 24
_HIDDEN = 96


def train_network(
    output: Path, people: int, epochs: int, seed: int = 0, progress: Progress = no_progress
) -> dict[str, float]:
    """Writes it as ONNX, and returns each parameter's R² on the twentieth of the people that it did not see."""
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
    held = people // 20
    pictures, truths = (torch.from_numpy(np.concatenate(each)).to(device) for each in zip(*chunks, strict=True))

    torch.manual_seed(seed)
    layers = [
        nn.Conv2d(PICTURE[0], _FEATURES, (1, 3), padding=(0, 1)),
        nn.Conv2d(_FEATURES, 2 * _FEATURES, (PICTURE[1], 3), stride=(1, 2)),
        nn.Linear(2 * _FEATURES * ((PICTURE[2] - 1) // 2), _HIDDEN),
        nn.Linear(_HIDDEN, _HIDDEN),
        nn.Linear(_HIDDEN, len(NAMES)),
    ]
    first, second, third, fourth, last = layers
    network = nn.Sequential(
        first, nn.SiLU(), second, nn.SiLU(), nn.Flatten(), third, nn.SiLU(), fourth, nn.SiLU(), last
    )
    optimizer = torch.optim.AdamW(network.to(device).parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, epochs * -(-(people - held) // _BATCH) + 1)
    for epoch in range(epochs):
        for rows in (held + torch.randperm(people - held, device=device)).split(_BATCH):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(pictures[rows]), truths[rows]).backward()
            optimizer.step()
            schedule.step()
        progress("Training", epoch + 1, epochs)

    with output_file(output) as draft:
        draft.write_bytes(_as_onnx(network.cpu()))
    with torch.no_grad():
        missed = (network(pictures[:held].cpu()) - truths[:held].cpu()).square().mean(0)
    return dict(zip(NAMES, (1 - missed / truths[:held].cpu().var(0)).tolist(), strict=True))


def _examples(count: int, seed: tuple[int, int]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Pictures of people under the protocols that laboratories use, and their parameters as standard scores."""
    random = np.random.default_rng(seed)
    pictures = []
    truths = []
    for _ in range(count):
        subject = Subject.drawn(random, jointed=random.random() < 0.3)
        subject = replace(subject, noise=subject.noise * max(random.uniform(-0.2, 1.6), 0.0))
        stages, step = _SEQUENCES[random.integers(len(_SEQUENCES))]
        sizes = np.exp(random.uniform(np.log(0.4), np.log(8), random.choice((1, 2, 2, 3, 3))))
        seconds = random.choice((40, 60, 100, 120, 160, 160, 200, 240, 320))
        responses = subject.responses([Prts(size, stages, step) for size in sizes], seconds, random)
        if random.random() < 0.15:
            responses = [_published(each, int(random.integers(9, 14))) for each in responses]
        pictures.append(picture(responses, subject.height))
        truths.append((subject.ankle - MIDDLE) / SPREAD)
    return np.array(pictures), np.array(truths, np.float32)


def _published(response: Response, bands: int) -> Response:
    return published_response(response.speed, response.frequency[:bands], response.sway[:bands], response.bend[:bands])


def _as_onnx(network: Any) -> bytes:
    """PyTorch's own exporter needs one more library, and writes this machine's paths into the file."""
    from onnx import TensorProto, helper, numpy_helper

    weights: list[TensorProto] = []
    nodes = []
    value = "picture"
    for index, layer in enumerate(network):
        kind = type(layer).__name__
        result = f"layer{index}"
        own = [numpy_helper.from_array(each.numpy(), f"{result}.{name}") for name, each in layer.state_dict().items()]
        inputs = [value, *(each.name for each in own)]
        if kind == "Conv2d":
            nodes.append(helper.make_node("Conv", inputs, [result], pads=2 * layer.padding, strides=layer.stride))
        elif kind == "Linear":
            nodes.append(helper.make_node("Gemm", inputs, [result], transB=1))
        elif kind == "SiLU":
            nodes.append(helper.make_node("Sigmoid", inputs, [f"{result}.gate"]))
            nodes.append(helper.make_node("Mul", [value, f"{result}.gate"], [result]))
        else:
            nodes.append(helper.make_node(kind, inputs, [result]))
        weights = weights + own
        value = result
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, *shape))]
        for name, shape in (("picture", PICTURE), (value, (len(NAMES),)))
    )
    graph = helper.make_graph(nodes, "sway", next(ends), next(ends), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
