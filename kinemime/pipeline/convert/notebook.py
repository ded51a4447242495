"""Reports inside a Jupyter notebook."""

import html
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kinemime.common.errors import InputError
from kinemime.motion.body import Motion
from kinemime.pipeline.convert.conversion import convert_file
from kinemime.pipeline.reports.library_page import write_library_page
from kinemime.primitives.learned.library import Library
from kinemime.primitives.score.score import Score


@dataclass(frozen=True)
class Page:
    document: str = field(repr=False)  # HTML that needs nothing else

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.document)}"></iframe>'


def show(source: Path | str | Motion | Score | Library, **settings: Any) -> Page:
    """The page that `--report` writes, for a notebook to display. The keywords are those of `convert_file`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shown.report.html")
        if isinstance(source, Library):
            if settings:
                raise InputError(f"A library's page takes no options. Leave out {', '.join(settings)}.")
            write_library_page(path, "Library", source, None)
        else:
            convert_file(source, path, **settings)
        return Page(path.read_text("utf-8"))
