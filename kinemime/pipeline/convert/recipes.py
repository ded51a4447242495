"""A recipe is a digest of everything that decides an output: the code, the settings and each file that is read."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

from kinemime.common.digests import file_digest, text_digest
from kinemime.pipeline.convert.option_scopes import settings_for
from kinemime.pipeline.convert.output_formats import ending_of
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.readers.reader_table import companions
from kinemime.robots.drivers.choice import simulator_name

_PACKAGE = Path(__file__).parents[2]


def recipe(take: Take, output: Path, robot_files: Sequence[Path]) -> str:
    """The digest for one of the take's outputs. Raises InputError or OSError where converting would."""
    settings = settings_for(take, [ending_of(output)])
    files = [take.source, *companions(take.source, settings.body), *settings.files]
    files += robot_files if settings.robot == take.settings.robot else []
    simulator = simulator_name(settings.driver) if settings.simulate else None
    return text_digest(
        repr((_package_digest(), settings, simulator, [(file.name, file_digest(file)) for file in files]))
    )


@cache
def _package_digest() -> str:
    """Covers every file of the package, since an install from git keeps its version from commit to commit."""
    files = sorted(file for file in _PACKAGE.rglob("*.*") if "__pycache__" not in file.parts and file.is_file())
    return text_digest(version("kinemime") + "".join(map(file_digest, files)))
