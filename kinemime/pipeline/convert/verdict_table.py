"""A batch's table of verdicts. Each take's row is kept beside its outputs, so that a resumed batch lists them all."""

import csv
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kinemime.common.flags import with_flags
from kinemime.common.outputs import batch_record_file, output_file
from kinemime.pipeline.convert.conversion import Converted
from kinemime.pipeline.formats.text.tables import spreadsheet_text
from kinemime.pipeline.reports.verdict import LEVELS, format_finding

VERDICT_TABLE = "verdicts.csv"


def keep_verdict(output: Path, done: Converted) -> None:
    file = _verdict_file(output)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(asdict(done)))


def kept_verdict(output: Path) -> Converted | None:
    """What was said of the take when this output was written, or None if that is lost."""
    with suppress(OSError, ValueError, TypeError):
        return Converted(**json.loads(_verdict_file(output).read_bytes()))
    return None


def forget_verdict(output: Path) -> None:
    with suppress(OSError):
        _verdict_file(output).unlink()


def is_verdict_table(path: Path) -> bool:
    """Whether this is a table of verdicts, edited or not."""
    with suppress(OSError):
        return path.name.endswith(VERDICT_TABLE) and b"worst_finding" in path.read_bytes().partition(b"\n")[0]
    return False


def write_verdict_table(path: Path, takes: Sequence[Converted], errors: dict[str, str]) -> None:
    """A row for each take, the worst first. `errors` are those of the inputs that failed."""
    rows = [{"input": input, "level": "failed", "worst_finding": error} for input, error in sorted(errors.items())]
    rows += [_row(take) for level in LEVELS for take in takes if take.level == level]
    measures = dict.fromkeys(name for take in takes for name in take.measures)
    columns = ["input", "output", "level", "duration", *measures, "findings", "worst_finding", "notes"]
    with (
        output_file(path) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        for row in with_flags(rows):
            writer.writerow(
                {name: spreadsheet_text(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
            )


def _row(take: Converted) -> dict[str, Any]:
    return {
        "input": take.input,
        "output": take.outputs[0],
        "level": take.level,
        "duration": take.duration,
        **{name: value and round(value, 4) for name, value in take.measures.items()},
        "findings": len(take.findings),
        "worst_finding": "".join(map(format_finding, take.findings[:1])),
        "notes": " ".join(take.notes),
    }


def _verdict_file(output: Path) -> Path:
    return batch_record_file(output).with_suffix(".verdict")
