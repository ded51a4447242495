"""Cuts movement that is no single repeated exercise into steps, such as those of a dance.

The speed minima cut it into strokes. Strokes that repeat one another, on either side of the body, make one step. So do
those that leave a posture and come back to it. Those that are left join their neighbours where the body slows least.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.common.spans import runs
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.windows import RATE, Floats
from kinemime.primitives.learned.examples import LEAST_EXCURSION

# Lengths of time are in frames at `RATE`, and speeds in postures' units a second.
_MINIMA_APART = 4
_SHORTEST_LAG = 6
_LONGEST_LAG = 45
_LONGEST_REPEAT = 180  # a longer one is found in parts, which then get one name
SHORTEST_STEP = 17
_SHORT_STEP = 30  # a shorter one needs a pause that is twice as clear
_LONGEST_STEP = 150  # unless it repeats
_LONGEST_EXCURSION = 105  # without its holds and repeats
_SHORTEST_STILLNESS = 45
_SLOW = 0.7  # a slower movement has little direction
_STILL = 0.35
_USUAL = 0.5  # a squared distance from the usual posture that matters little
_ALIKE = 0.4  # the cosine between two velocities above which they count towards a repeat
_REPEAT_COST = 1.3  # in frames of perfect likeness
_CLEAR_PAUSE = 0.42  # the speed at a cut, as a share of the geometric mean of the peaks beside it
_CLOSED = 0.33  # how far from its start an excursion may end, as a share of how far it goes
_BLOCK = 32  # rows that are multiplied at once


@dataclass
class _Step:
    first: int
    last: int
    is_whole: bool  # it is a repeat, an excursion or a stillness, and not just a stroke

    @property
    def frames(self) -> int:
        return self.last - self.first


class Strokes:
    """A recording's speed, and its minima."""

    def __init__(self, postures: Floats) -> None:
        """`postures` are a `Recording`'s."""
        self.postures = postures[0]
        last = postures.shape[1] - 1
        before, after = (np.arange(last + 1) + np.array([[-2], [2]])).clip(0, last)
        seconds = (np.maximum(after - before, 1) / RATE).astype(np.float32)
        self.velocity = postures.take(after, axis=1)
        self.velocity -= postures.take(before, axis=1)
        self.velocity /= seconds[:, None]
        self.speed = np.sqrt(np.einsum("fc,fc->f", self.velocity[0], self.velocity[0]))
        nearby = np.arange(len(self.speed))[:, None] + np.arange(-_MINIMA_APART, _MINIMA_APART + 1)
        self.minima = np.flatnonzero(self.speed.take(nearby, mode="clip").argmin(axis=1) == _MINIMA_APART)
        self._is_resting = np.zeros(len(self.speed), np.bool_)
        for first, last in runs(self.speed < _STILL):
            if last - first >= _SHORTEST_STILLNESS:
                # A slow movement next to it is left out: its ends are hardly faster than the jitter within.
                speed = self.speed[first : last + 1]
                begin, end = first + np.flatnonzero(speed <= 3 * np.sort(speed)[len(speed) // 4] + _STILL / 4)[[0, -1]]
                self._is_resting[begin : end + 1] = end - begin >= _SHORTEST_STILLNESS and self.is_still(begin, end)

    def slowest_near(self, frame: int, reach: int) -> int:
        """The speed minimum within `reach` frames that is best for a cut, or else the frame itself."""
        near = self.minima[slice(*self.minima.searchsorted((frame - reach, frame + reach + 1)))]
        return int(near[((self.speed[near] + _STILL) * (reach + abs(near - frame))).argmin()]) if len(near) else frame

    def exact_frames(self, frames: list[int]) -> Array:
        """Where between the frames each speed minimum lies, so that cuts do not depend on when a file starts."""
        before, at, after = np.square(self.speed.take(np.add.outer((-1, 0, 1), frames).astype(int), mode="clip"))
        is_minimum = at < np.minimum(before, after)
        return frames + is_minimum * (before - after) / np.maximum(2 * (before + after - 2 * at), 1e-12)

    def neutral_near(self, frame: int, reach: int) -> int:
        """As `slowest_near`, but sooner where the body is in its usual posture: a kick is slow at its height too."""
        near = self.minima[slice(*self.minima.searchsorted((frame - reach, frame + reach + 1)))]
        usual = self.postures[max(frame - 3 * reach, 0) : frame + 3 * reach].mean(axis=0)
        away = np.square(self.postures[near] - usual).sum(axis=1)
        costs = (self.speed[near] + _STILL) * (reach + abs(near - frame)) * (away + _USUAL)
        return int(near[costs.argmin()]) if len(near) else frame

    def is_still(self, first: int, last: int) -> bool:
        """Whether the posture's root-mean-square distance from its mean is less than any movement makes it."""
        offsets = self.postures[first : last + 1] - self.postures[first]
        mean = np.einsum("fc->c", offsets) / len(offsets)
        return bool(np.vdot(offsets, offsets) / len(offsets) - mean @ mean < LEAST_EXCURSION**2)

    def is_excursion(self, first: int, last: int) -> bool:
        """Whether the body leaves a posture in which it paused, and is back in it at the end."""
        offsets = self.postures[first : last + 1] - self.postures[first]
        squares = np.einsum("fc,fc->f", offsets, offsets)
        return bool(
            max(squares[-1] / _CLOSED**2, (2 * LEAST_EXCURSION) ** 2) < squares.max()
            and self.speed[first] <= _CLEAR_PAUSE * self.speed[first : last + 1].max()
        )

    def without_still_ends(self, first: int, last: int) -> tuple[int, int]:
        """The span without a stillness at either end that is long enough to be a step."""
        moving = first + np.flatnonzero(~self._is_resting[first : last + 1])
        return (int(moving[0]), int(moving[-1])) if len(moving) > 1 else (first, last)

    def travel(self, first: int, last: int) -> float:
        """The length of the posture's path."""
        return float(self.speed[first:last].sum()) / RATE

    def spread_along(self, first: int, last: int, shares: Array) -> Integers:
        """The frames by which these shares of the span's movement have been made."""
        travel = np.cumsum(self.speed[first : last + 1] + _STILL / 4, dtype=np.float64)
        return first + travel.searchsorted(shares * travel[-1])

    def step_cuts(self, first: int, last: int) -> list[int]:
        """The frames at which steps begin, between these two."""
        if first == last:
            return []
        inner = self.minima[slice(*self.minima.searchsorted((first + _MINIMA_APART, last - _MINIMA_APART)))]
        steps = self._repeats(np.concatenate([[first], inner, [last]]))
        steps = self._with_excursions_joined(self._with_stillness(steps))
        return [step.first for step in self._with_leftovers_joined(steps)]

    def _repeats(self, cuts: Integers) -> list[_Step]:
        """The runs of strokes that repeat one another, and each other stroke by itself."""
        frames = slice(cuts[0], cuts[-1] + 1)
        count = cuts[-1] + 1 - cuts[0]
        directions = np.zeros((2, count + _LONGEST_LAG, self.velocity.shape[2]), np.float32)
        directions[:, :count] = self.velocity[:, frames] / np.hypot(self.speed[frames], _SLOW)[:, None]
        origins = np.empty(len(cuts), np.int64)
        _best_repeats(_banded_products(directions[0, :count], directions), cuts - cuts[0], origins)
        steps = []
        end = len(cuts) - 1
        while end:
            steps.append(_Step(int(cuts[origins[end]]), int(cuts[end]), origins[end] < end - 1))
            end = origins[end]
        return steps[::-1]

    def _with_stillness(self, steps: list[_Step]) -> list[_Step]:
        """A long stillness is a step of its own. It takes the frames of whatever was found in it."""
        first = steps[0].first
        last = steps[-1].last
        rests = [(first + begin, first + end) for begin, end in runs(self._is_resting[first : last + 1]) if end > begin]
        if not rests:
            return steps
        starts = [step.first for step in steps]
        is_whole = {step.first: step.is_whole for step in steps if not self._is_resting[step.first]}
        is_whole |= {end: steps[bisect_right(starts, end) - 1].is_whole for _, end in rests if end < last}
        is_whole |= {first: steps[0].is_whole} | {begin: True for begin, _ in rests}
        return [_Step(begin, end, is_whole[begin]) for begin, end in pairwise([*sorted(is_whole), last])]

    def _with_excursions_joined(self, steps: list[_Step]) -> list[_Step]:
        joined = []
        index = 0
        while index < len(steps):
            end = self._end_of_excursion(steps, index)
            joined.append(steps[index] if end == index else _Step(steps[index].first, steps[end].last, True))
            index = end + 1
        return joined

    def _end_of_excursion(self, steps: list[_Step], start: int) -> int:
        """The step in which the body is back where it was before step `start`, if it soon is. Or else `start`."""
        if steps[start].is_whole or self.is_still(steps[start].first, steps[start].last):
            return start
        frames = 0
        wholes = 0
        for index in range(start, len(steps)):
            step = steps[index]
            wholes += step.is_whole
            frames += 0 if step.is_whole else step.frames
            if frames > _LONGEST_EXCURSION or wholes > 1:
                break
            if self.is_excursion(steps[start].first, step.last):
                return index
        return start

    def _with_leftovers_joined(self, steps: list[_Step]) -> list[_Step]:
        """Takes out cuts beside strokes that are too short, or that the body hardly pauses at, least clear first."""
        cuts = np.array([*(step.first for step in steps), steps[-1].last])
        peaks = np.maximum.reduceat(self.speed[cuts[0] : cuts[-1] + 1], cuts[:-1] - cuts[0])
        shares = (self.speed[cuts[1:-1]] / np.sqrt(peaks[:-1] * peaks[1:] + 1e-12)).tolist()
        starting = {step.first: step for step in steps}
        ending = {step.last: step for step in steps}
        order = sorted(zip(shares, cuts[1:-1].tolist(), strict=True), reverse=True)
        # Leftovers join one another first, and only then a step that is whole.
        for may_join_whole in (False, True):
            for share, cut in order:
                if cut not in starting:
                    continue
                pair = ending[cut], starting[cut]
                loose = [step for step in pair if not step.is_whole or step.frames < SHORTEST_STEP]
                if len(loose) < 2 and not may_join_whole:
                    continue
                shortest = min(step.frames for step in pair)
                is_unclear = (
                    len(loose) == 2
                    and share > _CLEAR_PAUSE / (2 if shortest < _SHORT_STEP else 1)
                    and pair[1].last - pair[0].first <= _LONGEST_STEP
                )
                if is_unclear or any(map(self._is_slight, loose)):
                    both = _Step(pair[0].first, pair[1].last, len(loose) < 2)
                    del ending[cut], starting[cut]
                    starting[both.first] = ending[both.last] = both
        return sorted(starting.values(), key=lambda step: step.first)

    def _is_slight(self, step: _Step) -> bool:
        return step.frames < SHORTEST_STEP or self.is_still(step.first, step.last)


def _banded_products(rows: Floats, others: Floats) -> Floats:
    """(2, rows, band): each row's dot products with (2, rows + band - 1, columns) `others`, from its index on."""
    band = others.shape[1] - len(rows) + 1
    out = np.empty((2, len(rows), band), np.float32)
    for first in range(0, len(rows), _BLOCK):
        own = rows[first : first + _BLOCK]
        block = own @ others[:, first : first + len(own) + band - 1].transpose(0, 2, 1)
        image, row, column = block.strides
        out[:, first : first + _BLOCK] = np.ndarray(
            (2, len(own), band), np.float32, block, strides=(image, row + column, column)
        )
    return out


@kernel
def _best_repeats(products: Floats, cuts: Integers, origins: Integers) -> None:
    """For each cut, the one at which its step begins in the best grouping up to there.

    `products` is (2, frames, lags): each frame's direction times that of a later one, or of its mirror image.
    """
    frames = products.shape[1]
    gains = np.zeros((frames + 1, 2, _LONGEST_LAG + 1), np.float32)
    for frame in range(frames):
        # A long stroke is like itself a moment later, so only what returns after a change counts.
        unchanged = products[0, frame, 0]
        for lag in range(1, min(_LONGEST_LAG + 1, frames - frame)):
            unchanged = max(min(unchanged, products[0, frame, lag]), np.float32(0))
            expected = unchanged + _ALIKE * (products[0, frame, 0] + products[0, frame + lag, 0]) / 2
            for image in range(2):
                gains[frame + 1, image, lag] = gains[frame, image, lag] + products[image, frame, lag] - expected
    best = np.zeros(len(cuts))
    for end in range(1, len(cuts)):
        best[end] = best[end - 1]
        origins[end] = end - 1
        for start in range(end - 2, -1, -1):
            length = cuts[end] - cuts[start]
            if length > _LONGEST_REPEAT:
                break
            most = -math.inf
            for lag in range(_SHORTEST_LAG, min(_LONGEST_LAG, length * 3 // 5) + 1):
                # Sides that take turns more than once go on to the next step, unless the whole turn repeats too.
                for image in range(2 if length < 3 * lag else 1):
                    most = max(most, gains[cuts[end] - lag, image, lag] - gains[cuts[start], image, lag])
            if best[start] + most - _REPEAT_COST > best[end]:
                best[end] = best[start] + most - _REPEAT_COST
                origins[end] = start
