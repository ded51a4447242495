"""Reports inside a Jupyter notebook."""

import html
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.pipeline.convert.conversion import convert
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Source, Take
from kinemime.pipeline.formats.readers.reader_table import DEFAULT_TRACKER
from kinemime.pipeline.reports.library_page import write_library_page
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.performing import PlayOptions
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.robot import Robot

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.calibration.stiffness.stiffness_file import Stiffness


@dataclass(frozen=True)
class Page:
    document: str = field(repr=False)  # self-contained HTML

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.document)}"></iframe>'


def show(
    source: Source | Library,
    *,
    mapping: Path | str | None = None,
    body: Robot | Path | str | None = None,
    input_fps: float | None = None,
    take: str | None = None,
    tracker: str = DEFAULT_TRACKER,
    hands: bool = False,
    person: int | None = None,
    cameras: "Rig | Path | str | None" = None,
    performer: "Performer | Path | str | None" = None,
    start: float | None = None,
    end: float | None = None,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    mirror: bool = False,
    stretch: bool = False,
    library: Library | Path | str | None = None,
    stiffness: "Stiffness | Path | str | None" = None,
    stance: bool = False,
    split: bool = False,
    play_options: PlayOptions | None = None,
    robot: Robot | Path | str = "adonis",
    fps: float | None = None,
    speed: float = 1.0,
    retime: bool = False,
    mend: bool = True,
    simulate: bool = False,
    policy: Path | str | None = None,
    driver: str | None = None,
    conditions: Conditions = NO_DISTURBANCE,
    practice: int = 0,
    fresh: bool = False,
    progress: Progress = no_progress,
) -> Page:
    """The report on a take, or the page of a library, for a notebook to display. Keywords are as for `convert_file`."""
    settings = Settings.from_arguments(locals())
    if split:
        raise InputError("A page shows one take. Leave out `split=`, and choose a move by its `start=` and `end=`.")
    if isinstance(source, Path | str) and (str(source) == "starter" or Path(source).suffix.lower() == ".kmlib"):
        source = Library.load(source)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shown.report.html")
        if isinstance(source, Library):
            if settings.changed:
                raise InputError(f"A library's page takes no options. Leave out {', '.join(settings.changed)}.")
            write_library_page(path, "Library", source, None)
        else:
            convert(Take.of(source, settings, progress), [path])
        return Page(path.read_text("utf-8"))
