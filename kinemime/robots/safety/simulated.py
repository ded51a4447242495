"""The safety layer of a simulated robot: the URDF's limits, armed from the start.

Its controller computes torques and may be keeping its balance, so a stop restrains the controller's plan and does not
replace its commands.
"""

import math
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import kernel
from kinemime.motion.target import Target
from kinemime.robots.dynamics.interface import Command, State
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.spatial import Records
from kinemime.robots.safety.interlock import NOT_FINITE, STOPPED_BY_USER, Interlock

_RETURN_SECONDS = 1.5


class SimulatedSafety:
    """With a `[safety]` table in its profile, the plan also keeps to the limits that the real robot would have."""

    def __init__(self, mechanism: Mechanism, period: float) -> None:
        self.interlock = Interlock(hardware=False)
        self.period = period
        self.faults: list[str] = []
        self._bodies = mechanism.bodies
        robot = mechanism.robot
        legs = [joint for leg in robot.anatomy.legs if mechanism.stands_free for joint in leg.joints]
        self._upper = np.flatnonzero(~np.isin(mechanism.joints, legs))
        self._last = np.zeros((5, len(mechanism.joints)))
        self._frozen: Target | None = None
        self._held = mechanism.rest[self._upper]
        self._hold = 0.0
        self._governor = None
        self._is_seated = False
        if robot.profile.safety:
            from kinemime.robots.safety.governor import Governor
            from kinemime.robots.safety.joint_limits import JointLimits

            moved = tuple(mechanism.joint_names[joint] for joint in self._upper)
            self._governor = Governor(robot, JointLimits.of(robot), moved, mechanism.joint_names, period)

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        self.interlock.halt(reason)

    def allowed(self, target: Target, now: float) -> Target:
        """The Target, or after a stop the moment at which that came, so that legs stop walking and go on balancing."""
        if self.interlock.mode == "following":
            return target
        self.interlock.update(now)
        if self.interlock.follows:
            self._frozen = None
        elif self._frozen is None:
            row = int(np.abs(target.time - now).argmin())
            self._frozen = replace(target.rows(slice(row, row + 1)), gait=None)
            self._held = self._last[0, self._upper]
            self._hold = 1.0
        return self._frozen or target

    def restrain(self, plan: Array) -> Array:
        if self._hold:
            plan[self._upper] += (self._held - plan[self._upper]) * self._hold**2 * (3 - 2 * self._hold)
            if self.interlock.follows:
                self._hold = max(self._hold - self.period / _RETURN_SECONDS, 0.0)
        elif self.interlock.mode == "engaging":
            self.interlock.eased_in()
        if governor := self._governor:
            if not self._is_seated:
                governor.reset(self._held)
                governor.allow_full_speed()
            self._is_seated = True
            plan[self._upper] = governor.limit_positions(plan[self._upper], plan)
        return plan

    def bound(self, command: Command, state: State) -> Command:
        """The command within the motors' limits. In place of one that is not finite goes the last, and a stop."""
        out = self._last.copy()
        rows = command.position, command.velocity, command.torque, command.stiffness, command.damping
        if not _bound(self._bodies, *rows, state.position, state.velocity, out) and self.interlock.mode != "stopped":
            self.halt(NOT_FINITE)
            self.faults.append(NOT_FINITE)
        self._last = out
        return Command(command.joint_names, out[0], out[1], out[2], out[3], out[4])


@kernel
def _bound(
    bodies: Records,
    position: Array,
    velocity: Array,
    torque: Array,
    stiffness: Array,
    damping: Array,
    angles: Array,
    rates: Array,
    out: Array,
) -> bool:
    for joint in range(len(angles)):
        if not math.isfinite(position[joint] + velocity[joint] + torque[joint] + stiffness[joint] + damping[joint]):
            return False
    for joint in range(len(angles)):
        body = bodies[joint + 1]
        out[0, joint] = clamp(position[joint], body.lower, body.upper)
        out[1, joint] = clamp(velocity[joint], -body.speed, body.speed)
        servo = stiffness[joint] * (out[0, joint] - angles[joint]) + damping[joint] * (out[1, joint] - rates[joint])
        out[2, joint] = clamp(torque[joint], -body.effort - servo, body.effort - servo)
        out[3, joint], out[4, joint] = stiffness[joint], damping[joint]
    return True
