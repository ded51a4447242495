"""`kinemime learn`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.library import check_output, describe, library_table, page_beside
from kinemime.cli.options import HandsOption, InputFpsOption, ReportOption, TrackerOption
from kinemime.common.errors import InputError

if TYPE_CHECKING:
    from kinemime.primitives.learning.validation import Validation


def learn(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="LIBRARY", help="The .kmlib file to write.")],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="INPUT...", help="Folders with a subfolder for each gesture, or unlabelled recordings."),
    ] = None,
    counter_examples: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A folder or file of movements that must get no name. It may be repeated."),
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Refine and extend the library that is there.")] = False,
    count: Annotated[
        int | None,
        typer.Option(metavar="N", help="Discover N primitives in unlabelled recordings. By default it chooses."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed the sampling of long recordings and the folds.")] = 0,
    performer: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help="Cross-validate by performer, named in each file as in '{performer}_*'."),
    ] = None,
    validate: Annotated[bool, typer.Option("--validate", help="Cross-validate by example.")] = False,
    tracker: TrackerOption = "onnx",
    hands: HandsOption = False,
    input_fps: InputFpsOption = None,
    report: ReportOption = False,
    as_json: JsonOption = False,
) -> None:
    """Learn a library of primitives from videos and mocap files."""
    from kinemime.common.outputs import output_file
    from kinemime.pipeline.learn import from_files as learning
    from kinemime.primitives.learned.library import Library

    if not inputs and not (counter_examples and update and output.exists()):
        raise InputError(
            "Give a folder or recordings to learn from. To add only counter-examples to a library that is at -o, "
            "give --counter-examples and --update."
        )
    check_output(output)
    learned: learning.Learned

    def learn_from(old: Library | None) -> Library:
        nonlocal learned
        with progress_bars() as progress:
            learned = learning.learn(
                inputs or [],
                old,
                counter_examples=counter_examples or [],
                count=count,
                seed=seed,
                performer=performer,
                validate=validate or report,
                tracker=tracker,
                hands=hands,
                input_fps=input_fps,
                progress=progress,
            )
        print_notes(f"Skipped {message}" for message in learned.skipped)
        return learned.library

    if update:
        Library.update(output, learn_from)
    else:
        library = learn_from(None)
        print_notes(["To add to a library that is there, use --update."] if output.exists() else [])
        library.save(output)

    facts: dict[str, Any] = {
        "library": str(output),
        "primitives": list(map(describe, learned.library.gestures)),
        "examples": len(learned.labelled),
        "recordings": learned.unlabelled,
        "counter_examples": len(learned.library.counter_examples),
        "skipped": learned.skipped,
    }
    lines = [library_table(learned.library), f"Wrote {output}."]
    if validation := learned.validation:
        facts["validation"] = {
            "by_performer": validation.by_performer,
            "accuracy": round(validation.accuracy, 4),
            "names": validation.names,
            "confusion": validation.confusion.tolist(),
        }
        lines.append(_validation_sentence(validation))
    elif validate or performer:
        print_notes(["Nothing was cross-validated: that needs gestures with two or more labelled examples."])
    if report:
        from kinemime.pipeline.reports.library_page import validate_kept_examples, write_library_page

        page = page_beside(output)
        with progress_bars() as progress, output_file(page) as draft:
            # The files just read say nothing of the primitives that were there before, or that were discovered.
            if not (validation and (validation.by_performer or set(validation.names) == set(learned.library.names))):
                validation = validate_kept_examples(learned.library, progress)
            write_library_page(draft, output.name, learned.library, validation, progress)
        facts["report"] = str(page)
        lines.append(f"Wrote {page}.")
    print_result(as_json, facts, "\n".join(lines))


def _validation_sentence(validation: "Validation") -> str:
    left_out = "each performer" if validation.by_performer else "a fifth of the examples"
    alike = ", ".join(f"{first} and {second} ({times})" for first, second, times in validation.most_confused())
    share = f"{validation.accuracy:.1%} of {len(validation.true)} examples"
    sentence = f"Leaving out {left_out} in turn, {share} are classified correctly."
    return sentence + (f" Most often confused: {alike}." if alike else "")
