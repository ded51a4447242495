"""Defers Ctrl-C to the places where it is safe.

Python raises KeyboardInterrupt between any two bytecodes. Inside a compiled kernel or an import it surfaces as some
other error, in a finalizer it is dropped, and between two writes it leaves them inconsistent.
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
        self.on_interrupt: Callable[[], None] = lambda: None  # called at once for each interrupt that is deferred
        self._is_pending = False
        self._is_allowed = False

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """For work that may be abandoned. If interrupted, it ends in KeyboardInterrupt, even if that was swallowed."""
        try:
            self._is_allowed = True
            self._raise_if_pending()
            yield
        except Exception:
            self._raise_if_pending()
            raise
        finally:
            self._is_allowed = False
        self._raise_if_pending()

    def _raise_if_pending(self) -> None:
        if self._is_pending:
            raise KeyboardInterrupt from None

    def receive(self, handler: Callable, number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            self._is_pending = True
            if self._is_allowed:
                self._is_allowed = False
                raise
            self.on_interrupt()


_active: Interrupts | None = None


@contextmanager
def deferred_interrupts() -> Iterator[Interrupts]:
    """In this block, a KeyboardInterrupt from a signal handler waits for an `allowed` block. Blocks may nest."""
    global _active
    if threading.current_thread() is not threading.main_thread():  # only the main thread receives signals
        yield Interrupts()
    elif _active:
        yield _active
    else:
        interrupts = Interrupts()
        try:
            _active = interrupts
            with _received_by(interrupts), _suppress_unraisable():
                yield interrupts
        finally:
            _active = None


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
def _suppress_unraisable() -> Iterator[None]:
    """Python prints a traceback for an interrupt that it drops, though `allowed` raises it again."""
    hook = sys.unraisablehook
    sys.unraisablehook = lambda dropped: None if dropped.exc_type is KeyboardInterrupt else hook(dropped)
    try:
        yield
    finally:
        sys.unraisablehook = hook
