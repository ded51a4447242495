"""What a benchmark reports, and where its recordings are."""

import os
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("KINEMIME_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None  # None for a figure that has no target
