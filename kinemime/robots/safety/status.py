"""What the safety layer is doing, for whatever shows it."""

from dataclasses import dataclass
from typing import Literal

from kinemime.common.errors import InputError

Mode = Literal["disarmed", "counting", "engaging", "following", "holding", "stopped", "leaving"]
ENGAGED = ("engaging", "following", "holding")

COUNTDOWN_SECONDS = 5.0


@dataclass(frozen=True)
class SafetyStatus:
    mode: Mode
    reason: str = ""  # why, as a sentence for the user
    countdown: float = 0.0  # seconds left while counting
    hardware: bool = False
    dry_run: bool = False

    @property
    def is_armed(self) -> bool:
        return self.mode == "counting" or self.mode in ENGAGED


def check_countdown(seconds: float) -> float:
    if not 1 <= seconds <= 60:
        raise InputError(f"The countdown must be from 1 to 60 s, not {seconds:g}.")
    return seconds
