"""Measures a performer's bone lengths, neutral pose and range of motion from a few seconds of movement."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.calibration.performer.performer import MOVEMENTS, Performer, Range
from kinemime.calibration.performer.ranges import MIN_RANGE, movement_angles
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import REST
from kinemime.motion.features import extract_features

MIN_SECONDS = 3.0
_BONE_ENDS = {
    "upper_arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
    "thigh": ("hip", "knee"),
    "shin": ("knee", "ankle"),
}
_HEIGHT_BONES = ("trunk", "thigh", "shin")
_MIN_SEEN_SHARE = 0.3  # of the frames, in which a part must be seen
_GLITCH_SECONDS = 0.15  # nothing briefer counts towards a range
_NEUTRAL_DISTANCE = np.radians(15)  # from the pose that came nearest to the rest pose
_NEUTRAL_SPEED = np.radians(30)  # per second
_MIN_MOVEMENT = 1.5 * MIN_RANGE

BoneSamples = dict[str, tuple[Array, Array]]  # each bone's lengths in metres over time, and their weights


@dataclass(frozen=True, eq=False)
class PerformerCalibration:
    performer: Performer
    length_stds: dict[str, float]  # metres by which each bone differs between parts of the take
    notes: list[str]


def bone_samples(motion: Motion) -> BoneSamples:
    """The bone lengths in each frame, for a motion that has the performer's true proportions."""

    def pair(name: str) -> Array:
        return np.stack([motion.path(f"{side}_{name}") for side in SIDES], axis=1)

    vectors = {bone: pair(end) - pair(start) for bone, (start, end) in _BONE_ENDS.items()}
    vectors |= {f"{name}s": np.diff(pair(name), axis=1) for name in ("shoulder", "hip")}
    vectors["trunk"] = (pair("shoulder") - pair("hip")).mean(axis=1)
    lengths = {bone: np.linalg.norm(vector, axis=-1).ravel() for bone, vector in vectors.items()}
    return {bone: (np.nan_to_num(metres), (metres > 0).astype(np.float64)) for bone, metres in lengths.items()}


def measure_performer(motion: Motion, samples: BoneSamples, size: float | None, name: object) -> PerformerCalibration:
    """Measure the performer. Raises InputError, naming `name`, if the motion shows too little.

    `size` is the performer's relative to 1.75 m, for samples that have no true scale.
    """
    seconds = motion.confidence.any(axis=1).sum() / motion.fps
    if seconds < MIN_SECONDS:
        raise InputError(f"{name}: The performer is seen for {seconds:.1f} s. Record about ten seconds of moving.")
    bones = {}
    length_stds = {}
    for bone in AVERAGE_BONES:
        lengths, weights = samples[bone]
        seen = weights > 0
        if seen.mean() >= _MIN_SEEN_SHARE:
            parts = zip(np.array_split(lengths[seen], 4), np.array_split(weights[seen], 4), strict=True)
            bones[bone] = _weighted_median(lengths, weights)
            length_stds[bone] = float(np.std([_weighted_median(*part) for part in parts if len(part[0])]))
    if "upper_arm" not in bones or "forearm" not in bones:
        raise InputError(
            f"{name}: The arms are seldom seen. Step back until shoulders, elbows and wrists stay in view."
        )
    scale_bones = _HEIGHT_BONES if set(_HEIGHT_BONES) <= set(bones) else tuple(bones)
    scale = (
        size * sum(AVERAGE_BONES[bone] for bone in scale_bones) / sum(bones[bone] for bone in scale_bones)
        if size
        else 1.0
    )
    implausible = [bone for bone, metres in bones.items() if not 0.2 < scale * metres / AVERAGE_BONES[bone] < 1.9]
    if implausible:
        bone = implausible[0]
        raise InputError(
            f"{name}: Its {bone} measures {scale * bones[bone]:.2f} m, as no person's does. Check the file."
        )
    degrees = _ranges(motion)
    if not any(span.most - span.least > np.degrees(_MIN_MOVEMENT) for span in degrees.values()):
        raise InputError(
            f"{name}: The performer hardly moves. Raise the arms, bend the elbows and turn, as far as is easy."
        )
    notes = []
    if unseen := [bone for bone in AVERAGE_BONES if bone not in bones]:
        notes.append(f"Not seen, and so taken in proportion: {', '.join(unseen)}.")
    shown = [name for name, span in degrees.items() if span.most - span.least >= np.degrees(MIN_RANGE)]
    if still := [name for name in MOVEMENTS if name not in shown]:
        notes.append(f"Not shown, and so never stretched: {', '.join(still)}.")
    performer = Performer(bones={bone: round(scale * metres, 4) for bone, metres in bones.items()}, degrees=degrees)
    return PerformerCalibration(performer, {bone: scale * std for bone, std in length_stds.items()}, notes)


def _weighted_median(values: Array, weights: Array) -> float:
    order = values.argsort()
    return float(values[order][weights[order].cumsum().searchsorted(weights.sum() / 2)])


def _ranges(motion: Motion) -> dict[str, Range]:
    """Each movement's extremes after a median filter. Neutral is where the performer was still and nearest to rest."""
    angles = movement_angles(extract_features(motion, contacts=False).values)
    shown = np.isfinite(angles).mean(axis=0) >= _MIN_SEEN_SHARE
    smooth = np.empty((len(motion), shown.sum()))
    for column, raw in zip(smooth.T, angles[:, shown].T, strict=True):
        seen = np.isfinite(raw)
        filtered = median_filter(raw[seen], 2 * round(_GLITCH_SECONDS * motion.fps / 2) + 1, mode="nearest")
        column[:] = np.interp(motion.time, motion.time[seen], filtered)
    distance_from_rest = np.linalg.norm(smooth - movement_angles(REST[None])[0, shown], axis=1)
    speed = np.linalg.norm(np.gradient(smooth, motion.time, axis=0), axis=1)
    weights = np.exp(-(((distance_from_rest - distance_from_rest.min()) / _NEUTRAL_DISTANCE) ** 2)) / (
        1 + (speed / _NEUTRAL_SPEED) ** 2
    )
    names = [name for name, is_shown in zip(MOVEMENTS, shown, strict=True) if is_shown]
    ranges = {}
    for name, column in zip(names, np.degrees(smooth).clip(-180, 180).round(1).T, strict=True):
        ranges[name] = Range(least=column.min(), neutral=_weighted_median(column, weights), most=column.max())
    return ranges
