"""One control step: sample the Target, retarget it, and find the torques that follow it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kinemime.motion.body import SIDES
from kinemime.motion.channels import PARTS
from kinemime.motion.geometry import Array, compose, rotate
from kinemime.motion.segments import heading_rotation
from kinemime.motion.target import Target
from kinemime.robots.balance.balancer import Balancer
from kinemime.robots.balance.settings import USUAL_BALANCE, BalanceSettings
from kinemime.robots.balance.spine import SUPPORT, describe_spine, hold_spine, level, sense_base
from kinemime.robots.control.arms import describe_arms, hold_hands
from kinemime.robots.control.dynamics import Dynamics
from kinemime.robots.control.fields import ForceField, sum_fields
from kinemime.robots.control.mechanism import Mechanism
from kinemime.robots.control.planner import Planner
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
    recall,
)
from kinemime.robots.control.spatial import GRAVITY, Records
from kinemime.robots.drivers.driver import Command, State
from kinemime.robots.robot import Robot

# While a motor is at its limit, the whole body moves less vigorously. Rates are per second.
_LEAST_VIGOUR, _TIRING, _RECOVERY = 0.15, 25.0, 3.0


class Controller:
    """Call `step` once a `period`. It starts from the first pose that it measures."""

    def __init__(
        self,
        robot: Robot,
        period: float,
        *,
        fields: Sequence[ForceField] = (),
        balance: BalanceSettings = USUAL_BALANCE,
    ) -> None:
        self.period, self.lead = period, LEAD - period
        self.mechanism = mechanism = Mechanism.of(robot)
        self.joint_names = mechanism.joint_names
        self.dynamics, self.planner = Dynamics(mechanism), Planner(mechanism, period)
        self.servos = _describe_servos(mechanism, fields)
        (self._spine, self.spine_modules), self._support = describe_spine(mechanism), np.zeros(1, SUPPORT)
        self._sensed: deque[State] = deque(maxlen=1 + round(balance.delay / period))
        self._arms = describe_arms(mechanism)
        self._capsules, (self._placed, self._pairs) = mechanism.capsules, describe_pairs(mechanism, self._arms)
        # The motors' own servos, which matter only between commands.
        self._gains = np.outer((1.0, 0.02), np.minimum(mechanism.bodies["effort"][1:], 300))
        self.balancer = Balancer(mechanism, period, balance, self._gains) if mechanism.stands_free else None
        self._wanted, self._torque = np.zeros(len(self.dynamics.bias)), np.zeros(len(self.joint_names))
        self._vigour, self._engaged = _LEAST_VIGOUR if self.balancer else 1.0, False
        # Called before each step with the time and the state, while `dynamics` and `servos` are still the last step's.
        # It may change the masses in `dynamics.bodies`, and the servos' budgets and what they have learned.
        self.learner: Callable[[float, State], None] | None = None

    def opening_pose(self, target: Target, now: float) -> tuple[Array, Array]:
        """Joint positions, and the base's position and wxyz, from which to begin this Target.

        A robot that stands free begins at rest, where the performer does; any other begins in the performer's pose.
        """
        goal, (position, wxyz) = self.planner.plan(target, now), self.mechanism.robot.rest_root
        if self.balancer is None:
            return goal, np.concatenate([position, wxyz])
        heading = heading_rotation(self.planner.values)
        position = np.add(rotate(heading, tuple(position)), (*self.planner.root_pos[:2], 0.0))
        return self.mechanism.rest, np.concatenate([position, compose(heading, tuple(wxyz))])

    def step(self, target: Target, now: float, state: State) -> Command:
        sensed = state
        if state.joint_names != self.joint_names:
            order = [state.joint_names.index(name) for name in self.joint_names]
            state = replace(state, position=state.position[order], velocity=state.velocity[order])
        angles = state.position
        if not self._engaged:
            self.servos["position"], self._engaged = angles, True
        dynamics, balancer, wanted = self.dynamics, self.balancer, self._wanted
        if balancer and balancer.fallen:
            return self._limp(angles)

        if self.learner:
            self.learner(now, sensed)
        state = self._delayed(state)
        angles, rates = state.position, state.velocity
        goal = self.planner.plan(target, now + self.lead, balancer.lean if balancer else 1.0)
        dynamics.update(angles, rates, state.base_wxyz, state.gyroscope)
        if self.learner:
            recall(self.servos, dynamics.bias)
        if balancer:
            balancer.decide(
                target, now, dynamics, angles, rates, state.accelerometer, self.planner, goal, self._support
            )
        else:
            upright = self.mechanism.robot.rest_root[1]
            sense_base(state.base_wxyz, state.gyroscope, state.accelerometer, upright, self._support)
        level(dynamics.frames, self._spine, self.servos, angles, self._support, goal)
        self._hold_joints(goal, angles, rates)
        if balancer:
            struggling = balancer.drive(dynamics, self.servos, angles, rates, wanted, self._torque)
            self._gains = balancer.gains
            if balancer.fallen:
                return self._limp(angles)
        else:
            struggling = drive(dynamics.bodies, self.servos, dynamics.inertia, dynamics.bias, wanted, self._torque)
        if struggling:
            self._vigour += self.period * _TIRING * (_LEAST_VIGOUR - self._vigour)
        else:
            self._vigour += self.period * _RECOVERY * (1 - self._vigour)
        command = np.empty((3, len(angles)))
        fill_command(self.servos, self._gains, angles, rates, self._torque, command)
        return Command(self.joint_names, command[0], command[1], command[2], self._gains[0], self._gains[1])

    def _delayed(self, state: State) -> State:
        """What it knows of this state, with the balance loop's delay."""
        if self._sensed.maxlen == 1:
            return state
        if self.balancer and self.balancer.schema:
            return self.balancer.schema.believe(state)
        self._sensed.append(state)
        return replace(self._sensed[0], position=state.position, velocity=state.velocity)

    def _hold_joints(self, goal: Array, angles: Array, rates: Array) -> None:
        """Find the joints' accelerations."""
        bodies, frames, inertia = self.dynamics.bodies, self.dynamics.frames, self.dynamics.inertia
        servos, wanted, impedance, stiffness = (
            self.servos,
            self._wanted,
            self.planner.impedance,
            self.planner.stiffness,
        )
        follow(bodies, servos, inertia, goal, self._vigour, stiffness, angles, rates, self.period, wanted)
        spine = self._spine, self.spine_modules, servos, self._support
        hold_spine(bodies, frames, inertia, *spine, stiffness, angles, rates, self.period, wanted)
        if self.balancer:
            self.balancer.restrain(self.dynamics, servos, wanted)
        hold_hands(bodies, frames, inertia, servos, self._arms, impedance, stiffness, angles, rates, wanted)
        keep_limits(bodies, servos, inertia, angles, rates, SPEED_SHARE, wanted)
        # Limits can undo part of what the field asks, and then the other joints must do more.
        for _ in range(4):
            pushed = repel(frames, self._capsules, self._placed, self._pairs, self._arms, wanted)
            keep_limits(bodies, servos, inertia, angles, rates, URGENT_SPEED_SHARE, wanted)
            if not pushed:
                break

    def _limp(self, angles: Array) -> Command:
        """A fallen robot only damps its joints, so that it does not thrash."""
        nothing = np.zeros(len(angles))
        return Command(self.joint_names, angles, nothing, nothing, nothing, self._gains[1])


def _describe_servos(mechanism: Mechanism, fields: Sequence[ForceField]) -> Records:
    servos, effort = np.zeros(len(mechanism.joints), SERVO), mechanism.bodies["effort"][1:]
    servos["part"] = joint_parts(mechanism)
    # Waist and neck also have to hold against all that the rest does, and the feet against the trunk.
    weight = GRAVITY * mechanism.bodies["mass"].sum()
    feet_bear = min((0.3 * weight * sole.size[0] for sole in mechanism.soles), default=np.inf)
    is_spine = np.isin(servos["part"], (PARTS.index("trunk"), PARTS.index("head")))
    servos["budget"] = np.where(is_spine, np.minimum(0.3 * effort, feet_bear), 0.8 * effort)
    servos["whirl"] = np.minimum(servos["budget"], 0.6 * feet_bear)
    stiffness, torque = sum_fields(mechanism.robot, fields)
    servos["field_stiffness"], servos["field_torque"] = stiffness[mechanism.joints], torque[mechanism.joints]
    return servos


def joint_parts(mechanism: Mechanism) -> Array:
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
