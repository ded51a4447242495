"""The entry point: finds the subcommand, and turns errors into one message and an exit status."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from kinemime.cli import models
from kinemime.cli.bench import bench
from kinemime.cli.calibrate_balance import calibrate_balance
from kinemime.cli.calibrate_camera import calibrate_camera, calibrate_performer
from kinemime.cli.calibrate_servos import calibrate_servos
from kinemime.cli.calibrate_stiffness import calibrate_stiffness
from kinemime.cli.compare import compare
from kinemime.cli.convert import convert
from kinemime.cli.demo import demo
from kinemime.cli.drivers import drivers
from kinemime.cli.edit import edit_app
from kinemime.cli.find import find
from kinemime.cli.help_groups import GroupedCommand
from kinemime.cli.learn import learn
from kinemime.cli.library import library_app
from kinemime.cli.live import live
from kinemime.cli.people import people
from kinemime.cli.play import play
from kinemime.cli.recognize import recognize
from kinemime.cli.robots import robots
from kinemime.cli.serve import serve
from kinemime.cli.track import track
from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.flags import with_flags

_OBJECTS_BETWEEN_COLLECTIONS = 30_000  # at Python's 700, it searches all that was imported over and over

# Command files import the heavy libraries inside their functions, so that `--help` stays quick.
app = typer.Typer(
    help="Show a movement to a camera or hand over a mocap file, and a humanoid does it, names it and keeps it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command(cls=GroupedCommand)(live)
app.command()(serve)
app.command(cls=GroupedCommand)(convert)
app.command(cls=GroupedCommand)(play)
app.add_typer(edit_app, name="edit")
app.command()(learn)
app.command()(recognize)
app.command()(find)
app.add_typer(library_app, name="library")
app.command()(track)
app.command()(people)
app.command()(compare)
calibrate = typer.Typer(
    help="Measure cameras, a person or servos, and write a file that other commands take.", no_args_is_help=True
)
calibrate.command("camera")(calibrate_camera)
calibrate.command("performer")(calibrate_performer)
calibrate.command("stiffness")(calibrate_stiffness)
calibrate.command("balance")(calibrate_balance)
calibrate.command("servos")(calibrate_servos)
app.add_typer(calibrate, name="calibrate")
app.add_typer(models.app, name="models")
app.add_typer(robots, name="robots")
app.add_typer(drivers, name="drivers")
app.add_typer(bench, name="bench")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"kinemime {version('kinemime')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Each option acts through its callback."""


def main() -> None:
    # Our matrices are small. More threads gain nothing, and spin on the cores that tracking and control need.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or it reads every installed package's metadata
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python searches all that was imported for garbage on its way out
    if sys.stderr.isatty():
        log = logging.getLogger("kinemime")
        log.setLevel(logging.INFO)
        log.addHandler(logging.StreamHandler())
    try:
        app(prog_name="kinemime")
    except InputError as error:
        _fail(str(error), status=2)
    except KinemimeError as error:
        _fail(str(error), status=1)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        _fail(_describe(error), status=2)
    except OSError as error:
        _fail(_describe(error), status=1)


def _describe(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."


def _fail(message: str, status: int) -> None:
    print(f"kinemime: {with_flags(message)}", file=sys.stderr)
    sys.exit(status)
