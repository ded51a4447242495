"""`kinemime play`"""

from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption
from kinemime.cli.convert import OUTPUT_HELP, convert_one
from kinemime.cli.options import DriverOption, FpsOption, RetimeOption, RobotOption, SimulateOption
from kinemime.motion.errors import InputError


def play(
    score: Annotated[Path, typer.Argument(metavar="SCORE", help="A .score.json file.")],
    outputs: Annotated[list[Path], typer.Option("--output", "-o", metavar="OUT", help=OUTPUT_HELP)],
    robot: RobotOption = "adonis",
    driver: DriverOption = None,
    fps: FpsOption = None,
    speed: Annotated[float, typer.Option(metavar="X", help="How many times as fast as it is written.")] = 1.0,
    retime: RetimeOption = False,
    simulate: SimulateOption = False,
    as_json: JsonOption = False,
) -> None:
    """Perform a score."""
    from kinemime.pipeline.take import Settings

    if score.suffix.lower() != ".json":
        raise InputError(f"{score}: This is not a score. Make one with: kinemime convert {score} -o take.score.json")
    settings = Settings(robot=robot, fps=fps, speed=speed, retime=retime, simulate=simulate, driver=driver)
    convert_one(score, outputs, settings, as_json)
