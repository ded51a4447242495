"""A real robot under its safety layer, on whatever clock the caller keeps.

A model's torques are only as good as the URDF's masses, and as the link is quick. So the motors' own servos close the
loop: they get the planned pose, gains scaled by the cue's stiffness, and the torques that bear the robot's weight.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.motion.errors import InputError
from kinemime.motion.geometry import Array
from kinemime.motion.target import Target
from kinemime.robots.control.controller import joint_parts
from kinemime.robots.control.mechanism import Mechanism
from kinemime.robots.control.planner import Planner
from kinemime.robots.drivers.driver import Command, Driver
from kinemime.robots.measured import STEADY, Measured
from kinemime.robots.robot import Robot
from kinemime.robots.safety.layer import SafetyLayer
from kinemime.robots.safety.limits import Limits
from kinemime.robots.safety.steering import LAG
from kinemime.robots.solver.mechanism import Numbering

_ASTRAY = 0.5  # rad: a plan this far from a command that is being held back starts again from there


def as_driven(robot: Robot, commanded: tuple[str, ...], pose: Array) -> Robot:
    """The robot as a plan may count on it: hips fixed, within the safety limits, and the other joints at `pose`."""
    limits, anatomy = Limits.of(robot), replace(robot.anatomy, floating=False)
    moves = np.isin(robot.joint_names, commanded)[robot.leader]
    lower, upper = np.where(moves, limits.lower, pose), np.where(moves, limits.upper, pose)
    return replace(
        robot,
        lower=lower,
        upper=upper,
        velocity=limits.speed,
        rest=robot.rest.clip(lower, upper),
        anatomy=anatomy,
        numbering=Numbering(robot.layout, anatomy),
    )


class Hardware:
    """`start`, then `step` each period. To end: `safety.leave`, `step` until `safety.has_left`, and `safety.close`."""

    def __init__(self, robot: Robot, driver: Driver, *, dry_run: bool = False, records: Path | None = None) -> None:
        self.safety, self.period = SafetyLayer(driver, robot, dry_run=dry_run, records=records), driver.period
        self._robot, self._commanded = robot, driver.commanded
        self._moved = np.array([robot.joint_index(name) for name in driver.commanded])
        self._in_robot_order = np.array([driver.joint_names.index(name) for name in robot.joint_names])
        self._root, self._engagements = np.concatenate(robot.rest_root), 0

    def start(self, target: Target) -> None:
        """Connect, and load all that a step needs. Nothing is sent."""
        self.safety.connect()
        if self.safety.state.fault and not self.safety.dry_run:
            raise InputError(self.safety.state.fault)
        pose = self.safety.state.position[self._in_robot_order]
        driven = as_driven(self._robot, self._commanded, np.where(np.isfinite(pose), pose, self._robot.rest))
        mechanism = Mechanism.of(driven)
        self._columns = np.argsort(mechanism.joints)[self._moved]
        self._planner, self._parts = Planner(mechanism, self.period), joint_parts(mechanism)[self._columns]
        self._usual, self._pose = self.safety.governor.holding(driven.rest[self._moved]), driven.rest.copy()
        self.plan = self._planner.plan(target, 0.0)[self._columns]

    def step(self, target: Target, now: float) -> Command | None:
        """What went out, if anything did."""
        self.safety.read(now)
        return self.safety.send(self._wanted(target, now) if self.safety.interlock.follows else None)

    def measure(self, now: float) -> Measured:
        state, order = self.safety.state, self._in_robot_order
        return Measured.of(now, STEADY, self._root, state.position[order], state.velocity[order])

    def _wanted(self, target: Target, now: float) -> Command:
        governor, usual = self.safety.governor, self._usual
        if self._engagements != self.safety.engagements or (
            governor.is_hindered and np.abs(self.plan - governor.joints["position"]).max() > _ASTRAY
        ):
            self._engagements, self._pose[self._moved] = self.safety.engagements, governor.joints["position"]
            self._planner.start_from(self._pose)
        self.plan = self._planner.plan(target, now + LAG, pace=max(governor.pace, 0.02))[self._columns]
        firmness = self._planner.stiffness[self._parts]
        gains = usual.stiffness * firmness, usual.damping * np.sqrt(firmness)
        return Command(self._commanded, self.plan, usual.velocity, governor.gravity, *gains)
