"""A way to stop a control process from any other process, whatever else has died."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from kinemime.common import clock
from kinemime.common.errors import KinemimeError
from kinemime.pipeline.live.control.mode_requests import ModeRequests
from kinemime.robots.safety.interlock import STOPPED_BY_USER

_ANSWER_SECONDS = 2.0
_POLL_SECONDS = 0.001
_REPEAT_SECONDS = 0.05


class StopFailedError(KinemimeError):
    """The stop may not have reached the robot."""


@dataclass(frozen=True)
class StopSwitch:
    folder: Path
    pid: int

    @property
    def is_running(self) -> bool:
        with suppress(psutil.Error):  # by its arguments, since after a restart another process may have its number
            return str(self.folder) in psutil.Process(self.pid).cmdline()
        return False

    def press(self, reason: str = STOPPED_BY_USER) -> None:
        """Returns once the robot brakes, or if the control process has ended. Raises StopFailedError if it hangs."""
        with suppress(FileNotFoundError), closing(ModeRequests(self.folder)) as requests:
            pressed_at = requests.send("halt", reason)
            repeated_at = pressed_at
            acknowledgement = requests.take_acknowledgement()
            # One that has never answered is still starting, and reads its requests before its first command.
            while acknowledgement and acknowledgement.handled_until < pressed_at and self.is_running:
                if clock.now() - pressed_at > _ANSWER_SECONDS:
                    raise StopFailedError(
                        "The robot's control process does not answer, so the stop may not have reached the robot. "
                        "Use its own emergency stop."
                    )
                if clock.now() - repeated_at > _REPEAT_SECONDS:  # two presses at once can spoil each other
                    repeated_at = requests.send("halt", reason)
                time.sleep(_POLL_SECONDS)
                acknowledgement = requests.take_acknowledgement() or acknowledgement
