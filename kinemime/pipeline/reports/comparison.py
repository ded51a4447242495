"""Measures how closely one body follows another, limb by limb, regardless of size, position and heading."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import HEADING, SLICES
from kinemime.motion.features import extract_features
from kinemime.motion.metrics import ARM_SEGMENTS, arm_directions_in_torso, arm_lag, resampled, torso_axes
from kinemime.pipeline.formats.readers.reader_table import as_motion

_LEG_BONES = {"thigh": ("hip", "knee"), "shin": ("knee", "ankle")}
LEG_SEGMENTS = tuple(f"{side}_{bone}" for side in SIDES for bone in _LEG_BONES)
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
    hands: dict[str, tuple[Array, Array]]  # each side's wrist from its shoulder, in the torso's frame and arm lengths
    contacts: dict[str, tuple[Array, Array]]  # 1 while touching, for those that either body makes

    @property
    def time(self) -> Array:
        return self.reference.time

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
    time = reference.time
    of_reference = _compared_signals(reference)
    of_follower = {name: resampled(follower.time, values, time) for name, values in _compared_signals(follower).items()}
    both = {
        name: (of_reference[name], of_follower[name])
        for name in of_reference
        if np.isfinite(of_reference[name] + of_follower[name]).any()
    }

    errors = {}
    for limb in (*ARM_SEGMENTS, *(f"{s}_{bone}" for bone in ("hand", *_LEG_BONES) for s in SIDES), "trunk", "head"):
        if limb in both:
            errors[limb] = (_rotation_degrees if limb in ("trunk", "head") else degrees_between)(*both[limb])
    hands = {side: both[f"{side}_wrist"] for side in SIDES if f"{side}_wrist" in both}
    names = [name for group in _CONTACTS.values() for name in group if name in both and np.nanmax(both[name]) > 0.5]
    return Comparison(reference, follower, errors, hands, {name: both[name] for name in names})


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


def _compared_signals(motion: Motion) -> dict[str, Array]:
    features = extract_features(motion).values
    motion = _with_both_shoulders(motion)
    torso = torso_axes(motion)
    cosine = np.cos(features[:, HEADING])
    sine = np.sin(features[:, HEADING])
    values = dict(zip(ARM_SEGMENTS, arm_directions_in_torso(motion).transpose(1, 0, 2), strict=True))
    for side in SIDES:
        hand = motion.path(f"{side}_hand") - motion.path(f"{side}_wrist")
        values[f"{side}_hand"] = np.einsum("fij,fj->fi", torso, unit_rows(hand))
        values[f"{side}_wrist"] = wrist_in_torso(motion, side)
        for bone, (start, end) in _LEG_BONES.items():
            x, y, z = unit_rows(motion.path(f"{side}_{end}") - motion.path(f"{side}_{start}")).T
            values[f"{side}_{bone}"] = np.column_stack([cosine * x + sine * y, cosine * y - sine * x, z])
    for part, names in _CONTACTS.items():
        values |= dict(zip(names, features[:, SLICES[part]].T, strict=True))
    return values | {part: features[:, SLICES[part]] for part in ("trunk", "head")}


def _rotation_degrees(a: Array, b: Array) -> Array:
    """The angle between two paths of rotation vectors."""
    half_a = np.linalg.norm(a, axis=1) / 2
    half_b = np.linalg.norm(b, axis=1) / 2
    sines = (a * b).sum(axis=1) * np.sinc(half_a / np.pi) * np.sinc(half_b / np.pi) / 4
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
