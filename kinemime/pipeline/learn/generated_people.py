"""Generated people, who differ in how they make a movement, and the error of the tracker that sees them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.channels import CHANNELS, FLOOR_CONTACTS, REST, TRUNK
from kinemime.motion.features import Features, extract_features
from kinemime.motion.mannequin import UPPER_ARM, mannequin_motion
from kinemime.primitives.codebook.windows import RATE

# How far people differ in each kind of part: a standard deviation, in radians or leg lengths.
_PART_DEVIATIONS = {"arm": 0.15, "hand": 0.25, "trunk": 0.035, "head": 0.06, "leg": 0.025, "root": 0.005}
_VARIED = CHANNELS[:FLOOR_CONTACTS]
_DEVIATIONS = np.array([_PART_DEVIATIONS.get(name.split(".")[0].split("_")[-1], 0.0) for name in _VARIED])
_OWN_SHARE = 0.3  # how much one person's showings differ, as a share of how much people do
_DEPTH_ERROR = np.array([2.0, 1.0, 1.0])  # a camera in front sees depth least well
_ARMS = np.array(["_arm." in name for name in CHANNELS])
_MOST_LIFT = 0.2  # radians that the line of the shoulders turns, when an elbow moves by the upper arm's length
_LOWER_BODY = ("knee", "ankle", "foot", "heel")


def with_style(movement: Features, random: np.random.Generator, amount: float = 1.0) -> Features:
    """The movement as another person makes it: at their own pace and size, and along their own path."""
    pace = np.exp(amount * (random.normal(0, 0.18) + 0.25 * _drift(random, len(movement.time), (), 0.4)))
    clock = np.cumsum(np.diff(movement.time, prepend=movement.time[0]) / pace)
    time = np.arange(0, clock[-1], 1 / RATE)
    values = make_interp_spline(clock, movement.values, k=1)(time)
    trend = gaussian_filter1d(values, 0.25 * RATE, axis=0, mode="nearest")
    detail = (values - trend) * np.exp(amount * random.normal(0, 0.25))
    excursion = (trend - REST) * np.exp(amount * random.normal(0, 0.08))
    # A limb that moves strays more than one that hangs.
    count = len(_VARIED)
    activity = np.clip(np.abs(excursion) + values.std(axis=0), 0.3, 1.0)[:, :count]
    habit = random.normal(0, 0.7, count)
    stray = activity * (random.normal(0, 1, count) + _drift(random, len(time), (count,), 0.25))
    styled = REST + excursion + detail
    styled[:, :count] += amount * _DEVIATIONS * (habit + stray)
    return Features(time, styled)


def with_trunk_following(movement: Features, random: np.random.Generator) -> Features:
    """A raised arm lifts its shoulder, and one that reaches brings it forward."""
    values = movement.values.copy()
    body = mannequin_motion(movement.time, np.where(_ARMS, values, REST))
    left, right = (body.path(f"{side}_elbow") - body.path(f"{side}_shoulder") for side in SIDES)
    ahead, _, above = ((left - right) / UPPER_ARM).T
    values[:, TRUNK] += random.uniform(0, _MOST_LIFT) * above
    values[:, TRUNK + 2] -= random.uniform(0, _MOST_LIFT) * ahead
    return Features(movement.time, values)


def shown_again(movement: Features, random: np.random.Generator, amount: float = 1.0) -> Features:
    """The movement as the same person makes it another time."""
    return with_style(movement, random, _OWN_SHARE * amount * np.exp(random.normal(0, 0.3)))


@dataclass(frozen=True)
class TrackerError:
    deviation: float  # of a joint's position, in metres
    sees_legs: bool

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "TrackerError":
        """Anything from motion capture to a poor camera."""
        return cls(float(np.exp(random.uniform(np.log(0.002), np.log(0.016)))), bool(random.random() < 0.65))

    def applied_to(self, movement: Features, random: np.random.Generator) -> Features:
        """The features of a body whose joints jitter and drift, the hands the most."""
        motion = mannequin_motion(movement.time, movement.values)
        shape = motion.positions.shape
        gains = np.array([1.0 if joint.endswith(("elbow", "wrist", "hand")) else 0.4 for joint in motion.joints])
        errors = 0.6 * random.normal(0, 1, shape) + _drift(random, shape[0], shape[1:], 0.12)
        positions = motion.positions + self.deviation * gains[:, None] * _DEPTH_ERROR * errors
        seen = [self.sees_legs or not joint.endswith(_LOWER_BODY) for joint in motion.joints]
        tracked = replace(motion, positions=positions, confidence=motion.confidence * seen)
        return extract_features(tracked, contacts=False)


def _drift(random: np.random.Generator, frames: int, shape: tuple[int, ...], seconds: float) -> Array:
    """(frames, *shape) noise of about unit variance, which changes over so many seconds."""
    spacing = 2.5 * seconds * RATE
    knots = random.normal(0, 1.15, (int(frames / spacing) + 3, *shape))
    before, share = np.divmod(np.arange(frames) / spacing + random.random(), 1)
    share = (share * share * (3 - 2 * share)).reshape(-1, *[1] * len(shape))
    return (1 - share) * knots[before.astype(int)] + share * knots[before.astype(int) + 1]
