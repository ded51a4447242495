"""The reference governor: turns whatever a controller asks into a command that is smooth and within every limit."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Records
from kinemime.robots.dynamics.interface import Command, State
from kinemime.robots.robot import Robot
from kinemime.robots.safety.cartesian_limits import extrapolate_gaps, find_gaps, update_gravity, update_kinematics
from kinemime.robots.safety.governor_records import GovernedJoint, GovernorState, fill_joints, fill_shapes
from kinemime.robots.safety.joint_limits import JointLimits
from kinemime.robots.safety.rate_limiter import advance, choose_desired_velocities, update_velocity_bounds

# The events of a step, as bits.
BAD_COMMAND = 1
BAD_STATE = 2
FOLLOWING_ERROR = 4
AT_FULL_SPEED = 8

MAX_READING = 1e6  # a larger position or velocity is garbled

_SLOW_SPEED = 0.5  # rad/s, while easing in or out
_MAX_SLOW_START_SECONDS = 6.0
_GEOMETRY_SECONDS = 0.0101
FOLLOWING_ERROR_SECONDS = 0.15
_AT_REST = 0.02  # rad/s
_MIN_GAIN_SCALE = 0.5  # times the default gains
_MAX_GAIN_SCALE = 2.0
_SLEW_SECONDS = 0.25  # in which a torque may change by its limit, or a gain by its default value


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
        """Goals are for the `planned` joints. Commands also have the `held` ones, which stay where they were reset.

        `measured` are the joints of a State, and `period` is in seconds.
        """
        self.joint_names = planned + held
        self.planned_count = len(planned)
        self._robot = robot
        self._boxes = limits.settings.keep_out
        self._states = GovernorState.zeros()
        record = self._states[0]
        self._record = record
        joints = [robot.joint_index(name) for name in self.joint_names]
        record["period"] = period
        record["planned_count"] = len(planned)
        record["slow_scale"] = min(_SLOW_SPEED / limits.settings.joint_speed, 1.0)
        record["geometry_interval"] = max(int(_GEOMETRY_SECONDS / period), 1)
        fill_joints(record, robot, limits, joints, [robot.joint_index(name) for name in measured])
        fill_shapes(record, robot, limits, joints[: len(planned)])
        self.joints: Records[GovernedJoint] = record["joints"][: len(joints)]
        self._speeds = self.joints["speed"].copy()
        self.free_only(slice(len(planned)))
        self._command_shape = (5, len(joints))
        # The torques in N·m that hold the planned joints in the last command's pose, by the URDF's masses.
        self.gravity: Array = record["gravity"][: len(planned)]
        self._zero_velocity = np.zeros(len(measured))

    def use_gains(self, stiffness: Array, damping: Array) -> None:
        """Set the default gains, in N·m/rad and N·m·s/rad, and start from them."""
        for name, gains in (("stiffness", stiffness), ("damping", damping)):
            self.joints[f"default_{name}"] = gains
            self.joints[name] = gains

    def reset(self, position: Array, where: NDArray[np.bool_] | bool = True) -> None:
        """Go on from rest in this pose, in rad, even one outside the limits. Joints outside `where` keep moving."""
        np.copyto(self.joints["position"], position, where=where)
        np.copyto(self.joints["velocity"], 0.0, where=where)
        self.joints["error_seconds"] = 0.0
        self._record["until_geometry"] = 0

    def reset_torque(self, torque: Array) -> None:
        self.joints["feedforward"] = np.nan_to_num(torque).clip(-self.joints["torque"], self.joints["torque"])

    def free_only(self, joints: list[int] | slice) -> None:
        """Until the next `start_slowly`, no other joint moves, not even to make way."""
        self.joints["speed"] = 0.0
        self.joints["speed"][joints] = self._speeds[joints]

    def start_slowly(self, *, stays_slow: bool = False) -> None:
        """Ramp the speed limits up from 0. They stay low until the goal is caught up with, or for good."""
        self.free_only(slice(self.planned_count))
        self._record["speed_scale"] = 0.0
        self._record["slow_seconds"] = math.inf if stays_slow else _MAX_SLOW_START_SECONDS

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
        """A command for these angles of the planned joints, in rad, with default gains and gravity compensation."""
        names = self.joint_names[: self.planned_count]
        joints = self.joints[: self.planned_count]
        gains = joints["default_stiffness"].copy(), joints["default_damping"].copy()
        return Command(names, position, np.zeros_like(position), self.gravity, *gains)

    def limit_positions(self, goal: Array, pose: Array) -> Array:
        """One step's positions, in rad. `pose` has all the measured joints, for those that are not governed."""
        command = np.empty((5, len(goal)))
        unused = self.gravity
        _step(self._states, goal, unused, unused, unused, pose, self._zero_velocity, True, True, command)
        return command[0]

    def step(self, wanted: Command, state: State, has_goal: bool, is_fresh: bool = True) -> tuple[Command, int]:
        """The next command, and the step's event bits. With no goal it brakes, whatever is wanted."""
        rows = np.empty(self._command_shape)
        events = _step(
            self._states,
            wanted.position,
            wanted.torque,
            wanted.stiffness,
            wanted.damping,
            state.position,
            state.velocity,
            has_goal,
            is_fresh,
            rows,
        )
        return Command(self.joint_names, rows[0], rows[1], rows[2], rows[3], rows[4]), events


@kernel
def _step(
    states: Records[GovernorState],
    goal: Array,
    torque: Array,
    stiffness: Array,
    damping: Array,
    measured_position: Array,
    measured_velocity: Array,
    has_goal: bool,
    is_fresh: bool,
    command: Array,
) -> int:
    governor = states[0]
    events = 0
    if has_goal:
        for index in range(governor.planned_count):
            if not math.isfinite(goal[index] + torque[index] + stiffness[index] + damping[index]):
                events |= BAD_COMMAND
    for column in range(len(measured_position)):
        if not abs(measured_position[column]) + abs(measured_velocity[column]) < MAX_READING:
            events |= BAD_STATE
    is_fresh = is_fresh and not events & BAD_STATE
    _update_geometry(governor, measured_position, is_fresh)

    has_goal = has_goal and not governor.must_brake and not events
    update_velocity_bounds(governor)
    governor.is_hindered = False
    if has_goal:
        choose_desired_velocities(governor, goal)
    advance(governor, has_goal)

    slew = governor.period / _SLEW_SECONDS
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        feedforward = governor.gravity[index]
        if has_goal and index < governor.planned_count:
            feedforward = torque[index]
            joint.stiffness = _slewed_gain(joint.stiffness, stiffness[index], joint.default_stiffness, slew)
            joint.damping = _slewed_gain(joint.damping, damping[index], joint.default_damping, slew)
        feedforward = clamp(feedforward, -joint.torque, joint.torque)
        joint.feedforward = _slewed(joint.feedforward, feedforward, slew * joint.torque)
        gain_share = 1.0
        if is_fresh:
            error = joint.position - measured_position[joint.column]
            gain_share = _within_torque(joint, error, joint.velocity - measured_velocity[joint.column])
            joint.error_seconds = joint.error_seconds + governor.period if abs(error) > joint.following_error else 0.0
            if joint.error_seconds > FOLLOWING_ERROR_SECONDS:
                events |= FOLLOWING_ERROR
        command[0, index] = joint.position
        command[1, index] = joint.velocity
        command[2, index] = joint.feedforward
        command[3, index] = gain_share * joint.stiffness
        command[4, index] = gain_share * joint.damping
    return events | (AT_FULL_SPEED if governor.speed_scale >= 1 else 0)


@inner
def _update_geometry(governor: GovernorState, measured_position: Array, is_fresh: bool) -> None:
    governor.until_geometry -= 1
    if governor.until_geometry > 0:
        extrapolate_gaps(governor)
    else:
        governor.until_geometry = governor.geometry_interval
        governor.must_brake = False
        update_kinematics(governor, measured_position, is_fresh)
        find_gaps(governor)
        update_gravity(governor)


@inner
def _slewed(value: float, wanted: float, max_change: float) -> float:
    return clamp(wanted, value - max_change, value + max_change)


@inner
def _slewed_gain(value: float, wanted: float, default: float, slew: float) -> float:
    return _slewed(value, clamp(wanted, _MIN_GAIN_SCALE * default, _MAX_GAIN_SCALE * default), slew * default)


@inner
def _within_torque(joint: GovernedJoint, error: float, velocity_error: float) -> float:
    """The share of its gains that keeps a motor within its torque. A false reading thus softens it, and never kicks."""
    feedback = joint.stiffness * error + joint.damping * velocity_error
    room = joint.torque - (joint.feedforward if feedback > 0 else -joint.feedforward)
    return room / abs(feedback) if abs(feedback) > room else 1.0
