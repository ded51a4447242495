"""The oscillation primitive: a rhythm about a centre, whose timing, size and centre may drift as a person's do."""

import math
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.cue import Cue, plain
from kinemime.primitives.innate.cubic_path import Path, State

# A row of drift holds the cycles ahead, the size as a multiple, then an offset of the centre for each channel.
AHEAD = 0
SIZE = 1
OFFSET = 2

_KNOTS_PER_WAVE = 12


def play(cue: Cue, entry: State) -> Path:
    parameters = cue.parameters
    frequency = parameters["frequency"]
    tones = [parameters, *parameters.get("overtones", ())]
    amplitude = np.array([cue.numbers(tone["amplitude"]) for tone in tones])
    phase = np.array([cue.numbers(tone["phase"]) if "phase" in tone else 0 * amplitude[0] for tone in tones])
    shape = np.stack([amplitude * np.sin(phase), amplitude * np.cos(phase)], axis=1).reshape(2 * len(tones), -1)

    drift = np.zeros((len(parameters.get("drift", (0, 0))), OFFSET + shape.shape[1]))
    drift[:, SIZE] = 1.0
    if "drift" in parameters:
        rows = np.array(parameters["drift"], np.float64)
        drift[:, :OFFSET], drift[:, OFFSET:] = rows[:, :OFFSET], cue.numbers(rows[:, OFFSET:])
    drift[:, AHEAD] += np.linspace(0, frequency * cue.duration, len(drift))
    if "center" in parameters:
        drift[:, OFFSET:] += cue.numbers(parameters["center"])
    elif not cue.add:
        drift[:, OFFSET:] += entry.value

    knots = 2 + max(int(cue.duration * frequency * len(tones) * _KNOTS_PER_WAVE), 3 * len(drift))
    return trace(shape, drift, cue.start, cue.duration, knots)


def trace(shape: Array, drift: Array, start: float, duration: float, knots: int) -> Path:
    """A fit's path, at evenly spread knots."""
    fraction = np.linspace(0, 1, knots)
    step = 1e-5
    values = np.empty((3, knots, shape.shape[1]))
    nearby = np.concatenate([fraction, fraction + step / duration, fraction - step / duration])
    evaluate(nearby, shape, drift, values.reshape(3 * knots, -1))
    return Path(start + fraction * duration, values[0], (values[1] - values[2]) / (2 * step))


def describe(shape: Array, drift: Array, duration: float, decimals: int) -> dict[str, Any]:
    """A fit as a cue's parameters. Its drift counts all the cycles, and holds the whole centre."""
    # The usual pace, not the mean: a first swing that grows out of raising the arm is slow.
    paces = sorted((drift[1:, AHEAD] - drift[:-1, AHEAD]).tolist())
    middle = paces[len(paces) // 4 : len(paces) - len(paces) // 4]
    frequency = round(min(max(sum(middle) / len(middle) * len(paces) / duration, 0.01), 30.0), decimals + 1)
    size = drift[:, SIZE].mean()
    center = drift[:, OFFSET:].mean(axis=0)
    amplitude = np.hypot(shape[0::2], shape[1::2]) * size
    turns = (
        np.arctan2(shape[0::2], shape[1::2]) + math.tau * drift[0, AHEAD] * np.arange(1, len(amplitude) + 1)[:, None]
    )
    phase = (turns + math.pi) % math.tau - math.pi
    tones = [
        {"amplitude": plain(a, decimals), "phase": plain(p, decimals)} for a, p in zip(amplitude, phase, strict=True)
    ]
    parameters = {"frequency": frequency, "center": plain(center, decimals), **tones[0]}
    if tones[1:]:
        parameters["overtones"] = tones[1:]

    ahead = drift[:, AHEAD] - drift[0, AHEAD] - np.linspace(0, frequency * duration, len(drift))
    rows = np.column_stack([ahead, drift[:, SIZE] / size, drift[:, OFFSET:] - center])
    if len(rows) > 2 or np.ptp(rows[:, SIZE:], axis=0).any():
        parameters["drift"] = plain(rows, decimals)
    return parameters


@inner
def drift_weights(fraction: float, rows: int) -> tuple[int, tuple[float, float, float, float]]:
    """The weights of four rows from the one returned: a uniform cubic B-spline that starts and ends on its end rows."""
    interval = max(0, min(int(fraction * (rows - 1)), rows - 2))
    s = fraction * (rows - 1) - interval
    a, d = (1 - s) ** 3 / 6, s**3 / 6
    b = (3 * s**3 - 6 * s * s + 4) / 6
    c = 1 - a - b - d
    if interval == 0:
        a, b, c = 0.0, b + 2 * a, c - a
    if interval == rows - 2:
        b, c, d = b - d, c + 2 * d, 0.0
    return interval - 1, (a, b, c, d)


@inner
def drift_at(drift: Array, first: int, weights: tuple[float, float, float, float], column: int) -> float:
    total = 0.0
    for k in range(max(0, -first), min(4, len(drift) - first)):
        total += weights[k] * drift[first + k, column]
    return total


@inner
def fill_waves(cycles: float, waves: Array) -> None:
    """The cosine and sine of each harmonic, in the order of a shape's rows."""
    cosine = math.cos(math.tau * cycles)
    sine = math.sin(math.tau * cycles)
    waves[0], waves[1] = cosine, sine
    for row in range(2, len(waves), 2):
        waves[row] = waves[row - 2] * cosine - waves[row - 1] * sine
        waves[row + 1] = waves[row - 1] * cosine + waves[row - 2] * sine


@kernel
def evaluate(fraction: Array, shape: Array, drift: Array, out: Array) -> None:
    waves = np.empty(len(shape))
    for frame in range(len(fraction)):
        first, weights = drift_weights(fraction[frame], len(drift))
        fill_waves(drift_at(drift, first, weights, AHEAD), waves)
        size = drift_at(drift, first, weights, SIZE)
        for channel in range(shape.shape[1]):
            wave = 0.0
            for row in range(len(shape)):
                wave += shape[row, channel] * waves[row]
            out[frame, channel] = size * wave + drift_at(drift, first, weights, OFFSET + channel)
