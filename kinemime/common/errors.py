"""The errors that kinemime raises on purpose. Their messages are written for the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class KinemimeError(Exception):
    """Something went wrong that is not the input's fault. Commands exit with status 1."""


class InputError(KinemimeError, ValueError):
    """Bad input or usage. The message names the file, the cause and the remedy. Commands exit with status 2."""


class UnknownNameError(InputError):
    def __init__(self, kind: str, name: str, choices: Iterable[str]) -> None:
        self.kind = kind
        self.name = name
        self.choices = tuple(choices)
        super().__init__(f"There is no {kind} {name!r}. Choose from: {', '.join(self.choices)}.")

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.kind, self.name, self.choices)


class MissingExtraError(InputError):
    def __init__(self, need: str, extra: str) -> None:
        self.need = need
        self.extra = extra
        super().__init__(f'{need} needs the {extra!r} extra. In a clone of kinemime, run: pip install ".[{extra}]"')

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.need, self.extra)


def listed(names: list[str] | tuple[str, ...], max_count: int = 12) -> str:
    """The names for a message, separated by commas. A long list ends in "and N more"."""
    shown = ", ".join(name[:80] for name in names[:max_count])
    return shown if len(names) <= max_count else f"{shown} and {len(names) - max_count} more"


@contextmanager
def keyword_renamed(old: str, new: str) -> Iterator[None]:
    """For a caller that passes its keyword `new` on as `old`: errors in the block name the caller's keyword."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(f"`{old}=", f"`{new}="),)
        raise
