"""When a robot may move: arming, holding, disarming and the stop that latches."""

import math

from kinemime.robots.safety.status import ENGAGED, Mode

COAST_SECONDS = 0.4  # on prediction alone. Braking then takes a tenth of a second.
ABSENT_SECONDS = 2.0

STOPPED_BY_USER = "Stop was pressed."
NOT_FINITE = "The controller asked for a number that is not finite."
_LOST = "Tracking is lost or late."


class Interlock:
    """A real robot starts disarmed, and moves only while `seen_at` is recent. A simulated one starts following."""

    def __init__(self, hardware: bool) -> None:
        self.hardware = hardware
        self.mode: Mode = "disarmed" if hardware else "following"
        self.reason = ""
        self.counts_until = 0.0
        self.seen_at = -math.inf  # when what the robot follows was last known to be true
        self.is_latched = False  # from a stop until the robot is next engaged

    @property
    def follows(self) -> bool:
        return self.mode in ("following", "engaging")

    def arm(self, now: float, countdown: float) -> None:
        if self.mode in ("disarmed", "stopped"):
            self.counts_until = now + countdown if self.hardware else now
            self.mode, self.reason = "counting", ""

    def disarm(self, reason: str) -> None:
        if self.mode in ENGAGED:
            self.mode, self.reason = "disarmed", reason

    def halt(self, reason: str) -> None:
        """The first reason stands."""
        if self.mode != "stopped":
            self.mode, self.reason, self.is_latched = "stopped", reason, True

    def leave(self) -> None:
        if self.mode != "stopped":
            self.mode, self.reason = "leaving", ""

    def eased_in(self) -> None:
        if self.mode == "engaging":
            self.mode = "following"

    def update(self, now: float, doubt: str = "") -> bool:
        """`doubt` is any other reason to hold for now. Returns whether the robot starts to follow at this moment."""
        unseen = now - self.seen_at if self.hardware else 0.0
        doubt = doubt if unseen <= COAST_SECONDS else _LOST
        if self.mode == "counting" and now >= self.counts_until:
            if doubt is _LOST:
                self.mode, self.reason = "disarmed", "Nobody was in view when the countdown ended."
            else:
                self.mode = "holding"
        if self.mode not in ENGAGED:
            return False
        if not unseen <= ABSENT_SECONDS:
            self.disarm(f"Tracking was lost or late for {ABSENT_SECONDS:g} s.")
        elif doubt:
            self.mode, self.reason = "holding", doubt
        elif self.mode == "holding":
            self.mode, self.reason, self.is_latched = "engaging", "", False
            return True
        return False
