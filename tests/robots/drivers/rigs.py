"""Robots for the drivers' tests, and ways to drive them that do not count on a quick machine."""

import time
from contextlib import suppress

import numpy as np

from kinemime.robots.dynamics.interface import Command, LinkLostError
from kinemime.robots.robot import Robot
from tests.places import REPOSITORY
from tests.robots.bodies import edited, fix

HOBBY = REPOSITORY / "examples" / "hobby" / "hobby.toml"
_G1_WORDS = {"raise": "pitch", "sweep": "roll", "twist": "yaw"}


def g1_like(folder, *fixed, mass_share=1.0):
    """Adonis's biped under the G1's joint names, with the joints that hold these words fixed."""

    def edit(robot):
        for side in ("left", "right"):
            wrists = [joint for joint in robot.findall("joint") if f"{side}_wrist" in joint.get("name")]
            for joint, axis in zip(wrists, ("roll", "pitch", "yaw"), strict=True):
                joint.set("name", f"{side}_wrist_{axis}")
        for joint in robot.findall("joint"):
            joint.set("name", "_".join(_G1_WORDS.get(word, word) for word in joint.get("name").split("_")) + "_joint")
        fix(robot, "neck", *fixed)
        for element in (*robot.iter("mass"), *robot.iter("inertia")):
            element.attrib = {key: str(mass_share * float(value)) for key, value in element.attrib.items()}

    return Robot.load(edited(folder, edit))


def until(holds, pause=0.005):
    deadline = time.monotonic() + 60
    while not (result := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def read_until(driver, holds=lambda state: state.age < 0.1, sending=None):
    def attempt():
        with suppress(LinkLostError):
            state = driver.read()
            if sending:
                driver.send(sending)
            return holds(state) and state

    return until(attempt, driver.period)


def angle(state, name):
    return state.position[state.joint_names.index(name)]


def holding(driver, **shifts):
    """A command to stay as it is measured now, but for these shifts."""
    state = read_until(driver)
    position = np.array([angle(state, name) + shifts.get(name, 0.0) for name in driver.commanded])
    return Command(driver.commanded, position, 0 * position, 0 * position, driver.stiffness, driver.damping)
