"""Gestures that someone might teach, made up from stretches of real motion capture."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, HEADING, REST, ROOT, SLICES, mirrored
from kinemime.motion.features import Features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import resampled
from kinemime.primitives.codebook.windows import RATE

_RIGHT_ARM = np.array([name.startswith(("right_arm", "right_hand")) for name in CHANNELS])
_LEFT_ARM = np.array([name.startswith(("left_arm", "left_hand")) for name in CHANNELS])
_LONGEST = 3.0  # seconds, of a stretch
_FAVOURITE_POSES = 3
_REST = 0.3  # seconds before and after a gesture


class GestureGenerator:
    """Most gestures raise an arm in front of the body, do something there and lower it, so they are much alike."""

    def __init__(self, takes: Sequence[Features], random: np.random.Generator) -> None:
        """`takes` are at `RATE`."""
        self._random = random
        recorded = [np.where(np.isnan(take.values), REST, take.values) for take in takes]
        self._takes = [
            each for values in recorded for each in (values, mirrored(values)) if len(each) > _LONGEST * RATE
        ]
        frames = np.concatenate(self._takes)[::5]
        body = mannequin_motion(np.arange(len(frames), dtype=np.float64), np.where(_RIGHT_ARM, frames, REST))
        forward, _, up = (body.path("right_wrist") - body.path("right_shoulder")).T
        self._raised = frames[(forward > 0.1) & (up > -0.2)]

    def repertoire(self) -> Iterator[Features]:
        """Endless gestures of one group of people, who raise their arms to a few favourite poses."""
        poses = self._random.choice(self._raised, _FAVOURITE_POSES)
        while True:
            yield self._gesture(self._random.choice(poses))

    def undeliberate(self) -> Features:
        """A stretch of a take, as it comes."""
        values = self._stretch(self._random.uniform(1.0, _LONGEST))
        return Features(np.arange(len(values)) / RATE, values)

    def _gesture(self, pose: Array) -> Features:
        kind = self._random.choice(["right arm", "left arm", "arms", "body"], p=[0.55, 0.05, 0.22, 0.18])
        if kind == "body":
            return self._from_rest(self._stretch(self._random.uniform(1.0, _LONGEST)))
        right = np.where(_RIGHT_ARM, pose + self._stroke(), REST)
        left = mirrored(right)
        return self._from_rest({"right arm": right, "left arm": left, "arms": np.where(_LEFT_ARM, left, right)}[kind])

    def _stretch(self, seconds: float) -> Array:
        """A stretch of a take, on the spot."""
        take = self._takes[self._random.integers(len(self._takes))]
        frames = round(seconds * RATE)
        values = take[self._random.integers(len(take) - frames) :][:frames].copy()
        values[:, ROOT : ROOT + 2] = 0.0
        values[:, HEADING] = 0.0
        for hand in ("left_hand", "right_hand"):
            values[:, SLICES[hand].stop - 1] = 0.0
        return values

    def _stroke(self) -> Array:
        """A real stroke of the right arm, about its mean. One in four goes to and fro."""
        random = self._random
        rhythmic = random.random() < 0.25
        stroke = self._stretch(random.uniform(0.25, 0.5) if rhythmic else random.uniform(0.5, 1.6))
        stroke -= stroke.mean(axis=0)
        size = np.sqrt(stroke[:, SLICES["right_arm"]].var(axis=0).sum())
        stroke *= min(random.uniform(0.2, 0.8) / (size + 1e-6), 6.0)
        if rhythmic:
            phase = np.arange(2 * len(stroke) * random.integers(2, 5)) * np.pi / len(stroke)
            stroke = resampled(np.linspace(-1, 1, len(stroke)), 0.7 * stroke, -np.cos(phase))
        return stroke

    def _from_rest(self, values: Array) -> Features:
        lead = round(RATE * (_REST + self._random.uniform(0.5, 0.8)))
        padded = np.pad(values, ((lead, lead), (0, 0)), mode="edge")
        time = np.arange(len(padded)) / RATE
        share = np.clip((np.minimum(time, time[-1] - time) - _REST) / (lead / RATE - _REST + 0.1), 0, 1)
        eased = REST + (share * share * (3 - 2 * share))[:, None] * (padded - REST)
        # Some are recorded without the way there, or without the way back.
        ends = self._random.random()
        kept = eased[lead if ends < 0.1 and len(values) > RATE else 0 : -lead if ends < 0.2 else None]
        return Features(time[: len(kept)], kept)
