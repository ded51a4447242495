"""`kinemime calibrate balance`"""

from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result
from kinemime.cli.options import calibration_page
from kinemime.common.errors import InputError
from kinemime.common.outputs import output_file, was_made_by

_DEFAULT_HEIGHT = 1.75


def calibrate_balance(
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT.toml", help="The calibration to write. A report goes to OUT.html."),
    ],
    tables: Annotated[
        list[Path] | None,
        typer.Argument(metavar="TABLE...", help="Columns time, tilt and sway; or frequency_hz, gain and phase_deg."),
    ] = None,
    height: Annotated[float, typer.Option(metavar="M", help="The person's height.")] = _DEFAULT_HEIGHT,
    eyes: Annotated[
        str | None, typer.Option(metavar="open|closed", help="Which rows to use, in a table that has both.")
    ] = None,
    tilt: Annotated[
        float | None, typer.Option(metavar="DEG", help="The peak-to-peak tilt, for a table of gains without it.")
    ] = None,
    stimulus: Annotated[
        bool, typer.Option("--stimulus", help="Only write the tilt for the platform to play, to a .csv.")
    ] = False,
    network: Annotated[
        Path | None,
        typer.Option(metavar="FILE.onnx", help="A network from `models train`, instead of the built-in one."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find a person's posture control from their sway on a tilting floor. --balance gives it to a simulated robot."""
    from kinemime.calibration.balance.sway_network import SHIPPED_NETWORK
    from kinemime.pipeline.calibrate import sway
    from kinemime.pipeline.calibrate.sway_page import parameter_rows, write_sway_page

    if bool(tables) == stimulus:
        raise InputError("Give a recording's table, or else --stimulus -o tilt.csv for the tilt to record it under.")
    if not tables:
        if (height, eyes, tilt, network) != (_DEFAULT_HEIGHT, None, None, None):
            raise InputError("The stimulus is the same for everyone. Give --stimulus no option but -o.")
        if output.suffix.lower() != ".csv":
            raise InputError(f"{output}: The output needs a file of its own whose name ends in .csv.")
        if output.exists() and not was_made_by(output, "stimulus"):
            raise InputError(f"{output}: This file exists, and may be a recording. Choose another name.")
        with output_file(output, recipe="stimulus") as draft:
            seconds = sway.write_stimulus(draft)
        advice = "Play it on the platform, with the person in a harness, and record time, tilt_deg and sway_deg."
        print_result(as_json, {"output": str(output), "seconds": seconds}, f"Wrote {output}: {seconds:g} s. {advice}")
        return
    page = calibration_page(output, tables)
    result = sway.calibrate_balance(
        *tables, height=height, eyes=eyes, tilt_degrees=tilt, network=network or SHIPPED_NETWORK
    )
    with output_file(page) as draft:
        write_sway_page(draft, result)
    result.person.save(output)
    print_notes(result.notes)
    facts = result.person.model_dump(exclude={"format", "version"})
    facts |= {"explained": result.fit.explained, "notes": result.notes, "output": str(output), "page": str(page)}
    lines = [
        "{:<19}{:<16}{:<22}{}".format(*row).rstrip() for row in [("", "", "95% interval", ""), *parameter_rows(result)]
    ]
    lines += [
        f"This accounts for {result.fit.explained:.1%} of the response. Wrote {output} and {page}.",
        f"Try: kinemime play SCORE --robot adonis-biped --tilt 1 --balance {output}",
    ]
    print_result(as_json, facts, "\n".join(lines))
