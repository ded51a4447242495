"""Finds the landmarks of a whole body among markers, from their rigid distances and their places on one who stands.

Lengths are in metres on a person of average size. Sides are 1 and -1 until the feet or the labels tell which is left.
"""

from dataclasses import dataclass

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.pipeline.formats.body.marker_distances import MarkerCloud, quantile

Landmarks = dict[tuple[int, str], list[int]]  # the markers at each side's landmarks; side 0 is the midline

_MIN_MARKERS = 12
_MAX_PELVIS_MARKERS = 20
# The heights that the topmost marker may have, from a shoulder's to a raised hand's.
_TOP_HEIGHTS = (1.4, 1.48, 1.56, 1.64, 1.72, 1.8, 1.92, 2.05)
_MAX_COST = 30.0  # the sum of about twenty squared deviations
# Heights over the lowest marker.
_SHOULDER_HEIGHT = 1.41
_PELVIS_HEIGHTS = (0.78, 1.1)
_KNEE_HEIGHT = 0.47
_FOOT_HEIGHT = 0.17
_NECK_LENGTH = 0.1
_MIN_MOVEMENT = 0.005  # of the cloud's width; in a static trial every distance is rigid


@dataclass(frozen=True)
class Layout:
    cost: float
    landmarks: Landmarks
    left: int  # the side that is left, if the axes are right-handed


class _NoBodyError(Exception):
    """The markers make no body at this size and this way up."""


def find_layout(cloud: MarkerCloud) -> Layout | None:
    """The best fit of a body that is upright for some of the take, at any size; None if none is good."""
    if len(cloud.columns) < _MIN_MARKERS or np.percentile(cloud.variation, 90) < _MIN_MOVEMENT * np.percentile(
        cloud.length, 90
    ):
        return None
    centred = np.nan_to_num(cloud.points - quantile(cloud.points.swapaxes(0, 1), 0.5)[:, None]).reshape(-1, 3)
    longest = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    longest = np.round(longest) if np.abs(longest).max() > 0.93 else longest
    layouts = []
    for up in (longest, -longest):
        heights = cloud.points @ up
        heights -= np.fmin.reduce(heights, axis=1)[:, None]
        tallness = quantile(heights.T, 0.6)
        upright = tallness >= quantile(tallness, 0.5)
        height = np.nan_to_num(quantile(heights[upright], 0.35), nan=-np.inf)
        for top in _TOP_HEIGHTS if height.max() > 0 else ():
            scale = top / height.max()
            try:
                layouts.append(_Fit(cloud.scaled(scale), height * scale, up, upright).layout())
            except _NoBodyError:
                continue
    return min((layout for layout in layouts if layout.cost < _MAX_COST), key=lambda each: each.cost, default=None)


class _Fit:
    """Assigns the markers from the shoulders outwards, and adds up how badly they fit."""

    def __init__(self, cloud: MarkerCloud, height: Array, up: Array, upright: np.ndarray) -> None:
        self.cloud = cloud
        self.height = height
        self.cost = 0.0
        self.found: Landmarks = {}
        level = ((height - _SHOULDER_HEIGHT) / 0.06) ** 2
        unlike = ((height[:, None] - height) / 0.04) ** 2 + (cloud.asymmetry() / 0.02) ** 2
        first, second = self._cheapest(cloud.bone_cost(0.36, 0.05) + unlike + (level[:, None] + level) / 2)
        self.shoulders = {1: first, -1: second}

        self.up = up
        self.points = cloud.points[upright]
        self._measure_from(first, second)

    def _measure_from(self, first: int, second: int) -> None:
        """Sets each marker's usual place against a pair across the body. `ahead` is forward if the first is left."""
        ahead = unit_rows(np.cross(self.points[:, first] - self.points[:, second], self.up))
        offsets = self.points - (self.points[:, first] + self.points[:, second])[:, None] / 2
        self.ahead_in_frames = np.einsum("fmk,fk->fm", offsets, ahead)
        self.ahead = quantile(self.ahead_in_frames, 0.5)
        self.across = quantile(np.einsum("fmk,fk->fm", offsets, np.cross(self.up, ahead)), 0.5)

    def layout(self) -> Layout:
        self._name_shoulders()
        on_arms = self._arm(1) | self._arm(-1)
        pelvis = ~on_arms & (self.height > _PELVIS_HEIGHTS[0]) & (self.height < _PELVIS_HEIGHTS[1])
        hips = self._hips(pelvis)
        head = ~on_arms & (self.height > self.height[self.shoulders[1]] + _NECK_LENGTH) & (np.abs(self.across) < 0.2)
        forearms = sum(
            self.ahead[self.found[side, "wrist"][0]] - self.ahead[self.found[side, "elbow"][0]] for side in hips
        )
        self._measure_from(hips[1], hips[-1])
        feet = self._feet()
        knees = {side: self._knee(hips[side], foot, ~on_arms) for side, foot in feet.items()}
        straight, crossed = (
            sum(self.cloud.variation[hips[side], knees[sign * side]] for side in hips) for sign in (1, -1)
        )
        if crossed < straight / 2:
            feet = {-side: foot for side, foot in feet.items()}
            knees = {-side: knee for side, knee in knees.items()}
        legs = sum(self._forwardness(hips[side], knees[side], feet[side]) for side in feet)
        left = 1 if legs + np.clip(forearms, -0.2, 0.2) > 0 else -1
        for side, foot in feet.items():
            self._lower_leg(side, knees[side], foot, left)
        pelvis &= self.cloud.beside(hips[1], 0.38) & self.cloud.beside(hips[-1], 0.38)
        if not self._corners("waist", pelvis, left):
            self.found |= {(side, "hip"): [hip] for side, hip in hips.items()}
        self._measure_from(*self.shoulders.values())
        if head.any() and not self._corners("head", head, left):
            self.found[0, "head"] = np.flatnonzero(head).tolist()
        return Layout(self.cost, self.found, left)

    def _cheapest(self, costs: Array) -> tuple[int, ...]:
        costs = np.nan_to_num(costs, nan=np.inf, posinf=np.inf)
        self.cost += float(costs.min())
        if self.cost > _MAX_COST:
            raise _NoBodyError
        return tuple(map(int, np.unravel_index(costs.argmin(), costs.shape)))

    def _arm(self, side: int) -> np.ndarray:
        """Returns whether each marker is on this arm."""
        cloud = self.cloud
        shoulder = self.shoulders[side]
        opposite = self.shoulders[-side]
        # The trunk's markers stay within its outline, and keep their distance from the far shoulder.
        in_outline = (np.abs(self.across) < 0.19) & (np.abs(self.ahead) < 0.2)
        on_trunk = in_outline & (cloud.variation[opposite] < 0.035)
        inward = (0.15 - (cloud.length[opposite] - cloud.length[shoulder])).clip(0) / 0.04
        elbows = cloud.bone_cost(0.32, 0.04)[shoulder] + inward**2 + 9 * on_trunk
        folded = (0.25 - cloud.length[shoulder]).clip(0) / 0.04
        wrists = folded**2 + 9 * on_trunk
        elbow, wrist = self._cheapest(elbows[:, None] + cloud.bone_cost(0.255, 0.03) + wrists)
        beyond = cloud.length[elbow] - cloud.length[elbow, wrist]
        on_trunk |= in_outline & ~in_outline[wrist] & ~cloud.beside(wrist, 0.11)
        on_hand = (cloud.length[wrist] < 0.2) & (cloud.variation[wrist] < 0.045) & ~on_trunk
        self._hinge(
            side,
            "elbow",
            elbow,
            self._level_with(elbow, shoulder) & self._level_with(elbow, wrist),
            cloud.length[opposite],
        )
        self.found[side, "wrist"] = np.flatnonzero(cloud.beside(wrist, 0.17) & (np.abs(beyond) < 0.035)).tolist()
        if (hand := on_hand & (beyond > 0.045)).any():
            self.found[side, "hand"] = np.flatnonzero(hand).tolist()
        return on_hand | cloud.beside(wrist, 0.05) | (cloud.beside(elbow, 0.2) & ~on_trunk)

    def _name_shoulders(self) -> None:
        """One marker is on top of the joint, whereas one in front and one behind have it between them."""
        partners = {}
        for side, marker in self.shoulders.items():
            across, ahead, height = (np.abs(each - each[marker]) for each in (self.across, self.ahead, self.height))
            partners[side] = (across < 0.08) & (height < 0.07) & (ahead > 0.09) & (self.cloud.length[marker] < 0.24)
        for side, marker in self.shoulders.items():
            if all(each.any() for each in partners.values()):
                self.found[side, "shoulder_centre"] = [marker, int(partners[side].argmax())]
            else:
                self.found[side, "shoulder"] = [marker]

    def _level_with(self, marker: int, end: int) -> np.ndarray:
        """Whether each marker is as far as this one from the other `end` of its bone."""
        length = self.cloud.length[end]
        return (np.abs(length - length[marker]) < 0.045) & (self.cloud.variation[end] < 0.04)

    def _hinge(self, side: int, name: str, marker: int, on_axis: np.ndarray, outwardness: Array) -> None:
        """The marker, with the one across the joint from it if there is one."""
        others = np.flatnonzero(on_axis & self.cloud.beside(marker, 0.15) & (self.cloud.length[marker] > 0.06))
        self.found[side, name] = [marker]
        if len(others):
            other = int(others[self.cloud.variation[marker, others].argmin()])
            inner, outer = sorted((marker, other), key=outwardness.__getitem__)
            self.found |= {(side, name): [outer], (side, f"inner_{name}"): [inner]}

    def _hips(self, pelvis: np.ndarray) -> dict[int, int]:
        """A level, rigid pair across the pelvis, whose other markers then mirror each other."""
        ring = np.flatnonzero(pelvis)[:_MAX_PELVIS_MARKERS]
        if len(ring) < 2:
            raise _NoBodyError
        pairs = np.ix_(ring, ring)
        length = self.cloud.length[pairs]
        differences = np.abs(length[:, None, :, None] - length[None, :, None, :])  # by pair, marker and mirror image
        asymmetry = (differences + differences.swapaxes(0, 1)).min(axis=3).mean(axis=2)
        across, ahead, height = (each[ring, None] - each[ring] for each in (self.across, self.ahead, self.height))
        costs = self.cloud.bone_cost(0.23, 0.07)[pairs] + (height / 0.04) ** 2 + (ahead / 0.15) ** 2
        costs += (asymmetry / 0.015).clip(max=3) ** 2
        first, second = self._cheapest(np.where(across > 0.08, costs, np.inf))
        return {1: int(ring[first]), -1: int(ring[second])}

    def _feet(self) -> dict[int, np.ndarray]:
        low = np.flatnonzero((self.height < _FOOT_HEIGHT) & (self.height >= 0))
        if len(low) < 2:
            raise _NoBodyError
        apart = (self.cloud.length + 8 * self.cloud.variation)[np.ix_(low, low)]
        seeds = np.unravel_index(apart.argmax(), apart.shape)
        is_first = apart[seeds[0]] < apart[seeds[1]]
        if is_first.all() or not is_first.any():
            raise _NoBodyError
        feet = sorted((low[is_first], low[~is_first]), key=lambda foot: self.across[foot].mean())
        return {-1: feet[0], 1: feet[1]}

    def _knee(self, hip: int, foot: np.ndarray, free: np.ndarray) -> int:
        cloud = self.cloud
        # A marker on the pelvis is not at the hip's centre, so its distance to the knee varies.
        thighs = ((cloud.length[hip] - 0.47) / 0.07) ** 2 + (cloud.variation[hip] / 0.06) ** 2
        knees = np.where(free, thighs + ((self.height - _KNEE_HEIGHT) / 0.04) ** 2, np.inf)
        return self._cheapest(knees[:, None] + cloud.bone_cost(0.41, 0.04)[:, foot])[0]

    def _forwardness(self, hip: int, knee: int, foot: np.ndarray) -> float:
        """How far the knee is ahead of the leg's line, and the foot's middle ahead of the ankle."""
        ankle = foot[(self.cloud.length + 3 * self.cloud.variation)[knee, foot].argmin()]
        middle = (self.ahead[foot].min() + self.ahead[foot].max()) / 2
        bend = self.ahead_in_frames[:, knee] - self.ahead_in_frames[:, [hip, ankle]].mean(axis=1)
        return float(quantile(bend, 0.05) + quantile(bend, 0.95) + 2 * (middle - self.ahead[ankle]))

    def _lower_leg(self, side: int, knee: int, foot: np.ndarray, left: int) -> None:
        """Names the knee and the foot's landmarks."""
        length = self.cloud.length
        on_axis = self._level_with(knee, int(foot[self.cloud.variation[knee, foot].argmin()])) & self._abreast(knee)
        self._hinge(side, "knee", knee, on_axis, side * self.across)
        ends = foot[list(np.unravel_index(length[np.ix_(foot, foot)].argmax(), (len(foot), len(foot))))]
        back, toe = sorted(ends.tolist(), key=(left * self.ahead).__getitem__)
        if length[back, toe] < 0.12:  # only the ankle is marked
            self._hinge(side, "ankle", back, self._abreast(back), side * self.across)
            return
        hindfoot = foot[length[back, foot] < 0.6 * length[back, toe]]
        ankle = int(hindfoot[length[knee, hindfoot].argmin()])
        on_axis = self._level_with(ankle, knee) & self._level_with(ankle, back)
        self._hinge(side, "ankle", ankle, on_axis, side * self.across)
        self.found[side, "toe"] = foot[length[back, foot] > 0.75 * length[back, toe]].tolist()
        if back != ankle:
            self.found[side, "heel"] = [back]

    def _abreast(self, marker: int) -> np.ndarray:
        return np.abs(self.across - self.across[marker]) > np.abs(self.ahead - self.ahead[marker])

    def _corners(self, part: str, markers: np.ndarray, left: int) -> bool:
        """Names the front and back markers on each side of the pelvis or head, if it has such a ring."""
        ring = np.flatnonzero(markers)
        if len(ring) < 3 or np.ptp(self.ahead[ring]) < 0.11:
            return False
        across = self.across[ring] - (self.across[ring].max() + self.across[ring].min()) / 2
        found: Landmarks = {}
        for end, sign in (("front", left), ("back", -left)):
            outward = sign * self.ahead[ring]
            in_row = outward > outward.min() + 0.6 * np.ptp(outward)
            sides = {side: in_row & (side * across > 0.02) for side in (1, -1)}
            if all(chosen.any() for chosen in sides.values()):
                for side, chosen in sides.items():
                    found[side, f"{end}_{part}"] = [int(ring[chosen][outward[chosen].argmax()])]
            elif end == "back":
                found[0, "sacrum" if part == "waist" else "head_back"] = [int(ring[outward.argmax()])]
            else:
                return False
        self.found |= found
        return True
