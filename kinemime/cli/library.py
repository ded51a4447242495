"""`kinemime library`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import PageOption, page_path
from kinemime.common.errors import InputError
from kinemime.primitives.learned.primitive_summary import describe

if TYPE_CHECKING:
    from kinemime.primitives.learned.library import Library

library_app = typer.Typer(
    help="Show or edit a library of learned primitives.", no_args_is_help=True, rich_markup_mode=None
)

LibraryArgument = Annotated[Path, typer.Argument(metavar="LIBRARY", help="A .kmlib file, or starter.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="OUT", help="Write the result here and leave LIBRARY as it is.")
]


@library_app.command()
def show(path: LibraryArgument, output: PageOption = None, as_json: JsonOption = False) -> None:
    """List a library's primitives, and write a page that shows them moving."""
    from kinemime.common.outputs import output_file
    from kinemime.pipeline.reports.library_page import validate_kept_examples, write_library_page

    library = _load(path)
    page = page_path(output or page_beside(path), [path])
    with progress_bars() as progress, output_file(page) as draft:
        write_library_page(draft, path.name, library, validate_kept_examples(library, progress), progress)
    facts = {"library": str(path), "primitives": list(map(describe, library.gestures)), "report": str(page)}
    print_result(as_json, facts, f"{library_table(library)}\nWrote {page}.")


@library_app.command()
def rename(
    path: LibraryArgument,
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rename a primitive."""
    _edit(path, output, lambda library: library.renamed(old, new), as_json)


@library_app.command()
def remove(
    path: LibraryArgument,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...")] = None,
    counter_examples: Annotated[bool, typer.Option("--counter-examples", help="Remove all counter-examples.")] = False,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove primitives, or the counter-examples."""
    if not names and not counter_examples:
        raise InputError("Name the primitives to remove, or give --counter-examples.")

    def change(library: "Library") -> "Library":
        library = library.without(*names) if names else library
        return library.without_counter_examples() if counter_examples else library

    _edit(path, output, change, as_json)


@library_app.command()
def merge(
    paths: Annotated[list[Path], typer.Argument(metavar="LIBRARY...", help=".kmlib files, or starter.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The merged library. One that is there is added to.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Join libraries. Primitives of one name become one, learned from the examples of all."""
    from kinemime.common.outputs import record_output, was_made_by
    from kinemime.primitives.learned.library import library_lock

    check_output(output)
    recipe = repr(["merge", *(str(path if str(path) == "starter" else path.resolve()) for path in paths)])
    with library_lock(output):
        first, *others = map(_load, paths)
        holds_other_work = output.exists() and output.stat().st_size > 0 and not was_made_by(output, recipe)
        is_input = output.resolve() in [path.resolve() for path in paths]
        if holds_other_work and not is_input:
            print_notes([f"{output} is there already, and keeps its primitives."])
            others = [first, *others]
            first = _load(output)
        merged = first.merged(*others)
        merged.save(output)
        if not holds_other_work:
            record_output(output, recipe)
    _print_saved(merged, output, as_json)


def page_beside(library: Path) -> Path:
    return library.with_suffix(".library.html")


def check_output(path: Path) -> None:
    """Refuses a path at which a library cannot be written."""
    from kinemime.pipeline.convert.conversion import check_folder
    from kinemime.primitives.learned.library_file import check_ending

    check_ending(path)
    if path.is_dir():
        raise InputError(f"{path}: This is a folder. Give a file's name.")
    check_folder(path.parent)


def library_table(library: "Library") -> str:
    width = max(map(len, ("Name", *library.names)))
    lines = [f"{'Name':{width}}  Kind      Seconds  Examples  Parts"]
    for facts in map(describe, library.gestures):
        made_of = " then ".join(facts.get("sequence", ())) or " while ".join(facts.get("layers", ()))
        made_of = f"a variant of {facts['variant_of']}" if "variant_of" in facts else made_of
        parts = ", ".join(part for part in facts["parts"] if not part.endswith(("root", "hand", "foot")))
        lines.append(
            f"{facts['name']:{width}}  {facts['kind']}  {facts['duration']:7.2f}  {facts['examples']:8}  {parts}"
            + (f" ({made_of})" if made_of else "")
        )
    if library.counter_examples:
        lines.append(f"Counter-examples: {len(library.counter_examples)}")
    return "\n".join(lines)


def _load(path: Path) -> "Library":
    from kinemime.primitives.learned.library import Library

    return Library.load(path)


def _edit(path: Path, output: Path | None, change: Callable[["Library"], "Library"], as_json: bool) -> None:
    from kinemime.primitives.learned.library import Library

    target = output or path
    if str(target) == "starter":
        raise InputError("The starter library is built in. Write the result to a file of your own with -o.")
    if path.exists() and target.resolve() == path.resolve():
        changed = Library.update(path, change)
    else:
        changed = change(_load(path))
        check_output(target)
        changed.save(target)
    _print_saved(changed, target, as_json)


def _print_saved(library: "Library", path: Path, as_json: bool) -> None:
    print_result(as_json, {"library": str(path), "names": library.names}, f"{library_table(library)}\nWrote {path}.")
