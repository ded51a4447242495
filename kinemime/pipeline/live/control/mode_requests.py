"""Requests that the control process arm, stop or end, and its acknowledgements. Any process can send them."""

from pathlib import Path
from typing import Literal, NamedTuple, get_args

from kinemime.common import clock
from kinemime.pipeline.live.control.mailbox import Mailbox
from kinemime.robots.safety.status import Mode

# `end` eases out a robot that is armed. `quit` comes from a person, and so eases out a disarmed one too.
Action = Literal["arm", "disarm", "halt", "end", "quit"]

_LONGEST_REASON = 1000  # characters
_CAPACITY = 2048


class ModeRequest(NamedTuple):
    sent_at: float
    action: Action
    reason: str
    countdown: float


class Acknowledgement(NamedTuple):
    mode: Mode
    reason: str
    countdown_end: float
    handled_until: float  # when the last request that was handled had been sent


class ModeRequests:
    """Each action has its own mailbox, so that no stop is lost under the request that follows it."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        capacity = _CAPACITY if create else None
        self._boxes = {action: Mailbox(folder / action, capacity) for action in get_args(Action)}
        self._acknowledgements = Mailbox(folder / "answer", capacity)
        self._handled_until = 0.0

    def send(self, action: Action, reason: str = "", countdown: float = 0.0) -> float:
        """Returns when it was sent, to compare with an acknowledgement's `handled_until`."""
        request = ModeRequest(clock.now(), action, reason[:_LONGEST_REASON], countdown)
        self._boxes[action].put_json(request)
        return request.sent_at

    def take(self) -> list[ModeRequest]:
        """The new requests, oldest first. An `arm` that a later request has overtaken is dropped."""
        requests = sorted(ModeRequest(*row) for box in self._boxes.values() if (row := box.take_json()))
        if requests:
            requests = [
                request for request in requests if request.action != "arm" or request.sent_at > self._handled_until
            ]
            self._handled_until = max([self._handled_until, *(request.sent_at for request in requests)])
        return requests

    def acknowledge(self, mode: Mode, reason: str, countdown_end: float, *, is_last: bool = False) -> None:
        """After the last acknowledgement nothing more goes to the robot, so that one covers every request."""
        handled_until = float("inf") if is_last else self._handled_until
        self._acknowledgements.put_json(Acknowledgement(mode, reason[:_LONGEST_REASON], countdown_end, handled_until))

    def take_acknowledgement(self) -> Acknowledgement | None:
        row = self._acknowledgements.take_json()
        return Acknowledgement(*row) if row else None

    def close(self) -> None:
        for box in (*self._boxes.values(), self._acknowledgements):
            box.close()
