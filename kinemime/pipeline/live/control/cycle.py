"""The loop of the control process, which is the same for a simulated robot and a real one."""

import gc
import os
import sys
import time
from collections import deque
from contextlib import ExitStack, suppress

import numpy as np

from kinemime.common import clock
from kinemime.motion.channels import CHANNELS
from kinemime.motion.target import Target
from kinemime.pipeline.live.control.mode_requests import Action
from kinemime.pipeline.live.control.plants import Plant
from kinemime.pipeline.live.control.shared_memory_link import ControlLink, TargetMessage
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import Mode

_POLL = 0.001  # s
_LONGEST_STALL = 0.25  # s: after a longer stall, a simulation drops the lost time and does not catch up
_MIN_PERIODS_APART = 0.6  # periods between two commands to a real robot, to which catching up would be a burst of speed
_REPORT_SECONDS = 0.008


class ControlCycle:
    def __init__(self, plant: Plant, link: ControlLink, local_requests: deque[Action]) -> None:
        """`local_requests` come from this process's own signal handlers, and from its watch on its parent."""
        self._plant = plant
        self._link = link
        self._local_requests = local_requests
        self._interlock = plant.safety.interlock
        self._target = Target.from_features(np.zeros(1), np.full((1, len(CHANNELS)), np.nan))
        self._acknowledged: tuple = ()
        self._is_leaving = False
        self._commands = 0
        self._report_every = max(round(_REPORT_SECONDS / plant.period), 1)

    def run(self) -> None:
        """However the run ends, an armed robot is eased out, and the driver is closed."""
        plant = self._plant
        link = self._link
        with ExitStack() as stack:
            stack.callback(lambda: link.put_outcome(plant.close(), plant.safety.faults))
            plant.start(self._target)
            link.joint_names.put_json(plant.joint_names)
            gc.freeze()
            if self._interlock.hardware:
                request_real_time_priority()
            self._due = clock.now()
            link.requests.acknowledge(*self._status())
            stack.callback(lambda: link.requests.acknowledge(*self._status(), is_last=True))
            stack.callback(self._finish)
            while not self._is_leaving:
                self._cycle()

    def _finish(self) -> None:
        self._handle("end")
        while not self._plant.has_left():
            self._cycle()

    def _handle(self, action: Action, reason: str = STOPPED_BY_USER, countdown: float = 0.0) -> None:
        self._acknowledged = ()
        if action == "halt":
            self._plant.safety.halt(reason)
        elif action == "disarm":
            self._interlock.disarm(reason)
        elif self._is_leaving:
            return
        elif action == "arm":
            self._interlock.arm(self._due, countdown)
        else:
            self._is_leaving = True
            self._plant.leave(is_asked=action == "quit")

    def _cycle(self) -> None:
        plant = self._plant
        interlock = self._interlock
        message = self._wait_on_time() if interlock.hardware else self._wait_for_target()
        for request in self._link.requests.take():
            self._handle(request.action, request.reason, request.countdown)
        while self._local_requests:
            self._handle(self._local_requests.popleft())
        if message:
            self._target = message.target
            interlock.seen_at = message.seen_at
        plant.command(self._target, self._due)
        if message and message.arrived:
            self._link.count_latency(clock.now() - message.arrived)
        plant.advance(self._target, self._due)
        self._due += plant.period
        self._report()

    def _wait_on_time(self) -> TargetMessage | None:
        time.sleep(max(self._due - clock.now(), _POLL / 20))
        self._due = max(self._due, clock.now() - (1 - _MIN_PERIODS_APART) * self._plant.period)
        return self._link.take_target()

    def _wait_for_target(self) -> TargetMessage | None:
        """A new Target does not wait for a simulation's next period: that period's command goes out early."""
        while True:
            early = self._due - clock.now()
            message = self._link.take_target() if early < self._plant.period else None
            if message or early <= 0:
                if early < -_LONGEST_STALL:
                    self._due -= early
                return message
            time.sleep(min(early, _POLL))

    def _status(self) -> tuple[Mode, str, float]:
        return self._interlock.mode, self._interlock.reason, self._interlock.counts_until

    def _report(self) -> None:
        if (status := self._status()) != self._acknowledged:
            self._acknowledged = status
            self._link.requests.acknowledge(*status)
        self._commands += 1
        if self._commands % self._report_every == 0:
            measured = self._plant.measure(self._due).numbers
            if self._link.recording:
                self._link.recording.put(measured)
            self._link.states.put(measured)


def request_real_time_priority() -> None:
    """Have this thread run the moment that it is due, as far as the system lets us."""
    sys.setswitchinterval(0.0002)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(10))
