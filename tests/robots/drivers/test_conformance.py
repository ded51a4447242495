"""Every driver passes the shipped checks, and the checks catch drivers that are wrong."""

from dataclasses import replace
from importlib.util import find_spec

import pytest

from kinemime.robots.drivers import conformance
from kinemime.robots.drivers.choice import HARDWARE, SIMULATORS, DriverChoice, open_driver
from kinemime.robots.drivers.conformance import CHECKS, NonconformanceError, Subject
from kinemime.robots.drivers.stand_ins.stand_in import stand_in

DRIVERS = [*filter(find_spec, SIMULATORS), *HARDWARE, "unitree, whole body"]


@pytest.fixture(scope="module", params=DRIVERS)
def subject(request, hobby):
    name, _, whole_body = request.param.partition(",")
    if name in SIMULATORS:
        yield Subject(open_driver(DriverChoice(name), hobby), hobby)
        return
    if name == "ros2":
        pytest.importorskip("cyclonedds")
    robot = request.getfixturevalue("g1") if name == "unitree" else hobby
    with stand_in(name, robot, **({"whole_body": True} if whole_body else {})) as peer:
        driver = open_driver(peer.choice, robot)
        driver.lost_seconds = 0.6
        yield Subject(driver, robot, peer)


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_it_conforms(subject, check):
    check(subject)


def _energizes_on_connecting(driver):
    opened = driver.open
    driver.open = lambda: (opened(), driver.bus.set_torque(driver.ids[:1], on=False))


def _goes_by_order(driver):
    send = driver.send
    driver.send = lambda command: send(replace(command, joint_names=driver.commanded))


def _returns_what_it_was_given(driver):
    send = driver.send
    driver.send = lambda command: send(command) and command


def _never_ages(driver):
    read = driver.read
    driver.read = lambda: replace(read(), age=0.0)


def _reads_degrees(driver):
    read = driver.read
    driver.read = lambda: replace(state := read(), position=57.3 * state.position + 5)


@pytest.mark.parametrize(
    ("spoil", "check"),
    [
        (_energizes_on_connecting, conformance.sends_nothing_while_it_only_reads),
        (_goes_by_order, conformance.refuses_bad_commands),
        (_returns_what_it_was_given, conformance.returns_what_went_out),
        (_never_ages, conformance.ages_and_then_loses_a_silent_robot),
        (_reads_degrees, conformance.reads_a_whole_state),
    ],
)
def test_a_wrong_driver_is_caught(hobby, spoil, check):
    with stand_in("feetech", hobby) as peer:
        spoil(driver := open_driver(peer.choice, hobby))
        with pytest.raises(NonconformanceError):
            check(Subject(driver, hobby, peer))
