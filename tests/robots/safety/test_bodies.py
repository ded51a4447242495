"""Faults through each real driver, judged by what the stand-in's body does."""

import numpy as np
import pytest

from tests.robots.safety.conftest import KINDS

SERVOS = ("dynamixel", "feetech")
SLOW = 0.8  # rad/s: the layer's 0.5, and the body's overshoot
STILL = 0.03  # rad


@pytest.fixture
def kind():
    return "g1"


@pytest.fixture
def bench(new_bench, kind):
    """Armed, with an elbow and a shoulder raised."""
    with new_bench(kind) as bench:
        bench.start().engage().aim(left_elbow=1.6, left_shoulder_pitch=0.8).run(1.6)
        assert bench.layer.interlock.mode == "following"
        assert bench.peer.position[bench.joint("left_elbow")] == pytest.approx(1.6, abs=0.06)
        yield bench


def weights(bench):
    return np.array([message["motor_cmd"]["q"][29] for message in bench.peer.received])


def records(bench):
    if bench.layer:
        bench.layer.recorder.wait()
    return [str(np.load(path)["reason"]) for path in bench.records.glob("*.flight.npz")]


def dropped(bench):
    bench.peer.command_timeout = 1.0
    bench.peer.silent = True
    bench.run(2.5).peer.silent = False
    return bench


def test_a_g1_is_faded_in_and_out_with_its_waist_held(bench):
    start = bench.mark()
    assert bench.quit().notes == [] and bench.top_speed(start) < SLOW
    weight = weights(bench)
    assert weight[0] == weight[-1] == 0 and weight.max() == 1 and np.abs(np.diff(weight)).max() < 0.011
    assert all((message["motor_cmd"]["kp"][12:29] > 0).all() for message in bench.peer.received)
    assert np.allclose(bench.poses[-1], bench.poses[0], atol=0.02)
    bench.peer.received.clear()
    bench.start().arm().run(1.2)
    assert weights(bench)[0] == 0


@pytest.mark.parametrize("kind", ["g1 in a gantry"])
def test_a_whole_body_ends_damped_and_without_a_step(bench):
    bench.quit()
    motors = np.array([message["motor_cmd"][:29] for message in bench.peer.received])
    assert not motors["kp"][-1].any() and (motors["kd"][-1] >= 2).all() and (motors["mode"] == 1).all()
    assert np.abs(np.diff(motors["kp"], axis=0)).max() < 15 and not weights(bench).any()


def test_a_g1_that_dropped_its_command_gets_nothing_at_the_end(bench):
    count = dropped(bench).peer.commands
    assert "by hand" in bench.run(0.5).quit().notes[-1] and bench.peer.commands == count


def test_a_g1_that_dropped_its_command_is_taken_up_where_it_is_with_a_rising_weight(bench):
    start = dropped(bench).run(0.02).mark()
    bench.peer.received.clear()
    assert bench.arm().run(8).top_speed(start) < 1.6 and bench.layer.interlock.mode == "following"
    assert weights(bench)[0] == 0 and np.diff(weights(bench)).max() < 0.011


def test_a_control_loop_that_was_frozen_does_not_resume_on_a_robot_that_has_moved(bench):
    bench.peer.command_timeout = 1.0
    bench.sleep(2.5)
    count = bench.peer.commands
    assert "no longer where" in bench.run(1).layer.interlock.reason and bench.peer.commands == count


@pytest.mark.parametrize("kind", ["g1", "ros2"])
def test_nothing_is_sent_beside_another_program_not_even_at_the_end(bench):
    bench.start_rival()
    bench.run(0.05).driver.write = None
    assert "Another program" in bench.quit().faults[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("same_computer", [True, False])
def test_a_new_run_takes_over_from_a_killed_one_without_a_jump(bench, same_computer):
    start = bench.kill().run(1).mark()
    for marker in () if same_computer else bench.records.rglob("*.held"):
        marker.unlink()
    assert bench.start().arm().run(2.2).travel(start) < 0.06
    assert bench.layer.interlock.follows


def test_a_g1_that_was_killed_close_to_rest_is_not_faded_in_from_nothing(new_bench):
    with new_bench("g1") as bench:
        bench.start().arm()
        start = bench.aim(left_elbow=bench.peer.position["left_elbow_joint"] + 0.12).run(4).kill().mark()
        assert bench.start().arm().run(3).travel(start) < 0.01


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seconds", "most"), [(0.3, 0.02), (3, 0.1)])
def test_a_stopped_robot_holds_through_a_false_reading_and_lists_it(bench, seconds, most):
    bench.layer.halt()
    start = bench.run(0.5).mark()
    bench.peer.misread[bench.joint("left_elbow")] = -1.5
    bench.run(seconds).peer.misread.clear()
    assert bench.run(1.5).travel(start) < most
    assert "left_elbow" in bench.layer.interlock.reason and "left_elbow" in records(bench)[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_asked", [True, False])
def test_a_stopped_robot_is_left_holding(bench, is_asked):
    bench.layer.halt()
    start = bench.run(0.3).mark()
    assert bench.quit(is_asked).run(1).travel(start) < STILL and "It was stopped" in bench.notes[0]


@pytest.mark.parametrize("is_asked", [True, False])
def test_a_disarmed_robot_is_eased_out_only_when_a_person_ends_the_run(bench, is_asked):
    bench.layer.interlock.disarm("Someone came close.")
    start = bench.mark()
    travel = bench.quit(is_asked).travel(start)
    assert travel > 1 if is_asked else travel < STILL


@pytest.mark.parametrize("seconds", [1.0, 4.5])
def test_stop_halts_easing_out_and_handing_over(new_bench, seconds):
    with new_bench("g1") as bench:
        bench.start().engage().aim(left_elbow=2.0).run(1.5).kill().start().engage().aim(left_elbow=0.4).run(1.5).leave()
        start = bench.run(seconds).mark()
        assert bench.run(0.2).travel(start) > 0.04
        bench.layer.halt()
        start = bench.run(0.15).mark()
        assert bench.quit().run(2).travel(start) < STILL


@pytest.mark.parametrize("mode", ["never armed", "stopped", "leaving"])
@pytest.mark.parametrize(("fault", "words"), [("hot", "°C"), ("error", "0x40"), ("cable", "nothing has been heard")])
def test_a_fault_is_listed_shown_and_recorded_in_any_mode(new_bench, mode, fault, words):
    with new_bench("g1") as bench:
        layer = bench.start().layer
        if mode != "never armed":
            bench.arm().aim(left_elbow=1.6).run(4)
            layer.halt() if mode == "stopped" else bench.leave()
        bench.run(0.1).peer.silent = fault == "cable"
        bench.peer.temperature["left_elbow_joint"] = 90 if fault == "hot" else 40
        bench.peer.errors["left_elbow_joint"] = 0x40 * (fault == "error")
        bench.run(2)
        assert len(layer.faults) == 1 and words in layer.faults[0] and words in layer.interlock.reason
        assert records(bench) == layer.faults


def test_a_hot_winding_is_unloaded_and_must_cool_by_five_degrees_even_for_a_new_run(bench):
    windings = bench.peer.winding_temperature
    windings["left_elbow_joint"] = 118
    start = bench.mark()
    assert bench.run(7).top_speed(start) < SLOW and weights(bench)[-1] == 0
    assert np.allclose(bench.poses[-1], bench.poses[0], atol=0.02)
    windings["left_elbow_joint"] = 114
    assert bench.arm().run(2).layer.interlock.mode == "stopped"
    assert bench.quit().start().arm().run(2).layer.interlock.mode == "stopped"
    windings["left_elbow_joint"] = 110
    assert bench.run(0.1).arm().run(2).layer.interlock.mode == "engaging"


@pytest.mark.parametrize("cause", ["stop", "error", "disarm"])
def test_a_hot_retreat_is_halted(bench, cause):
    bench.peer.temperature["left_elbow_joint"] = 90
    start = bench.mark()
    assert bench.run(1).travel(start) > 0.2
    bench.peer.errors["right_elbow_joint"] = int(cause == "error")
    if cause != "error":
        bench.layer.halt() if cause == "stop" else bench.layer.interlock.disarm("Someone came close.")
    start = bench.run(0.2).mark()
    assert bench.run(3).travel(start) < STILL


def test_a_disarmed_robot_stays_when_a_motor_is_hot(bench):
    bench.layer.interlock.disarm("Someone came close.")
    bench.peer.temperature["left_elbow_joint"] = 90
    start = bench.mark()
    assert bench.run(3).travel(start) < STILL and "°C" in bench.layer.faults[0]


def pressing(bench, name):
    """How far the joint would spring if its obstacle were taken away."""
    start = bench.mark()
    bench.peer.blocked.remove(name)
    return bench.run(0.5).travel(start)


@pytest.mark.parametrize("kind", KINDS)
def test_a_second_blocked_joint_stops_pressing_too(bench):
    first, second = bench.joint("left_elbow"), bench.joint("right_elbow")
    bench.peer.blocked.add(first)
    assert first in bench.aim(left_elbow=0.4).run(2.5).layer.interlock.reason
    bench.peer.blocked.add(second)
    bench.peer.place({second: bench.peer.position[second] + 0.5})
    assert second in bench.run(3).layer.interlock.reason
    assert pressing(bench, first) < 0.06 and pressing(bench, second) < 0.06


def test_stop_halts_giving_way_for_a_second(bench):
    bench.peer.blocked.add("left_elbow_joint")
    while not bench.aim(left_elbow=0.4).run(0.01).layer.faults:
        pass
    bench.run(0.4).layer.halt()
    goal = bench.run(0.1).peer.received[-1]["motor_cmd"]["q"][18]
    assert bench.run(0.8).peer.received[-1]["motor_cmd"]["q"][18] == goal < 1.5
    assert pressing(bench.run(2.5), "left_elbow_joint") < STILL


@pytest.mark.parametrize("kind", SERVOS)
def test_a_servo_is_not_left_pressing_at_the_end(bench):
    bench.peer.blocked.add("left_elbow")
    bench.aim(left_elbow=1.8).run(0.5).layer.halt()
    assert not bench.quit().faults and pressing(bench, "left_elbow") < STILL


@pytest.mark.parametrize("kind", SERVOS)
@pytest.mark.parametrize("seconds", [0.15, 2.0])
def test_servos_that_lost_their_power_stay_limp_until_they_are_armed(bench, seconds):
    def energized():
        return sum(bench.peer.update_servo(servo) is not None for servo in bench.peer.servos.values())

    bench.peer.blocked |= set(bench.driver.commanded)  # so that they are still where they were told to be
    bench.cut_power()
    bench.run(seconds).peer.silent = False
    assert "limp" in bench.run(1).layer.interlock.reason and energized() == 0
    assert bench.arm().run(1.5).layer.interlock.follows and energized() == 10
    bench.cut_power()
    bench.run(seconds).peer.silent = False
    assert bench.quit().faults and energized() == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seconds", "most"), [(0.06, 3.2), (0.12, 2.3), (0.6, 1.0)])
def test_a_dropout_at_full_speed_makes_no_leap(bench, seconds, most):
    bench.aim(left_elbow=0.1).run(0.25).peer.silent = True
    bench.run(seconds).peer.silent = False
    start = bench.mark()
    assert bench.run(3).top_speed(start, steps=5) < most and bench.travel(start) > 0.5 and not bench.layer.faults


def test_a_stall_that_follows_a_late_state_does_not_resume_on_a_robot_that_has_moved(bench):
    bench.peer.command_timeout = 1.0
    bench.peer.silent = True
    bench.run(0.04).peer.silent = False
    bench.sleep(2.5)
    start = bench.mark()
    assert bench.run(1).travel(start) < STILL and "no longer where" in bench.layer.interlock.reason


def test_disarming_cancels_a_countdown(bench):
    bench.layer.halt()
    start = bench.run(0.3).arm().aim(left_elbow=0.4).run(0.5).mark()
    bench.layer.interlock.disarm("Someone came close.")
    assert bench.run(2).travel(start) < STILL and bench.layer.interlock.mode == "disarmed"


@pytest.mark.parametrize("fault", ["error", "cable"])
def test_a_fault_that_ends_and_comes_back_is_listed_and_recorded_again(bench, fault):
    for is_faulty in (True, False, True):
        bench.peer.errors["left_elbow_joint"] = 0x40 * (is_faulty and fault == "error")
        bench.peer.silent = is_faulty and fault == "cable"
        bench.run(2.5)
    assert len(bench.layer.faults) == len(records(bench)) == 2


@pytest.mark.parametrize("kind", ["feetech"])
def test_a_hot_servo_is_not_left_pressing_at_the_end(bench):
    found_at = bench.poses[0][bench.peer.body.joint_names.index("left_elbow")]
    bench.aim(left_elbow=found_at + 0.2).run(1.5).peer.blocked.add("left_elbow")
    bench.peer.temperature["left_elbow"] = 68
    assert pressing(bench.quit(), "left_elbow") < STILL


def handing_over(bench, seconds):
    """A run that found the arm raised unloads a hot motor, and is this far into the fade. The motor has cooled."""
    bench.kill().start().engage().run(0.5).peer.temperature["left_elbow_joint"] = 90
    bench.run(0.25 + seconds).peer.temperature["left_elbow_joint"] = 40
    return bench


@pytest.mark.parametrize(("kind", "seconds"), [("g1", 1.0), ("g1", 3.0), ("g1 in a gantry", 1.9)])
def test_stop_holds_a_robot_that_is_partly_handed_over_and_arming_starts_from_there(bench, seconds):
    handing_over(bench, seconds).layer.halt()
    start = bench.mark()
    assert bench.run(1.5).travel(start) < 0.06  # with its braking
    start = bench.mark()
    bench.goal = bench.measured()
    assert bench.arm().run(4).travel(start) < STILL and bench.layer.interlock.follows


def test_a_stop_during_the_handover_does_not_command_a_false_reading(bench):
    handing_over(bench, 1.0).peer.misread["left_elbow_joint"] = -1.0
    bench.layer.halt()
    start = bench.run(0.1).mark()
    bench.run(0.3).peer.misread.clear()
    bench.goal = bench.run(0.1).measured()
    assert bench.arm().run(4).travel(start) < STILL and bench.layer.interlock.follows
