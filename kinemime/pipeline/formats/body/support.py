"""What a body rests on, and where its weight is. Lengths are in metres on a person of average size."""

from dataclasses import dataclass

import numpy as np

from kinemime.common.batch_geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.mannequin import ANKLE_HEIGHT

Points = dict[str, Array]  # (frames, 3) for each name

FOOT_POINTS = ("ankle", "heel", "foot")
# How far above the floor each joint is when it rests on it.
CLEARANCE = {"foot": 0.02, "heel": 0.02, "ankle": ANKLE_HEIGHT, "knee": 0.05, "hip": 0.09}
_ROUGH_CLEARANCE = {"elbow": 0.04, "shoulder": 0.07}  # skeletons differ too much here to measure the floor by them
CLEARANCE |= {"wrist": 0.03, "head": 0.09, **_ROUGH_CLEARANCE}
# Each side's share of the body's mass, with the segments' masses lumped at their ends.
_MASS = {"shoulder": 0.175, "elbow": 0.022, "wrist": 0.014, "hip": 0.175, "knee": 0.08, "ankle": 0.034}


def kind_of(name: str) -> str:
    """A joint's name without its side."""
    return name.removeprefix("left_").removeprefix("right_")


def both_sides(points: Points, joint: str) -> Array | None:
    """The mean path of the joint's left and right sides, or of the one that is ever seen."""
    paths = [
        points[name] for side in SIDES if (name := f"{side}_{joint}") in points and np.isfinite(points[name]).any()
    ]
    return sum(paths[1:], paths[0]) / len(paths) if paths else None


def lowest_height(points: Points, body_scale: float) -> Array:
    """The (frames,) height of the floor that the body would just touch, for points with z up."""
    lowest = np.full(len(next(iter(points.values()))), np.nan)
    for name, path in points.items():
        if (clearance := CLEARANCE.get(kind_of(name))) and kind_of(name) not in _ROUGH_CLEARANCE:
            np.fmin(lowest, path[:, 2] - clearance * body_scale, out=lowest)
    return lowest


@dataclass(frozen=True, eq=False)
class Supports:
    """The joints that can bear weight, in frames from all over a take, in the file's axes."""

    kinds: np.ndarray  # (joints,) names without their sides
    positions: Array  # (frames, joints, 3), NaN where unseen
    speeds: Array  # (frames, joints), in metres a second
    clearances: Array  # (joints,)
    is_foot: np.ndarray  # (joints,)
    is_left: np.ndarray  # (joints,)
    centre: Array  # (frames, 3), of mass
    acceleration: Array  # (frames, 3), of that centre

    @classmethod
    def of(cls, times: Array, samples: list[Points]) -> "Supports":
        """From the points just before, at and just after some frames, and the (3, frames) times of those."""
        names = [name for name in samples[1] if kind_of(name) in CLEARANCE]
        kinds = [kind_of(name) for name in names]
        positions = np.array([[sample[name] for name in names] for sample in samples]).swapaxes(1, 2)
        masses = np.isfinite(positions).all(axis=(0, 3)) * [_MASS.get(kind, 0.0) for kind in kinds]
        centres = np.einsum("sfjk,fj->sfk", np.nan_to_num(positions), masses / masses.sum(axis=1, keepdims=True))
        steps = np.diff(times, axis=0)[..., None]
        velocities = np.diff(centres, axis=0) / steps
        # A running foot is down so briefly that it is still on only one side of a frame.
        speeds = np.fmin(*(np.linalg.norm(np.diff(positions, axis=0), axis=3) / steps))
        is_foot = np.isin(kinds, FOOT_POINTS)
        seen = np.isfinite(centres[1, :, 0]) & np.isfinite(positions[1][:, is_foot, 0]).any(axis=1)
        return cls(
            np.array(kinds),
            positions[1, seen],
            np.nan_to_num(speeds[seen]),
            np.array([CLEARANCE[kind] for kind in kinds]),
            is_foot,
            np.char.startswith(names, "left"),
            centres[1, seen],
            np.nan_to_num(2 * (velocities[1] - velocities[0]) / steps.sum(axis=0))[seen],
        )

    def middle(self, kind: str) -> Array:
        """The (frames, 3) mean of a joint's two sides."""
        joints = self.positions[:, self.kinds == kind]
        return joints.sum(axis=1) / (joints.shape[1] or np.nan)

    def heights(self, up: Array) -> Array:
        """The (frames, joints) height of each joint's underside along `up`; infinite where it is unseen."""
        heights = self.positions @ up - self.clearances
        return np.where(np.isfinite(heights), heights, np.inf)
