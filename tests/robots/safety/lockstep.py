"""A real driver and its stand-in, in lockstep on a virtual clock: quick, and the same however busy the machine is."""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from unittest import mock

import numpy as np

from kinemime.common import clock
from kinemime.robots.drivers.choice import open_driver
from kinemime.robots.drivers.stand_ins.servo_bus import ServoBusStandIn
from kinemime.robots.drivers.stand_ins.stand_in import stand_in
from kinemime.robots.safety.layer import SafetyLayer

STEP = 0.01  # s. The G1's driver runs at this period too, to save time.


class MemorySerial:
    """What the makers' SDKs use of pyserial."""

    def __init__(self, bench):
        self.bench = bench
        self.waiting = bytearray()
        bench.peer.transmit = self.waiting.extend

    def write(self, data):
        self.bench.peer.receive_bytes(bytes(data))
        return len(data)

    def read(self, size):
        if not self.waiting:
            self.bench.sleep(0.005)
        data, self.waiting[:size] = bytes(self.waiting[:size]), b""
        return data

    def reset_input_buffer(self):
        self.waiting.clear()

    def flush(self):
        pass

    close = flush


class Bench:
    """One robot, on which runs come and go. `watch` is called after each step of its physics."""

    def __init__(self, driver, robot, records, *, options=None, **settings):
        self.robot = robot
        self.records = records
        self.now = self._stepped_to = 1000.0
        self._is_stepping = False
        self.watch = lambda: None
        self.layer = self.rival = None
        self.is_leaving = False
        self.is_tracked = True
        self._stack = stack = ExitStack()
        self._use_virtual_time()
        self.peer = stand_in(driver, robot, **settings)
        choice = self.peer.open(stack)
        self.choice = replace(choice, options=choice.options | (options or {}))
        self.has_servos = isinstance(self.peer, ServoBusStandIn)
        if self.has_servos:
            stack.enter_context(mock.patch("serial.Serial", lambda **_: MemorySerial(self)))
        self.poses = [self.peer.body.position.copy()]

    def _use_virtual_time(self):
        sleep, thread = time.sleep, threading.current_thread()
        patches = (
            mock.patch.object(clock, "now", lambda: self.now),
            mock.patch("time.sleep", lambda s: (self.sleep if threading.current_thread() is thread else sleep)(s)),
            mock.patch("scservo_sdk.PortHandler.getCurrentTime", lambda _: 1000 * self.now),
            mock.patch("dynamixel_sdk.PortHandler.getCurrentTime", lambda _: 1000 * self.now),
            mock.patch.dict("os.environ", XDG_STATE_HOME=str(self.records)),
        )
        for patch in patches:
            self._stack.enter_context(patch)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self.end_rival()
        self._stack.close()

    def sleep(self, seconds):
        """Time passes for the robot, and for no run."""
        if self._is_stepping:  # the stand-in's own pacing
            return
        end = self.now + seconds
        self._is_stepping = True
        while self._stepped_to + STEP <= end + 1e-9:
            self.now = self._stepped_to = self._stepped_to + STEP
            if self.rival:
                self.rival()
            self.peer.advance(STEP)
            if not self.has_servos:
                self.peer.communicate()
            self.poses.append(self.peer.body.position.copy())
            self.watch()
        self.now = max(end, self.now)
        self._is_stepping = False

    def open_driver(self):
        driver = open_driver(self.choice, self.robot)
        driver.period = max(driver.period, STEP)
        return driver

    def start(self):
        self.driver = self.open_driver()
        layer = SafetyLayer(self.driver, self.robot, records=self.records)
        layer.connect()
        self.layer = layer
        self.is_leaving = False
        self.goal = self.measured()
        return self

    def measured(self):
        return np.array([self.peer.position[name] for name in self.driver.commanded])

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end - 1e-6:
            due = self.now + self.driver.period
            if layer := self.layer:
                if self.is_tracked:
                    layer.interlock.seen_at = self.now
                layer.read(self.now)
                layer.send(layer.governor.hold_command(self.goal))
                if self.is_leaving and layer.has_left():
                    self.notes, self.faults, self.layer = layer.close(), layer.faults, None
            self.sleep(max(due - self.now, 0.0))
        return self

    def arm(self):
        if not self.is_leaving:
            self.layer.interlock.arm(self.now, 1.0)
        return self

    def engage(self):
        """Arms it, and skips the slow approach."""
        self.arm()
        while self.layer.interlock.is_armed and not self.layer.governor.speed_scale:
            self.run(0.1)
        self.layer.governor.allow_full_speed()
        return self

    def aim(self, **angles):
        """By a part of each joint's name."""
        self.goal = self.goal.copy()
        for part, angle in angles.items():
            self.goal[self.driver.commanded.index(self.joint(part))] = angle
        return self

    def joint(self, part):
        return next(name for name in self.peer.body.joint_names if part in name)

    def leave(self, is_asked=True):
        if not self.is_leaving:
            self.is_leaving = True
            self.layer.leave(is_asked=is_asked)
        return self

    def quit(self, is_asked=True):
        self.leave(is_asked)
        while self.layer:
            self.run(0.1)
        return self.run(0.1)

    def kill(self):
        if self.layer:
            self.driver.suspend()
            self.driver.stop()
            self.layer.recorder.wait()
            self.layer = None
        return self

    def start_rival(self):
        """Another program, which holds the robot where it finds it."""
        driver = self._rival_driver = self.open_driver()
        driver.settle = lambda: None
        driver.connect()
        driver._find_refusal = lambda *_: ""
        driver.refusal = ""
        if hasattr(driver, "_marker"):
            driver._marker = mock.Mock()  # it runs on another computer
        command = replace(
            SafetyLayer(driver, self.robot).governor.hold_command(self.measured()), torque=self.own_torque()
        )
        self.rival = lambda: driver.send(command)

    def own_torque(self):
        body = self.peer.body
        return np.array([body.torque[body.joint_names.index(name)] for name in self.driver.commanded])

    def end_rival(self):
        if self.rival:
            self.rival = None
            self._rival_driver.stop()

    def cut_power(self):
        self.peer.silent = True
        for number in self.peer.servos:
            self.peer.reboot(number)

    def mark(self):
        return len(self.poses) - 1

    def travel(self, since):
        """The furthest that any joint has been from where it was at a `mark`, in rad."""
        return np.abs(np.array(self.poses[since:]) - self.poses[since]).max()

    def top_speed(self, since, steps=1):
        poses = np.array(self.poses[since:])
        return np.abs(poses[steps:] - poses[:-steps]).max() / STEP / steps
