"""From the measures of a take to a plain verdict, with the seconds to look at."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import SIDES
from kinemime.pipeline.reports.comparison import Comparison
from kinemime.pipeline.reports.gait_frames import is_hanging, is_walking
from kinemime.robots.audit import Audit

Level = Literal["unsafe", "look", "clean"]
LEVELS: tuple[Level, ...] = ("unsafe", "look", "clean")  # worst first

# The thresholds of a finding.
LIMB_DEGREES = 15.0
HAND_DEGREES = 30.0
_WALKING_TRUNK_DEGREES = 25.0
_WALKING_HEAD_DEGREES = 75.0
_SWINGING_ARM_DEGREES = 50.0
_OUT_OF_STEP_DEGREES = 80.0
_HIGH_HIPS = 0.08  # leg lengths
_STANDING_DEGREES = 30.0  # how far from straight down the thighs and shins of a person who stands in place go
BEYOND_LIMIT_DEGREES = 0.1
SPEED_SHARE = 1.01
PENETRATION = 0.005  # metres
SLIDE_SPEED = 0.02  # m/s
_SLIDE_DISTANCE = 0.02  # metres
FOOT_GAP = 0.01  # metres
_MIN_DURATION = 0.2  # seconds; a shorter error is ignored
_MIN_MISSED = 0.4  # seconds
_MIN_UNSEEN = 0.5  # seconds
_MAX_LISTED = 100  # findings
_MERGE_GAP = 0.3  # seconds; errors closer than this are one finding
_COMBINED_BY: dict[str, Callable[[list[float]], float]] = {"frames": sum, "max": max}
# Limbs that go wrong together, and so share a finding.
_GROUPS = (
    *((f"{side}_upper_arm", f"{side}_forearm", f"{side}_hand") for side in SIDES),
    *((f"{side}_thigh", f"{side}_shin") for side in SIDES),
    ("trunk", "head"),
)


@dataclass(frozen=True)
class Finding:
    """One problem, from `start` to `end` in seconds."""

    start: float
    end: float
    level: Level
    text: str
    weight: float  # how far past its threshold it goes, times how long


@dataclass(frozen=True)
class Verdict:
    """What is kept of an assessment. A measure is a count of `frames_...`, a `max_...`, or else a mean."""

    level: Level
    headline: str
    findings: list[Finding]  # worst first
    measures: dict[str, float | None]

    def facts(self) -> dict[str, Any]:
        """As JSON holds it, less the measures."""
        worst = self.findings[:_MAX_LISTED]
        listed = [{"start": f.start, "end": f.end, "level": f.level, "text": f.text} for f in worst]
        return {"level": self.level, "verdict": self.headline, "findings": listed}


def worst_verdict(verdicts: Sequence[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: LEVELS.index(verdict.level))


def joined(verdicts: Sequence[Verdict]) -> Verdict:
    """The verdict on a take, from those on its pieces of equal length."""
    measures: dict[str, float | None] = {}
    for name in verdicts[0].measures:
        values = [value for verdict in verdicts if (value := verdict.measures.get(name)) is not None]
        combine = _COMBINED_BY.get(name.partition("_")[0], fmean)
        measures[name] = combine(values) if values else None
    worst = worst_verdict(verdicts)
    findings = dict.fromkeys(finding for each in verdicts for finding in each.findings)  # every piece tells of a fall
    return Verdict(worst.level, worst.headline, worst_first(list(findings)), measures)


def format_interval(start: float, end: float) -> str:
    return f"{start:.1f} s" if end - start < 0.1 else f"{start:.1f}–{end:.1f} s"


def format_finding(finding: dict[str, Any]) -> str:
    """One of the findings of `Verdict.facts`, with its seconds."""
    return f"{format_interval(finding['start'], finding['end'])}: {finding['text']}"


def limb_threshold(limb: str) -> float:
    return HAND_DEGREES if limb.endswith("hand") else LIMB_DEGREES


def display_name(name: str) -> str:
    return name.replace("_", " ").capitalize()


def limb_findings(comparison: Comparison, thresholds: dict[str, Array]) -> Iterator[Finding]:
    """`thresholds` holds (frames,) degrees for the limbs that are not held to their `limb_threshold` throughout."""
    time = comparison.time
    errors = comparison.errors
    for group in _GROUPS:
        ratios = {limb: errors[limb] / thresholds.get(limb, limb_threshold(limb)) for limb in group if limb in errors}
        for interval in intervals(time, np.fmax.reduce([np.zeros_like(time), *ratios.values()]) > 1, _MIN_DURATION):
            peaks = {limb: peak for limb, ratio in ratios.items() if (peak := np.fmax.reduce(ratio[interval])) > 1}
            limbs = ", ".join(
                f"{display_name(limb).lower()} {np.fmax.reduce(errors[limb][interval]):.0f}°" for limb in peaks
            )
            yield finding_over(time[interval], "look", f"Off at worst: {limbs}.", max(peaks.values()))
    for name, is_missed in comparison.missed_hand_contacts().items():
        for interval in intervals(time, is_missed, _MIN_MISSED):
            yield finding_over(time[interval], "look", f"Contact missed: {display_name(name).lower()}.", 1.1)


def walking_thresholds(comparison: Comparison, steps_by_itself: NDArray[np.bool_]) -> dict[str, Array]:
    """For `limb_findings`. A robot that walks need not swing its arms or turn its head as the performer does.

    Nor need it keep in step, in the frames in which its balance controller chooses the steps.
    """
    walks = is_walking(comparison.time, comparison.features)
    loose = {"trunk": (walks, _WALKING_TRUNK_DEGREES), "head": (walks, _WALKING_HEAD_DEGREES)}
    for index, side in enumerate(SIDES):
        swings = walks & is_hanging(comparison.features, index)
        loose |= {f"{side}_{bone}": (swings, _SWINGING_ARM_DEGREES) for bone in ("upper_arm", "forearm", "hand")}
        loose |= {f"{side}_{bone}": (walks & steps_by_itself, _OUT_OF_STEP_DEGREES) for bone in ("thigh", "shin")}
    return {limb: np.where(frames, degrees, limb_threshold(limb)) for limb, (frames, degrees) in loose.items()}


def lying_findings(time: Array, excess: Array, leg_length: float) -> Iterator[Finding]:
    """`excess` is the leg lengths by which the robot's hips are higher than the performer's, where those lie or sit."""
    text = "The robot's body is too thick to lie or sit as low as the performer: its hips are {:.0f} cm higher."
    centimetres = 100 * leg_length
    return _findings_above(time, centimetres * excess, centimetres * _HIGH_HIPS, "look", text.format, _MIN_UNSEEN)


def unseen_findings(time: Array, part: str, is_unseen: NDArray[np.bool_]) -> Iterator[Finding]:
    for interval in intervals(time, is_unseen, _MIN_UNSEEN):
        yield finding_over(time[interval], "look", f"{display_name(part)} is not seen.", 1.1)


def rigid_part_findings(time: Array, legs_from_standing: Array | None, trunk_error: Array | None) -> Iterator[Finding]:
    """One finding for the legs and one for the trunk, if the robot lacks them and the performer uses them. Degrees."""
    for degrees, threshold, text in (
        (legs_from_standing, _STANDING_DEGREES, "The legs are not followed: the robot has none that move."),
        (trunk_error, LIMB_DEGREES, "The trunk is not followed: the robot cannot move its own."),
    ):
        if degrees is not None and (spans := intervals(time, degrees > threshold, _MIN_DURATION)):
            yield finding_over(time[spans[0].start : spans[-1].stop], "look", text, np.nanmax(degrees) / threshold)


def limit_findings(audit: Audit, joint_names: tuple[str, ...]) -> Iterator[Finding]:
    degrees = np.degrees(audit.beyond_limit)
    for joint in np.flatnonzero(((degrees > BEYOND_LIMIT_DEGREES) | (audit.speed_share > SPEED_SHARE)).any(axis=0)):
        beyond = degrees[:, joint]
        ratio = audit.speed_share[:, joint]
        name = joint_names[joint].replace("{", "{{").replace("}", "}}")
        yield from _findings_above(
            audit.time, beyond, BEYOND_LIMIT_DEGREES, "unsafe", f"{name} is {{:.1f}}° past its range.".format
        )
        yield from _findings_above(
            audit.time, ratio, SPEED_SHARE, "unsafe", f"{name} reaches {{:.0%}} of its speed limit.".format
        )
    text = "The robot is {:.0f} mm inside itself."
    yield from _findings_above(audit.time, 1000 * audit.penetration, 1000 * PENETRATION, "unsafe", text.format)


def foot_findings(time: Array, side: str, slide: Array, height: Array, planted: Array) -> Iterator[Finding]:
    """`slide` (m/s), `height` (m) and `planted` are as `Assessment.feet` gives them."""
    foot = f"{display_name(side)} foot"
    millimetres = 1000 * height
    steps = np.nan_to_num(slide) * np.diff(time, prepend=time[0])
    for interval in intervals(time, slide > SLIDE_SPEED, 0):
        if (distance := steps[interval].sum()) > _SLIDE_DISTANCE:
            yield finding_over(
                time[interval], "look", f"{foot} slides {100 * distance:.0f} cm.", distance / _SLIDE_DISTANCE
            )
    yield from _findings_above(
        time, millimetres * planted, 1000 * FOOT_GAP, "look", f"{foot} floats {{:.0f}} mm.".format
    )
    yield from _findings_above(
        time, -millimetres, 1000 * FOOT_GAP, "look", f"{foot} is {{:.0f}} mm under the floor.".format
    )


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (LEVELS.index(finding.level), -finding.weight))


def _findings_above(
    time: Array,
    values: Array,
    threshold: float,
    level: Level,
    text: Callable[[float], str],
    min_duration: float = _MIN_DURATION,
) -> Iterator[Finding]:
    """A finding for each interval above the threshold. What is unsafe counts however brief it is."""
    for interval in intervals(time, values > threshold, 0 if level == "unsafe" else min_duration):
        peak = float(np.nanmax(values[interval]))
        yield finding_over(time[interval], level, text(peak), peak / threshold)


def finding_over(time: Array, level: Level, text: str, ratio: float) -> Finding:
    """A finding that spans these times, whose measure peaks at `ratio` times its threshold."""
    return Finding(float(time[0]), float(time[-1]), level, text, float((ratio - 1) * (np.ptp(time) + 0.01)))


def intervals(time: Array, flags: NDArray[np.bool_], min_duration: float) -> list[slice]:
    """The runs of flagged frames that last `min_duration` seconds or half the take, with near ones merged."""
    spans: list[slice] = []
    for first, last in runs(flags):
        if time[last] - time[first] >= min(min_duration, (time[-1] - time[0]) / 2):
            joins = spans and time[first] - time[spans[-1].stop - 1] < _MERGE_GAP
            spans.append(slice(spans.pop().start if joins else first, last + 1))
    return spans
