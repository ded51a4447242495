"""A file that tells the next run that this one may have left the G1's arms held, even if it was killed."""

from contextlib import suppress

from kinemime.common.folders import default_log_folder, existing_or_writable_file


class HoldMarker:
    def __init__(self, domain: int, is_loopback: bool) -> None:
        self._path = default_log_folder() / f"g1-{'loopback' if is_loopback else 'network'}-{domain}.held"
        self._is_held: bool | None = None

    def exists(self) -> bool:
        """Also true where no marker could have been written, since nothing is then known."""
        with suppress(OSError):
            return existing_or_writable_file(self._path).exists()
        return True

    def update(self, *, is_held: bool) -> None:
        if is_held == self._is_held:
            return
        self._is_held = is_held
        with suppress(OSError):
            if is_held:
                existing_or_writable_file(self._path).touch()
            else:
                existing_or_writable_file(self._path).unlink(missing_ok=True)
