"""`kinemime calibrate stiffness`"""

from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import calibration_page
from kinemime.common.errors import keyword_renamed
from kinemime.common.outputs import output_file

INPUT_HELP = (
    "A table of time, shoulder and elbow, with shoulder_torque and elbow_torque or force_x and force_y; "
    "or a motion file or video."
)


def calibrate_stiffness(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help=INPUT_HELP)],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT.toml", help="The calibration to write. A report goes to OUT.html."),
    ],
    side: Annotated[str, typer.Option(metavar="left|right|both", help="Which arm was recorded.")] = "both",
    upper_arm: Annotated[
        float, typer.Option(metavar="M", help="For a table: the length from shoulder to elbow.")
    ] = 0.3,
    forearm: Annotated[float, typer.Option(metavar="M", help="For a table: the length from elbow to handle.")] = 0.3,
    body_mass: Annotated[
        float, typer.Option(metavar="KG", help="The person's mass, which gives the arm's inertia.")
    ] = 70.0,
    input_fps: Annotated[
        float | None, typer.Option(metavar="N", help="The sampling rate, if the input has no times.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find how stiff a person's arm is over a movement. --stiffness makes the robot stiff where they were."""
    from kinemime.calibration.stiffness.arm import Arm
    from kinemime.pipeline.calibrate import arm_stiffness as stiffness
    from kinemime.pipeline.calibrate.stiffness_page import write_stiffness_page

    page = calibration_page(output, [source])
    arm = Arm(upper_arm, forearm, body_mass)
    with progress_bars() as progress, keyword_renamed("fps", "input_fps"):
        result = stiffness.calibrate_stiffness(source, side=side, arm=arm, fps=input_fps, progress=progress)
    with output_file(page) as draft:
        write_stiffness_page(draft, f"Arm stiffness in {source.name}", result)
    result.stiffness.save(output)
    print_notes(result.notes)
    determined = any(each.estimate.determined.any() for each in result.arms)
    facts = {"determined": determined, "arms": [each.facts for each in result.arms], "notes": result.notes}
    lines = [*(each.verdict for each in result.arms), f"Wrote {output} and {page}."]
    lines += [f"Try: kinemime convert TAKE -o take.score.json --stiffness {output}"] if determined else []
    print_result(as_json, facts | {"output": str(output), "page": str(page)}, "\n".join(lines))
