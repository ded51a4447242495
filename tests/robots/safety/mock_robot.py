"""A robot on a virtual clock that can be made to misbehave, and seeded sequences of faults to put it through."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.robots.dynamics.interface import Command, LinkLostError, State
from kinemime.robots.real.preflight import Twin
from kinemime.robots.robot import Robot
from kinemime.robots.robot.clearance import min_distances
from kinemime.robots.safety.layer import SafetyLayer

FAULTS = (
    "unseen",
    "no command",
    "nan",
    "infinite",
    "leap",
    "late",
    "cut",
    "garbled",
    "glitch",
    "blocked",
    "hot",
    "stop",
)


class MockRobot(Twin):
    """Its joints trail their commands by 20 ms. It keeps the `commands`, and its `states` at each."""

    takes_torque = True

    def __init__(self, robot: Robot, commanded: tuple[str, ...] | None = None, period: float = 0.002) -> None:
        super().__init__(robot, commanded or robot.joint_names, period)
        self.stiffness = 2.4 * robot.effort[self.columns]
        self.damping = 0.025 * self.stiffness
        self.temperature, self.false_by = np.full(len(self.position), 40.0), 0.0
        self.blocked = np.zeros(len(self.commanded), bool)
        self.is_silent, self.is_stopped, self.fault = False, False, ""
        self.commands: list[Command] = []
        self.states: list[State] = []
        self.resumes = {0}  # the commands before which nothing was being sent
        self._state = super().read()

    def read(self) -> State:
        if self.is_silent:
            self._state = replace(self._state, age=self._state.age + self.period)
            if self._state.age > 1:
                raise LinkLostError("The mock robot does not answer.")
        else:
            sensed = self.position + self.false_by, self.velocity.copy(), 0 * self.velocity
            self._state = State(self.joint_names, *sensed, *self._inertial, 0.0, self.temperature.copy(), self.fault)
        return self._state

    def send(self, command: Command) -> Command:
        assert not self.is_stopped
        self.commands.append(command)
        self.states.append(self._state)
        step = (command.position - self.position[self.columns]) * -math.expm1(-self.period / 0.02) * ~self.blocked
        self.position[self.columns] += step
        self.velocity[self.columns] = step / self.period
        return command

    def stop(self) -> None:
        self.is_stopped = True


def fault_trial(robot: Robot, commanded: tuple[str, ...], seed: int, records: Path, seconds: float = 3.0) -> MockRobot:
    """A controller that leaps anywhere, in or out of range, while faults come and go and the user keeps arming."""
    rng = np.random.default_rng(seed)
    mock = MockRobot(robot, commanded, rng.choice([0.002, 0.004, 0.01, 0.02]))
    layer, size = SafetyLayer(mock, robot, records=records), len(commanded)
    layer.recorder.save = lambda reason: None  # type: ignore[method-assign]
    layer.connect()
    layer.read(-1.0)  # so that it has been seen to be steady
    starts = rng.uniform(0.4, seconds, rng.integers(1, 7))
    spans = [(rng.choice(FAULTS), start, start + rng.choice([0.01, 0.06, 0.3, 1.3])) for start in starts]
    lower, upper = (limit[mock.columns].clip(-3, 3) for limit in (robot.lower, robot.upper))
    next_leap, joint = 0.0, rng.integers(size)
    for now in np.arange(0, seconds, mock.period).tolist():
        faults = {name for name, start, end in spans if start <= now < end}
        if now >= next_leap or "leap" in faults:
            gains = rng.uniform(-1, 5, (2, size)) * (mock.stiffness, mock.damping)
            wanted = Command(commanded, rng.uniform(lower - 0.5, upper + 0.5), *rng.normal(0, 200, (2, size)), *gains)
            next_leap = now + rng.uniform(0.05, 1.5)
            layer.interlock.arm(now, 0.0)
        asked = wanted
        if faults & {"nan", "infinite"}:
            row = rng.choice(["position", "torque", "stiffness", "damping"])
            asked = replace(wanted, **{row: np.full(size, math.nan if "nan" in faults else math.inf)})
        if "unseen" not in faults:
            layer.interlock.seen_at = now
        if "stop" in faults:
            layer.halt()
        mock.is_silent = bool(faults & {"late", "cut"})
        mock.false_by = math.nan if "garbled" in faults else 2.0 * ("glitch" in faults and now % 0.1 < 0.03)
        mock.blocked[joint], mock.temperature[joint] = "blocked" in faults, 95 if "hot" in faults else 40
        layer.read(now)
        if layer.interlock.mode == "engaging" and seed % 4:
            layer.governor.allow_full_speed()  # most trials are spent at full speed
        if layer.send(None if "no command" in faults else asked) is None and mock.commands:
            mock.resumes.add(len(mock.commands))
    layer.leave()
    while not layer.has_left() and (now := now + mock.period) < seconds + 0.5:
        layer.read(now)
        layer.send(None)
    layer.close()
    return mock


def worst_shares(robot: Robot, mock: MockRobot) -> dict[str, float]:
    """How much of each default limit the commands used, worked out afresh from them. Over 1 is a broken limit."""
    position, torque, feed = (
        np.array([command.position for command in mock.commands]),
        np.array([_torque(command, state, mock) for command, state in zip(mock.commands, mock.states, strict=True)]),
        np.array([command.torque for command in mock.commands]),
    )
    columns, poses = mock.columns, np.tile(robot.rest, (len(position), 1))
    poses[:, columns] = position
    lower, upper, effort = robot.lower[columns], robot.upper[columns], 0.8 * robot.effort[columns]
    links = robot.link_poses(poses)
    hands = [frame.place(links) for arm in robot.anatomy.arms if arm for frame in (arm.end, arm.tip)]
    is_finite = all(
        np.isfinite([c.position, c.velocity, c.torque, c.stiffness, c.damping]).all() for c in mock.commands
    )
    gap = min_distances(robot.numbering, robot.collision_model, robot.hull_pairs, poses, 0.001)[1].min()
    # After a pause, each joint begins again at rest: from its last command, or else from where it is measured.
    steps, hand_steps = np.diff(position, axis=0, prepend=position[:1]), np.diff(hands, axis=1)
    for row in mock.resumes - {0, len(position)}:
        from_measured = position[row] - mock.states[row].position[columns]
        if (is_reseated := np.abs(from_measured) < np.abs(steps[row])).any():
            steps[row, is_reseated] = from_measured[is_reseated]
            hand_steps[:, row - 1] = 0.0
    return {
        "not finite": 0.0 if is_finite else math.inf,
        "range": (np.abs(2 * position - lower - upper) / (upper - lower)).max(),
        "speed": np.abs(steps).max() / mock.period / 2,
        "acceleration": np.abs(np.diff(steps, axis=0)).max() / mock.period**2 / 20,
        "hand speed": np.linalg.norm(hand_steps, axis=2).max() / mock.period,
        "torque": np.nanmax(np.abs(torque) / effort),
        "torque step": (np.abs(np.diff(feed, axis=0, prepend=0)) / effort).max() / (mock.period / 0.25),
        "overlap": 0.0 if gap > 0 else 1 - gap * 1000,
    }


def _torque(command: Command, state: State, mock: MockRobot) -> np.ndarray:
    """What the motors give, by the state that the layer was told. With none, only the feed-forward is known."""
    if state.age > 0.04:
        return command.torque
    servo = command.stiffness * (command.position - state.position[mock.columns])
    return command.torque + servo + command.damping * (command.velocity - state.velocity[mock.columns])
