"""The loop of the control process, which is the same for a simulated robot and a real one."""

import gc
import json
import os
import sys
import threading
import time
from contextlib import ExitStack, suppress

import numpy as np

from kinemime.motion.channels import CHANNELS
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_link import ControlLink, News
from kinemime.pipeline.live.control_plants import Plant

_POLL = 0.001  # s
_LONGEST_DEBT = 0.25  # s: after a longer stall, a simulation drops the lost time and does not catch up
_LEAST_GAP = 0.6  # periods between two commands to a real robot, to which catching up would be a burst of speed
_REPORT_SECONDS = 0.008


class ControlCycle:
    def __init__(self, plant: Plant, link: ControlLink, record: bool) -> None:
        self._plant, self._link, self._record = plant, link, record
        self._interlock = plant.safety.interlock
        self._target = Target.following(np.zeros(1), np.full((1, len(CHANNELS)), np.nan))
        self._told: tuple = ()
        self._is_leaving = False
        self._commands, self._report_every = 0, max(round(_REPORT_SECONDS / plant.period), 1)

    def run(self, stop: threading.Event) -> None:
        """However the run ends, the robot is eased out and let go."""
        plant, link = self._plant, self._link
        with ExitStack() as stack:
            stack.callback(lambda: link.put_outcome(plant.close(), plant.safety.faults))
            plant.start(self._target)
            link.joint_names.write_text(json.dumps(plant.joint_names), "utf-8")
            self._recording = stack.enter_context(link.recording.open("wb")) if self._record else None
            gc.freeze()
            if self._interlock.hardware:
                hasten()
            self._due = time.monotonic()
            stack.callback(self._leave)
            while not stop.is_set():
                self._cycle()
                self._report()

    def _leave(self) -> None:
        self._is_leaving = True
        self._plant.leave()
        while not self._plant.has_left():
            self._cycle()
            with suppress(OSError):
                self._report()

    def _cycle(self) -> None:
        plant, interlock = self._plant, self._interlock
        news = self._wait_on_time() if interlock.hardware else self._wait_for_news()
        for order in self._link.take_orders():
            self._told = ()
            if order.verb == "halt":
                plant.safety.halt(order.reason)
            elif order.verb == "disarm":
                interlock.disarm(order.reason)
            elif not self._is_leaving:
                interlock.arm(self._due, order.countdown)
        if news:
            self._target, interlock.seen_at = news.target, news.seen_at
        plant.command(self._target, self._due)
        if news and news.arrived:
            self._link.count_latency(time.monotonic() - news.arrived)
        plant.advance(self._target, self._due)
        self._due += plant.period

    def _wait_on_time(self) -> News | None:
        time.sleep(max(self._due - time.monotonic(), _POLL / 20))
        self._due = max(self._due, time.monotonic() - (1 - _LEAST_GAP) * self._plant.period)
        return self._link.take_target()

    def _wait_for_news(self) -> News | None:
        """A new Target does not wait for a simulation's next period: that period's command goes out early."""
        while True:
            early = self._due - time.monotonic()
            news = self._link.take_target() if early < self._plant.period else None
            if news or early <= 0:
                self._due -= early if early < -_LONGEST_DEBT else 0.0
                return news
            time.sleep(min(early, _POLL))

    def _report(self) -> None:
        interlock, self._commands = self._interlock, self._commands + 1
        if (told := (interlock.mode, interlock.reason, interlock.counts_until)) != self._told:
            self._told = told
            self._link.put_safety(*told)
        if self._commands % self._report_every == 0:
            measured = self._plant.measure(self._due).numbers
            self._link.states.put(measured)
            if self._recording:
                self._recording.write(measured.tobytes())


def hasten() -> None:
    """Have this thread run the moment that it is due, as far as the system lets us."""
    sys.setswitchinterval(0.0002)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(10))
