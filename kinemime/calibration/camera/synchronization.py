"""Time synchronization of two cameras, by the offset that minimizes their epipolar residuals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.camera.epipolar_residuals import half_body_residuals
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.geometry import Array

MAX_OFFSET = 60.0  # seconds between two videos' starts
MAX_FRAME_GAP = 0.26  # seconds; keypoints are not interpolated across longer gaps
_SAMPLES = 48
_COARSE_STEP = 1 / 30  # s
_FINE_STEP = 1 / 240  # s
_MIN_OVERLAP = 0.3  # of the shorter view


@dataclass(frozen=True, eq=False)
class KeypointTrack:
    """One camera's keypoints of `SKELETON` over time."""

    time: Array  # (frames,)
    pixels: Array  # (frames, 12, 2)
    weights: Array  # (frames, 12), 0 for what is unseen
    shape: Array  # (frames, 12, 3): the pose network's 3D estimate, in metres from the hips and in the camera's axes
    size: tuple[int, int]  # of the image

    def rows(self, frames: NDArray) -> "KeypointTrack":
        return KeypointTrack(
            self.time[frames], self.pixels[frames], self.weights[frames], self.shape[frames], self.size
        )

    def sampled(self, count: int) -> "KeypointTrack":
        """At most `count` frames, evenly spread."""
        return self.rows(np.unique(np.linspace(0, len(self.time) - 1, count).astype(int)))

    def at(self, time: Array) -> "KeypointTrack":
        """Interpolated to these times, with no weight where the track has a gap."""
        pixels, shape, weights = (interpolate(self.time, v, time) for v in (self.pixels, self.shape, self.weights))
        return KeypointTrack(time, pixels, weights * covers(self.time, time)[..., None], shape, self.size)


def interpolate(time: Array, values: Array, at: Array) -> Array:
    """Linear interpolation of (frames, ...) values to times of any shape. The ends are held."""
    index = np.interp(at, time, np.arange(len(time)))
    before = index.astype(int)
    share = (index - before).reshape(*at.shape, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.ceil(index).astype(int)] * share


def covers(time: Array, at: Array, max_gap: float = MAX_FRAME_GAP) -> Array:
    """Whether each of the times `at` lies between two samples that are at most `max_gap` seconds apart."""
    index = np.interp(at, time, np.arange(len(time)))
    inside = (time[0] - 1e-3 <= at) & (at <= time[-1] + 1e-3)
    return inside & (time[np.ceil(index).astype(int)] - time[index.astype(int)] <= max_gap)


def keypoint_rays(camera: RigCamera, track: KeypointTrack) -> Array:
    """(frames, 12, 5): each unit ray in the world, its weight, and the radians that a metre at the person subtends."""
    rays = camera.rays(track.pixels)
    upper = slice(0, 8)  # the network's legs are unreliable when they are outside the image
    angular_variance = rays[:, upper].var(axis=1).sum(axis=1)
    metric_variance = track.shape[:, upper, :2].var(axis=1).sum(axis=1)
    angle = np.sqrt(angular_variance / (metric_variance + 1e-9))
    return np.dstack([rays, track.weights, np.broadcast_to(angle[:, None], track.weights.shape)])


def frame_residuals(baseline: Array, one: Array, other: Array, other_frames: Array | None = None) -> Array:
    """(..., frames) mean residuals in metres, with left and right whichever way fits. NaN if nothing is shared."""
    means, weights = half_body_residuals(baseline, one, other, other_frames)
    weight = weights.min(axis=0)
    total = weight.sum(axis=-1)
    return np.where(total > 1e-6, (means.min(axis=0) * weight).sum(axis=-1) / (total + 1e-12), np.nan)


def clock_offset(
    cameras: tuple[RigCamera, RigCamera], one: KeypointTrack, other: KeypointTrack, max_offset: float
) -> float:
    """The seconds to add to the other's times to get the first's, at most `max_offset` either way."""
    if np.ptp(one.time) > np.ptp(other.time):
        return -clock_offset(cameras[::-1], other, one, max_offset)
    samples = one.sampled(_SAMPLES)
    baseline = cameras[1].position - cameras[0].position
    margin = max_offset + 1
    near = samples.time.searchsorted(other.time - margin) < samples.time.searchsorted(other.time + margin)
    other = other.rows(near) if near.any() else other
    ours = keypoint_rays(cameras[0], samples)
    theirs = keypoint_rays(cameras[1], other)
    # Interpolation averages noise out, which would favour an offset of half a frame. Smoothing first avoids that.
    theirs[1:-1, :, :3] = (theirs[:-2] + 2 * theirs[1:-1] + theirs[2:])[..., :3] / 4

    def residuals(offsets: Array) -> Array:
        at = samples.time - offsets[:, None]
        other_frames = np.interp(at, other.time, np.arange(len(other.time)))
        return np.where(covers(other.time, at), frame_residuals(baseline, ours, theirs, other_frames), np.nan)

    return best_offset(residuals, samples.time, other.time, max_offset)


def best_offset(residuals_at: Callable[[Array], Array], time: Array, other: Array, max_offset: float) -> float:
    """A coarse-to-fine search for the offset with the least (offsets, frames) residuals. A tie goes to 0."""

    def costs(offsets: Array) -> Array:
        found = np.concatenate([residuals_at(some) for some in np.array_split(offsets, len(offsets) // 64 + 1)])
        overlap = np.isfinite(found).mean(axis=1)
        mean = np.nansum(found, axis=1) / (overlap * found.shape[1] + 1e-9)
        # A short overlap fits by chance, and a rhythm fits again each cycle.
        penalty = 1 + 0.5 * (1 - overlap) ** 2 + 0.02 * np.sqrt(np.abs(offsets))
        return np.where(overlap >= _MIN_OVERLAP, (mean + 1e-3) * penalty, np.inf)

    first = max(time[0] - other[-1], -max_offset)
    last = min(time[-1] - other[0], max_offset)
    offsets = np.append(np.arange(np.ceil(first / _COARSE_STEP), last / _COARSE_STEP) * _COARSE_STEP, 0.0)
    nearby = offsets[costs(offsets).argmin()] + np.arange(-8, 9) * _FINE_STEP
    *fine, unshifted = costs(np.append(nearby, 0.0))
    best = int(np.argmin(fine))
    required_ratio = 0.96 if abs(nearby[best]) < 0.1 else 0.85
    return float(nearby[best]) if fine[best] < unshifted * required_ratio else 0.0
