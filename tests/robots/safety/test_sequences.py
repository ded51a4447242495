"""Arming, stopping, quitting, killing, faults and their ends, in any order, through each real driver.

The judge knows only what the user did, what was done to the robot, and what the stand-in's body does. Set
KINEMIME_SEQUENCES to the number of sequences to draw for each kind of robot, for a longer search.
"""

import math
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from kinemime.common.errors import KinemimeError
from tests.robots.safety.conftest import KINDS
from tests.robots.safety.lockstep import STEP

SEQUENCES = int(os.environ.get("KINEMIME_SEQUENCES", 4))
TOP_SPEED = 3.0  # rad/s over 50 ms: the limit of 2, and the body's overshoot
DRIFT = 0.12  # rad
BRAKING_SECONDS = 0.4
JOINTS = st.sampled_from(["left_elbow", "right_elbow", "left_shoulder_pitch"])
SECONDS = st.sampled_from([0.02, 0.3, 1.3, 2.6])
MODES = ["disarmed", "following", "stopped", "never armed"]


def running(machine):
    return machine.bench.layer is not None


class Session(RuleBasedStateMachine):
    new_bench = kind = None

    def __init__(self):
        super().__init__()
        self.bench = type(self).new_bench(self.kind)
        self.peer = self.bench.peer
        self.is_g1 = "g1" in self.kind
        self.may_move = False  # whether the user has let it
        self.is_stopped = False
        self.is_limp = False
        self.still_from = self.bench.now  # when it has to be at rest
        self.anchor = None  # where it came to rest
        self.excused_until = self.bench.now + 0.5  # something other than our commands is moving it
        self.bench.watch = self.judge
        self.bench.start()

    def teardown(self):
        self.bench.__exit__()

    def judge(self):
        bench, peer = self.bench, self.peer
        if bench.rival or (bench.has_servos and not all(peer.update_servo(servo) for servo in peer.servos.values())):
            self.excuse(0.3)
        elif "gantry" in self.kind and peer.received and peer.received[-1]["motor_cmd"]["kd"][18] > 1.5:
            self.excuse(0.3)  # it is being handed over to gravity, and sinks against more damping
        elif self.is_g1 and not peer.is_commanded:
            # Once it is at rest under its own controller, it has no excuse when a command comes.
            self.anchor = None
            self.excuse(0.3 if len(bench.poses) > 3 and bench.top_speed(bench.mark() - 2) > 0.05 else 0.0)
        if self.is_limp and not self.may_move:
            assert not any(peer.update_servo(servo) for servo in peer.servos.values()), "a limp servo was energized"
        if bench.now < self.excused_until:
            return
        assert bench.top_speed(bench.mark() - 5, steps=5) < TOP_SPEED, "it was thrown"
        if not self.may_move and bench.now >= self.still_from:
            self.anchor = bench.poses[-1] if self.anchor is None else self.anchor
            assert np.abs(bench.poses[-1] - self.anchor).max() < DRIFT, "it set off by itself"

    def excuse(self, seconds):
        self.excused_until = max(self.excused_until, self.bench.now + seconds)
        self.anchor = None

    def forbid_motion(self, after=0.0):
        if self.may_move:
            self.may_move = False
            self.anchor = None
            self.still_from = self.bench.now + after + BRAKING_SECONDS

    def expect_fault(self, words, seconds):
        """Lets a fault last, and checks that a run that could see it has listed, shown and recorded it."""
        bench = self.bench
        layer, is_heard = bench.layer, not self.peer.silent or words == "heard"
        bench.run(seconds)
        if layer and bench.layer and is_heard:
            layer.recorder.wait()
            assert layer.interlock.mode == "stopped" and any(words in fault for fault in layer.faults)
            assert any(words in str(np.load(path)["reason"]) for path in bench.records.glob("*.flight.npz"))
            self.is_stopped = True

    @initialize(times_out=st.sampled_from([True, False]), mode=st.sampled_from(MODES))
    def begin(self, times_out, mode):
        if self.is_g1 and times_out:
            self.peer.command_timeout = 0.8
        if mode != "never armed":
            self.may_move = True
            self.bench.engage().aim(left_elbow=1.6, left_shoulder_pitch=0.8).run(1.0)
        if mode == "disarmed":
            self.come_close()
        elif mode == "stopped":
            self.stop(0.3)

    @rule(seconds=SECONDS)
    def wait(self, seconds):
        self.bench.run(seconds)

    @precondition(lambda self: running(self) and not self.bench.is_leaving)
    @rule(joint=JOINTS, angle=st.sampled_from([0.2, 1.0, 1.8]), seconds=st.sampled_from([0.3, 1.5, 3.5]))
    def arm_and_move(self, joint, angle, seconds):
        self.may_move = True
        self.is_stopped = False
        self.bench.is_tracked = True
        self.bench.arm().aim(**{joint: angle}).run(seconds)
        if self.is_limp and all(self.peer.update_servo(servo) for servo in self.peer.servos.values()):
            self.is_limp = False

    @precondition(running)
    @rule(seconds=SECONDS)
    def stop(self, seconds):
        self.bench.layer.halt()
        self.is_stopped = True
        self.forbid_motion()
        self.bench.run(seconds)
        assert not self.bench.layer or self.bench.layer.interlock.mode == "stopped"

    @precondition(lambda self: running(self) and self.bench.layer.interlock.is_armed)
    @rule()
    def come_close(self):
        self.bench.layer.interlock.disarm("Someone came close.")
        self.forbid_motion()

    @precondition(lambda self: running(self) and self.bench.layer.interlock.follows and not self.is_hot)
    @rule()
    def walk_away(self):
        self.bench.is_tracked = False
        self.forbid_motion(after=0.4)
        self.bench.run(2.1)

    @precondition(running)
    @rule(is_asked=st.booleans(), seconds=st.sampled_from([0.5, 2.0, 6.0]))
    def quit(self, is_asked, seconds):
        self.may_move |= is_asked and not self.is_stopped and not self.bench.is_leaving
        self.bench.leave(is_asked).run(seconds)

    @precondition(running)
    @rule()
    def kill(self):
        self.bench.kill()
        self.forbid_motion()

    @precondition(lambda self: not running(self) and not self.peer.silent)
    @rule()
    def start_a_new_run(self):
        self.forbid_motion()
        self.is_stopped = False
        try:
            self.bench.start()
        except KinemimeError:
            self.bench.layer = None

    @precondition(lambda self: running(self) and not self.peer.silent)
    @rule(joint=JOINTS)
    def kill_and_arm_a_new_run(self, joint):
        """As one step, since the three would seldom be drawn in a row."""
        self.kill()
        self.start_a_new_run()
        if running(self):
            self.arm_and_move(joint, 1.0, 1.5)

    @rule(seconds=st.sampled_from([2.6, 1.3, 0.3]), is_state_late=st.booleans())
    def freeze_the_computer(self, seconds, is_state_late):
        if is_state_late:  # as it would be on a computer that is overloaded
            self.pull_the_cable(0.04, comes_back=not self.peer.silent)
        self.bench.sleep(seconds)
        self.bench.run(0.2)

    @precondition(lambda self: not self.peer.silent)
    @rule(seconds=st.sampled_from([0.1, 0.6, 1.7]), comes_back=st.sampled_from([True, True, False]))
    def pull_the_cable(self, seconds, comes_back):
        self.peer.silent = True
        if seconds < 1.5:
            self.bench.run(seconds)
        else:
            self.forbid_motion()
            self.expect_fault("heard", seconds)
        self.peer.silent = not comes_back

    @precondition(lambda self: self.peer.silent)
    @rule()
    def plug_the_cable_in(self):
        self.peer.silent = False

    @rule(joint=JOINTS, by=st.sampled_from([-1.5, -0.5, 0.6]), seconds=st.sampled_from([0.05, 0.3, 0.6]))
    def misread(self, joint, by, seconds):
        self.peer.misread[self.bench.joint(joint)] = by
        self.bench.run(seconds)
        self.peer.misread.clear()

    @property
    def is_hot(self):
        return max(self.peer.temperature.values()) > 60

    @precondition(lambda self: self.kind != "ros2" and not self.is_hot)
    @rule(joint=JOINTS)
    def overheat(self, joint):
        self.peer.temperature[self.bench.joint(joint)] = 85 if self.is_g1 else 68
        self.expect_fault("°C", 1.2)

    @precondition(lambda self: self.is_g1 and not self.peer.errors and not self.peer.silent)
    @rule(joint=JOINTS)
    def report_an_error(self, joint):
        self.peer.errors[self.bench.joint(joint)] = 0x40
        self.forbid_motion()
        self.expect_fault("0x40", 0.1)

    @rule()
    def mend_the_motors(self):
        self.peer.temperature = dict.fromkeys(self.peer.temperature, 35.0)
        getattr(self.peer, "errors", {}).clear()

    @rule(joint=JOINTS)
    def block_or_free(self, joint):
        if (name := self.bench.joint(joint)) in self.peer.blocked:
            self.excuse(1.0)
        self.peer.blocked ^= {name}

    @precondition(lambda self: self.bench.has_servos and not self.peer.silent)
    @rule(seconds=st.sampled_from([0.15, 1.3]))
    def cut_the_power(self, seconds):
        was_energized = all(self.peer.update_servo(servo) for servo in self.peer.servos.values())
        self.bench.run(0.25).cut_power()
        self.is_limp = True
        if was_energized:
            self.forbid_motion()
        self.bench.run(seconds).peer.silent = False
        self.bench.run(0.1)

    @precondition(lambda self: not self.bench.has_servos and not self.peer.silent)
    @rule(quits=st.booleans())
    def run_another_program(self, quits):
        bench = self.bench
        self.excuse(1.0)
        bench.start_rival()
        self.forbid_motion()
        self.expect_fault("Another program", 0.1)
        if quits and bench.layer:
            bench.leave()
        before = self.peer.commands
        bench.run(0.5).end_rival()
        assert self.peer.commands - before <= math.ceil(0.52 / STEP), "we sent beside it"


def session_class(new_bench, kind):
    return type("Session", (Session,), {"new_bench": staticmethod(new_bench), "kind": kind})


EVENTS = {
    "new run": lambda session: session.kill_and_arm_a_new_run("left_elbow"),
    "stall": lambda session: session.freeze_the_computer(2.6, is_state_late=False),
    "late state and stall": lambda session: session.freeze_the_computer(2.6, is_state_late=True),
    "cable": lambda session: session.pull_the_cable(1.7, comes_back=True),
    "false reading": lambda session: session.misread("left_elbow", -1.5, 0.6),
    "heat": lambda session: session.overheat("left_elbow"),
    "error": lambda session: session.report_an_error("left_elbow"),
    "other program": lambda session: session.run_another_program(quits=False),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("event", EVENTS)
def test_no_event_in_any_mode_throws_a_g1_or_sets_it_off(new_bench, mode, event):
    """The pairs that a few random sequences would miss, before the same judge."""
    session = session_class(new_bench, "g1")()
    try:
        session.begin(times_out=event != "new run", mode=mode)
        EVENTS[event](session)
        session.wait(0.5)
    finally:
        session.teardown()


@pytest.mark.parametrize("kind", KINDS)
def test_no_order_of_events_throws_the_robot_or_sets_it_off(new_bench, kind):
    machine = session_class(new_bench, kind)
    options = settings(
        max_examples=SEQUENCES,
        stateful_step_count=14,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(machine, settings=options)
