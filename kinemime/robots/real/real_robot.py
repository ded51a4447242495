"""A real robot under its safety layer, on whatever clock the caller keeps.

A model's torques are only as good as the URDF's masses, and as the link is quick. So the motors' own servos close the
loop: they get the planned pose, gains scaled by the cue's stiffness, and gravity compensation.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS
from kinemime.motion.target import Target
from kinemime.robots.control.controller import joint_parts
from kinemime.robots.control.ik_reference import IkReference
from kinemime.robots.dynamics.interface import Command, Driver
from kinemime.robots.dynamics.measured import STEADY, Measured
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.robot import Robot
from kinemime.robots.robot.kinematic_chain import Numbering
from kinemime.robots.safety.joint_limits import JointLimits
from kinemime.robots.safety.layer import SafetyLayer
from kinemime.robots.safety.rate_limiter import LAG

# The plan runs ahead of the speed limits, and the command makes straight for it. Where the body is in the way of
# that, the plan starts again from the command, and leads it round at the command's own speed.
_PLAN_SPEED_FACTOR = 4.0
_MAX_PLAN_LEAD = 0.5  # rad
_HINDERED_SECONDS = 0.5
_DETOUR_SECONDS = 2.0  # at full speed
_MAX_PLAN_STEP = 0.005  # s: with longer ones, the plan rocks on its contacts
# Asked for a pose that it cannot take, the plan may try one way after another. Under a held pose, it is soon fixed.
_SETTLING_SECONDS = 2.0
_UNCHANGED = 0.01


def as_driven(robot: Robot, commanded: tuple[str, ...], pose: Array) -> Robot:
    """The robot as a plan may count on it: hips fixed, within the safety limits, and the other joints at `pose`."""
    limits = JointLimits.of(robot)
    anatomy = replace(robot.anatomy, floating=False)
    moves = np.isin(robot.leader, robot.leader[np.isin(robot.joint_names, commanded)])
    lower = np.where(moves, limits.lower, pose)
    upper = np.where(moves, limits.upper, pose)
    return replace(
        robot,
        lower=lower,
        upper=upper,
        velocity=limits.speed,
        rest=robot.rest.clip(lower, upper),
        anatomy=anatomy,
        numbering=Numbering(robot.zero_pose, anatomy),
    )


class RealRobot:
    """`start`, then `step` each period. To end: `safety.leave`, `step` until `safety.has_left`, and `safety.close`."""

    def __init__(self, robot: Robot, driver: Driver, *, dry_run: bool = False, records: Path | None = None) -> None:
        self.safety = SafetyLayer(driver, robot, dry_run=dry_run, records=records)
        self.period = driver.period
        self._robot = robot
        self._commanded = driver.commanded
        self._moved = np.array([robot.joint_index(name) for name in driver.commanded])
        self._in_robot_order = np.array([driver.joint_names.index(name) for name in robot.joint_names])
        self._commanded_pose = self.safety.governor.joints["position"][: len(self._moved)]  # a view
        self._hindered_seconds = 0.0
        self._detour_seconds = 0.0  # that are left
        self._unchanged_seconds = 0.0
        self._plan_steps = math.ceil(self.period / _MAX_PLAN_STEP)
        self._last_features = np.zeros(2 * len(CHANNELS))
        self._root = np.concatenate(robot.rest_root)
        self._engagements = 0

    def start(self, target: Target) -> None:
        """Connect, and load all that a step needs. Nothing is sent."""
        self.safety.connect()
        if self.safety.state.fault and not self.safety.dry_run:
            raise InputError(self.safety.state.fault)
        pose = self.safety.state.position[self._in_robot_order]
        driven = as_driven(self._robot, self._commanded, np.where(np.isfinite(pose), pose, self._robot.rest))
        mechanism = Mechanism.of(replace(driven, velocity=_PLAN_SPEED_FACTOR * driven.velocity))
        self._columns = np.argsort(mechanism.joints)[self._moved]
        self._planner = IkReference(mechanism, self.period / self._plan_steps)
        self._parts = joint_parts(mechanism)[self._columns]
        self._planner.keep_clear(self.safety.limits.clearance)
        self._default_command = self.safety.governor.hold_command(driven.rest[self._moved])
        self._pose = driven.rest.copy()
        self.plan = self._planner.plan(target, 0.0)[self._columns]

    def step(self, target: Target, now: float) -> Command | None:
        """One control period at `now`, in seconds. Returns the command that went out, if any did."""
        self.safety.read(now)
        return self.safety.send(self.wanted(target, now) if self.safety.interlock.follows else None)

    def measure(self, now: float) -> Measured:
        state = self.safety.state
        order = self._in_robot_order
        return Measured.of(now, STEADY, self._root, state.position[order], state.velocity[order])

    def wanted(self, target: Target, now: float) -> Command:
        """The command that follows the Target, before the safety layer limits it."""
        governor = self.safety.governor
        default = self._default_command
        is_blocked = governor.is_hindered and np.abs(self.plan - self._commanded_pose).max() > _MAX_PLAN_LEAD
        self._hindered_seconds = self._hindered_seconds + self.period if is_blocked else 0.0
        is_stuck = self._hindered_seconds > _HINDERED_SECONDS
        if is_stuck or self._engagements != self.safety.engagements:
            self._hindered_seconds = 0.0
            self._unchanged_seconds = 0.0
            self._detour_seconds = _DETOUR_SECONDS if is_stuck else 0.0
            self._planner.scale_speed_limits(1.0)
            self._engagements = self.safety.engagements
            self._pose[self._moved] = self._commanded_pose
            self._planner.start_from(self._pose)
        if self._detour_seconds > 0:
            self._detour_seconds -= self.period * governor.speed_scale
            self._planner.scale_speed_limits(
                governor.speed_scale / _PLAN_SPEED_FACTOR if self._detour_seconds > 0 else 1.0
            )
        self._replan(target, now + LAG)
        stiffness_scale = self._planner.stiffness[self._parts]
        gains = default.stiffness * stiffness_scale, default.damping * np.sqrt(stiffness_scale)
        return Command(self._commanded, self.plan, default.velocity, governor.gravity, *gains)

    def _replan(self, target: Target, time: float) -> None:
        planner = self._planner
        for _ in range(self._plan_steps):
            plan = planner.plan(target, time)
        features = np.concatenate((planner.values, planner.presence))
        if self._detour_seconds > 0 or np.abs(features - self._last_features).max() > _UNCHANGED:
            self._last_features = features
            self._unchanged_seconds = 0.0
        self._unchanged_seconds += self.period
        if self._unchanged_seconds < _SETTLING_SECONDS:
            self.plan = plan[self._columns]
