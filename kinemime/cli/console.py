"""What commands print: results on standard output, notes and progress on standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

import typer

from kinemime.common.flags import with_flags

JsonOption = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, and nothing else on standard output.")
]


def print_result(as_json: bool, facts: Any, sentence: str) -> None:
    """Prints the facts as JSON, or else the sentence."""
    print(json.dumps(with_flags(facts)) if as_json else with_flags(sentence), flush=True)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(with_flags(note), file=sys.stderr, flush=True)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float, float | None], None]]:
    """A `Progress` callback that shows a bar for each stage, on a terminal, and one line for each elsewhere."""
    if not sys.stderr.isatty():
        announce = cache(lambda stage: print_notes([f"{stage}..."]))
        yield lambda stage, done, total: announce(stage)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from kinemime.common.jit import counting_compilations

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar_of = cache(lambda stage: bars.add_task(escape(stage), total=None))

        def show_compiled(count: int) -> None:
            bars.update(bar_of("Compiling"), description=f"Compiled {count} functions")

        with counting_compilations(show_compiled):
            yield lambda stage, done, total: bars.update(bar_of(stage), completed=done, total=total)
