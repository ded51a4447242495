"""Stiffness calibration: from a table or a tracked movement to a person's arm stiffness over time."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from kinemime.calibration.stiffness.arm import Arm, stiffness_magnitude
from kinemime.calibration.stiffness.arm_recording import ArmRecording, tracked_arm
from kinemime.calibration.stiffness.estimate import Estimate, estimate
from kinemime.calibration.stiffness.stiffness_file import ArmStiffness, Side, Stiffness
from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import SIDES, Motion
from kinemime.pipeline.formats.readers.arm_table import arm_header, read_arm
from kinemime.pipeline.formats.readers.reader_table import check_readable, load

_MIN_DETERMINED = 0.1  # of a recording in which the arm is perturbed
_ADVICE = "Have the arm shaken or tapped in several directions while the person holds it or moves it slowly."


@dataclass(frozen=True, eq=False)
class MeasuredArm:
    side: Side
    arm: Arm
    estimate: Estimate

    @property
    def name(self) -> str:
        return "The arm" if self.side == "both" else f"The {self.side} arm"

    @property
    def verdict(self) -> str:
        found = self.estimate
        if not found.determined.any():
            return f"{self.name}: this free movement cannot tell stiffness from what the person meant to do."
        sizes = stiffness_magnitude(found.stiffness[found.determined])
        facts = self.facts
        return (
            f"{self.name}: stiffness from {sizes.min():.1f} to {sizes.max():.1f} N·m/rad, ±{facts['uncertainty']:.0%}. "
            f"It is determined for {found.determined.mean():.0%} of the recording."
        )

    @property
    def facts(self) -> dict[str, Any]:
        """Medians, over the time for which it is determined if there is any."""
        found = self.estimate
        rows = found.determined if found.determined.any() else slice(None)
        names = "stiffness", "viscosity", "stiffness_deviation", "viscosity_deviation"
        medians = {name: np.median(getattr(found, name)[rows], axis=0).round(3).tolist() for name in names}
        deviation = np.linalg.norm(found.stiffness_deviation[rows], axis=(1, 2))
        size = np.linalg.norm(found.stiffness[rows], axis=(1, 2))
        return {
            "side": self.side,
            "determined": round(float(found.determined.mean()), 3),
            **medians,
            "uncertainty": round(float(np.median(deviation / (size + 1e-9))), 3),
            "explained": round(found.explained, 4),
            "noise_shapes": np.round(found.shapes, 1).tolist(),
        }


@dataclass(frozen=True, eq=False)
class StiffnessCalibration:
    arms: list[MeasuredArm]
    notes: list[str]

    @property
    def stiffness(self) -> Stiffness:
        arms = [ArmStiffness.from_estimate(each.side, each.estimate) for each in self.arms]
        return Stiffness(format="kinemime-stiffness", version=1, arms=arms)


def calibrate_stiffness(
    source: Path | str,
    *,
    side: str = "both",
    arm: Arm | None = None,
    fps: float | None = None,
    progress: Progress = no_progress,
) -> StiffnessCalibration:
    """Estimate arm stiffness from a table of angles with torques or forces, or from a motion file or a video.

    `arm` gives the body mass and, for a table, the links' lengths. `fps` is the sampling rate of a file without times.
    """
    path = Path(source)
    arm = arm or Arm()
    notes: list[str] = []
    arms = []
    if side not in get_args(Side):
        raise UnknownNameError("side", side, get_args(Side))
    if fps is not None and not 1 <= fps <= 1e5:
        raise InputError(f"{path}: Its rate cannot be {fps:g} samples a second.")
    if path.suffix.lower() not in (".tsv", ".txt") or not path.is_file():
        check_readable(path)
    header = arm_header(path) if path.suffix.lower() in (".csv", ".tsv", ".txt") else None
    if not header and replace(arm, body_mass=Arm().body_mass) != Arm():
        raise InputError(f"{path}: It shows the arm's own lengths. Leave out the lengths in `arm=`.")
    given = header or _load_motion(path, fps, progress)
    failures = []
    for each in cast(tuple[Side], (side,) if header or side != "both" else SIDES):
        try:
            if isinstance(given, Motion):
                recording = tracked_arm(given, each, arm.body_mass)
            else:
                recording = read_arm(path, given, arm, fps, notes)
            arms.append(MeasuredArm(each, recording.arm, _estimate_either_sign(recording, notes)))
        except InputError as error:
            failures.append(str(error) if header else f"{each.capitalize()} arm: {error}")
    if not arms:
        raise InputError(f"{path}: {failures[0]}")
    if not all(each.estimate.determined.any() for each in arms):
        notes.append(f"Where stiffness is not determined, the robot keeps its default one. {_ADVICE}")
    return StiffnessCalibration(arms, [*notes, *failures])


def _load_motion(path: Path, fps: float | None, progress: Progress) -> Motion:
    try:
        return load(path, fps=fps, progress=progress)
    except InputError as error:
        if path.suffix.lower() != ".csv":
            raise
        raise InputError(
            f"{error} Or, for a table of angles, name the columns time, shoulder and elbow, "
            "with shoulder_torque and elbow_torque or force_x and force_y."
        ) from None


def _estimate_either_sign(recording: ArmRecording, notes: list[str]) -> Estimate:
    """An arm is passive, so a torque of the wrong kind or sign shows itself. The other readings are then tried."""
    found = estimate(recording)
    if not found.perturbed or found.determined.mean() >= _MIN_DETERMINED:
        return found
    others = {}
    if recording.muscle is not None:
        others["torques are taken with the other sign"] = replace(recording, muscle=-recording.muscle)
        others["torques are taken as applied to the arm"] = replace(recording, muscle=None, applied=recording.muscle)
    if recording.applied is not None:
        others["forces are taken as the arm's on the handle"] = replace(recording, applied=-recording.applied)
    tried = {reading: estimate(other) for reading, other in others.items()}
    fitting = {reading: each for reading, each in tried.items() if each.perturbed and each.determined.mean() > 0.5}
    if fitting:
        best = max(each.explained for each in fitting.values())
        reading = next(reading for reading, each in fitting.items() if each.explained > best - 0.02)
        notes.append(f"Its {reading}, since otherwise they would not be a damped spring's.")
        return fitting[reading]
    raise InputError(
        f"Its angles and torques do not determine a stiffness. Check that they are on one clock. {_ADVICE}"
    )
