"""`kinemime robots`: the robots that have names, and the limbs that were found in a robot."""

from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result
from kinemime.common.errors import InputError

robots = typer.Typer(help="List the robots that have names, or show the limbs found in a robot.", no_args_is_help=True)


@robots.command("list")
def list_robots(as_json: JsonOption = False) -> None:
    """List the built-in robots, and the makers' robots that are fetched on first use."""
    from kinemime.robots.built_in import BUILT_IN
    from kinemime.robots.makers import MAKERS, NAMED_ROBOTS

    facts = [{"name": name, "description": text, "built_in": name in BUILT_IN} for name, text in NAMED_ROBOTS.items()]
    width = max(map(len, NAMED_ROBOTS)) + 2
    lines = []
    for title, group in (("Built in:", BUILT_IN), ("Fetched from their makers on first use:", MAKERS)):
        lines += [title, *(f"  {name:{width}}{text}" for name, text in group.items())]
    lines.append("Any humanoid's URDF, xacro or MJCF works too: --robot path/to/robot.urdf")
    print_result(as_json, facts, "\n".join(lines))


@robots.command()
def show(
    robot: Annotated[str, typer.Argument(help="A robot's name, or a URDF, xacro, MJCF or robot profile.")],
    outputs: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", help="A .png to draw it in, or a .toml for an editable profile. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show which joints are the trunk, head, arms, legs and fingers, and which parts the robot lacks."""
    from kinemime.robots.robot import Robot
    from kinemime.robots.robot.description import robot_facts, robot_text

    for path in outputs or ():
        if path.suffix.lower() not in (".png", ".toml"):
            raise InputError(f"{path}: end the name with .png for a drawing, or .toml for a profile.")
        if path.suffix.lower() == ".toml" and path.exists():
            raise InputError(
                f"{path}: this profile is there already, and may hold edits. Remove it or pick a new name."
            )
    loaded = Robot.load(robot)
    for path in outputs or ():
        if path.suffix.lower() == ".png":
            from kinemime.pipeline.rendering.robot_sheet import draw_robot_sheet

            draw_robot_sheet(loaded, path)
        else:
            from kinemime.robots.robot.profile import write_profile

            write_profile(loaded.profile, path)
    facts = robot_facts(loaded)
    print_result(as_json, facts, robot_text(loaded))
    print_notes([*facts["notes"], *(f"Wrote {path}" for path in outputs or ())])
