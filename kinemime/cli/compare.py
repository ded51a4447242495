"""`kinemime compare`: the differences between two motions."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import PageOption, ReportOption, page_path
from kinemime.common.errors import InputError

_MAX_PRINTED_FINDINGS = 6


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="Any motion file, video, score or joint table.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another, which is measured against A.")],
    robots: Annotated[
        list[str] | None,
        typer.Option(
            "--robot", metavar="R", help="The robot of a joint table, unless it is built in. Give it twice for A and B."
        ),
    ] = None,
    report: ReportOption = False,
    output: PageOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how alike two motions are, limb by limb, and where they differ."""
    from kinemime.common.outputs import output_file
    from kinemime.pipeline.convert.settings import Settings
    from kinemime.pipeline.convert.take import Take, take_name
    from kinemime.pipeline.convert.take_report import compare_takes
    from kinemime.pipeline.reports.take_page import headline_numbers
    from kinemime.pipeline.reports.verdict import display_name, format_interval

    default_page = Path(f"{take_name(first)}_and_{take_name(second)}.report.html")
    page = page_path(output or default_page, [first, second]) if report or output else None
    bodies = _bodies([first, second], robots or [])
    with progress_bars() as progress, output_file(page) if page else nullcontext() as draft:
        takes = [Take(path, Settings(body=body), progress) for path, body in zip((first, second), bodies, strict=True)]
        facts = compare_takes(takes[0], takes[1], draft).facts()
    print_notes(note for take in takes for note in take.notes)

    lines = [facts["verdict"]]
    lines += [
        f"  {format_interval(finding['start'], finding['end']):<14}{finding['text']}"
        for finding in facts["findings"][:_MAX_PRINTED_FINDINGS]
    ]
    lines += [
        "",
        ", ".join(f"{name}: {value}" for name, value in headline_numbers(facts).items() if value).capitalize(),
    ]
    lines += ["", f"{'Degrees off':<18}{'mean':>6}{'p95':>7}{'max':>7}"]
    for limb, errors in facts["limb_error_degrees"].items():
        lines.append(f"{display_name(limb):<17}" + "".join(f"{value:7.1f}" for value in errors.values()))
    lines += ["", f"Wrote {page}."] if page else []
    print_result(
        as_json, {"a": str(first), "b": str(second), **facts, "report": str(page) if page else None}, "\n".join(lines)
    )


def _bodies(paths: list[Path], robots: list[str]) -> list[str | None]:
    """One robot is for whichever inputs hold joint angles, and two are one for each."""
    from kinemime.pipeline.formats.readers.reader_table import reading_options

    has_angles = [path.suffix.lower() != ".json" and "robot" in reading_options(path) for path in paths]
    if len(robots) > sum(has_angles):
        raise InputError(
            f"{paths[0]}, {paths[1]}: --robot names whose joint angles an input holds, and {sum(has_angles)} of these "
            "hold any. Give it at most once for each."
        )
    named = [robots[0], robots[-1]] if robots else [None, None]
    return [robot if wanted else None for robot, wanted in zip(named, has_angles, strict=True)]
