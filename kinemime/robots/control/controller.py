"""One control step: sample the Target, retarget it, and find the torques that follow it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array, compose, rotate
from kinemime.motion.body import SIDES
from kinemime.motion.channels import PARTS
from kinemime.motion.segment_rotations import heading_rotation
from kinemime.motion.target import Target
from kinemime.robots.balance.balance_settings import DEFAULT_BALANCE, BalanceSettings
from kinemime.robots.balance.balancer import Balancer
from kinemime.robots.balance.spine import describe_spine, sense_base
from kinemime.robots.control.acceleration_controller import HOLD, hold_joints
from kinemime.robots.control.fields import ForceField, sum_fields
from kinemime.robots.control.ik_reference import IkReference
from kinemime.robots.control.impedance import describe_arms
from kinemime.robots.control.joint_servo import (
    LEAD,
    SERVO,
    drive_fixed,
    fill_command,
    recall,
)
from kinemime.robots.control.repulsion import describe_pairs
from kinemime.robots.dynamics.interface import Command, State
from kinemime.robots.dynamics.measured import FALLEN
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import Dynamics
from kinemime.robots.dynamics.spatial import GRAVITY, Records
from kinemime.robots.robot import Robot

# While a motor is at its limit, the whole body moves less vigorously. Rates are per second.
_LEAST_VIGOUR = 0.15
_TIRING = 25.0
_RECOVERY = 3.0
_HARMLESS_TORQUE = 0.015  # of its weight times its leg's length
_PLANNING_SECONDS = 0.016  # between retargetings, which are the dearest part of a step


class Controller:
    """Call `step` once a `period`. It starts from the first pose that it measures."""

    def __init__(
        self,
        robot: Robot,
        period: float,
        *,
        fields: Sequence[ForceField] = (),
        balance: BalanceSettings = DEFAULT_BALANCE,
    ) -> None:
        self.period = period
        self.lead = LEAD - period
        self.mechanism = mechanism = Mechanism.of(robot)
        self.joint_names = mechanism.joint_names
        self.dynamics = Dynamics(mechanism)
        self.planner = IkReference(mechanism, period, max(round(_PLANNING_SECONDS / period), 1))
        self.servos = _describe_servos(mechanism, fields)
        self._arms = describe_arms(mechanism)
        self._spine, self.spine_modules = describe_spine(mechanism)
        self._placed, self.pairs = describe_pairs(mechanism, self._arms)
        self._sensed: deque[State] = deque(maxlen=1 + round(balance.delay / period))
        # The motors' own servos, which matter only between commands or under a delay.
        self._gains = np.outer((1.0, 0.02), np.minimum(mechanism.bodies["effort"][1:], 300))
        self.balancer = Balancer(mechanism, period, balance, self._gains) if mechanism.stands_free else None
        self._hold = np.zeros(1, HOLD)
        self._upright = robot.rest_root[1]
        self._hold["period"] = period
        self._hold["leg"] = self.balancer.stance["leg"] if self.balancer else 0.0
        self._wanted = np.zeros(len(self.dynamics.bias))
        self._torque = np.zeros(len(self.joint_names))
        self._vigour = _LEAST_VIGOUR if self.balancer else 1.0
        self._engaged = False
        # Called before each step with the time and the state, while `dynamics` and `servos` are still the last step's.
        # It may change the masses in `dynamics.bodies`, and the servos' budgets and what they have learned.
        self.learner: Callable[[float, State], None] | None = None

    def opening_pose(self, target: Target, now: float) -> tuple[Array, Array]:
        """Joint positions, and the base's position and wxyz, from which to begin this Target.

        A robot that stands free begins at rest, where the performer does; any other begins in the performer's pose.
        """
        goal = self.planner.plan(target, now)
        (position, wxyz) = self.mechanism.robot.rest_root
        if self.balancer is None:
            return goal, np.concatenate([position, wxyz])
        heading = heading_rotation(self.planner.values)
        position = np.add(rotate(heading, tuple(position)), (*self.planner.root_pos[:2], 0.0))
        return self.mechanism.rest, np.concatenate([position, compose(heading, tuple(wxyz))])

    def step(self, target: Target, now: float, state: State) -> Command:
        sensed = state
        dynamics = self.dynamics
        planner = self.planner
        balancer = self.balancer
        servos = self.servos
        if state.joint_names != self.joint_names:
            order = [state.joint_names.index(name) for name in self.joint_names]
            state = replace(state, position=state.position[order], velocity=state.velocity[order])
        if not self._engaged:
            servos["position"] = state.position
            self._engaged = True
        if balancer and balancer.footing == FALLEN:
            return self._limp(state.position)

        if self.learner:
            self.learner(now, sensed)
        if self._sensed.maxlen != 1:
            state = self._delayed(state)
        angles = state.position
        rates = state.velocity
        wanted = self._wanted
        torque = self._torque
        goal = planner.plan(target, now + self.lead, balancer.lean if balancer else 1.0)
        dynamics.update(angles, rates, state.base_wxyz, state.gyroscope)
        if self.learner:
            recall(servos, dynamics.bias)
        if balancer:
            balancer.decide(target, now, dynamics, state, planner, goal, self._hold)
        else:
            sense_base(state.base_wxyz, state.gyroscope, state.accelerometer, self._upright, self._hold)
        model = (dynamics.bodies, dynamics.frames, dynamics.inertia)
        plan = (goal, planner.impedance, planner.stiffness)
        parts = servos, self._spine, self.spine_modules, self._arms, self._placed, self.pairs
        struggling = hold_joints(self._hold, *model, *parts, *plan, self._vigour, angles, rates, wanted)
        if balancer:
            struggling |= balancer.drive(dynamics, servos, state, wanted, torque)
            self._gains = balancer.gains
            if balancer.footing == FALLEN:
                return self._limp(angles)
        else:
            struggling = drive_fixed(dynamics.bodies, servos, dynamics.inertia, dynamics.bias, wanted, torque)
        if struggling:
            self._vigour += self.period * _TIRING * (_LEAST_VIGOUR - self._vigour)
        else:
            self._vigour += self.period * _RECOVERY * (1 - self._vigour)
        command = np.empty((3, len(angles)))
        fill_command(self.servos, self._gains, angles, rates, self._torque, command)
        return Command(self.joint_names, command[0], command[1], command[2], self._gains[0], self._gains[1])

    def _delayed(self, state: State) -> State:
        """What it knows of this state, with the balance loop's delay."""
        if self.balancer and self.balancer.schema:
            return self.balancer.schema.believe(state)
        self._sensed.append(state)
        return replace(self._sensed[0], position=state.position, velocity=state.velocity)

    def _limp(self, angles: Array) -> Command:
        """A fallen robot only damps its joints, so that it does not thrash."""
        nothing = np.zeros(len(angles))
        return Command(self.joint_names, angles, nothing, nothing, nothing, self._gains[1])


def _describe_servos(mechanism: Mechanism, fields: Sequence[ForceField]) -> Records:
    servos = np.zeros(len(mechanism.joints), SERVO)
    effort = mechanism.bodies["effort"][1:]
    servos["part"] = joint_parts(mechanism)
    for leg in mechanism.robot.anatomy.legs if mechanism.stands_free else ():
        servos["in_leg"][mechanism.bodies_of(leg.joints) - 1] = 1
    # Waist and neck also have to hold against all that the rest does, and the feet against the trunk.
    weight = GRAVITY * mechanism.bodies["mass"].sum()
    feet_bear = min((0.3 * weight * sole.size[0] for sole in mechanism.soles), default=np.inf)
    servos["in_spine"] = is_spine = np.isin(servos["part"], (PARTS.index("trunk"), PARTS.index("head")))
    servos["budget"] = np.where(is_spine, np.minimum(0.3 * effort, feet_bear), 0.8 * effort)
    # A neck's three joints turn one small mass, so their speeds whip each other.
    whirl = np.where(servos["part"] == PARTS.index("head"), 0.5, 1.0) * servos["budget"]
    servos["whirl"] = np.minimum(whirl, 0.6 * feet_bear)
    anatomy = mechanism.robot.anatomy
    for arm in (arm for arm in anatomy.arms if arm and mechanism.stands_free):
        # An arm that is weak for its body cannot upset it.
        shoulder = np.median(servos["budget"][mechanism.bodies_of(arm.root_joints) - 1])
        harmless = _HARMLESS_TORQUE * weight * sum(anatomy.legs[0].lengths)
        servos["least_vigour"][mechanism.bodies_of(arm.joints) - 1] = min(harmless / shoulder, 1.0)
    stiffness, torque = sum_fields(mechanism.robot, fields)
    servos["field_stiffness"] = stiffness[mechanism.joints]
    servos["field_torque"] = torque[mechanism.joints]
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
