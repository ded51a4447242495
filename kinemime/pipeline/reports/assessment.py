"""The assessment of one body following another: errors, limit checks, findings and a verdict."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.reports import verdict
from kinemime.pipeline.reports.comparison import Comparison, compare_motions, mean_seen
from kinemime.pipeline.reports.verdict import Finding, Level
from kinemime.robots.audit import Audit, audit
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot import Robot

_MAX_LISTED = 100  # findings
_FLAT_SOLE_TILT = np.radians(5)


@dataclass(frozen=True, eq=False)
class Assessment:
    """The follower is any Motion, or a robot's, which is checked against the robot's limits too."""

    reference: Motion
    follower: Motion | tuple[Robot, RobotMotion]

    @cached_property
    def comparison(self) -> Comparison:
        if isinstance(self.follower, Motion):
            return compare_motions(self.reference, self.follower)
        robot, motion = self.follower
        whole = compare_motions(self.reference, body_motion(robot, motion))
        # Parts that the robot cannot move are left out.
        anatomy = robot.anatomy
        movable: dict[str, object] = {"head": anatomy.neck_joints, "trunk": anatomy.trunk_joints or anatomy.floating}
        movable |= {
            f"{side}_hand": arm.end_joints if arm else () for side, arm in zip(SIDES, anatomy.arms, strict=True)
        }
        errors = {limb: errors for limb, errors in whole.errors.items() if movable.get(limb, True)}
        contacts = {name: pair for name, pair in whole.contacts.items() if anatomy.floating or "foot" not in name}
        return replace(whole, errors=errors, contacts=contacts)

    @cached_property
    def audit(self) -> Audit | None:
        return None if isinstance(self.follower, Motion) else audit(*self.follower)

    @cached_property
    def feet(self) -> dict[str, tuple[Array, Array, Array]]:
        """For each foot of a floating-base robot: its slide in m/s (NaN unless flat), height in m, and 1 if planted."""
        if self.audit is None or not self.audit.sole_height.size:
            return {}
        feet = {}
        for foot, side in enumerate(SIDES):
            if pair := self.comparison.contacts.get(f"{side}_foot_planted"):
                planted = np.interp(self.audit.time, self.comparison.time, np.nan_to_num(pair[0])) > 0.99
                # The middle of a sole that rolls on its heel or toes moves without sliding.
                flat = planted & (self.audit.sole_tilt[:, foot] < _FLAT_SOLE_TILT)
                slide = np.where(flat & np.roll(flat, 1), self.audit.sole_speed[:, foot], np.nan)
                feet[side] = slide, self.audit.sole_height[:, foot], planted.astype(np.float64)
        return feet

    @cached_property
    def findings(self) -> list[Finding]:
        """Worst first."""
        found = list(verdict.limb_findings(self.comparison))
        if self.audit and not isinstance(self.follower, Motion):
            found += verdict.limit_findings(self.audit, self.follower[0].joint_names)
            for side, measures in self.feet.items():
                found += verdict.foot_findings(self.audit.time, side, *measures)
        if self.fell_at is not None:
            found.append(Finding(self.fell_at, self.fell_at, "unsafe", "The robot falls.", np.inf))
        return verdict.worst_first(found)

    @property
    def fell_at(self) -> float | None:
        return None if isinstance(self.follower, Motion) else self.follower[1].fell_at

    @property
    def level(self) -> Level:
        if self.findings:
            return self.findings[0].level
        return "clean" if self.comparison.errors else "look"

    @property
    def headline(self) -> str:
        if self.fell_at is not None:
            return f"The robot falls at {self.fell_at:.1f} s."
        if self.level == "unsafe":
            return "Do not run this on a robot as it is."
        if not self.comparison.errors:
            return "No limb is seen in both at the same time."
        if not self.findings:
            return "Clean: it follows closely throughout." if self.audit else "Alike throughout."
        time = self.comparison.time
        marked = np.zeros(len(time), bool)
        for finding in self.findings:
            marked[np.searchsorted(time, finding.start) : np.searchsorted(time, finding.end, "right")] = True
        if marked.mean() > 0.5:
            return (
                "It keeps within the robot's limits, but is off for most of the take."
                if self.audit
                else "They differ for most of the take."
            )
        moments = "one moment" if len(self.findings) == 1 else "some moments"
        return f"It follows, with {moments} to look at." if self.audit else f"Alike, but for {moments}."

    def facts(self) -> dict[str, Any]:
        """The assessment as JSON holds it."""
        listed = [
            {"start": f.start, "end": f.end, "level": f.level, "text": f.text} for f in self.findings[:_MAX_LISTED]
        ]
        facts = {"level": self.level, "verdict": self.headline, **self.comparison.facts(), "findings": listed}
        if self.audit:
            facts["frames_past_limit"] = _frames(np.degrees(self.audit.beyond_limit) > verdict.BEYOND_LIMIT_DEGREES)
            facts["frames_too_fast"] = _frames(self.audit.speed_share > verdict.SPEED_SHARE)
            facts["frames_self_penetrating"] = _frames(self.audit.penetration[:, None] > verdict.PENETRATION)
            facts["foot_slide_metres_per_second"] = mean_seen(np.array([slide for slide, _, _ in self.feet.values()]))
        return facts


def _frames(flags: np.ndarray) -> int:
    return int(flags.any(axis=1).sum())
