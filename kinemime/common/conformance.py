"""What the conformance checks of drivers, readers and primitives share."""

from kinemime.common.errors import KinemimeError


class NonconformanceError(KinemimeError):
    """A driver, reader or primitive failed a check."""


def require(condition: object, failure: str) -> None:
    """Raise NonconformanceError with the sentence `failure` unless the condition holds."""
    if not condition:
        raise NonconformanceError(f"{failure}.")
