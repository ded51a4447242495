"""The conformance suite: what every driver must do, as checks that anyone can run on theirs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from kinemime.common.conformance import NonconformanceError, require
from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.geometry import Array
from kinemime.robots.dynamics.interface import Command, Driver, LinkLostError, State
from kinemime.robots.robot import Robot

_TIMEOUT_SECONDS = 20.0
_TEST_ANGLE = 0.2  # rad
_TEST_SECONDS = 0.4


class Witness(Protocol):
    """The robot's own side of the link, as a stand-in shows it."""

    commands: int  # how many messages have come that could move or energize it
    silent: bool  # while set, it neither receives nor sends

    @property
    def position(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Subject:
    """The driver under test."""

    driver: Driver  # not connected; it is left so after each check
    robot: Robot
    witness: Witness | None = None  # without one, what only the robot could tell is not checked


Check = Callable[[Subject], None]


def declares_itself_before_it_connects(subject: Subject) -> None:
    driver = subject.driver
    require(sorted(driver.joint_names) == sorted(subject.robot.joint_names), "`joint_names` are not the robot's joints")
    require(
        bool(driver.commanded) and set(driver.commanded) <= set(driver.joint_names), "`commanded` are not among them"
    )
    require(0.002 <= driver.period <= 0.02, f"its period is {driver.period} s, and the controller takes 0.002 to 0.02")
    require(driver.senses <= {"velocity", "torque", "temperature", "inertial"}, "`senses` holds an unknown sense")
    for gains in (driver.stiffness, driver.damping):
        require(np.shape(gains) == (len(driver.commanded),), "it lacks default gains for each commanded joint")
        require(bool(np.all(gains > 0)) == driver.takes_torque, "default gains are positive only if it takes torque")


def reads_a_whole_state(subject: Subject) -> None:
    with subject.driver as driver:
        state = _fresh_state(driver)
        joints = len(driver.joint_names)
    require(state.joint_names == driver.joint_names, "a state's joints are not `joint_names`")
    sizes = {
        "position": joints,
        "velocity": joints,
        "torque": joints,
        "base_wxyz": 4,
        "gyroscope": 3,
        "accelerometer": 3,
    }
    for name, size in (sizes | ({"temperature": joints} if "temperature" in driver.senses else {})).items():
        values = getattr(state, name)
        require(np.shape(values) == (size,) and np.isfinite(values).all(), f"`{name}` is not {size} finite numbers")
    require(abs(np.linalg.norm(state.base_wxyz) - 1) < 0.01, "`base_wxyz` is not a unit quaternion")
    require(not state.fault, state.fault.rstrip("."))
    for name in driver.commanded:
        joint = subject.robot.joint_index(name)
        angle = _angle(state, name)
        within = subject.robot.lower[joint] - 0.5 < angle < subject.robot.upper[joint] + 0.5
        require(within, f"{name} reads {angle:.2f} rad, far outside its range")


def sends_nothing_while_it_only_reads(subject: Subject) -> None:
    before = _commands_received(subject)
    for _ in range(2):
        with subject.driver as driver:
            first = _fresh_state(driver)
            first_position = first.position.copy()
            for _ in range(5):
                time.sleep(driver.period)
                require(_fresh_state(driver).position is not first.position, "it hands out the same array again")
            require(np.array_equal(first.position, first_position), "a later reading changed an earlier state")
        driver.stop()
    time.sleep(0.05)
    require(before == _commands_received(subject), "connecting, reading or stopping sent a command")


def ages_and_then_loses_a_silent_robot(subject: Subject) -> None:
    if (witness := subject.witness) is None:
        return
    with subject.driver as driver:
        oldest = _fresh_state(driver).age
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        witness.silent = True
        try:
            while time.monotonic() < deadline:
                oldest = max(oldest, driver.read().age)
                time.sleep(0.02)
            require(False, "a silent robot brings no LinkLostError")
        except LinkLostError:
            require(oldest > 0.2, "a silent robot's state does not age")
        finally:
            witness.silent = False
        _fresh_state(driver)


def refuses_bad_commands(subject: Subject) -> None:
    before = _commands_received(subject)
    with subject.driver as driver:
        hold = _hold_command(driver, _fresh_state(driver))
        for field in ("position", "velocity", "torque", "stiffness", "damping"):
            for number in (np.nan, np.inf):
                non_finite: dict = {field: np.append(getattr(hold, field)[1:], number)}
                bad = replace(hold, **non_finite)
                require(_raises(InputError, driver, bad), f"a {field} of {number} brings no InputError")
        unknown_joint = replace(hold, joint_names=("no such joint", *hold.joint_names[1:]))
        require(_raises(InputError, driver, unknown_joint), "an unknown joint brings no InputError")
    require(_raises(KinemimeError, driver, hold), "it takes a command after it has stopped")
    require(before == _commands_received(subject), "a refused command went out")


def follows_commands_by_name(subject: Subject) -> None:
    """One elbow is moved, by commands that name the joints backwards."""
    robot = subject.robot
    elbows = [robot.joint_names[arm.hinge] for arm in robot.anatomy.arms if arm]
    with subject.driver as driver:
        name = next((elbow for elbow in elbows if elbow in driver.commanded), driver.commanded[-1])
        hold = _hold_command(driver, _fresh_state(driver), slice(None, None, -1))
        joint = robot.joint_index(name)
        column = hold.joint_names.index(name)
        start = hold.position[column]
        direction = 1.0 if robot.upper[joint] - start >= start - robot.lower[joint] else -1.0
        steps = 0
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        state = _fresh_state(driver)
        while direction * (_angle(state, name) - start) < _TEST_ANGLE / 2 or steps * driver.period < _TEST_SECONDS:
            require(time.monotonic() < deadline, f"{name} does not follow its command")
            position = hold.position.copy()
            position[column] += direction * _TEST_ANGLE * min(steps * driver.period / _TEST_SECONDS, 1.0)
            sent = driver.send(replace(hold, position=position))
            steps += 1
            if driver.hardware:
                time.sleep(driver.period)
            state = _fresh_state(driver)
        require(sent.joint_names == hold.joint_names, "`send` returns other joints than it was given")
        require(np.abs(sent.position - position).max() < 0.01, "`send` returns other positions than it was given")
        moved = np.abs([_angle(state, other) for other in hold.joint_names] - hold.position)
        require(moved.argmax() == column, f"{hold.joint_names[moved.argmax()]} moves when {name} is commanded")
        if subject.witness:
            true_travel = direction * (subject.witness.position[name] - start)
            require(true_travel > _TEST_ANGLE / 4, f"{name} reads otherwise than it moves")


def returns_what_went_out(subject: Subject) -> None:
    with subject.driver as driver:
        hold = _hold_command(driver, _fresh_state(driver), slice(-1, None))
        effort = subject.robot.effort[subject.robot.joint_index(hold.joint_names[0])]
        sent = driver.send(replace(hold, torque=np.array([1e9]), stiffness=np.zeros(1), damping=np.zeros(1)))
        driver.send(hold)
    require(sent.joint_names == hold.joint_names, "a command to one joint comes back with others")
    torque_limit = effort if driver.takes_torque else 0.0
    torque = sent.torque[0]
    require(
        abs(torque) <= 1.001 * torque_limit, f"it claims to have sent {torque:g} N·m, and can send {torque_limit:g}"
    )


# These move nothing, so they suit a real robot.
READING_CHECKS: tuple[Check, ...] = (
    declares_itself_before_it_connects,
    reads_a_whole_state,
    sends_nothing_while_it_only_reads,
)
# These send commands that no safety layer has seen. Run them against a simulator or a stand-in.
SENDING_CHECKS: tuple[Check, ...] = (refuses_bad_commands, follows_commands_by_name, returns_what_went_out)
CHECKS = (*READING_CHECKS, ages_and_then_loses_a_silent_robot, *SENDING_CHECKS)


def _fresh_state(driver: Driver) -> State:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            state = driver.read()
            if 0 <= state.age < 0.1:
                return state
        except LinkLostError:
            pass
        time.sleep(driver.period)
    raise NonconformanceError("no state comes that is under 0.1 s old.")


def _angle(state: State, name: str) -> float:
    return float(state.position[state.joint_names.index(name)])


def _hold_command(driver: Driver, state: State, part: slice = slice(None)) -> Command:
    names = driver.commanded[part]
    position: Array = np.array([_angle(state, name) for name in names])
    velocity = np.zeros_like(position)
    torque = np.zeros_like(position)
    return Command(names, position, velocity, torque, driver.stiffness[part], driver.damping[part])


def _commands_received(subject: Subject) -> int:
    return subject.witness.commands if subject.witness else 0


def _raises(error: type[Exception], driver: Driver, command: Command) -> bool:
    try:
        driver.send(command)
    except error:
        return True
    return False
