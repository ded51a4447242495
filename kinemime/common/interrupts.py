"""Lets Ctrl-C cut a run short only at the places that can bear it.

Python raises KeyboardInterrupt between any two steps. Inside a compiled kernel or an import it comes out as some other
error, in a finalizer it is dropped, and between two writes it leaves them at odds.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

ENDING_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))


class Interrupts:
    def __init__(self) -> None:
        self.on_interrupt: Callable[[], None] = lambda: None  # called at once for each that has to wait
        self._has_come = False
        self._is_allowed = False

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """For work that is thrown away if interrupted. It then ends in KeyboardInterrupt, whatever became of that."""
        try:
            self._is_allowed = True
            self._raise_if_come()
            yield
        except Exception:
            self._raise_if_come()
            raise
        finally:
            self._is_allowed = False
        self._raise_if_come()

    def _raise_if_come(self) -> None:
        if self._has_come:
            raise KeyboardInterrupt from None

    def receive(self, handler: Callable, number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            self._has_come = True
            if self._is_allowed:
                self._is_allowed = False
                raise
            self.on_interrupt()


_held: Interrupts | None = None


@contextmanager
def deferred_interrupts() -> Iterator[Interrupts]:
    """In the block, a KeyboardInterrupt from a signal's handler waits for an `allowed` block. Blocks may nest."""
    global _held
    if threading.current_thread() is not threading.main_thread():  # no other gets signals
        yield Interrupts()
    elif _held:
        yield _held
    else:
        interrupts = Interrupts()
        try:
            _held = interrupts
            with _received_by(interrupts), _dropped_quietly():
                yield interrupts
        finally:
            _held = None


@contextmanager
def _received_by(interrupts: Interrupts) -> Iterator[None]:
    handlers = {number: handler for number in ENDING_SIGNALS if callable(handler := signal.getsignal(number))}
    ours = {number: partial(interrupts.receive, handler) for number, handler in handlers.items()}
    try:
        for number, handler in ours.items():
            signal.signal(number, handler)
        yield
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) is ours[number]:  # a handler may have chosen its successor
                signal.signal(number, handler)


@contextmanager
def _dropped_quietly() -> Iterator[None]:
    """Python prints a traceback for an interrupt that it drops, though `allowed` raises it again."""
    hook = sys.unraisablehook
    sys.unraisablehook = lambda dropped: None if dropped.exc_type is KeyboardInterrupt else hook(dropped)
    try:
        yield
    finally:
        sys.unraisablehook = hook
