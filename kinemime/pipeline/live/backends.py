"""Where a live session sends its Targets: a simulated robot or a real one. `planned_backend` has the third kind."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

from kinemime.common.geometry import Array
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.live_status import Nudge, Switches
from kinemime.pipeline.live.performer_monitor import PerformerMonitor
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.robots.dynamics.measured import SCALED_BACK
from kinemime.robots.safety.status import ENGAGED


class RobotState(NamedTuple):
    joint_pos: Array  # (joints,), in radians
    root_pos: Array  # (3,), in metres in the world
    root_wxyz: Array
    floor_pitch: float = 0.0  # radians
    has_fallen: bool = False
    is_scaled_back: bool = False  # to keep its balance, it follows less than the whole lean or squat


class Backend(Protocol):
    @property
    def control(self) -> ControlProcess | None:
        """The process that runs the robot in real time, if one does. The session starts and ends it."""

    @property
    def switches(self) -> Switches: ...

    @property
    def nudge(self) -> Callable[[Nudge], None] | None:
        """Disturbs the robot, from any thread. None if it cannot be disturbed."""

    @property
    def needs_lead_in(self) -> bool:
        """Whether a file should wait at its first frame, because the robot has yet to get there."""

    def follow(self, target: Target, observation: Observation) -> None:
        """Take the Target that was made from this observation."""

    def state(self) -> RobotState | None:
        """None until the robot has started."""

    def latency(self) -> float | None:
        """Seconds from a frame's arrival to the robot's command. None before the first."""


def controlled_backend(settings: LiveSettings) -> Backend:
    """The backend for the driver that the settings name."""
    control = ControlProcess(settings.control_settings())
    return RealBackend(control, arms_itself=settings.arm) if settings.is_real else SimulatedBackend(control)


class SimulatedBackend:
    needs_lead_in = False

    def __init__(self, control: ControlProcess) -> None:
        self.control = control
        self.switches = control
        self._nudges: deque[Nudge] = deque(maxlen=4)  # queued, since only one thread may write to the control process
        self.nudge = self._nudges.append

    def follow(self, target: Target, observation: Observation) -> None:
        self.control.publish(target, _timed_arrival(observation))
        while self._nudges:
            nudge = self._nudges.popleft()
            if nudge.push:
                self.control.push(*nudge.push)
            else:
                self.control.tilt(nudge.tilt_degrees)

    def state(self) -> RobotState | None:
        return _measured_state(self.control)

    def latency(self) -> float | None:
        return _median_latency(self.control)


class RealBackend:
    """Follows only the person who was there when it was armed. With `arms_itself`, it arms when it first sees one."""

    nudge = None

    def __init__(self, control: ControlProcess, *, arms_itself: bool) -> None:
        self.control = control
        self.switches = control
        self._monitor = PerformerMonitor()
        self._arms_itself = arms_itself
        self._has_seen_performer = False
        self._sees_performer = False

    @property
    def needs_lead_in(self) -> bool:
        safety = self.control.safety
        can_get_there = safety.is_armed or not self._arms_itself  # it arms itself only once
        return self._sees_performer and safety.mode != "following" and can_get_there

    def follow(self, target: Target, observation: Observation) -> None:
        control = self.control
        if reason := self._monitor.add(observation, control.safety.mode in ENGAGED):
            control.disarm(reason)
        else:
            control.publish(target, _timed_arrival(observation), self._monitor.seen_at)
        if not observation.is_repeat:
            self._sees_performer = self._monitor.seen_at >= observation.arrived
        if self._sees_performer and not self._has_seen_performer:
            self._has_seen_performer = True
            if self._arms_itself and control.safety.mode == "disarmed":
                control.arm()

    def state(self) -> RobotState | None:
        return _measured_state(self.control)

    def latency(self) -> float | None:
        return _median_latency(self.control)


def _timed_arrival(observation: Observation) -> float | None:
    """A lead-in frame does not count towards the latency."""
    return None if observation.is_lead_in else observation.arrived


def _measured_state(control: ControlProcess) -> RobotState | None:
    if (state := control.state()) is None:
        return None
    balance = bool(state.fallen), bool(state.balance_status == SCALED_BACK)
    return RobotState(state.joint_pos, state.root_pos, state.root_wxyz, float(state.floor_pitch), *balance)


def _median_latency(control: ControlProcess) -> float | None:
    latencies = control.latencies
    return latencies.p50 if latencies.count else None
