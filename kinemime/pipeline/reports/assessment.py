"""The assessment of one body following another: errors, limit checks, findings and a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import CHANNELS, FOOT_CONTACTS, ROOT
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.reports import verdict
from kinemime.pipeline.reports.comparison import Comparison, compare_motions, degrees_from_standing, mean_seen
from kinemime.pipeline.reports.gait_frames import is_travelling
from kinemime.pipeline.reports.physics_findings import physics_findings
from kinemime.pipeline.reports.verdict import Finding, Level, Verdict
from kinemime.primitives.score.score import Score
from kinemime.robots.audit import Audit, audit
from kinemime.robots.embodiment import body_motion
from kinemime.robots.feasibility.check import Feasibility, check_feasibility
from kinemime.robots.robot import Robot

_SEGMENTS_OF_PART = {
    **{f"{side}_arm": (f"{side}_upper_arm", f"{side}_forearm") for side in SIDES},
    **{f"{side}_leg": (f"{side}_thigh", f"{side}_shin") for side in SIDES},
    "trunk": ("trunk",),
}
_TRUNK_CONTACTS = [CHANNELS.index(f"floor_contacts.{part}") for part in ("seat", "back")]
_SAME_TIME = 1e-3  # seconds
_ANKLE_HEIGHT = 0.08  # a person's, in leg lengths
_LANDING_SECONDS = 0.03  # at each end of a contact. A plan is solved for frames that are about so far apart.
_TOUCHING = 0.002  # metres
_FLAT_SOLE_TILT = np.radians(5)


@dataclass(frozen=True, eq=False)
class Assessment:
    """The follower is any Motion, or a robot's, which is checked against the robot's limits too."""

    reference: Motion
    follower: Motion | tuple[Robot, RobotMotion]
    score: Score | None = None  # if the reference only acts this out. A part with no cue then rests, and is not missed
    is_measured: bool = False  # the robot made this motion under physics, which shows that it can
    steps_by_itself: bool = False  # a balance controller chose its steps
    # (robot's frames, 2): where its score lifts a foot. A join's step on the spot is too low to be seen as one
    lifted_feet: NDArray[np.bool_] | None = None

    @cached_property
    def _every_part(self) -> Comparison:
        if isinstance(self.follower, Motion):
            return compare_motions(self.reference, self.follower)
        robot, motion = self.follower
        # Only the frames on either side of the reference's are interpolated between.
        time = self.reference.time
        after = np.searchsorted(motion.time, time - _SAME_TIME)
        before = np.searchsorted(motion.time, time + _SAME_TIME) - 1
        needed = np.unique(np.concatenate([[0], before, after, [len(motion)]]).clip(0, len(motion) - 1))
        return compare_motions(self.reference, body_motion(robot, motion.rows(needed)))

    @cached_property
    def comparison(self) -> Comparison:
        whole = self._every_part
        if isinstance(self.follower, Motion):
            return whole
        robot = self.follower[0]
        # Parts that the robot cannot move are left out.
        anatomy = robot.anatomy
        movable: dict[str, object] = {"head": anatomy.neck_joints, "trunk": anatomy.trunk_joints or anatomy.floating}
        movable |= {
            f"{side}_hand": arm.end_joints if arm else () for side, arm in zip(SIDES, anatomy.arms, strict=True)
        }
        errors = {limb: errors for limb, errors in whole.errors.items() if movable.get(limb, True)}
        return replace(whole, errors=errors, has_planted_feet=anatomy.floating)

    @cached_property
    def audit(self) -> Audit | None:
        return None if isinstance(self.follower, Motion) else audit(*self.follower)

    @cached_property
    def feasibility(self) -> Feasibility | None:
        return None if isinstance(self.follower, Motion) or self.is_measured else check_feasibility(*self.follower)

    @cached_property
    def feet(self) -> dict[str, tuple[Array, Array, Array]]:
        """For each foot of a floating-base robot: its slide in m/s (NaN unless flat), height in m, and 1 if planted."""
        if self.audit is None or not self.audit.sole_height.size:
            return {}
        feet = {}
        for foot, side in enumerate(SIDES):
            is_wanted = self.comparison.features[:, FOOT_CONTACTS + foot] > 0.5
            if self.comparison.has_planted_feet and (is_wanted.any() or self.is_measured):
                if self.is_measured:  # it need not step when the performer does
                    planted = np.abs(self.audit.sole_height[:, foot]) < _TOUCHING
                else:
                    around = self.audit.time + np.array([[-_LANDING_SECONDS], [0.0], [_LANDING_SECONDS]])
                    planted = np.interp(around, self.comparison.time, is_wanted).min(axis=0) > 0.99
                    if self.lifted_feet is not None:
                        planted &= ~self.lifted_feet[:, foot]
                # The middle of a sole that rolls on its heel or toes moves without sliding.
                flat = planted & (self.audit.sole_tilt[:, foot] < _FLAT_SOLE_TILT)
                slide = np.where(flat & np.roll(flat, 1), self.audit.sole_speed[:, foot], np.nan)
                feet[side] = slide, self.audit.sole_height[:, foot], planted.astype(np.float64)
        return feet

    @cached_property
    def findings(self) -> list[Finding]:
        """Worst first."""
        found = list(verdict.limb_findings(self.comparison, self._thresholds()))
        for part, is_unseen in self._unseen():
            found += verdict.unseen_findings(self.comparison.time, part, is_unseen)
        if self.audit and not isinstance(self.follower, Motion):
            legs = None if self.follower[0].anatomy.legs else degrees_from_standing(self.reference)
            trunk = None if "trunk" in self.comparison.errors else self._every_part.errors.get("trunk")
            found += verdict.rigid_part_findings(self.comparison.time, legs, trunk)
            found += verdict.limit_findings(self.audit, self.follower[0].joint_names)
            if self.feasibility:
                found += physics_findings(self.feasibility, self.follower[0].joint_names)
            elif self.follower[0].anatomy.floating and not self.is_measured:
                text = "Balance is not checked: the robot's description gives no masses."
                found.append(verdict.finding_over(self.audit.time, "look", text, 1))
            found += self._lying_findings(self.follower[0])
            for side, measures in self.feet.items():
                found += verdict.foot_findings(self.audit.time, side, *measures)
        if self.fell_at is not None:
            found.append(Finding(self.fell_at, self.fell_at, "unsafe", "The robot falls.", np.inf))
        return verdict.worst_first(found)

    def _thresholds(self) -> dict[str, Array]:
        if isinstance(self.follower, Motion):
            return {}
        time = self.comparison.time
        is_stepping = np.zeros(len(time), bool)
        if self.steps_by_itself and self.follower[0].anatomy.floating:
            is_stepping = is_travelling(time, self._hips(self.follower[0])[:, :2])
        return verdict.walking_thresholds(self.comparison, is_stepping)

    def _lying_findings(self, robot: Robot) -> Iterator[Finding]:
        features = self.comparison.features
        is_down = (features[:, _TRUNK_CONTACTS] > 0.5).any(axis=1)
        if robot.anatomy.floating and is_down.any() and not self.steps_by_itself:
            leg = robot.anatomy.legs[0]
            zero = robot.zero_pose.poses
            standing = (leg.root.place(zero) - leg.tip.place(zero)) @ robot.anatomy.base_axes[:, 2] / sum(leg.lengths)
            wanted = standing * (features[:, ROOT + 2] + _ANKLE_HEIGHT) / (1 + _ANKLE_HEIGHT)
            excess = (self._hips(robot)[:, 2] - wanted) * is_down
            yield from verdict.lying_findings(self.comparison.time, excess, sum(leg.lengths))

    def _hips(self, robot: Robot) -> Array:
        """(frames, 3) in the robot's leg lengths, at the reference's times."""
        body = self.comparison.follower
        return resampled(body.time, body.path("pelvis"), self.comparison.time) / sum(robot.anatomy.legs[0].lengths)

    def _unseen(self) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """The frames in which each part is unseen. An arm counts if it is ever seen, and a robot's legs always do."""
        time = self.comparison.time
        errors = self.comparison.errors
        owned = set[str]()
        if not isinstance(self.follower, Motion):
            anatomy = self.follower[0].anatomy
            owned |= {f"{side}_leg" for side in SIDES if anatomy.legs}
            owned |= {"trunk"} if anatomy.trunk_joints or anatomy.floating else set()
        for part, segments in _SEGMENTS_OF_PART.items():
            compared = [errors[segment] for segment in segments if segment in errors]
            if part not in owned and not (compared and part.endswith("arm")):
                continue
            is_unseen = np.isnan(np.fmax.reduce([np.full(len(time), np.nan), *compared]))
            if self.score:
                # Transcription gives no confidence to the cues that stand in for an unseen part.
                is_unseen[:] = False
                for cue in self.score.cues:
                    if not cue.confidence and part in cue.parts:
                        is_unseen[np.searchsorted(time, cue.start) : np.searchsorted(time, cue.end, "right")] = True
            yield part, is_unseen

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
            return "It follows closely throughout." if self.audit else "Alike throughout."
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

    def summary(self) -> Verdict:
        measures = {"arm_error_degrees": self.comparison.arm_error, "leg_error_degrees": self.comparison.leg_error}
        if audit := self.audit:
            measures |= {
                "frames_past_limit": _frames(np.degrees(audit.beyond_limit) > verdict.BEYOND_LIMIT_DEGREES),
                "frames_too_fast": _frames(audit.speed_share > verdict.SPEED_SHARE),
                "frames_self_penetrating": _frames(audit.penetration[:, None] > verdict.PENETRATION),
                "foot_slide_metres_per_second": mean_seen(np.array([slide for slide, _, _ in self.feet.values()])),
                "max_imbalance_metres": None,
                "max_torque_share": None,
            }
        if feasibility := self.feasibility:
            measures["max_imbalance_metres"] = float(feasibility.imbalance.max()) if feasibility.support else None
            measures["max_torque_share"] = float(feasibility.torque_share.max())
        return Verdict(self.level, self.headline, self.findings, measures)

    def facts(self) -> dict[str, Any]:
        """The assessment as JSON holds it."""
        summary = self.summary()
        return summary.facts() | self.comparison.facts() | summary.measures


def _frames(flags: np.ndarray) -> int:
    return int(flags.any(axis=1).sum())
