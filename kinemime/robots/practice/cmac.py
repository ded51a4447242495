"""CMAC: a joint's torque as the sum of one cell from each of several coarse tilings of the arm's state.

The tilings are shifted against each other, so nearby states share most of their cells and distant ones none.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner

Cells = NDArray[np.int64]
Table = NDArray[np.float32]

CELLS = 4096  # for each joint; tiles are hashed onto them
# Half of the tilings see the whole arm's posture, for weights and springs; half see the joint's own angle and rate.
TILINGS = 16
_HALF = TILINGS // 2
_TILE_WIDTH = 0.8  # rad
_REST_TILE_WIDTH = 0.2  # rad/s: tiles are this narrow around rest, where friction turns over, and widen with speed


@inner
def find_cells(angles: Array, rates: Array, count: int, cells: Cells) -> None:
    """Fill in the (joints, TILINGS) cells that this state of an arm activates."""
    for tiling in range(_HALF):
        posture = tiling
        for joint in range(count):
            posture = _hashed(posture, angles[joint] / _TILE_WIDTH + tiling * (2 * joint + 1) / _HALF)
        for joint in range(count):
            cells[joint, tiling] = posture % CELLS
    for joint in range(count):
        warped_rate = math.asinh(rates[joint] / _REST_TILE_WIDTH)
        for tiling in range(_HALF, TILINGS):
            place = _hashed(tiling, angles[joint] / _TILE_WIDTH + 3 * tiling / _HALF)
            cells[joint, tiling] = _hashed(place, warped_rate + tiling / _HALF) % CELLS


@inner
def read(table: Table, cells: Cells, joint: int) -> float:
    total = 0.0
    for tiling in range(TILINGS):
        total += table[joint, cells[joint, tiling]]
    return total


@inner
def train(table: Table, cells: Cells, joint: int, change: float, limit: float) -> None:
    """Move the reading by `change`. Each cell is bounded, so no state, visited or not, reads beyond `limit`."""
    for tiling in range(TILINGS):
        weight = table[joint, cells[joint, tiling]] * TILINGS + change
        table[joint, cells[joint, tiling]] = min(max(weight, -limit), limit) / TILINGS


@inner
def _hashed(seed: int, coordinate: float) -> int:
    mixed = ((seed * 1021 + math.floor(coordinate)) * 2654435761) & 0xFFFFFFFFFFF
    return (mixed >> 13) & 0xFFFFF
