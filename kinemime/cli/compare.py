"""`kinemime compare`"""

from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import PageOption, ReportOption, page_path

_MOST_PRINTED = 6  # findings


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="Any motion file, video, score or joint table.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another, which is measured against A.")],
    robots: Annotated[
        list[str] | None,
        typer.Option(
            "--robot", metavar="R", help="The robot of a joint table that is no built-in one's. Twice for A and B."
        ),
    ] = None,
    report: ReportOption = False,
    output: PageOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how alike two motions are, limb by limb, and where they differ."""
    from kinemime.pipeline.reports.take_page import headline_numbers, seconds
    from kinemime.pipeline.reports.take_report import compare_takes
    from kinemime.pipeline.reports.verdict import spoken
    from kinemime.pipeline.take import Settings, Take, take_name

    usual = Path(f"{take_name(first)}_and_{take_name(second)}.report.html")
    page = page_path(output or usual, [first, second]) if report or output else None
    with progress_bars() as progress:
        takes = [
            Take(
                path,
                Settings(body=robots[index] if robots and path.suffix.lower() in (".csv", ".npz") else None),
                progress,
            )
            for index, path in ((0, first), (-1, second))
        ]
        facts = compare_takes(takes[0], takes[1], page).facts()
    print_notes(note for take in takes for note in take.notes)

    lines = [facts["verdict"]]
    lines += [
        f"  {seconds(found['start'], found['end']):<14}{found['text']}" for found in facts["findings"][:_MOST_PRINTED]
    ]
    lines += [
        "",
        ", ".join(f"{name}: {value}" for name, value in headline_numbers(facts).items() if value).capitalize(),
    ]
    lines += ["", f"{'Degrees off':<18}{'mean':>6}{'p95':>7}{'max':>7}"]
    for limb, errors in facts["limb_error_degrees"].items():
        lines.append(f"{spoken(limb):<17}" + "".join(f"{value:7.1f}" for value in errors.values()))
    lines += ["", f"Wrote {page}."] if page else []
    print_result(as_json, {"a": str(first), "b": str(second), **facts, "report": page and str(page)}, "\n".join(lines))
