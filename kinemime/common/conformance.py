"""What the conformance checks of drivers, readers and primitives share."""

from kinemime.common.errors import KinemimeError


class NonconformanceError(KinemimeError):
    """A driver, reader or primitive failed a check."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise NonconformanceError(f"{otherwise}.")
