"""Computed-torque control: from one period's reference and the measured state to a Command."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.motion.body import SIDES
from kinemime.motion.channels import PARTS
from kinemime.robots.balance.balance_settings import DEFAULT_BALANCE, BalanceSettings
from kinemime.robots.balance.balancer import Balancer
from kinemime.robots.balance.dec import Support
from kinemime.robots.control.fields import ForceField, sum_fields
from kinemime.robots.control.impedance import describe_arms
from kinemime.robots.control.joint_servo import LEAD, fill_command
from kinemime.robots.control.repulsion import describe_capsules
from kinemime.robots.control.spine import describe_spine, sense_fixed_base
from kinemime.robots.control.upper_body import UpperBody, control_upper_body
from kinemime.robots.dynamics.actuators import Servo, any_saturated, inverse_dynamics
from kinemime.robots.dynamics.interface import Command, State
from kinemime.robots.dynamics.measured import FALLEN
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.reference import LeanLimit, Reference
from kinemime.robots.dynamics.rigid_body import Dynamics, Model, ModelArrays
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot

# While a motor is saturated, the effort scale falls, and with it every joint's torque budgets.
_MIN_EFFORT_SCALE = 0.15
_DERATING_RATE = 25.0  # 1/s
_RECOVERY_RATE = 3.0  # 1/s
_HARMLESS_TORQUE = 0.015  # of the robot's weight times its leg's length


class Controller:
    """Call `step` every `period` seconds. Its trajectories start from the first pose that it measures."""

    def __init__(
        self,
        robot: Robot,
        period: float,
        *,
        fields: Sequence[ForceField] = (),
        balance: BalanceSettings = DEFAULT_BALANCE,
    ) -> None:
        mechanism = Mechanism.of(robot)
        self.mechanism = mechanism
        self.joint_names = mechanism.joint_names
        self.period = period
        self.lead = LEAD - period  # s: how far ahead of the clock it needs the reference's joint positions
        self.dynamics = Dynamics(mechanism)
        self.servos = _describe_servos(mechanism, fields)
        self._angles = self.servos["angle"]
        self._rates = self.servos["rate"]
        self._goals = self.servos["goal"]
        # The motors' own stiffness and damping, which matter only between commands or under a delay.
        self._motor_gains = np.outer((1.0, 0.02), np.minimum(mechanism.bodies["effort"][1:], 300))
        self.balancer = Balancer(mechanism, period, balance, self._motor_gains) if mechanism.stands_free else None
        self.lean_limit = self.balancer.lean_limit if self.balancer else LeanLimit()

        arms = describe_arms(mechanism)
        self.spine = describe_spine(mechanism)
        self._capsules, self.capsule_pairs = describe_capsules(mechanism, arms)
        self._upper = UpperBody.zeros()
        self._upper["period"] = period
        self._upper["leg_length"] = self.balancer.stance["leg_length"] if self.balancer else 0.0
        self._upper["arms"] = arms
        self._support = cast(Records[Support], self._upper["support"])
        self._upright_wxyz = robot.rest_root[1]

        self._delay_line: deque[State] = deque(maxlen=1 + round(balance.delay / period))
        self._acceleration = np.zeros(len(self.dynamics.bias))
        self._effort_scale = _MIN_EFFORT_SCALE if self.balancer else 1.0
        self._has_started = False

    def step(self, reference: Reference, state: State) -> Command:
        """The state's joints may be in any order. The command's are in that of `joint_names`."""
        balancer = self.balancer
        state = self.in_own_order(state)
        if balancer and balancer.status == FALLEN:
            return self._damping_only(state)
        if self._delay_line.maxlen != 1:
            state = self._delayed(state)
        self._take_inputs(reference, state)

        if balancer:
            balancer.plan(reference, state, self.dynamics, self.servos, self._support)
            is_saturated = self._control_upper_body(reference)
            is_saturated |= balancer.solve_torques(self.dynamics, self.servos, self._acceleration)
            self._motor_gains = balancer.motor_gains
            if balancer.status == FALLEN:
                return self._damping_only(state)
        else:
            sense_fixed_base(state.base_wxyz, state.gyroscope, state.accelerometer, self._upright_wxyz, self._support)
            self._control_upper_body(reference)
            is_saturated = _solve_fixed_base_torques(self.dynamics.model, self.servos, self._acceleration)

        if is_saturated:
            self._effort_scale += self.period * _DERATING_RATE * (_MIN_EFFORT_SCALE - self._effort_scale)
        else:
            self._effort_scale += self.period * _RECOVERY_RATE * (1 - self._effort_scale)
        gains = self._motor_gains
        rows = np.empty((3, len(self.servos)))
        fill_command(self.servos, gains, rows)
        return Command(self.joint_names, rows[0], rows[1], rows[2], gains[0], gains[1])

    def in_own_order(self, state: State) -> State:
        """The state with its positions, velocities and torques in the order of `joint_names`."""
        if state.joint_names == self.joint_names:
            return state
        order = [state.joint_names.index(name) for name in self.joint_names]
        return replace(
            state,
            joint_names=self.joint_names,
            position=state.position[order],
            velocity=state.velocity[order],
            torque=state.torque[order],
        )

    def _delayed(self, state: State) -> State:
        """What the controller knows of this state, given the balance loop's delay."""
        if self.balancer and self.balancer.observer:
            return self.balancer.observer.estimate(state)
        self._delay_line.append(state)
        return replace(self._delay_line[0], position=state.position, velocity=state.velocity)

    def _take_inputs(self, reference: Reference, state: State) -> None:
        if not self._has_started:
            self.servos["position"] = state.position
            self._has_started = True
        self._angles[:] = state.position
        self._rates[:] = state.velocity
        self._goals[:] = reference.joint_pos
        self.dynamics.update(state.position, state.velocity, state.base_wxyz, state.gyroscope)

    def _control_upper_body(self, reference: Reference) -> bool:
        return control_upper_body(
            self._upper,
            self.spine,
            self._capsules,
            self.capsule_pairs,
            self.dynamics.model,
            self.servos,
            reference.setpoint,
            self._effort_scale,
            self._acceleration,
        )

    def _damping_only(self, state: State) -> Command:
        """A fallen robot only damps its joints, so that it does not thrash."""
        zeros = np.zeros(len(state.position))
        return Command(self.joint_names, state.position, zeros, zeros, zeros, self._motor_gains[1])


@kernel
def _solve_fixed_base_torques(model_arrays: ModelArrays, servos: Records[Servo], acceleration: Array) -> bool:
    """Returns whether a joint is saturated."""
    model = Model(*model_arrays)
    inverse_dynamics(model, model.bias, servos, acceleration)
    return any_saturated(servos)


def _describe_servos(mechanism: Mechanism, fields: Sequence[ForceField]) -> Records[Servo]:
    anatomy = mechanism.robot.anatomy
    servos = Servo.zeros(len(mechanism.joints))
    servos["part"] = joint_parts(mechanism)
    servos["in_spine"] = np.isin(servos["part"], (PARTS.index("trunk"), PARTS.index("head")))
    stiffness, torque = sum_fields(mechanism.robot, fields)
    servos["field_stiffness"] = stiffness[mechanism.joints]
    servos["field_torque"] = torque[mechanism.joints]

    # The waist and neck also have to hold against all that the rest does, and the feet against the trunk.
    effort = mechanism.bodies["effort"][1:]
    weight = GRAVITY * mechanism.bodies["mass"].sum()
    max_foot_torque = min((0.3 * weight * sole.size[0] for sole in mechanism.soles), default=np.inf)
    budget = np.where(servos["in_spine"], np.minimum(0.3 * effort, max_foot_torque), 0.8 * effort)
    servos["acceleration_budget"] = budget
    # A neck's three joints turn one small mass, so their speeds couple strongly.
    centrifugal = np.where(servos["part"] == PARTS.index("head"), 0.5, 1.0) * budget
    servos["centrifugal_budget"] = np.minimum(centrifugal, 0.6 * max_foot_torque)

    if mechanism.stands_free:
        for leg in anatomy.legs:
            servos["in_leg"][mechanism.bodies_of(leg.joints) - 1] = True
            servos["carries_trunk"][mechanism.bodies_of((*anatomy.trunk_joints, *leg.root_joints)) - 1] = True
        # An arm that is weak for its body cannot upset it.
        harmless = _HARMLESS_TORQUE * weight * sum(anatomy.legs[0].lengths)
        for arm in filter(None, anatomy.arms):
            shoulder = np.median(budget[mechanism.bodies_of(arm.root_joints) - 1])
            servos["min_effort_scale"][mechanism.bodies_of(arm.joints) - 1] = min(harmless / shoulder, 1.0)
    return servos


def joint_parts(mechanism: Mechanism) -> Array:
    """For each joint, the part of a score that sets its stiffness. Fingers and the like go with what carries them."""
    anatomy = mechanism.robot.anatomy
    parts = np.full(len(mechanism.bodies), -1)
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
