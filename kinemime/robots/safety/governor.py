"""Turns whatever a controller asks into a command that is smooth and within every limit."""

import math

import numpy as np

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner, kernel
from kinemime.robots.dynamics.interface import Command, State
from kinemime.robots.robot import Robot
from kinemime.robots.safety.cartesian_limits import carry_gaps, find_gaps, place, weigh
from kinemime.robots.safety.governor_records import GOVERNOR, Record, fill_joints, fill_shapes
from kinemime.robots.safety.joint_limits import JointLimits
from kinemime.robots.safety.rate_limiter import advance, bound_joints, wish_for

# What a step found, as bits.
BAD_COMMAND, BAD_STATE, STRAINED, EASED_IN = 1, 2, 4, 8

_SLOW_SPEED = 0.5  # rad/s, while easing in or out
_LONGEST_APPROACH = 6.0  # s
_LOOK_SECONDS = 0.0101
STRAIN_SECONDS = 0.15
_AT_REST = 0.02  # rad/s
_SOFTEST, _STIFFEST = 0.5, 2.0  # times the usual gains
_SLEW_SECONDS = 0.25  # in which a torque may change by its limit, or a gain by its usual value


class Governor:
    """Keeps the last command, and moves it on by one period at each `step`, however late that comes."""

    def __init__(
        self,
        robot: Robot,
        limits: JointLimits,
        planned: tuple[str, ...],
        measured: tuple[str, ...],
        period: float,
        held: tuple[str, ...] = (),
    ) -> None:
        """Goals are for the `planned` joints. Commands also have the `held` ones, which stay as they were seated."""
        self.joint_names = planned + held
        self.planned_count = len(planned)
        self._robot = robot
        self._boxes = limits.settings.keep_out
        self._holder = np.zeros(1, GOVERNOR)
        self._record = record = self._holder[0]
        joints = [robot.joint_index(name) for name in self.joint_names]
        record["period"] = period
        record["planned_count"] = len(planned)
        record["slow_pace"] = min(_SLOW_SPEED / limits.settings.joint_speed, 1.0)
        record["look_every"] = max(int(_LOOK_SECONDS / period), 1)
        fill_joints(record, robot, limits, joints, [robot.joint_index(name) for name in measured])
        fill_shapes(record, robot, limits, joints[: len(planned)])
        self.joints = record["joints"][: len(joints)]
        self._speeds = self.joints["speed"].copy()
        self.free_only(slice(len(planned)))
        self._gravity = np.zeros(len(joints))
        # The torques that hold the planned joints in the last command's pose, by the URDF's masses.
        self.gravity = self._gravity[: len(planned)]
        self._no_rates = np.zeros(len(measured))

    def use_gains(self, stiffness: Array, damping: Array) -> None:
        self.joints["stiffness"] = self.joints["spring"] = stiffness
        self.joints["damping"] = self.joints["damper"] = damping

    def reset(self, position: Array) -> None:
        """Go on from rest in this pose, even one outside the limits."""
        self.joints["position"] = position
        self.joints["velocity"] = 0.0
        self.joints["strained"] = 0.0
        self._record["until_look"] = 0

    def reset_torque(self, torque: Array) -> None:
        self.joints["feed"] = np.nan_to_num(torque).clip(-self.joints["torque"], self.joints["torque"])

    def free_only(self, joints: list[int] | slice) -> None:
        """Until the next `start_slowly`, no other joint moves, not even to make way."""
        self.joints["speed"] = 0.0
        self.joints["speed"][joints] = self._speeds[joints]

    def start_slowly(self, *, stays_slow: bool = False) -> None:
        self.free_only(slice(self.planned_count))
        self._record["speed_scale"] = 0.0
        self._record["slow_seconds"] = math.inf if stays_slow else _LONGEST_APPROACH

    def allow_full_speed(self) -> None:
        self._record["speed_scale"] = 1.0
        self._record["slow_seconds"] = 0.0

    @property
    def speed_scale(self) -> float:
        """The share of the speed limits that is allowed now."""
        return float(self._record["speed_scale"])

    @property
    def is_at_rest(self) -> bool:
        return bool(np.abs(self.joints["velocity"]).max() < _AT_REST)

    @property
    def is_hindered(self) -> bool:
        return bool(self._record["is_hindered"])

    def intrusion(self) -> tuple[str, str] | None:
        """A link that was inside a keep-out box before the last step, and that box's name."""
        links = self._robot.collision_model["hull_link"]
        chain = self._record["chain"]
        count = chain["pair_count"]
        overlap = chain["slack"][:count] + chain["pairs"]["clearance"][:count] < 0
        for hull, other in chain["pair_hulls"][:count][overlap]:
            if other >= len(links):
                return self._robot.link_names[links[hull]], self._boxes[other - len(links)].name
        return None

    def hold_command(self, position: Array) -> Command:
        """A pose of the planned joints, with the usual gains and the torques that bear the robot's weight."""
        names = self.joint_names[: self.planned_count]
        joints = self.joints[: self.planned_count]
        gains = joints["stiffness"].copy(), joints["damping"].copy()
        return Command(names, position, np.zeros_like(position), self.gravity, *gains)

    def limit_positions(self, goal: Array, pose: Array) -> Array:
        """The positions of a step, with the joints that it does not move in this pose."""
        out = np.empty((5, len(goal)))
        idle = self.gravity
        still = self._no_rates
        _step(self._holder, goal, idle, idle, idle, pose, still, True, True, self._gravity, out)
        return out[0]

    def step(self, wanted: Command, state: State, has_goal: bool, is_fresh: bool = True) -> tuple[Command, int]:
        """The next command, and what was found. With no goal it brakes, whatever is wanted."""
        out = np.empty((5, len(self._gravity)))
        found = _step(
            self._holder,
            wanted.position,
            wanted.torque,
            wanted.stiffness,
            wanted.damping,
            state.position,
            state.velocity,
            has_goal,
            is_fresh,
            self._gravity,
            out,
        )
        return Command(self.joint_names, out[0], out[1], out[2], out[3], out[4]), found


@kernel
def _step(
    holder: Array,
    goal: Array,
    torque: Array,
    stiffness: Array,
    damping: Array,
    angles: Array,
    rates: Array,
    has_goal: bool,
    is_fresh: bool,
    gravity: Array,
    out: Array,
) -> int:
    governor = holder[0]
    found = 0
    for index in range(governor.planned_count if has_goal else 0):
        found |= 0 if math.isfinite(goal[index] + torque[index] + stiffness[index] + damping[index]) else BAD_COMMAND
    for column in range(len(angles)):
        found |= 0 if abs(angles[column]) + abs(rates[column]) < 1e6 else BAD_STATE
    is_fresh = is_fresh and not found & BAD_STATE
    governor.until_look -= 1
    if governor.until_look > 0:
        carry_gaps(governor)
    else:
        governor.until_look = governor.look_every
        place(governor, angles, is_fresh)
        find_gaps(governor)
        weigh(governor, gravity)
    has_goal = has_goal and not governor.is_crowded and not found & (BAD_COMMAND | BAD_STATE)
    bound_joints(governor)
    governor.is_hindered = 0
    if has_goal:
        wish_for(governor, goal)
    advance(governor, has_goal)
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        slew = governor.period / _SLEW_SECONDS
        is_asked = has_goal and index < governor.planned_count
        feed = torque[index] if is_asked else gravity[index]
        joint.feed = _slewed(joint.feed, clamp(feed, -joint.torque, joint.torque), slew * joint.torque)
        if is_asked:
            joint.spring = _gain(joint.spring, stiffness[index], joint.stiffness, slew)
            joint.damper = _gain(joint.damper, damping[index], joint.damping, slew)
        share = 1.0
        if is_fresh:
            error = joint.position - angles[joint.column]
            share = _within_torque(joint, error, joint.velocity - rates[joint.column])
            joint.strained = joint.strained + governor.period if abs(error) > joint.error else 0.0
            found |= STRAINED if joint.strained > STRAIN_SECONDS else 0
        out[0, index], out[1, index], out[2, index] = joint.position, joint.velocity, joint.feed
        out[3, index], out[4, index] = share * joint.spring, share * joint.damper
    return found | (EASED_IN if governor.speed_scale >= 1 else 0)


@inner
def _slewed(value: float, wanted: float, most: float) -> float:
    return clamp(wanted, value - most, value + most)


@inner
def _gain(value: float, wanted: float, usual: float, slew: float) -> float:
    return _slewed(value, clamp(wanted, _SOFTEST * usual, _STIFFEST * usual), slew * usual)


@inner
def _within_torque(joint: Record, error: float, rate_error: float) -> float:
    """The share of its gains that keeps a motor within its torque. A false reading thus softens it, and never kicks."""
    servo = joint.spring * error + joint.damper * rate_error
    room = joint.torque - (joint.feed if servo > 0 else -joint.feed)
    return room / abs(servo) if abs(servo) > room else 1.0
