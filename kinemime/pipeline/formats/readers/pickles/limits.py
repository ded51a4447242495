"""How much a pickle may ask for. It can refer to one value many times, so its own size bounds nothing."""

from kinemime.pipeline.formats.file_errors import BadFileError

MAX_BYTES = 500_000_000
MAX_STEPS = 5_000_000
MAX_DEPTH = 32


class Budget:
    """What is left for one pass over a file, the pickles inside it included."""

    def __init__(self) -> None:
        self._bytes = MAX_BYTES
        self._steps = MAX_STEPS

    def spend(self, size: int = 0, steps: int = 1) -> None:
        """`size` is in bytes."""
        self._bytes -= size
        self._steps -= steps
        if self._bytes < 0:
            raise BadFileError(
                f"It unpacks to more than {MAX_BYTES / 1e6:.0f} MB. Save each take in a file of its own."
            )
        if self._steps < 0:
            raise BadFileError(f"It holds over {MAX_STEPS:,} separate values. Save the numbers as arrays, not lists.")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise BadFileError(f"It is nested over {MAX_DEPTH} deep, or holds itself. Save a plain dict of arrays.")
