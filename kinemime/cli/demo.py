"""`kinemime demo`: the whole pipeline on a rendered performer."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_result, progress_bars
from kinemime.cli.options import DriverOption

_DEFAULT_FOLDER = Path("kinemime-demo")


def demo(
    folder: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write in.")
    ] = _DEFAULT_FOLDER,
    driver: DriverOption = None,
    as_json: JsonOption = False,
) -> None:
    """See it all work with no camera: a rendered performer dances the Macarena, and Adonis follows the video."""
    from kinemime.pipeline.demo.dance import run_demo
    from kinemime.pipeline.macarena import MACARENA

    with _precompiling(MACARENA), progress_bars() as progress:
        done = run_demo(folder, driver=driver, progress=progress)
    uses = (
        "the performer and Adonis side by side",
        "the report, for a browser",
        "the score",
        "the joint angles",
        "the video that was tracked",
    )
    width = max(map(len, done.outputs))
    lines = [
        f"Tracked {done.frames} frames and wrote them as {done.cues} cues. Under physics, Adonis's arms kept "
        f"within {done.arm_error_degrees:.1f} degrees of what the tracker saw, on average; the tracker was "
        f"{done.tracking_error_degrees:.0f} degrees off the drawn arms.",
        *(f"  {path:<{width}}  {use}" for path, use in zip(done.outputs, uses, strict=True)),
        "With a webcam, try: kinemime live",
    ]
    print_result(as_json, asdict(done), "\n".join(lines))


@contextmanager
def _precompiling(score: Path) -> Iterator[None]:
    """A first run mostly compiles kernels. Another process compiles the robot's while this one renders and tracks."""
    with tempfile.TemporaryDirectory() as folder:
        play = ("play", score, "--simulate", "--speed", "100", "-o", Path(folder, "warm_up.npz"))
        quiet = subprocess.DEVNULL
        with subprocess.Popen([sys.executable, "-P", "-m", "kinemime", *play], stdout=quiet, stderr=quiet) as process:
            try:
                yield
            finally:
                process.kill()
