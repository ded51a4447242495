"""`kinemime models`: fetch the tracking models, or train the networks that kinemime ships."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_result, progress_bars
from kinemime.common.errors import InputError, MissingExtraError

app = typer.Typer(help="Fetch the tracking models, or train the sway network or the lifter.", no_args_is_help=True)


@app.command()
def fetch(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to put them in.")],
    as_json: JsonOption = False,
) -> None:
    """Fetch the tracking models for a machine with no network, where KINEMIME_MODELS then names the folder."""
    from kinemime.pipeline.tracking.networks.model_files import fetch_models

    files = fetch_models(output)
    print_result(
        as_json,
        {"folder": str(output.resolve()), "files": [file.name for file in files]},
        f"The models are in {output}. Copy that folder to the other machine, and set KINEMIME_MODELS to it there.",
    )


@app.command()
def train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.onnx", help="The network file to write.")],
    people: Annotated[int, typer.Option(metavar="N", min=100, max=10**7, help="People to simulate.")] = 300_000,
    epochs: Annotated[int, typer.Option(metavar="N", min=1, help="Passes over the training set.")] = 100,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The random seed.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Train the network of `calibrate balance` on simulations. Takes about an hour of processor time."""
    from kinemime.calibration.balance.sway_training import train_network
    from kinemime.pipeline.convert.conversion import check_folder

    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise InputError(f"{output}: The network needs a file whose name ends in .onnx.")
    check_folder(output.parent)
    with progress_bars() as progress:
        scores = train_network(output, people, epochs, seed, progress)
    summary = ", ".join(f"{name} {score:.2f}" for name, score in scores.items())
    print_result(
        as_json, {"output": str(output), "r2": scores}, f"Wrote {output}. R² on people it did not see: {summary}."
    )


@app.command("train-lifter")
def train_lifter(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Motion capture of the whole body.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.npz", help="The weights file to write.")],
    frames: Annotated[int, typer.Option(metavar="N", min=50, max=10**6, help="Frames for each network.")] = 36_000,
    steps: Annotated[int, typer.Option(metavar="N", min=1, max=10**5, help="Training steps.")] = 800,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The random seed.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Train the networks that give one camera's landmarks their depth. Takes about 25 minutes of processor time."""
    from kinemime.pipeline.convert.conversion import check_folder
    from kinemime.pipeline.formats.readers.reader_table import load, recordings_in

    if output.suffix.lower() != ".npz" or output.is_dir():
        raise InputError(f"{output}: The weights need a file whose name ends in .npz.")
    check_folder(output.parent)
    if not (folder.is_dir() and (paths := recordings_in(folder))):
        raise InputError(f"{folder}: This is not a folder with motion files in it.")
    if not find_spec("torch"):
        raise MissingExtraError("Training the lifter", "training")
    from kinemime.pipeline.lifter_training import training

    with progress_bars() as progress:
        degrees = training.train_lifter([load(path) for path in paths], output, frames, steps, seed, progress)
    print_result(
        as_json,
        {"output": str(output), "arm_error_degrees": degrees},
        f"Wrote {output}. Arms are {degrees:.1f}° off on rendered frames that it did not see.",
    )
