"""The distances between markers over a take, which show which of them are on one rigid segment."""

from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array, Indices

_SAMPLE_FRAMES = 120
_MAX_MARKERS = 200
_RIGID = 0.02  # metres by which the skin lets a distance vary


def quantile(values: Array, share: float) -> Array:
    """Along the first axis, without NaN. NumPy's own loops over the other axes."""
    last = (np.isfinite(values).sum(axis=0) - 1).clip(0)
    return np.take_along_axis(np.sort(values, axis=0), np.rint(share * last).astype(int)[None], axis=0)[0]


@dataclass(frozen=True, eq=False)
class MarkerCloud:
    """The markers that are mostly seen and stay with the rest, in frames from all over a take."""

    columns: Indices  # in the file
    points: Array  # (frames, markers, 3), NaN where unseen
    length: Array  # (markers, markers) median distances
    variation: Array  # (markers, markers) half the range of each distance, without its extremes

    @classmethod
    def of(cls, points: Array) -> "MarkerCloud":
        points = np.array(points[:: -(-len(points) // _SAMPLE_FRAMES)], np.float64)
        size = np.abs(points).sum(axis=2)
        points[~((size > 0) & (size < 2.9e6))] = np.nan  # as tools write a lost marker
        points = points[np.isfinite(points[..., 0]).any(axis=1)] if np.isfinite(points).any() else points
        columns = np.flatnonzero(np.isfinite(points[..., 0]).mean(axis=0) > 0.4)[:_MAX_MARKERS]
        points = points[:, columns]
        if len(columns):
            middle = quantile(points.swapaxes(0, 1), 0.5)
            away = quantile(np.linalg.norm(points - middle[:, None], axis=2), 0.8)
            near = away < 2.5 * np.percentile(away, 70)
            columns = columns[near]
            points = points[:, near]
        distances = np.array([np.linalg.norm(frame[:, None] - frame, axis=2) for frame in points])
        least, length, most = (np.nan_to_num(quantile(distances, share), nan=1e12) for share in (0.05, 0.5, 0.95))
        return cls(columns, points, length, (most - least) / 2)

    def scaled(self, factor: float) -> "MarkerCloud":
        return MarkerCloud(self.columns, self.points * factor, self.length * factor, self.variation * factor)

    def bone_cost(self, length: float, tolerance: float) -> Array:
        """(markers, markers): how badly each pair fits the ends of a bone of this length, in squared deviations."""
        return ((self.length - length) / tolerance) ** 2 + (self.variation / _RIGID) ** 2

    def asymmetry(self) -> Array:
        """(markers, markers): how unlike each pair's distances to their neighbours are. Mirror images' are alike."""
        neighbours = np.sort(self.length, axis=1)[:, 1 : len(self.length) // 4 + 1]
        return np.abs(neighbours[:, None] - neighbours).mean(axis=2)

    def beside(self, marker: int, reach: float) -> np.ndarray:
        """Whether each marker keeps its distance from this one, within `reach`. It is beside itself."""
        return (self.length[marker] < reach) & (self.variation[marker] < 1.5 * _RIGID)
