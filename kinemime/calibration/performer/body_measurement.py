"""A performer's bones, neutral pose and range, from some seconds of moving."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.calibration.performer.performer import MOVEMENTS, Performer, Range
from kinemime.calibration.performer.ranges import LEAST_RANGE, movement_angles
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import REST
from kinemime.motion.features import extract_features

LEAST_SECONDS = 3.0
_ENDS = {
    "upper_arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
    "thigh": ("hip", "knee"),
    "shin": ("knee", "ankle"),
}
_TALL = ("trunk", "thigh", "shin")
_LEAST_SHARE = 0.3  # of the frames, in which a part must be seen
_GLITCH = 0.15  # seconds; nothing briefer counts towards a range
_AT_EASE = np.radians(15)  # from the nearest that they came to standing at ease
_STILL = np.radians(30)  # and a second
_LEAST_MOVE = 1.5 * LEAST_RANGE

Samples = dict[str, tuple[Array, Array]]  # each bone's lengths in order of time, and their weights


@dataclass(frozen=True, eq=False)
class PerformerCalibration:
    performer: Performer
    doubts: dict[str, float]  # metres by which each bone differs between parts of the take
    notes: list[str]


def bone_samples(motion: Motion) -> Samples:
    """For a motion whose bones are the performer's own."""

    def pair(name: str) -> Array:
        return np.stack([motion.path(f"{side}_{name}") for side in SIDES], axis=1)

    lines = {bone: pair(end) - pair(start) for bone, (start, end) in _ENDS.items()}
    lines |= {f"{name}s": np.diff(pair(name), axis=1) for name in ("shoulder", "hip")}
    lines["trunk"] = (pair("shoulder") - pair("hip")).mean(axis=1)
    lengths = {bone: np.linalg.norm(line, axis=-1).ravel() for bone, line in lines.items()}
    return {bone: (np.nan_to_num(metres), 1.0 * (metres > 0)) for bone, metres in lengths.items()}


def measure_performer(motion: Motion, samples: Samples, size: float | None, name: object) -> PerformerCalibration:
    """`size` is theirs against a person of 1.75 m, where the samples have no true scale."""
    seconds = motion.confidence.any(axis=1).sum() / motion.fps
    if seconds < LEAST_SECONDS:
        raise InputError(f"{name}: The performer is seen for {seconds:.1f} s. Record about ten seconds of moving.")
    bones = {}
    doubts = {}
    for bone in AVERAGE_BONES:
        lengths, weights = samples[bone]
        if (seen := weights > 0).mean() >= _LEAST_SHARE:
            parts = zip(np.array_split(lengths[seen], 4), np.array_split(weights[seen], 4), strict=True)
            bones[bone] = _median(lengths, weights)
            doubts[bone] = float(np.std([_median(*part) for part in parts if len(part[0])]))
    if "upper_arm" not in bones or "forearm" not in bones:
        raise InputError(
            f"{name}: The arms are seldom seen. Step back until shoulders, elbows and wrists stay in view."
        )
    tall = _TALL if set(_TALL) <= set(bones) else tuple(bones)
    scale = size * sum(AVERAGE_BONES[bone] for bone in tall) / sum(bones[bone] for bone in tall) if size else 1.0
    if odd := [bone for bone, metres in bones.items() if not 0.2 < scale * metres / AVERAGE_BONES[bone] < 1.9]:
        raise InputError(
            f"{name}: Its {odd[0]} measures {scale * bones[odd[0]]:.2f} m, as no person's does. Check the file."
        )
    degrees = _ranges(motion)
    if not any(span.most - span.least > np.degrees(_LEAST_MOVE) for span in degrees.values()):
        raise InputError(
            f"{name}: The performer hardly moves. Raise the arms, bend the elbows and turn, as far as is easy."
        )
    notes = []
    if unseen := [bone for bone in AVERAGE_BONES if bone not in bones]:
        notes.append(f"Not seen, and so taken in proportion: {', '.join(unseen)}.")
    if still := [
        m for m in MOVEMENTS if m not in degrees or degrees[m].most - degrees[m].least < np.degrees(LEAST_RANGE)
    ]:
        notes.append(f"Not shown, and so never stretched: {', '.join(still)}.")
    performer = Performer(bones={bone: round(scale * metres, 4) for bone, metres in bones.items()}, degrees=degrees)
    return PerformerCalibration(performer, {bone: scale * doubt for bone, doubt in doubts.items()}, notes)


def _median(values: Array, weights: Array) -> float:
    order = values.argsort()
    return float(values[order][weights[order].cumsum().searchsorted(weights.sum() / 2)])


def _ranges(motion: Motion) -> dict[str, Range]:
    """Neutral is where they held still, about as near to standing at ease as they came."""
    angles = movement_angles(extract_features(motion, contacts=False).values)
    shown = np.isfinite(angles).mean(axis=0) >= _LEAST_SHARE
    smooth = np.empty((len(motion), shown.sum()))
    for column, own in zip(smooth.T, angles[:, shown].T, strict=True):
        seen = np.isfinite(own)
        steady = median_filter(own[seen], 2 * round(_GLITCH * motion.fps / 2) + 1, mode="nearest")
        column[:] = np.interp(motion.time, motion.time[seen], steady)
    away = np.linalg.norm(smooth - movement_angles(REST[None])[0, shown], axis=1)
    speed = np.linalg.norm(np.gradient(smooth, motion.time, axis=0), axis=1)
    weights = np.exp(-(((away - away.min()) / _AT_EASE) ** 2)) / (1 + (speed / _STILL) ** 2)
    names = [name for name, is_shown in zip(MOVEMENTS, shown, strict=True) if is_shown]
    ranges = {}
    for name, column in zip(names, np.degrees(smooth).clip(-180, 180).round(1).T, strict=True):
        ranges[name] = Range(least=column.min(), neutral=_median(column, weights), most=column.max())
    return ranges
