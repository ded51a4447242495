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
    """The (frames, outputs) of the last layer. The memory is kept in `smoother`."""
    layers = _layers(weights_file)

    def dense(name: str, values: Floats, activated: bool = False) -> Floats:
        outputs = np.empty((len(values), layers[name].shape[1]), np.float32)
        _multiply(values, layers[name], activated, outputs)
        return outputs

    def block(index: int, values: Floats) -> Floats:
        return values + dense(f"outer.{index}", dense(f"inner.{index}", values, activated=True))

    hidden = block(0, dense("first", inputs, activated=True))
    memory = dense("remember", hidden).astype(np.float64).reshape(len(time), MEMORIES, -1)
    weights = np.exp(4 * np.tanh(memory[..., 0] / 4))
    means = smoother.mean("memory", time, memory[..., 1:].copy(), weights, _MEMORY_TIME_CONSTANTS)
    hidden += dense("recall", means.reshape(len(time), -1).astype(np.float32))
    return dense("last", block(2, block(1, hidden)))


@cache
def _layers(path: Path) -> dict[str, Floats]:
    with np.load(path) as file:
        return {name: np.ascontiguousarray(layer, np.float32) for name, layer in file.items()}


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
