"""The first stage of a simulated robot's control step: from the Target to the reference that the controller tracks.

That controller computes torques and may be keeping the robot up, so a stop cannot replace its commands. A stop is
carried out here instead, by holding the reference.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kinemime.common.geometry import Array, compose, rotate
from kinemime.motion.segment_rotations import heading_rotation
from kinemime.motion.target import Target
from kinemime.robots.control.ik_reference import IkReference
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.reference import LeanLimit, Reference
from kinemime.robots.safety.simulated import SimulatedSafety

if TYPE_CHECKING:
    from kinemime.robots.practice.trajectory_playback import TrajectoryPlayback

IK_SECONDS = 0.016  # between inverse-kinematics solves, which are the dearest part of a step
_RESUME_SECONDS = 1.5  # over which a held pose is let go after a stop


class ReferenceGenerator:
    """Call `reset` for each new controller, and then `step` once a period."""

    def __init__(self, mechanism: Mechanism, period: float, safety: SimulatedSafety) -> None:
        self._mechanism = mechanism
        self._period = period
        self._safety = safety
        robot = mechanism.robot
        legs = [joint for leg in robot.anatomy.legs if mechanism.stands_free for joint in leg.joints]
        self._upper = np.flatnonzero(~np.isin(mechanism.joints, legs))
        self._frozen_target: Target | None = None
        self._held_pose = mechanism.rest[self._upper]
        self._hold_weight = 0.0
        self._governor = None
        if robot.profile.safety:
            from kinemime.robots.safety.governor import Governor
            from kinemime.robots.safety.joint_limits import JointLimits

            governed = tuple(mechanism.joint_names[joint] for joint in self._upper)
            self._governor = Governor(robot, JointLimits.of(robot), governed, mechanism.joint_names, period)
            self._governor.reset(self._held_pose)
            self._governor.allow_full_speed()

    def reset(self, lead: float, playback: "TrajectoryPlayback | None" = None) -> None:
        """Start inverse kinematics afresh, `lead` seconds ahead of the clock. A stop stays in force."""
        self._ik = IkReference(self._mechanism, self._period, max(round(IK_SECONDS / self._period), 1))
        self._lead = lead
        self._playback = playback

    def step(self, target: Target, now: float, lean: LeanLimit) -> Reference:
        joint_pos = self._joint_positions(self.freeze_if_stopped(target, now), now + self._lead, lean)
        return Reference(now, joint_pos, self._ik.setpoint, self._ik.tables, self._ik.is_tilt_limited)

    def initial_pose(self, target: Target, now: float) -> tuple[Array, Array]:
        """Joint positions in the mechanism's order, and the base's position and wxyz, from which to begin this Target.

        A floating base begins at rest, where the performer stands. A fixed one begins in the performer's pose.
        """
        joint_pos = self._joint_positions(target, now, LeanLimit())
        position, wxyz = self._mechanism.robot.rest_root
        if not self._mechanism.stands_free:
            return joint_pos, np.concatenate([position, wxyz])
        heading = heading_rotation(self._ik.values)
        position = np.add(rotate(heading, tuple(position)), (*self._ik.root_pos[:2], 0.0))
        return self._mechanism.rest, np.concatenate([position, compose(heading, tuple(wxyz))])

    def freeze_if_stopped(self, target: Target, now: float) -> Target:
        """The Target, or after a stop its sample from that moment, so that legs stop walking and go on balancing."""
        interlock = self._safety.interlock
        if interlock.mode == "following":
            return target
        interlock.update(now)
        if interlock.follows:
            self._frozen_target = None
        elif self._frozen_target is None:
            row = int(np.abs(target.time - now).argmin())
            self._frozen_target = replace(target.rows(slice(row, row + 1)), gait=None)
            self._held_pose = self._safety.last_position[self._upper]
            self._hold_weight = 1.0
        return self._frozen_target or target

    def _joint_positions(self, target: Target, time: float, lean: LeanLimit) -> Array:
        joint_pos = self._ik.plan(target, time, lean)
        if self._playback:
            joint_pos = self._playback.blend(joint_pos, time)
        self._blend_with_held_pose(joint_pos)
        if self._governor:  # the limits that a profile's [safety] table would give the real robot
            joint_pos[self._upper] = self._governor.limit_positions(joint_pos[self._upper], joint_pos)
        return joint_pos

    def _blend_with_held_pose(self, joint_pos: Array) -> None:
        """Hold the upper body where a stop found it, and ease back once the robot is armed again."""
        interlock = self._safety.interlock
        weight = self._hold_weight
        if weight:
            joint_pos[self._upper] += (self._held_pose - joint_pos[self._upper]) * weight**2 * (3 - 2 * weight)
            if interlock.follows:
                self._hold_weight = max(weight - self._period / _RESUME_SECONDS, 0.0)
        elif interlock.mode == "engaging":
            interlock.eased_in()
