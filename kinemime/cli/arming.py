"""Arming and stopping a real robot from a terminal, and the options of the commands that drive one."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Self

import typer

from kinemime.cli.console import print_notes
from kinemime.common.errors import KinemimeError
from kinemime.robots.safety.status import SafetyStatus

if TYPE_CHECKING:
    from kinemime.pipeline.live.live_status import Switches

ArmOption = Annotated[bool, typer.Option("--arm", help="Arm a real robot once, without waiting for a key or the page.")]
CountdownOption = Annotated[float, typer.Option("--countdown", metavar="S", help="Seconds from arming to moving.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Read a real robot, and send it nothing.")]

_POLL_SECONDS = 0.05
_ARM_LOCKOUT_SECONDS = 1.0  # Enter arms only this long after any other key, since whoever wants a stop hits many
_MODE_TEXT = {
    "disarmed": "Disarmed.",
    "engaging": "Armed: easing in.",
    "following": "Following.",
    "holding": "Holding.",
    "stopped": "STOPPED.",
    "leaving": "Easing out.",
}


class Terminal:
    """The operator at a terminal. It prints a real robot's mode. Enter arms it, and any key stops it.

    Ctrl-C, SIGTERM and closing the terminal end the run gently.
    """

    def __init__(self, hardware: bool) -> None:
        self.is_present = hardware and _has_keyboard()
        self._hardware = hardware
        self._is_ending = False
        self._switches: Switches | None = None
        self._ended = threading.Event()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._end)
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, self._hang_up)
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._stack.close()

    def attend(self, switches: "Switches") -> None:
        if self._hardware:
            self._switches = switches
            key = self._stack.enter_context(_key_reader()) if self.is_present else self._no_key
            watcher = threading.Thread(target=self._watch, args=(switches, key), daemon=True)
            watcher.start()
            self._stack.callback(watcher.join, 1.0)

    def _no_key(self) -> str:
        self._ended.wait(_POLL_SECONDS)
        return ""

    def _end(self, *_: object) -> None:
        """A second Ctrl-C halts a robot that is easing out, and must not cut the recording's saving short."""
        signal.signal(signal.SIGINT, lambda *_: self._halt())
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._is_ending = True
        raise KeyboardInterrupt

    def _halt(self) -> None:
        try:
            if self._switches:
                self._switches.halt()
        except KinemimeError as error:
            with suppress(OSError):
                print_notes([f"NOT STOPPED. {error}"])

    def _hang_up(self, *_: object) -> None:
        """SIGHUP can come twice, from the shell and from the system. What is still to be printed goes nowhere."""
        for descriptor in (1, 2):
            try:
                os.write(descriptor, b"")
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        if not self._is_ending:
            self._end()

    def _watch(self, switches: "Switches", key: Callable[[], str]) -> None:
        last_line = ""
        pressed_at = -math.inf
        while not self._ended.is_set():
            if pressed := key():
                if switches.safety.mode not in ("disarmed", "stopped") or pressed not in ("\n", "\r"):
                    self._halt()
                elif time.monotonic() - pressed_at > _ARM_LOCKOUT_SECONDS:
                    switches.arm()
                pressed_at = time.monotonic()
            line = self._status_line(switches.safety)
            if line != last_line:
                last_line = line
                with suppress(OSError):
                    print_notes([line])

    def _status_line(self, safety: SafetyStatus) -> str:
        words = ["Dry run:"] if safety.dry_run else []
        if safety.mode == "counting":
            words.append(f"Moving in {max(math.ceil(safety.countdown), 1)} s. Stand clear.")
        else:
            words += [_MODE_TEXT[safety.mode], safety.reason]
        if self.is_present:
            is_idle = safety.mode in ("disarmed", "stopped")
            words.append("Enter arms; Ctrl-C quits." if is_idle else "Any key stops.")
        return " ".join(filter(None, words))


def _has_keyboard() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    # A job in the background would be suspended for reading.
    with suppress(OSError):
        return sys.platform == "win32" or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


@contextmanager
def _key_reader() -> Iterator[Callable[[], str]]:
    """A function that waits briefly for a key. What was typed before is dropped."""
    if sys.platform == "win32":
        import msvcrt

        def key() -> str:
            time.sleep(0.001)
            return msvcrt.getwch() if msvcrt.kbhit() else ""

        while msvcrt.kbhit():
            msvcrt.getwch()
        yield key
    else:
        import select
        import termios
        import tty

        def key() -> str:
            if not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
                return ""
            with suppress(OSError):
                if pressed := os.read(sys.stdin.fileno(), 64):
                    return pressed.decode("latin-1")
            time.sleep(_POLL_SECONDS)
            return "gone"  # a terminal that has gone counts as a stop

        before = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin, termios.TCSAFLUSH)
        try:
            yield key
        finally:
            with suppress(termios.error):
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
