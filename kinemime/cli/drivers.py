"""`kinemime drivers`: which there are, whether one works, and a stand-in to try things on."""

import math
import shlex
import signal
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result
from kinemime.cli.options import AddressOption, AnyDriverOption, DriverSettingsOption, RobotOption
from kinemime.common.errors import InputError, KinemimeError

drivers = typer.Typer(help="List the drivers, check one, or run a stand-in for a robot.", no_args_is_help=True)


@drivers.command("list")
def list_drivers(as_json: JsonOption = False) -> None:
    """List the drivers, those of other packages too."""
    from kinemime.robots.drivers.choice import HARDWARE, SIMULATORS, added_drivers

    kinds = {"simulator": SIMULATORS, "hardware": HARDWARE, "added": added_drivers()}
    facts = [{"name": name, "kind": kind} for kind, names in kinds.items() for name in names]
    print_result(as_json, facts, "\n".join(f"{fact['name']:14}{fact['kind']}" for fact in facts))


@drivers.command()
def check(
    robot: RobotOption = "adonis",
    driver: AnyDriverOption = None,
    address: AddressOption = None,
    options: DriverSettingsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the conformance checks, and show each joint's reading. A real robot is only read."""
    from kinemime.robots.drivers.choice import DriverChoice, open_driver
    from kinemime.robots.drivers.conformance import READING_CHECKS, SENDING_CHECKS, Subject
    from kinemime.robots.robot import Robot

    choice = DriverChoice.parse(driver, address, options)
    loaded = Robot.load(robot)
    with open_driver(choice, loaded) as opened:
        state = opened.read()
    joints = {}
    lines = []
    failures = {}
    for name in opened.commanded:
        column = state.joint_names.index(name)
        temperature = None if state.temperature is None else float(state.temperature[column])
        joints[name] = {"degrees": round(math.degrees(state.position[column]), 1), "temperature": temperature}
        lines.append(f"{name:30}{joints[name]['degrees']:7}°" + (f"{temperature:6.0f} °C" if temperature else ""))
    checks = {
        run_check.__name__.replace("_", " "): run_check
        for run_check in READING_CHECKS + (() if opened.hardware else SENDING_CHECKS)
    }
    for title, run_check in checks.items():
        try:
            run_check(Subject(opened, loaded))
        except InputError:
            raise
        except KinemimeError as error:
            failures[title] = str(error)
        lines.append(f"FAILED  {title}: {failures[title]}" if title in failures else f"ok      {title}")
    print_result(as_json, {"joints": joints, "checks": list(checks), "failures": failures}, "\n".join(lines))
    if failures:
        raise typer.Exit(1)


@drivers.command("stand-in")
def run_stand_in(
    driver: Annotated[str, typer.Argument(metavar="D", help="unitree, dynamixel, feetech or ros2.")],
    robot: RobotOption = "adonis",
    whole_body: Annotated[bool, typer.Option("--whole-body", help="A G1 with its own controller off.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Emulate a real robot on this machine, until Ctrl-C."""
    from kinemime.robots.drivers.stand_ins.stand_in import stand_in
    from kinemime.robots.robot import Robot

    if whole_body and driver != "unitree":
        raise InputError("--whole-body is for the unitree stand-in.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = {"whole_body": True} if whole_body else {}
    with suppress(KeyboardInterrupt), stand_in(driver, Robot.load(robot), **settings) as running:
        words = ["--robot", robot, "--driver", driver, "--address", str(running.choice.address)]
        for key, value in running.choice.options.items():
            words += ["--driver-option", f"{key}={str(value).lower()}"]
        print_notes(["It is listening. In another terminal, give these to live, play or drivers check:"])
        print_result(as_json, asdict(running.choice) | {"arguments": words}, shlex.join(words))
        running.wait()
