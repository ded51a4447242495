"""Streams the planned motion and the gesture, frame by frame, to a user's own controller."""

import json
import os
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeAlias

from kinemime.common.errors import InputError
from kinemime.motion.target import Target
from kinemime.pipeline.live.answers.switchover import Switchover
from kinemime.pipeline.live.events import LiveEvent
from kinemime.pipeline.live.live_status import Switches
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.udp_address import udp_address
from kinemime.pipeline.source_names import STANDARD_STREAM
from kinemime.robots.robot import Robot

Message: TypeAlias = dict[str, Any]
Destination: TypeAlias = str | Callable[[Message], object]  # "-", udp://HOST:PORT, or a function

_MOST_WAITING = 8  # frames; a controller has no use for older ones
_MOST_EVENTS = 64  # in one message
_LAST_WRITE_SECONDS = 1.0
_UDP_FORM = "udp://HOST:PORT"


class Emitter:
    """It plans by inverse kinematics, beside whichever robot runs. A thread writes, so a reader never holds that up."""

    def __init__(self, destination: Destination, robot: Robot, switches: Switches) -> None:
        """The plan holds still whenever these `switches` keep the robot from following."""
        self._stack = ExitStack()
        self._write = destination if callable(destination) else self._writer(destination)
        self._plan = PlannedBackend(robot)
        self._switchover = Switchover(imitates=True)
        self._joint_names = robot.joint_names
        self._switches = switches
        self._events: list[Message] = []
        self._waiting: deque[Message] = deque()
        self._changed = threading.Condition()
        self._is_closing = False
        self._skipped = 0
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._keep_writing, name="emit", daemon=True)

    def __enter__(self) -> Self:
        self._plan.warm_up()
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join(_LAST_WRITE_SECONDS)
        with self._changed:
            self._skipped += len(self._waiting)
            self._waiting.clear()
        self._stack.close()

    @property
    def notes(self) -> list[str]:
        if self._error:
            return ["The reader of the emitted motion left early, and the robot went on without it."]
        return [f"{self._skipped:,} frames were not emitted, since their reader was slow."] if self._skipped else []

    def tell(self, event: LiveEvent) -> None:
        """The event goes out with the next frame."""
        self._events.append(event.as_json())

    def add(self, target: Target, observation: Observation, gesture: str | None) -> None:
        if self._error and not isinstance(self._error, BrokenPipeError):
            raise self._error
        mode = self._switches.safety.mode
        if mode in ("following", "engaging"):
            self._plan.switches.arm()
            self._switchover.imitate(target)  # after a stop it eases back in, from where it stands
        else:
            self._plan.switches.halt()
            self._switchover.hold(target)
        self._plan.follow(self._switchover.target(target), observation)
        if observation.is_lead_in or self._error:
            return
        state = self._plan.state()
        message = {
            "time": round(observation.pose.time, 6),
            "joint_pos": state.joint_pos.round(5).tolist(),
            "root_pos": state.root_pos.round(5).tolist(),
            "root_wxyz": state.root_wxyz.round(6).tolist(),
            "gesture": gesture,
            "tracked": observation.pose.seen,
            "mode": mode,
            "events": self._events,
            "joint_names": self._joint_names,
        }
        self._events = []
        self._put(message)

    def _put(self, message: Message) -> None:
        with self._changed:
            self._waiting.append(message)
            if len(self._waiting) > _MOST_WAITING:
                self._skipped += 1
                events = self._waiting.popleft()["events"]
                self._waiting[0]["events"] = [*events, *self._waiting[0]["events"]][-_MOST_EVENTS:]
            self._changed.notify()

    def _keep_writing(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closing)
                if not self._waiting:
                    return
                message = self._waiting.popleft()
            try:
                self._write(message)
            except Exception as error:
                self._error = error
                return

    def _writer(self, destination: str) -> Callable[[Message], object]:
        if destination == STANDARD_STREAM:
            sys.stdout.flush()
            descriptor = sys.stdout.fileno()
            return lambda message: _write_all(descriptor, _line(message))
        if not str(destination).lower().startswith("udp://"):
            raise InputError(f'{destination}: Motion cannot be emitted there. Give `emit="-"` or {_UDP_FORM}.')
        host, port, *_ = udp_address(destination, None, _UDP_FORM)
        try:
            address = socket.gethostbyname(host), port
        except (OSError, UnicodeError) as error:
            raise InputError(f"{destination}: Its host is unknown ({error}). Give a name or an IPv4 address.") from None
        sender = self._stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))

        def send(message: Message) -> None:
            with suppress(OSError):  # a listener may come and go, and so may the network
                sender.sendto(_line(message), address)

        return send


def _line(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def _write_all(descriptor: int, line: bytes) -> None:
    """Not through `sys.stdout`, whose lock this thread would still hold at exit if the reader had stalled."""
    while line:
        line = line[os.write(descriptor, line) :]
