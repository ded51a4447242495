"""`kinemime models`: the tracking models."""

from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_result

app = typer.Typer(help="Fetch the tracking models.", no_args_is_help=True)


@app.command()
def fetch(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to put them in.")],
    as_json: JsonOption = False,
) -> None:
    """Fetch the tracking models for a machine with no network, where KINEMIME_MODELS then names the folder."""
    from kinemime.pipeline.tracking.models import fetch_models

    files = fetch_models(output)
    print_result(
        as_json,
        {"folder": str(output.resolve()), "files": [file.name for file in files]},
        f"The models are in {output}. Copy that folder to the other machine, and set KINEMIME_MODELS to it there.",
    )
