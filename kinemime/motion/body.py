"""Named body joints, at one time and over time. Metres and seconds; x forward, y left, z up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError, UnknownNameError

SIDES = ("left", "right")
FINGERS = ("thumb", "index", "middle", "ring", "pinky")


def _both_sides(*names: str) -> tuple[str, ...]:
    return tuple(f"{side}_{name}" for side in SIDES for name in names)


MAIN_JOINTS = (
    *("pelvis", "chest", "neck", "head"),
    *_both_sides("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "foot"),
)
# These carry orientation, so each has an exact place:
#   waist: straight above the middle of the hips, in the pelvis's own frame
#   nose: straight ahead of the middle of the ears, in the head's own frame
#   index, pinky: the knuckles; the line between them runs across the palm
#   heel: level with `foot` when the foot is flat, with the ankle in the upright plane through the two
ORIENTATION_POINTS = ("waist", "nose", *_both_sides("ear", "index", "pinky", "heel"))
# A finger's own name is its knuckle (the thumb's base); then come its second and third joints and its tip.
FINGER_POINTS = _both_sides(*(finger + point for finger in FINGERS for point in ("", "_2", "_3", "_tip")))
JOINTS = tuple(dict.fromkeys((*MAIN_JOINTS, *ORIENTATION_POINTS, *FINGER_POINTS)))

# A joint with less confidence than this counts as unseen.
MIN_CONFIDENCE = 0.25


@dataclass(frozen=True, eq=False)
class Pose:
    """A body at one time. A missing joint is NaN with confidence 0."""

    time: float
    joints: tuple[str, ...]
    positions: NDArray[np.float64]  # (joints, 3)
    confidence: NDArray[np.float64]  # (joints,)

    @classmethod
    def nobody(cls, time: float, joints: tuple[str, ...]) -> "Pose":
        """The pose of a frame in which no person was found."""
        return cls(time, joints, np.full((len(joints), 3), np.nan), np.zeros(len(joints)))

    @property
    def seen(self) -> bool:
        return bool((self.confidence >= MIN_CONFIDENCE).any())


@dataclass(frozen=True, eq=False)
class Motion:
    """A body over time, with any subset of `JOINTS`. A missing joint is NaN with confidence 0."""

    time: NDArray[np.float64]  # (frames,), strictly rising
    joints: tuple[str, ...]
    positions: NDArray[np.float64]  # (frames, joints, 3)
    confidence: NDArray[np.float64]  # (frames, joints)
    notes: tuple[str, ...] = field(default=())  # what a reader decided or could not see, in sentences for the user

    def __post_init__(self) -> None:
        for name in self.joints:
            if name not in JOINTS:
                raise UnknownNameError("joint", name, (*MAIN_JOINTS, *ORIENTATION_POINTS, "left_index_tip and so on"))
        expected = (len(self.time), len(self.joints), 3)
        if self.positions.shape != expected or self.confidence.shape != expected[:2]:
            raise InputError(
                f"Expected positions of shape {expected} and confidence of shape {expected[:2]}, "
                f"but got {self.positions.shape} and {self.confidence.shape}."
            )
        if not (np.isfinite(self.time).all() and (np.diff(self.time) > 0).all()):
            raise InputError("A motion's times must be finite and rise from each frame to the next.")

    @classmethod
    def of(
        cls, time: NDArray[np.float64], points: dict[str, NDArray[np.float64]], notes: Sequence[str] = ()
    ) -> "Motion":
        """From a (frames, 3) path for each joint, trusted wherever it is finite."""
        positions = np.stack(list(points.values()), axis=1, dtype=np.float64)
        seen = np.asarray(np.isfinite(positions).all(axis=2))
        positions[~seen] = np.nan
        return cls(np.asarray(time, np.float64), tuple(points), positions, seen.astype(np.float64), tuple(notes))

    @classmethod
    def from_poses(cls, poses: Sequence[Pose], notes: Sequence[str] = ()) -> "Motion":
        return cls(
            np.array([pose.time for pose in poses], np.float64),
            poses[0].joints,
            np.array([pose.positions for pose in poses]),
            np.array([pose.confidence for pose in poses]),
            tuple(notes),
        )

    def __len__(self) -> int:
        return len(self.time)

    def __iter__(self) -> Iterator[Pose]:
        return (self.pose(frame) for frame in range(len(self)))

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])

    @property
    def fps(self) -> float:
        return frame_rate(self.time)

    def pose(self, frame: int) -> Pose:
        return Pose(float(self.time[frame]), self.joints, self.positions[frame], self.confidence[frame])

    def path(self, joint: str) -> NDArray[np.float64]:
        """One joint's (frames, 3) positions, NaN wherever it is unseen."""
        if joint not in self.joints:
            return np.full((len(self), 3), np.nan)
        column = self.joints.index(joint)
        return np.where(self.confidence[:, column, None] >= MIN_CONFIDENCE, self.positions[:, column], np.nan)

    def between(self, start: float, end: float) -> "Motion":
        """The frames from `start` to `end` seconds, inclusive."""
        keep = (self.time >= start) & (self.time <= end)
        return replace(self, time=self.time[keep], positions=self.positions[keep], confidence=self.confidence[keep])


def frame_rate(time: NDArray[np.float64]) -> float:
    """The nominal rate of these timestamps, in hertz, whatever their gaps and rounding; 30 for a single frame."""
    if len(time) < 2:
        return 30.0
    steps = np.diff(time)
    regular = steps[steps < 1.5 * np.median(steps)]
    rate = 1 / float(regular.mean())
    # Files round their times, often to a millisecond; a whole rate is meant if it is within that.
    whole = round(rate)
    return float(whole) if whole and abs(len(regular) / whole - regular.sum()) < 1.1e-3 else round(rate, 4)
