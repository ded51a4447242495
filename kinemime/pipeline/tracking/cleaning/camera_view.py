"""One camera's landmarks over time, with left-right swaps repaired and each landmark marked as seen or unseen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH, Lens
from kinemime.calibration.camera.synchronization import KeypointTrack
from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.cleaning.side_swaps import SideSwapFilter
from kinemime.pipeline.tracking.cleaning.visibility import LOW_CONFIDENCE, VisibilityFilter
from kinemime.pipeline.tracking.networks.landmarks import (
    HIP,
    METRES,
    OTHER_SIDE,
    PIXELS,
    SHARPNESS,
    SKELETON,
    Landmarks,
    stacked,
)

_LONGEST_GAP = 0.26  # seconds between two frames, beyond which nothing is interpolated


@dataclass(frozen=True, eq=False)
class View:
    """One camera's landmarks of one performer, with a row for each frame."""

    time: Array  # (frames,) seconds
    sizes: Array  # (frames, 2) the image's width and height in pixels
    landmarks: Array  # (frames, 33, 8)
    seen: Array  # (frames, 33) confidence, 0 for what is unseen
    swapped: NDArray[np.int64]  # (frames,) the halves whose sides were exchanged: bit 0 upper, bit 1 lower
    hands: Array  # (frames, 2, 21, 3), NaN where not found; without fingers, (frames, 0, 21, 3)

    @classmethod
    def joined(cls, views: Sequence["View"]) -> "View":
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(view).values() for view in views), strict=True)))

    @property
    def pixels(self) -> Array:
        return self.landmarks[..., PIXELS : PIXELS + 2]

    @property
    def size(self) -> tuple[int, int]:
        return int(self.sizes[0, 0]), int(self.sizes[0, 1])

    def rows(self, frames: slice | NDArray) -> "View":
        return View(*(array[frames] for array in vars(self).values()))

    def shifted(self, seconds: float) -> "View":
        return replace(self, time=self.time + seconds)

    def keypoints(self) -> KeypointTrack:
        """The 12 skeleton landmarks, in the form that calibration takes."""
        points = self.landmarks[:, SKELETON]
        seen = self.seen[:, SKELETON]
        weights = (seen > LOW_CONFIDENCE) * points[..., SHARPNESS] ** 2
        return KeypointTrack(
            self.time, points[..., PIXELS : PIXELS + 2], weights, points[..., METRES : METRES + 3], self.size
        )

    def at(self, time: Array, hold: float = 0.05) -> "View":
        """Interpolated linearly at other times. In a gap or past an end, a frame lasts for `hold` seconds."""
        after = self.time.searchsorted(time).clip(min(1, len(self.time) - 1), len(self.time) - 1)
        before = (after - 1).clip(0)
        span = self.time[after] - self.time[before]
        nearest = np.where(time - self.time[before] < span / 2, before, after)
        is_near = np.abs(time - self.time[nearest]) <= hold
        is_between = (span <= _LONGEST_GAP) & (self.time[before] <= time) & (time <= self.time[after])
        is_smooth = (is_near | is_between) & (span <= _LONGEST_GAP) & (self.swapped[before] == self.swapped[after])
        fraction = np.where(is_smooth, (time - self.time[nearest]) / np.maximum(span, 1e-3), 0.0).clip(-1, 1)
        view = self.rows(nearest)
        view.landmarks[..., :6] += fraction[:, None, None] * (self.landmarks[after] - self.landmarks[before])[..., :6]
        return replace(view, time=time, seen=view.seen * (is_near | is_between)[:, None])

    def relabelled(self, halves: NDArray[np.bool_]) -> "View":
        """With left and right exchanged in these (frames, 2) upper and lower halves."""
        if not halves.any():
            return self
        points = np.arange(len(OTHER_SIDE))
        exchanged = halves[:, (points >= HIP[0]).astype(int)]
        sources = np.arange(len(halves))[:, None], np.where(exchanged, OTHER_SIDE, points)
        landmarks = self.landmarks[sources]
        for depth in (PIXELS + 2, METRES + 2):  # the network took the front for the back, and so near for far
            landmarks[..., depth] *= np.where(exchanged & halves[:, :1], -1, 1)
        hands = np.where(halves[:, 0, None, None, None], np.nan, self.hands)
        return View(self.time, self.sizes, landmarks, self.seen[sources], self.swapped ^ (halves @ (1, 2)), hands)

    def undistorted(self, lens: Lens | None, focal_length: float = DEFAULT_FOCAL_LENGTH) -> tuple[Array, Array]:
        """The (frames, 3) intrinsics (principal point and focal length, in pixels), and undistorted landmarks."""
        if lens is None:
            return np.column_stack([self.sizes / 2, focal_length * self.sizes.max(axis=1)]), self.landmarks
        landmarks = self.landmarks.copy()
        landmarks[..., PIXELS : PIXELS + 2] = lens.undistort(self.pixels) * lens.focal[0]
        return np.tile((0.0, 0.0, lens.focal[0]), (len(self.time), 1)), landmarks


class ViewBuilder:
    """Makes detections into a `View`. If `bidirectional`, it takes all frames at once; otherwise in any batches."""

    def __init__(self, bidirectional: bool) -> None:
        self._side_swaps = SideSwapFilter(bidirectional)
        self._visibility = VisibilityFilter()

    def observe(self, detections: Sequence[Landmarks]) -> View:
        time, sizes, landmarks = stacked(detections)
        landmarks, swapped = self._side_swaps.repair(time, landmarks)
        hands = np.empty((len(time), 0, 21, 3))
        if detections[0].hands is not None:
            hands = np.array([detection.hands for detection in detections], np.float64)
            hands[swapped % 2 == 1] = np.nan  # each was looked for at the other's wrist
        return View(time, sizes, landmarks, self._visibility.confidence(time, sizes, landmarks), swapped, hands)
