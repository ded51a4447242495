"""One control step: sample the Target, retarget it, and find the torques that follow it."""

from collections.abc import Sequence

import numpy as np

from kinemime.motion.body import SIDES
from kinemime.motion.channels import CHANNELS, PARTS
from kinemime.motion.compiled import kernel
from kinemime.motion.geometry import Array
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.robots.control.arms import describe_arms, hold_hands
from kinemime.robots.control.dynamics import Dynamics
from kinemime.robots.control.fields import ForceField, sum_fields
from kinemime.robots.control.mechanism import Mechanism
from kinemime.robots.control.repulsion import describe_pairs, repel
from kinemime.robots.control.servo import (
    LEAD,
    SERVO,
    SPEED_SHARE,
    URGENT_SPEED_SHARE,
    drive,
    fill_command,
    follow,
    keep_limits,
)
from kinemime.robots.drivers.driver import Command, State
from kinemime.robots.retarget import Retargeter
from kinemime.robots.robot import Robot

# While a motor is at its limit, the whole body moves less vigorously. Rates are per second.
_LEAST_VIGOUR, _TIRING, _RECOVERY = 0.15, 25.0, 3.0


class Controller:
    """Call `step` once a `period`. It starts from the first pose that it measures."""

    def __init__(self, robot: Robot, period: float, *, fields: Sequence[ForceField] = ()) -> None:
        self.period, self.lead = period, LEAD - period
        self.mechanism = mechanism = Mechanism.of(robot)
        self.joint_names = mechanism.joint_names
        self.dynamics, self._retargeter = Dynamics(mechanism), Retargeter(robot)
        self.servos = np.zeros(len(self.joint_names), SERVO)
        self.servos["part"] = _parts(mechanism)
        # The trunk also has to hold against all that the arms and head do.
        self.servos["budget"] = mechanism.bodies["effort"][1:] * np.where(
            self.servos["part"] == PARTS.index("trunk"), 0.3, 0.8
        )
        self.servos["field_stiffness"], self.servos["field_torque"] = np.array(sum_fields(robot, fields))[
            :, mechanism.joints
        ]
        self._arms = describe_arms(mechanism)
        self._capsules, (self._placed, self._pairs) = mechanism.capsules, describe_pairs(mechanism, self._arms)
        # The motors' own servos, which matter only between commands.
        self._gains = np.outer((1.0, 0.02), np.minimum(mechanism.bodies["effort"][1:], 300))
        self._values, self._rates, self._presence = np.zeros((3, len(CHANNELS)))
        self._impedance, self._stiffness = np.zeros((2, len(PARTS)))
        self._wanted, self._torque = np.zeros(len(self.dynamics.bias)), np.zeros(len(self.joint_names))
        self._clock, self._vigour, self._engaged = 0.0, 1.0, False

    def opening_pose(self, target: Target, now: float) -> tuple[Array, Array]:
        """Joint positions, and the base's position and wxyz, from which to begin this Target with no approach."""
        return self._plan(target, now), np.concatenate(self.mechanism.robot.rest_root)

    def step(self, target: Target, now: float, state: State) -> Command:
        angles, rates = state.position, state.velocity
        if state.joint_names != self.joint_names:
            order = [state.joint_names.index(name) for name in self.joint_names]
            angles, rates = angles[order], rates[order]
        if not self._engaged:
            self.servos["position"], self._engaged = angles, True
        dynamics, servos, wanted, period = self.dynamics, self.servos, self._wanted, self.period
        bodies, frames, inertia = dynamics.bodies, dynamics.frames, dynamics.inertia

        goal = self._plan(target, now + self.lead)
        dynamics.update(angles, rates, state.base_wxyz, state.gyroscope)
        follow(bodies, servos, inertia, goal, self._vigour, self._stiffness, angles, rates, period, wanted)
        hold_hands(bodies, frames, inertia, servos, self._arms, self._impedance, self._stiffness, angles, rates, wanted)
        keep_limits(bodies, inertia, angles, rates, SPEED_SHARE, wanted)
        # Limits can undo part of what the field asks, and then the other joints must do more.
        for _ in range(4):
            pushed = repel(frames, self._capsules, self._placed, self._pairs, self._arms, wanted)
            keep_limits(bodies, inertia, angles, rates, URGENT_SPEED_SHARE, wanted)
            if not pushed:
                break
        strained = drive(bodies, inertia, dynamics.bias, wanted, self._torque)
        self._vigour += period * (
            _TIRING * (_LEAST_VIGOUR - self._vigour) if strained else _RECOVERY * (1 - self._vigour)
        )
        command = np.empty((3, len(angles)))
        fill_command(servos, self._gains, angles, rates, self._torque, command)
        return Command(self.joint_names, command[0], command[1], command[2], self._gains[0], self._gains[1])

    def _plan(self, target: Target, time: float) -> Array:
        tables = target.time, target.values, target.rates, target.presence, target.impedance, target.stiffness
        _sample(*tables, time, self._values, self._rates, self._presence, self._impedance, self._stiffness)
        self._clock += self.period
        return self._retargeter.step(self._clock, self._values, self._presence)[self.mechanism.joints]


def _parts(mechanism: Mechanism) -> Array:
    """For each joint, the part of a score that sets its stiffness. Fingers and the like go with what carries them."""
    anatomy, parts = mechanism.robot.anatomy, np.full(len(mechanism.bodies), -1)
    parts[0] = PARTS.index("trunk")
    parts[mechanism.bodies_of(anatomy.neck_joints)] = PARTS.index("head")
    for side, arm in zip(SIDES, anatomy.arms, strict=True):
        if arm:
            parts[mechanism.bodies_of(arm.joints)] = PARTS.index(f"{side}_arm")
            parts[mechanism.bodies_of(arm.end_joints)] = PARTS.index(f"{side}_hand")
    for side, leg in zip(SIDES, anatomy.legs, strict=False):
        parts[mechanism.bodies_of(leg.joints)] = PARTS.index(f"{side}_leg")
    for body in np.flatnonzero(parts < 0):
        parts[body] = parts[mechanism.bodies["parent"][body]]
    return parts[1:]


@kernel
def _sample(
    times: Array,
    values: Array,
    rates: Array,
    presences: Array,
    impedances: Array,
    stiffnesses: Array,
    time: float,
    value: Array,
    rate: Array,
    presence: Array,
    impedance: Array,
    stiffness: Array,
) -> None:
    index = sample_features(times, values, rates, time, value, rate)
    sample_rows(presences, index, presence)
    sample_rows(impedances, index, impedance)
    sample_rows(stiffnesses, index, stiffness)
