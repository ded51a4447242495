"""`kinemime bench`"""

from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_result, progress_bars
from kinemime.cli.options import DriverOption, RobotOption
from kinemime.common.errors import InputError

bench = typer.Typer(help="Trials on your own machine and robot.", no_args_is_help=True, rich_markup_mode=None)


@bench.command()
def balance(
    robot: RobotOption = "adonis-biped",
    driver: DriverOption = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.html", help="The plots.")] = Path(
        "balance.html"
    ),
    trials: Annotated[
        list[str] | None,
        typer.Option("--trial", metavar="NAME", help="Only tilt, pushes, delay, payload, human, start-stop or walk."),
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Runs of the start-stop trial.")] = 3,
    as_json: JsonOption = False,
) -> None:
    """Tilt, push, delay, load and walk a legged robot in simulation, and plot how it does. Takes a few minutes."""
    from kinemime.common.outputs import output_file
    from kinemime.pipeline.convert.conversion import check_folder
    from kinemime.pipeline.reports.balance_bench import bench_balance
    from kinemime.pipeline.reports.balance_page import write_balance_page
    from kinemime.robots.robot import Robot

    if output.suffix.lower() != ".html" or output.is_dir():
        raise InputError(f"{output}: The plots are a web page. Give a file's name that ends in .html.")
    check_folder(output.parent)
    loaded = Robot.load(robot)
    with progress_bars() as progress:
        outcomes = list(bench_balance(loaded, driver, trials or (), seeds, progress))
    with output_file(output) as draft:
        write_balance_page(draft, loaded.name, outcomes)
    facts = [{key: getattr(each, key) for key in ("trial", "measured", "target", "met")} for each in outcomes]
    lines = [f"{'met   ' if each.met else 'MISSED'} {each.trial}: {each.measured} ({each.target})" for each in outcomes]
    report = {"robot": loaded.name, "trials": facts, "output": str(output)}
    print_result(as_json, report, "\n".join([*lines, f"Wrote {output}."]))
