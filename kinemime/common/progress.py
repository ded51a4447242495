"""How long work tells its caller where it is."""

from collections.abc import Callable

# Takes the stage's name, how much of it is done, and how much there is (None if unknown).
Progress = Callable[[str, float, float | None], None]


def no_progress(stage: str, done: float, total: float | None) -> None:
    """The `Progress` of a caller who does not ask."""
