"""Measures how closely one body follows another, limb by limb, regardless of size, position and heading."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import HEADING, SLICES
from kinemime.motion.contacts import hand_contacts
from kinemime.motion.features import extract_features
from kinemime.motion.metrics import ARM_SEGMENTS, arm_directions_in_torso, arm_lag, resampled, torso_axes
from kinemime.pipeline.formats.readers.reader_table import as_motion

_LEG_BONES = {"thigh": ("hip", "knee"), "shin": ("knee", "ankle")}
LEG_SEGMENTS = tuple(f"{side}_{bone}" for side in SIDES for bone in _LEG_BONES)
_ARM_BONES = {"upper_arm": ("shoulder", "elbow"), "forearm": ("elbow", "wrist")}
# The joints at the ends of each limb that is compared by its direction. The legs come last.
_BONES = {
    f"{side}_{bone}": (f"{side}_{start}", f"{side}_{end}")
    for bones in (_ARM_BONES, {"hand": ("wrist", "hand")}, _LEG_BONES)
    for side in SIDES
    for bone, (start, end) in bones.items()
}
_TURNED_PARTS = ("trunk", "head")
_SAME_TIME = 2e-4  # seconds: a score's times are rounded
_CONTACTS = {
    "foot_contacts": ("left_foot_planted", "right_foot_planted"),
    "hand_contacts": (
        "hands_together",
        "left_hand_on_head",
        "right_hand_on_head",
        "left_hand_on_hip",
        "right_hand_on_hip",
    ),
}
_SHOULDER_SPAN = np.array([0, 0.37, 0])
_MIN_ARM_MOVEMENT = 0.03  # radians that arms must move by, for a lag to mean anything
_LAG_SECONDS = 60.0  # of the take, which is plenty to find its lag


@dataclass(frozen=True, eq=False)
class Comparison:
    """Measures at the reference's times. A pair is (reference, follower), and NaN means unseen in one or both."""

    reference: Motion
    follower: Motion
    errors: dict[str, Array]  # degrees, for the limbs that both bodies have
    features: Array  # the reference's (frames, channels)
    has_planted_feet: bool = True  # whether the follower's feet bear it

    @property
    def time(self) -> Array:
        return self.reference.time

    @cached_property
    def hands(self) -> dict[str, tuple[Array, Array]]:
        """Each side's wrist from its shoulder, in the torso's frame and in arm lengths."""
        hands = {}
        for side in SIDES:
            wanted = wrist_in_torso(self.reference, side)
            made = _at(self.follower, wrist_in_torso(self.follower, side), self.time)
            if np.isfinite(wanted + made).any():
                hands[side] = wanted, made
        return hands

    @cached_property
    def contacts(self) -> dict[str, tuple[Array, Array]]:
        """1 while touching, for the contacts that either body makes."""
        features = extract_features(self.follower).values
        contacts = {}
        for part in list(_CONTACTS)[not self.has_planted_feet :]:
            made = _at(self.follower, features[:, SLICES[part]], self.time)
            for name, *pair in zip(_CONTACTS[part], self.features[:, SLICES[part]].T, made.T, strict=True):
                if np.isfinite(pair[0] + pair[1]).any() and np.nanmax(pair) > 0.5:
                    contacts[name] = pair[0], pair[1]
        return contacts

    def missed_hand_contacts(self) -> dict[str, NDArray[np.bool_]]:
        """The frames in which the reference makes each contact of its hands, and the follower does not."""
        is_wanted = self.features[:, SLICES["hand_contacts"]] > 0.5
        if not is_wanted.any():
            return {}
        is_missed = is_wanted & (_at(self.follower, hand_contacts(self.follower), self.time) < 0.5)
        return dict(zip(_CONTACTS["hand_contacts"], is_missed.T, strict=True))

    @cached_property
    def lag(self) -> float | None:
        """Seconds by which the follower is behind. Finding it takes longer than all the other measures."""
        return _lag(_with_both_shoulders(self.reference), _with_both_shoulders(self.follower))

    @property
    def arm_error_without_lag(self) -> float | None:
        wanted, made = (arm_directions_in_torso(_with_both_shoulders(each)) for each in (self.reference, self.follower))
        return mean_seen(degrees_between(wanted, resampled(self.follower.time, made, self.time + (self.lag or 0.0))))

    @property
    def leg_error(self) -> float | None:
        return mean_seen(np.array([errors for limb, errors in self.errors.items() if limb in LEG_SEGMENTS]))

    @property
    def arm_error(self) -> float | None:
        return mean_seen(np.array([errors for limb, errors in self.errors.items() if limb in ARM_SEGMENTS]))

    def facts(self) -> dict:
        limbs = {
            limb: {
                "mean": mean_seen(errors),
                "p95": float(np.nanpercentile(errors, 95)),
                "max": float(np.nanmax(errors)),
            }
            for limb, errors in self.errors.items()
        }
        return {
            "arm_error_degrees": self.arm_error,
            "leg_error_degrees": self.leg_error,
            "lag_seconds": self.lag,
            "arm_error_without_lag_degrees": self.arm_error_without_lag,
            "limb_error_degrees": limbs,
            "hand_distance_arm_lengths": {
                side: mean_seen(np.linalg.norm(a - b, axis=1)) for side, (a, b) in self.hands.items()
            },
            "contacts_kept": {name: mean_seen(b[a > 0.5]) for name, (a, b) in self.contacts.items()},
        }


def compare_motions(reference: Motion | Path | str, follower: Motion | Path | str) -> Comparison:
    """Compares two motions or motion files whose times are on one clock, at the reference's frames."""
    reference = as_motion(reference)
    follower = as_motion(follower)
    features = extract_features(reference).values
    wanted = _compared_signals(reference, features)
    made = _at(follower, _compared_signals(follower, extract_features(follower, contacts=False).values), reference.time)
    bones = len(_BONES)
    degrees = np.hstack(
        [degrees_between(wanted[:, :bones], made[:, :bones]), _rotation_degrees(wanted[:, bones:], made[:, bones:])]
    )
    named = zip((*_BONES, *_TURNED_PARTS), np.ascontiguousarray(degrees.T), strict=True)
    return Comparison(reference, follower, {limb: each for limb, each in named if not np.isnan(each).all()}, features)


def degrees_from_standing(motion: Motion) -> Array:
    """(frames,): the largest angle of a thigh or shin from straight down, NaN where none is seen."""
    bones = [motion.path(f"{side}_{b}") - motion.path(f"{side}_{a}") for side in SIDES for a, b in _LEG_BONES.values()]
    return np.fmax.reduce(degrees_between(np.array(bones), np.array([0.0, 0.0, -1.0])))


def wrist_in_torso(motion: Motion, side: str) -> Array:
    """The wrist's (frames, 3) position from its shoulder, in the torso frame and in arm lengths."""
    motion = _with_both_shoulders(motion)
    shoulder, elbow, wrist = (motion.path(f"{side}_{joint}") for joint in ("shoulder", "elbow", "wrist"))
    length = np.linalg.norm(elbow - shoulder, axis=1) + np.linalg.norm(wrist - elbow, axis=1)
    return np.einsum("fij,fj->fi", torso_axes(motion), wrist - shoulder) / np.where(length > 0, length, np.nan)[:, None]


def _with_both_shoulders(motion: Motion) -> Motion:
    """An arm that was recorded alone is taken to be on an upright body facing +x, as its features are."""
    left = motion.path("left_shoulder")
    right = motion.path("right_shoulder")
    if np.isnan(left).all() == np.isnan(right).all():
        return motion
    shoulders = {
        "left_shoulder": np.fmax(left, right + _SHOULDER_SPAN),
        "right_shoulder": np.fmax(right, left - _SHOULDER_SPAN),
    }
    return Motion.of(motion.time, {joint: motion.path(joint) for joint in motion.joints} | shoulders)


def _compared_signals(motion: Motion, features: Array) -> Array:
    """(frames, limbs, 3): a vector along each of `_BONES`, and the rotation vector of each of `_TURNED_PARTS`."""
    motion = _with_both_shoulders(motion)
    paths = {joint: motion.path(joint) for joint in {joint for ends in _BONES.values() for joint in ends}}
    bones = unit_rows(np.stack([paths[end] - paths[start] for start, end in _BONES.values()], axis=1))
    arms = bones[:, : -len(LEG_SEGMENTS)] @ torso_axes(motion).swapaxes(1, 2)
    legs = bones[:, -len(LEG_SEGMENTS) :]
    level = (legs[..., 0] + 1j * legs[..., 1]) * np.exp(-1j * features[:, HEADING, None])
    legs[..., 0] = level.real
    legs[..., 1] = level.imag
    return np.concatenate([arms, legs, *(features[:, None, SLICES[part]] for part in _TURNED_PARTS)], axis=1)


def _at(motion: Motion, values: Array, time: Array) -> Array:
    """A motion's (frames, ...) values at other times."""
    is_same = len(time) == len(motion) and np.abs(time - motion.time).max() < _SAME_TIME
    return values if is_same else resampled(motion.time, values, time)


def _rotation_degrees(a: Array, b: Array) -> Array:
    """The angles between (..., 3) rotation vectors."""
    half_a, half_b = (np.sqrt(np.einsum("...i,...i", each, each)) / 2 + 1e-12 for each in (a, b))
    sines = np.einsum("...i,...i", a, b) * np.sin(half_a) * np.sin(half_b) / (4 * half_a * half_b)
    return np.degrees(2 * np.arccos(np.minimum(np.abs(np.cos(half_a) * np.cos(half_b) + sines), 1)))


def _lag(reference: Motion, follower: Motion) -> float | None:
    seen = np.isfinite(arm_directions_in_torso(reference)).any(axis=(1, 2)) & (reference.time >= follower.time[0])
    start = reference.time[seen.argmax()]
    step = max(round(reference.fps / 30), 1)
    part = reference.between(start, start + _LAG_SECONDS)
    around = follower.between(start - 1, start + _LAG_SECONDS + 1)
    part = replace(part, time=part.time[::step], positions=part.positions[::step], confidence=part.confidence[::step])
    arms = arm_directions_in_torso(part)
    moves = (np.fmax.reduce(arms) - np.fmin.reduce(arms) > _MIN_ARM_MOVEMENT).any()
    lag = arm_lag(part, around) if moves and len(around) else math.nan
    return None if math.isnan(lag) else lag


def mean_seen(values: Array) -> float | None:
    """The mean of the values that are not NaN, or None if there are none."""
    return float(np.nanmean(values)) if np.isfinite(values).any() else None
