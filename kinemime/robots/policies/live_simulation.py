"""A policy that follows live Targets under physics. It stands in for `Simulation`, and is driven in the same way."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.channels import HEADING, REST, ROOT
from kinemime.motion.target import Target
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.dynamics.measured import FALLEN, STEADY, Measured
from kinemime.robots.policies.controller import MAX_HEIGHT_ERROR, MAX_TILT_ERROR_DEGREES, PolicyController
from kinemime.robots.policies.live_reference import PRESENT, LiveReference
from kinemime.robots.policies.policy import Policy
from kinemime.robots.policies.steering import Steering
from kinemime.robots.robot import Robot
from kinemime.robots.safety.simulated import SimulatedSafety

# A robot that is late for a jump or a rise is low for a moment. One that stays low or tipped for this long has fallen.
_DOWN_SECONDS = 0.6
_STOPPING_SECONDS = 1.0  # in which a stop leads the reference to a stand, and arming leads it back
_PLACE = np.isin(np.arange(len(REST)), (ROOT, ROOT + 1, HEADING))


class PolicySimulation:
    """Call `start`, and then `control_step` and `advance` every `period` seconds."""

    def __init__(self, robot: Robot, policy: Policy, conditions: Conditions = NO_DISTURBANCE) -> None:
        policy.check_robot(robot)
        self._policy = policy
        with self._blaming_the_policy():
            self._controller = PolicyController(robot, policy, conditions)
        self._world = self._controller.world
        self._planner = LiveReference(robot, policy.layout, self._controller.anchor)
        self._in_robot_order = np.argsort(self._world.mechanism.joints)
        self._stop = _StopBlend()
        self.period = 1 / policy.layout.rate
        self.safety = SimulatedSafety(self._world.mechanism)
        self.disturbances = self._controller.disturbances
        self.fallen = False
        self._down_seconds = 0.0

    def __exit__(self, *error: object) -> None:
        self._world.stop()

    def start(self, target: Target, now: float) -> None:
        """Put the robot in the Target's pose at this time."""
        self._world.connect()
        self._steering = Steering()
        self._reference = self._planner.step(target, now)
        with self._blaming_the_policy():
            self._controller.start(self._reference, PRESENT)

    def restart(self, target: Target, now: float) -> None:
        """Begin again after a fall, where the reference has got to, on a level floor."""
        self._world.stop()
        self._world.tilt = (0.0, 0.0)
        self.disturbances.level_floor()
        self.fallen = False
        self._down_seconds = 0.0
        self.start(self._asked(target, now), now)

    def control_step(self, target: Target, now: float) -> Array:
        """The motors' target angles, for `advance`."""
        self._reference = self._planner.step(self._asked(target, now), now)
        steered = self._steering.steered(self._reference, PRESENT, *self._world.link_pose(self._controller.anchor))
        with self._blaming_the_policy():
            return self._controller.act(steered, PRESENT)

    def advance(self, angles: Array, now: float) -> None:
        self._controller.advance(angles, now)
        height, tilt = self._controller.torso_errors(self._reference, PRESENT)
        is_down = height < -MAX_HEIGHT_ERROR or (height < 0 and tilt > MAX_TILT_ERROR_DEGREES)
        self._down_seconds = self._down_seconds + self.period if is_down else 0.0
        self.fallen = self.fallen or self._down_seconds > _DOWN_SECONDS

    def measure(self, now: float) -> Measured:
        world = self._world
        order = self._in_robot_order
        status = FALLEN if self.fallen else STEADY
        return Measured.of(now, status, world.base[:7], world.position[order], world.velocity[order], world.tilt[0])

    def _asked(self, target: Target, now: float) -> Target:
        interlock = self.safety.interlock
        interlock.update(now)
        blended = self._stop.blend(target, now, self.period / _STOPPING_SECONDS * (-1 if interlock.follows else 1))
        if not self._stop.share:
            interlock.eased_in()
        return blended

    @contextmanager
    def _blaming_the_policy(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._policy.path}: {error}") from None


class _StopBlend:
    """A policy cannot hold a pose in mid-stride, so a stop leads it to stand at ease where it is.

    Once armed again, it goes on from there: the performer's travel and turning meanwhile are left out.
    """

    def __init__(self) -> None:
        self.share = 0.0  # of the way to a stand
        self._followed: Target  # the sample that was last followed
        self._turn = 0.0  # radians from the performer's heading to the robot's
        self._shift = 0j  # leg lengths, after that turn

    def blend(self, target: Target, now: float, change: float) -> Target:
        """`change` is added to `share`, and is positive while the robot is stopped."""
        if self.share or change > 0:
            row = int(np.abs(target.time - now).argmin())
            target = target.rows(slice(row, row + 1))
        if change > 0:
            self._followed = self._followed if self.share else self._moved(target)
            self._align(target.values[0], self._followed.values[0])
        else:
            self._followed = self._moved(target)
        self.share = min(max(self.share + change, 0.0), 1.0)
        if not self.share:
            return self._followed
        followed = self._followed
        standing = np.where(_PLACE, followed.values, REST)
        weight = self.share**2 * (3 - 2 * self.share)
        values = followed.values + weight * (standing - followed.values)
        return replace(followed, values=values, presence=(1 - weight) * followed.presence)

    def _align(self, performer: Array, robot: Array) -> None:
        self._turn = robot[HEADING] - performer[HEADING]
        self._shift = _place(robot) - _place(performer) * np.exp(1j * self._turn)

    def _moved(self, target: Target) -> Target:
        if not (self._turn or self._shift):
            return target
        values = target.values.copy()
        rates = target.rates.copy()
        for table, shift in ((values, self._shift), (rates, 0j)):
            place = _place(table) * np.exp(1j * self._turn) + shift
            table[:, ROOT] = place.real
            table[:, ROOT + 1] = place.imag
        values[:, HEADING] += self._turn
        return replace(target, values=values, rates=rates)


def _place(values: Array) -> Any:
    return values[..., ROOT] + 1j * values[..., ROOT + 1]
