"""Runs the lifter's layers. `pipeline/lifter_training/network.py` is the same network, in PyTorch."""

import math
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother

Floats = NDArray[np.float32]

SHIPPED_WEIGHTS = Path(__file__).with_name("lifter.npz")
MEMORIES = 12  # running averages, to each of which the network gives its own weight in each frame
_MEMORY_TIME_CONSTANTS = np.full(MEMORIES, 20.0)  # seconds


def run_network(time: Array, inputs: Floats, smoother: Smoother, weights_file: Path) -> Floats:
    """The (frames, outputs) of the last layer, averaged over the ensemble. The memories are kept in `smoother`."""
    members = enumerate(_members(weights_file))
    return np.mean(
        [_run_member(time, inputs, smoother, f"memory {index}", layers) for index, layers in members], axis=0
    )


def _run_member(time: Array, inputs: Floats, smoother: Smoother, memory_name: str, layers: dict[str, Floats]) -> Floats:
    def dense(name: str, values: Floats, activated: bool = False) -> Floats:
        outputs = np.empty((len(values), layers[name].shape[1]), np.float32)
        _multiply(values, layers[name], activated, outputs)
        return outputs

    def block(index: int, values: Floats) -> Floats:
        return values + dense(f"outer.{index}", dense(f"inner.{index}", values, activated=True))

    hidden = block(0, dense("first", inputs, activated=True))
    memory = dense("remember", hidden).astype(np.float64).reshape(len(time), MEMORIES, -1)
    weights = np.exp(4 * np.tanh(memory[..., 0] / 4))
    means = smoother.mean(memory_name, time, memory[..., 1:].copy(), weights, _MEMORY_TIME_CONSTANTS)
    hidden += dense("recall", means.reshape(len(time), -1).astype(np.float32))
    return dense("last", block(2, block(1, hidden)))


@cache
def _members(path: Path) -> list[dict[str, Floats]]:
    """In the file, each layer's first axis is the ensemble's members."""
    with np.load(path) as file:
        stacks = {name: np.ascontiguousarray(stack, np.float32) for name, stack in file.items()}
    return [dict(zip(stacks, layers, strict=True)) for layers in zip(*stacks.values(), strict=True)]


# BLAS would start threads, and would round a batch of frames differently from one frame.
@kernel
def _multiply(inputs: Floats, layer: Floats, activated: bool, outputs: Floats) -> None:
    """`layer` has a row for each input, and then the bias. The activation is SiLU."""
    count = inputs.shape[1]
    size = outputs.shape[1]
    for frame in range(len(inputs)):
        for column in range(size):
            outputs[frame, column] = layer[count, column]
        for row in range(count):
            value = inputs[frame, row]
            for column in range(size):
                outputs[frame, column] += value * layer[row, column]
        for column in range(size if activated else 0):
            outputs[frame, column] /= 1 + math.exp(-outputs[frame, column])
