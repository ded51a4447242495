"""The callback through which long work reports its progress."""

from collections.abc import Callable

# Takes the stage's name, how much of it is done, and how much there is (None if unknown).
Progress = Callable[[str, float, float | None], None]


def no_progress(stage: str, done: float, total: float | None) -> None:
    """The `Progress` that reports nothing."""
