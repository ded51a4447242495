"""Repairs common faults of recordings: short gaps, leaps, corrupt positions, and a calibration pose before the take."""

from collections import Counter
from dataclasses import replace

import numpy as np

from kinemime.common.errors import listed
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import MAIN_JOINTS, Motion
from kinemime.motion.leaps import find_leaps, leaps_note

MAX_FILLED_GAP = 0.25  # seconds
_FILLED_CONFIDENCE = 0.5
_CALIBRATION_FRAMES = 3
_MAX_DISTANCE = 1e5  # m
_MAX_COORDINATE = 1e7  # m


def fill_short_gaps(time: Array, path: Array) -> Indices:
    """Fill the short gaps of a (frames, 3) path in place, by cubic Hermite interpolation. Returns the filled frames."""
    known = np.isfinite(path[:, 0] + path[:, 1] + path[:, 2])
    seen = np.flatnonzero(known)
    missing = np.flatnonzero(~known)
    if not len(missing):
        return missing
    following = np.searchsorted(seen, missing)
    inside = (following > 0) & (following < len(seen))
    missing = missing[inside]
    following = following[inside]
    short = time[seen[following] - 1] - time[seen[following - 1]] <= MAX_FILLED_GAP + 1e-6
    missing = missing[short]
    following = following[short]
    # Slopes are taken over a few frames, or noise would be amplified across the gap.
    earlier, before, after, later = (seen[np.clip(following + step, 0, len(seen) - 1)] for step in (-3, -1, 0, 2))
    span = (time[after] - time[before])[:, None]
    step = path[after] - path[before]

    def bend(a: Indices, b: Indices) -> Array:
        seconds = (time[b] - time[a])[:, None]
        return np.where(seconds > 0, (path[b] - path[a]) * span / np.maximum(seconds, 1e-9) - step, 0.0)

    s = (time[missing] - time[before])[:, None] / span
    path[missing] = path[before] + s * step + s * (1 - s) * ((1 - s) * bend(earlier, before) - s * bend(after, later))
    return missing


def without_leaps(motion: Motion) -> Motion:
    """The motion itself, or a copy with a note, in which each point's brief leaps are interpolated across."""
    if not (leaps := list(find_leaps(motion.time, motion.positions))):
        return motion
    motion = replace(motion, positions=motion.positions.copy(), confidence=motion.confidence.copy())
    return replace(motion, notes=(*motion.notes, _bridge(motion, leaps)))


def _bridge(motion: Motion, leaps: list[tuple[int, slice]]) -> str:
    """Interpolates across the leaps in place, and returns a note."""
    for column, frames in leaps:
        motion.positions[frames, column] = np.nan
    for column in {column for column, _ in leaps}:
        path = motion.positions[:, column].copy()
        fill_short_gaps(motion.time, path)
        for frames in (frames for each, frames in leaps if each == column):
            motion.positions[frames, column] = path[frames]
            motion.confidence[frames, column] = _FILLED_CONFIDENCE * np.isfinite(path[frames, 0])
    return leaps_note(Counter(motion.joints[column] for column, _ in leaps))


def repair_recording(motion: Motion) -> Motion:
    """Repair the motion's arrays in place, and return it with notes on what was done."""
    notes = []
    filled = 0
    unseen = []
    if outliers := _drop_outliers(motion):
        notes.append(f"Took {outliers} positions that are over {_MAX_DISTANCE / 1000:g} km from the rest as unseen.")
    if leaps := list(find_leaps(motion.time, motion.positions)):
        notes.append(_bridge(motion, leaps))
    for column in np.flatnonzero((motion.confidence == 0).any(axis=0)):
        frames = fill_short_gaps(motion.time, motion.positions[:, column])
        motion.confidence[frames, column] = _FILLED_CONFIDENCE
        filled += len(frames)
        share = np.mean(motion.confidence[:, column] == 0)
        if share and motion.joints[column] in MAIN_JOINTS:
            unseen.append(f"{motion.joints[column]} ({max(share, 0.01):.0%})")
    if filled:
        notes.append(f"Filled {filled} missing positions in gaps of up to {MAX_FILLED_GAP} s.")
    if unseen:
        notes.append(f"Unseen for part of the take: {listed(unseen, 6)}.")
    if count := _calibration_frames(motion):
        first, second = motion.positions[count : count + 2]
        steps = (motion.time[:count] - motion.time[count]) / (motion.time[count + 1] - motion.time[count])
        motion.positions[:count] = first + steps[:, None, None] * np.nan_to_num(second - first)
        motion.confidence[:count] = motion.confidence[count]
        notes.append("The take starts with a calibration pose, which was replaced by the movement that follows it.")
    return replace(motion, notes=(*motion.notes, *notes))


def _drop_outliers(motion: Motion) -> int:
    """Mark positions that only a corrupt number could give as unseen, and count them."""
    positions = motion.positions
    if not max(np.fmax.reduce(positions, None), -np.fmin.reduce(positions, None)) > _MAX_DISTANCE / 2:
        return 0
    possible = positions[np.abs(positions).max(axis=2) < _MAX_COORDINATE]
    middle = np.median(possible, axis=0) if len(possible) else np.zeros(3)
    outliers = (np.abs(positions - middle) > _MAX_DISTANCE).any(axis=2)
    positions[outliers] = np.nan
    motion.confidence[outliers] = 0.0
    return int(outliers.sum())


def _calibration_frames(motion: Motion) -> int:
    """How many frames come before a jump, near the start, that no body could make."""
    count = _CALIBRATION_FRAMES + 8
    if len(motion) < count:
        return 0
    moves = np.nan_to_num(np.linalg.norm(np.diff(motion.positions[:count], axis=0), axis=2))
    steps = np.sort(moves, axis=1)[:, -2:].mean(axis=1)
    jumps = steps[:_CALIBRATION_FRAMES] > max(0.08, 5 * steps[_CALIBRATION_FRAMES:].max())
    return int(np.flatnonzero(jumps)[-1]) + 1 if jumps.any() else 0
