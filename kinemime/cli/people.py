"""`kinemime people`: the numbers by which `--person` chooses."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_result, progress_bars
from kinemime.common.errors import InputError


def people(
    video: Annotated[Path, typer.Argument(metavar="VIDEO", help="A video with several people in it.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.png", help="Write a picture that numbers them.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Number the people in a video, so that --person can choose one."""
    import cv2

    from kinemime.common.outputs import output_file
    from kinemime.pipeline.tracking.video_people import NUMBERING, VideoPeople

    if output and (output.suffix.lower() != ".png" or output.is_dir() or output.resolve() == video.resolve()):
        raise InputError(f"{output}: The picture needs a file of its own whose name ends in .png.")
    with progress_bars() as progress:
        found = VideoPeople(video, progress=progress)
    if not found.people:
        raise InputError(f"Nobody was found in {video}. Each person's head and shoulders must be in the picture.")
    if output:
        with output_file(output, video) as draft:
            draft.write_bytes(cv2.imencode(".png", found.picture())[1].tobytes())
    lines = [f"Person {person.number}: from {person.start:.1f} to {person.end:.1f} s" for person in found.people]
    ending = f"Wrote {output}." if output else "Add -o people.png for a picture of them."
    facts = {"people": list(map(asdict, found.people)), "picture": output and str(output)}
    print_result(as_json, facts, "\n".join([*lines, f"{NUMBERING}. {ending}"]))
