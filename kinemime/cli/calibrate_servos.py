"""`kinemime calibrate servos`"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result
from kinemime.common.errors import InputError


def calibrate_servos(
    robot: Annotated[str, typer.Option(metavar="R", help="The robot's URDF or profile.")],
    driver: Annotated[str, typer.Option(metavar="D", help="The servos' maker: dynamixel or feetech.")],
    address: Annotated[str, typer.Option(metavar="PORT", help="The serial port, such as /dev/ttyUSB0 or COM3.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PROFILE.toml", help="The new profile.")],
    baud: Annotated[
        int | None, typer.Option(metavar="N", help="The baud rate. By default, the common ones are tried.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find each joint's servo, its direction and its zero, while you move the limp robot by hand."""
    from kinemime.pipeline.calibrate import servo_guide as servos
    from kinemime.robots.robot import Robot

    def say(line: str) -> None:
        print_notes([line])

    def ask(request: str) -> str:
        say(request)
        if not (line := sys.stdin.readline()):
            raise InputError("The input ended before the last step. Run this at a terminal, beside the robot.")
        return line

    result = servos.calibrate_servos(Robot.load(robot), driver, address, output, ask, say, baud)
    lines = [
        f"{name:28}id {servo.id:<4}sign {servo.sign:+}  offset {servo.offset:<6}± {servo.spread_deg / 2:.1f}°"
        for name, servo in result.joints.items()
    ]
    print_notes(result.notes)
    print_result(as_json, {"output": str(output), **asdict(result)}, "\n".join([*lines, f"Wrote {output}"]))
