"""Orders to the control process, and its answers. Any process that knows its folder can give them."""

from pathlib import Path
from typing import Literal, NamedTuple, get_args

from kinemime.common import clock
from kinemime.pipeline.live.control.mailbox import Mailbox
from kinemime.robots.safety.status import Mode

# `end` eases out a robot that is armed. `quit` comes from a person, and so eases out a disarmed one too.
Verb = Literal["arm", "disarm", "halt", "end", "quit"]

_LONGEST_REASON = 1000  # characters
_CAPACITY = 2048


class Order(NamedTuple):
    given_at: float
    verb: Verb
    reason: str
    countdown: float


class Answer(NamedTuple):
    mode: Mode
    reason: str
    counts_until: float
    obeyed_until: float  # when the last order that was obeyed had been given


class Orders:
    """Each verb has its own mailbox, so that no stop is lost under the order that follows it."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        capacity = _CAPACITY if create else None
        self._boxes = {verb: Mailbox(folder / verb, capacity) for verb in get_args(Verb)}
        self._answers = Mailbox(folder / "answer", capacity)
        self._obeyed_until = 0.0

    def give(self, verb: Verb, reason: str = "", countdown: float = 0.0) -> float:
        """Returns when it was given, to compare with an answer's `obeyed_until`."""
        order = Order(clock.now(), verb, reason[:_LONGEST_REASON], countdown)
        self._boxes[verb].put_json(order)
        return order.given_at

    def take(self) -> list[Order]:
        """The new orders, oldest first. An `arm` that a later order has overtaken is dropped."""
        orders = sorted(Order(*row) for box in self._boxes.values() if (row := box.take_json()))
        if orders:
            orders = [order for order in orders if order.verb != "arm" or order.given_at > self._obeyed_until]
            self._obeyed_until = max([self._obeyed_until, *(order.given_at for order in orders)])
        return orders

    def answer(self, mode: Mode, reason: str, counts_until: float, *, is_last: bool = False) -> None:
        """After the last answer nothing more goes to the robot, so that answer covers every order."""
        obeyed_until = float("inf") if is_last else self._obeyed_until
        self._answers.put_json(Answer(mode, reason[:_LONGEST_REASON], counts_until, obeyed_until))

    def take_answer(self) -> Answer | None:
        row = self._answers.take_json()
        return row and Answer(*row)

    def close(self) -> None:
        for box in (*self._boxes.values(), self._answers):
            box.close()
