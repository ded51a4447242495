"""The state machine of when a robot may move: arming, holding, disarming and the stop that latches."""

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
        self.may_move = False  # by itself, to ease out or to unload a motor: from engaging until a stop or disarming

    @property
    def follows(self) -> bool:
        return self.mode in ("following", "engaging")

    @property
    def is_armed(self) -> bool:
        return self.mode == "counting" or self.mode in ENGAGED

    def arm(self, now: float, countdown: float) -> None:
        if self.mode in ("disarmed", "stopped"):
            self.counts_until = now + countdown if self.hardware else now
            self.mode = "counting"
            self.reason = ""

    def disarm(self, reason: str) -> None:
        self.may_move = False
        if self.is_armed or self.mode == "leaving":
            self.mode = "disarmed"
            self.reason = reason

    def halt(self, reason: str) -> None:
        """The first reason stands."""
        self.may_move = False
        self.is_latched = True
        if self.mode != "stopped":
            self.mode = "stopped"
            self.reason = reason

    def fail(self, reason: str) -> None:
        """A stop whose reason is shown after any earlier one."""
        self.halt(reason)
        if reason not in self.reason:
            self.reason += f" {reason}"

    def leave(self, is_asked: bool) -> None:
        if self.is_latched:
            self.mode = "stopped"
        elif is_asked or self.may_move:
            self.may_move = True
            self.mode = "leaving"
            self.reason = ""
        else:
            self.mode = "disarmed"

    def eased_in(self) -> None:
        if self.mode == "engaging":
            self.mode = "following"

    def update(self, now: float, hold_reason: str = "") -> bool:
        """Returns whether the robot starts to follow at this moment. With a `hold_reason`, it holds for now."""
        unseen = now - self.seen_at if self.hardware else 0.0
        hold_reason = hold_reason if unseen <= COAST_SECONDS else _LOST
        if self.mode == "counting" and now >= self.counts_until:
            if hold_reason is _LOST:
                self.mode = "disarmed"
                self.reason = "Nobody was in view when the countdown ended."
            else:
                self.mode = "holding"
        if self.mode not in ENGAGED:
            return False
        if not unseen <= ABSENT_SECONDS:
            self.disarm(f"Tracking was lost or late for {ABSENT_SECONDS:g} s.")
        elif hold_reason:
            self.mode = "holding"
            self.reason = hold_reason
        elif self.mode == "holding":
            self.mode = "engaging"
            self.reason = ""
            self.is_latched = False
            self.may_move = True
            return True
        return False
