"""The index of a batch's reports, with the takes that need a look first."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element

from kinemime.common.outputs import output_file
from kinemime.pipeline.reports.animation import STYLE
from kinemime.pipeline.reports.pages.markup import card, masthead, page, page_summary, table, tag
from kinemime.pipeline.reports.take_page import headline_numbers
from kinemime.pipeline.reports.verdict import LEVELS, format_finding

_LEVEL_LABELS = {"unsafe": "do not run", "look": "to look at", "clean": "clean"}


def write_index(path: Path, reports: Sequence[Path], failures: Sequence[str]) -> None:
    """Each report carries its own summary, so those of an earlier run are listed too."""
    takes = [(report, json.loads(summary)) for report in reports if (summary := page_summary(report))]
    takes.sort(key=lambda take: (LEVELS.index(take[1]["level"]), -(take[1]["arm_error_degrees"] or 0)))
    counts = Counter(facts["level"] for _, facts in takes)
    totals = {_LEVEL_LABELS[level]: counts[level] for level in reversed(LEVELS)} | {"not converted": len(failures)}
    worst = "unsafe" if failures else next((level for level in LEVELS if counts[level]), "clean")
    heading = tag("div", tag("h2", f"{counts['clean']} of {len(takes) + len(failures)} takes are clean."))
    numbers = tag("div.numbers", *(tag("div", tag("b", str(count)), word) for word, count in totals.items()))
    heads = ["Take", "Verdict", "Length", *(name.capitalize() for name in headline_numbers({})), "Look first at"]
    body = [
        masthead(path.absolute().parent.name),
        tag(f"section.card.verdict.{worst}", heading, numbers),
        card("Not converted", tag("ul.notes", *(tag("li", failure) for failure in failures))) if failures else None,
        card("Takes", table(heads, (_row(report.relative_to(path.parent), facts) for report, facts in takes))),
    ]
    with output_file(path) as draft:
        draft.write_bytes(page("Batch", body, [STYLE], summary="index"))


def _row(report: Path, facts: dict) -> list[Element | str]:
    name = report.as_posix()
    return [
        tag("a", report.with_suffix("").with_suffix("").as_posix(), href=quote(os.fsencode(name))),
        tag(f"span.swatch.{facts['level']}", _LEVEL_LABELS[facts["level"]]),
        f"{facts['duration']:.1f} s",
        *headline_numbers(facts).values(),
        "".join(map(format_finding, facts["findings"])) or ("" if facts["level"] == "clean" else facts["verdict"]),
    ]
