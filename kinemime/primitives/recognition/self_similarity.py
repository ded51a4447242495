"""A recording in the form in which it is compared with itself, and with its own mirror image."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.channels import REST, mirrored
from kinemime.motion.features import Features
from kinemime.primitives.codebook.posture_features import PART_OF_COLUMN, WATCHED_PARTS, postures
from kinemime.primitives.codebook.windows import RATE, Floats, regular_postures
from kinemime.primitives.learned.examples import thinned_to_rate

STRIDE = 3  # frames to a sample, so that there are ten a second
CONTEXT = 2  # a sample is compared together with those this many before and after it

_EMPHASIS = np.array([1.5 if WATCHED_PARTS[part].endswith("leg") else 1.0 for part in PART_OF_COLUMN], np.float32)


@dataclass(frozen=True, eq=False)
class Recording:
    """Each table is there twice: as performed, and then in a mirror."""

    time: Array  # (frames,), seconds, at `RATE` wherever the performer is seen
    postures: Floats  # (2, frames, columns)
    samples: Floats  # (2, samples, columns), from `activity_samples`

    @classmethod
    def of(cls, features: Features) -> "Recording":
        time, grid = regular_postures(thinned_to_rate(features))
        rows = grid.astype(np.float32)
        samples = activity_samples(rows)
        return cls(time, np.array([rows, _mirror_image(rows)]), np.array([samples, _mirror_image(samples)]))

    def samples_in_context(self, chosen: NDArray[np.integer]) -> Floats:
        """(2, *chosen.shape, columns) for an array of frames. The columns are scaled as one sample's are."""
        nearest = (chosen / STRIDE + 0.5).astype(int)[..., None] + (-CONTEXT, 0, CONTEXT)
        rows = self.samples.take(nearest, axis=1, mode="clip")
        return rows.reshape(2, *chosen.shape, -1) * np.float32(3**-0.5)


def _mirror_image(rows: Floats) -> Floats:
    """Of rows that each hold one or more postures."""
    mirror = _mirror()
    return (rows.reshape(-1, len(mirror)) @ mirror).reshape(rows.shape)


@cache
def _mirror() -> Floats:
    """The matrix that mirrors a posture. It swaps columns and changes signs, as read off some arbitrary poses."""
    poses = REST + 0.5 * np.sin(np.outer((1.0, 1.7, 2.9), np.arange(len(REST)) + 1))
    plain, image = (postures(np.arange(3) / RATE, values) for values in (poses, mirrored(poses)))
    same, opposite = (np.abs(plain[:, :, None] + sign * image[:, None]).max(axis=0) < 1e-9 for sign in (-1, 1))
    return same.astype(np.float32) - opposite


def activity_samples(grid: Array | Floats) -> Floats:
    """For every `STRIDE`th of these postures at `RATE`: the smoothed posture, and the direction that it moves in."""
    padded = grid.take(np.arange(-3, len(grid) + 3), axis=0, mode="clip").astype(np.float32) * _EMPHASIS
    taps = [padded[tap : tap + len(grid) : STRIDE] for tap in range(7)]
    place = (taps[1] + taps[5] + 2 * (taps[2] + taps[4]) + 3 * taps[3]) / 9
    velocity = (taps[6] - taps[0] + 2 * (taps[5] - taps[1]) + 2 * (taps[4] - taps[2])) * (RATE / 18)
    return np.hstack([place, 0.8 * velocity / np.sqrt((velocity**2).sum(axis=1, keepdims=True) + 1)])
