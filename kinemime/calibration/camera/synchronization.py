"""How well two cameras' sights of a person fit each other, and by how much their clocks differ."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.camera.epipolar_residuals import half_body_residuals
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.geometry import Array

MAX_OFFSET = 60.0  # seconds between two videos' starts
_SAMPLES = 48
_COARSE = 1 / 30
_FINE = 1 / 240
_LEAST_OVERLAP = 0.3  # of the shorter view


@dataclass(frozen=True, eq=False)
class KeypointTrack:
    """One camera's sight of `SKELETON` over time."""

    time: Array
    pixels: Array  # (frames, 12, 2)
    weights: Array  # (frames, 12), 0 for what is unseen
    shape: Array  # (frames, 12, 3): the network's own guess, in metres from the hips and in the camera's axes
    size: tuple[int, int]

    def rows(self, frames: NDArray) -> "KeypointTrack":
        return KeypointTrack(
            self.time[frames], self.pixels[frames], self.weights[frames], self.shape[frames], self.size
        )

    def sampled(self, count: int) -> "KeypointTrack":
        return self.rows(np.unique(np.linspace(0, len(self.time) - 1, count).astype(int)))

    def at(self, time: Array) -> "KeypointTrack":
        pixels, shape, weights = (interpolate(self.time, v, time) for v in (self.pixels, self.shape, self.weights))
        return KeypointTrack(time, pixels, weights * covers(self.time, time)[..., None], shape, self.size)


def interpolate(time: Array, values: Array, at: Array) -> Array:
    """(frames, ...) values at times of any shape, by straight lines, and held past the ends."""
    place = np.interp(at, time, np.arange(len(time)))
    before = place.astype(int)
    share = (place - before).reshape(*at.shape, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.ceil(place).astype(int)] * share


def covers(time: Array, at: Array, gap: float = 0.26) -> Array:
    place = np.interp(at, time, np.arange(len(time)))
    inside = (time[0] - 1e-3 <= at) & (at <= time[-1] + 1e-3)
    return inside & (time[np.ceil(place).astype(int)] - time[place.astype(int)] <= gap)


def keypoint_rays(camera: RigCamera, sights: KeypointTrack) -> Array:
    """(frames, 12, 5): each ray in the world, its weight, and the angle that a metre at the person takes up."""
    rays = camera.rays(sights.pixels)
    upper = slice(0, 8)  # the network's legs are wild when they are out of the picture
    angle = np.sqrt(
        rays[:, upper].var(axis=1).sum(axis=1) / (sights.shape[:, upper, :2].var(axis=1).sum(axis=1) + 1e-9)
    )
    return np.dstack([rays, sights.weights, np.broadcast_to(angle[:, None], sights.weights.shape)])


def frame_residuals(baseline: Array, one: Array, other: Array, places: Array | None = None) -> Array:
    """(..., frames) mean metres, whichever way round each view has left and right; NaN where they share no point."""
    means, weights = half_body_residuals(baseline, one, other, places)
    weight = weights.min(axis=0)
    total = weight.sum(axis=-1)
    return np.where(total > 1e-6, (means.min(axis=0) * weight).sum(axis=-1) / (total + 1e-12), np.nan)


def clock_offset(cameras: tuple[RigCamera, RigCamera], one: KeypointTrack, other: KeypointTrack, most: float) -> float:
    """What to add to the other's times to get the first's."""
    if np.ptp(one.time) > np.ptp(other.time):
        return -clock_offset(cameras[::-1], other, one, most)
    few = one.sampled(_SAMPLES)
    baseline = cameras[1].position - cameras[0].position
    near = few.time.searchsorted(other.time - most - 1) < few.time.searchsorted(other.time + most + 1)
    other = other.rows(near) if near.any() else other
    ours = keypoint_rays(cameras[0], few)
    theirs = keypoint_rays(cameras[1], other)
    # Between two frames their noise averages out, which would favour half a frame's offset. Smooth ones hardly do.
    theirs[1:-1, :, :3] = (theirs[:-2] + 2 * theirs[1:-1] + theirs[2:])[..., :3] / 4

    def missed(offsets: Array) -> Array:
        at = few.time - offsets[:, None]
        places = np.interp(at, other.time, np.arange(len(other.time)))
        return np.where(covers(other.time, at), frame_residuals(baseline, ours, theirs, places), np.nan)

    return best_offset(missed, few.time, other.time, most)


def best_offset(misfits: Callable[[Array], Array], time: Array, other: Array, most: float) -> float:
    """The offset whose (offsets, frames) misfits are least. It stays 0 unless another is clearly better."""

    def costs(offsets: Array) -> Array:
        found = np.concatenate([misfits(some) for some in np.array_split(offsets, len(offsets) // 64 + 1)])
        overlap = np.isfinite(found).mean(axis=1)
        mean = np.nansum(found, axis=1) / (overlap * found.shape[1] + 1e-9)
        # A short overlap fits by chance, and a rhythm fits again each cycle.
        doubt = 1 + 0.5 * (1 - overlap) ** 2 + 0.02 * np.sqrt(np.abs(offsets))
        return np.where(overlap >= _LEAST_OVERLAP, (mean + 1e-3) * doubt, np.inf)

    first = max(time[0] - other[-1], -most)
    last = min(time[-1] - other[0], most)
    offsets = np.append(np.arange(np.ceil(first / _COARSE), last / _COARSE) * _COARSE, 0.0)
    near = offsets[costs(offsets).argmin()] + np.arange(-8, 9) * _FINE
    *fine, unshifted = costs(np.append(near, 0.0))
    best = int(np.argmin(fine))
    return float(near[best]) if fine[best] < unshifted * (0.96 if abs(near[best]) < 0.1 else 0.85) else 0.0
