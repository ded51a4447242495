"""`kinemime library`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemime.cli.console import JsonOption, print_result, progress_bars
from kinemime.cli.options import PageOption, page_path
from kinemime.motion.errors import InputError
from kinemime.primitives.learned.description import describe

if TYPE_CHECKING:
    from kinemime.primitives.learned.library import Library

library_app = typer.Typer(
    help="Look after a library of learned primitives.", no_args_is_help=True, rich_markup_mode=None
)

LibraryArgument = Annotated[Path, typer.Argument(metavar="LIBRARY", help="A .kmlib file, or starter.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="OUT", help="Write the result here and leave LIBRARY as it is.")
]


@library_app.command()
def show(path: LibraryArgument, output: PageOption = None, as_json: JsonOption = False) -> None:
    """List a library's primitives, and write a page that shows them moving."""
    from kinemime.pipeline.reports.library_page import validate_kept_examples, write_library_page

    library, page = _load(path), page_path(output or page_beside(path), [path])
    with progress_bars() as progress:
        write_library_page(page, path.name, library, validate_kept_examples(library, progress), progress)
    facts = {"library": str(path), "primitives": list(map(describe, library.gestures)), "report": str(page)}
    print_result(as_json, facts, f"{table(library)}\nWrote {page}.")


@library_app.command()
def rename(
    path: LibraryArgument,
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a primitive another name."""
    _save(_load(path).renamed(old, new), output or path, as_json)


@library_app.command()
def remove(
    path: LibraryArgument,
    names: Annotated[list[str], typer.Argument(metavar="NAME...")],
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take primitives out."""
    _save(_load(path).without(*names), output or path, as_json)


@library_app.command()
def merge(
    paths: Annotated[list[Path], typer.Argument(metavar="LIBRARY...", help=".kmlib files, or starter.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The merged library.")],
    as_json: JsonOption = False,
) -> None:
    """Join libraries. Primitives of one name become one, learned from the examples of all."""
    check_output(output)
    first, *others = map(_load, paths)
    _save(first.merged(*others), output, as_json)


def page_beside(library: Path) -> Path:
    return library.with_suffix(".library.html")


def check_output(path: Path) -> None:
    from kinemime.pipeline.conversion import check_folder
    from kinemime.primitives.learned.library_file import check_ending

    check_ending(path)
    if path.is_dir():
        raise InputError(f"{path}: This is a folder. Give a file's name.")
    check_folder(path.parent)


def table(library: "Library") -> str:
    width = max(map(len, ("Name", *library.names)))
    lines = [f"{'Name':{width}}  Kind      Seconds  Examples  Parts"]
    for facts in map(describe, library.gestures):
        made_of = " then ".join(facts.get("sequence", ())) or " while ".join(facts.get("layers", ()))
        parts = ", ".join(part for part in facts["parts"] if not part.endswith(("root", "hand", "foot")))
        lines.append(
            f"{facts['name']:{width}}  {facts['kind']}  {facts['duration']:7.2f}  {facts['examples']:8}  {parts}"
            + (f" ({made_of})" if made_of else "")
        )
    return "\n".join(lines)


def _load(path: Path) -> "Library":
    from kinemime.primitives.learned.library import Library

    return Library.load(path)


def _save(library: "Library", path: Path, as_json: bool) -> None:
    if str(path) == "starter":
        raise InputError("The starter library is built in. Write the result to a file of your own with -o.")
    library.save(path)
    print_result(as_json, {"library": str(path), "names": library.names}, f"{table(library)}\nWrote {path}.")
