"""A serial bus of servos, through their maker's SDK."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.robots.robot.profile import TICKS

try:
    from termios import error as TerminalError  # pyserial lets it through when an adapter is pulled out
except ImportError:
    TerminalError = OSError  # type: ignore[assignment, misc]

Span = tuple[int, int]  # of a control table: an address and a number of bytes


@dataclass(frozen=True)
class Setup:
    """The settings in a servo's EEPROM."""

    problem: str  # why it cannot be driven, completing "Servo 3 ..."
    min_goal: int  # the range of goals that it accepts, in ticks
    max_goal: int
    turn_start: int = 0  # the tick at which its one turn begins

    def within_turn(self, ticks: int) -> int:
        """A limp Dynamixel counts whole turns too, and forgets them when it is energized."""
        return (ticks - self.turn_start) % TICKS + self.turn_start


class Health(NamedTuple):
    is_energized: bool
    accepts_goals: bool  # not once its watchdog has tripped
    temperature: float  # °C
    error: str  # completing "Servo 3 reports ..."


class Bus(ABC):
    """One maker's protocol. A silent servo or a pulled adapter raises nothing: the answers are then missing."""

    maker: ClassVar[str]
    bauds: ClassVar[tuple[int, ...]]  # the likeliest first
    setup_span: ClassVar[Span]
    position_span: ClassVar[Span]
    health_span: ClassVar[Span]
    torque_address: ClassVar[int]
    overhead: ClassVar[int]  # the bytes of an answer besides its data
    port: Any  # the SDK's handlers
    packets: Any

    @abstractmethod
    def __init__(self, port: str) -> None: ...

    def open(self, baud: int) -> None:
        if baud not in self.bauds:
            raise InputError(f"{self.maker} servos do not run at {baud} baud. Choose from {sorted(self.bauds)}.")
        self._baud = baud
        try:
            self._open_port()
        except (OSError, TerminalError) as error:
            self.close()
            raise InputError(
                f"{self.port.port_name}: this does not open as a serial port ({error}). Check its name, that no other "
                "program has it, and on Linux that you are in the group dialout."
            ) from None

    def close(self) -> None:
        if self.port.is_open:
            self.port.is_open = False
            with suppress(OSError):
                self.port.ser.close()

    def read(self, ids: Sequence[int], span: Span, seconds: float) -> dict[int, bytes]:
        """One sync read. A late answer to an earlier read of this span counts too, and one to another never does."""
        answers: dict[int, bytes] = {}
        with self._reopening_on_error():
            self._send_sync_read(ids, *span)
            deadline = clock.now() + seconds
            while not answers.keys() >= set(ids) and (remaining := deadline - clock.now()) > 0:
                self.port.setPacketTimeoutMillis(1000 * remaining)
                answer = self._receive()
                if answer and len(answer[1]) == span[1]:
                    answers[answer[0]] = answer[1]
        return answers

    def read_with_retries(self, number: int, span: Span, seconds: float) -> bytes:
        """Ask one servo until it answers. The result is empty after a time-out of `seconds`."""
        deadline = clock.now() + seconds
        while True:
            data = self.read([number], span, 0.1).get(number, b"")
            if data or clock.now() >= deadline:
                return data
            time.sleep(0.005)

    def write(self, address: int, data: Mapping[int, bytes]) -> None:
        """One sync write, which no servo answers."""
        if data:
            with self._reopening_on_error():
                flat = [byte for number, values in data.items() for byte in (number, *values)]
                self._send_sync_write(address, len(flat) // len(data) - 1, flat)

    def set_torque(self, ids: Sequence[int], on: bool) -> None:
        self.write(self.torque_address, dict.fromkeys(ids, bytes([on])))

    def set_watchdog(self, ids: Sequence[int], seconds: float) -> None:  # noqa: B027
        """Have the servos stop after this much silence, if they can. 0 ends that, and clears a stop."""

    @abstractmethod
    def write_goals(self, goals: Mapping[int, tuple[int, float]]) -> None:
        """Send each servo its goal in ticks, and its top speed in ticks a second."""

    @abstractmethod
    def setup(self, data: bytes) -> Setup: ...

    @abstractmethod
    def position(self, data: bytes) -> int: ...

    @abstractmethod
    def health(self, data: bytes) -> Health: ...

    @abstractmethod
    def _send_sync_read(self, ids: Sequence[int], address: int, size: int) -> None: ...

    @abstractmethod
    def _receive(self) -> tuple[int, bytes] | None:
        """The id and data of the next answer, if its checksum is right."""

    @abstractmethod
    def _send_sync_write(self, address: int, size: int, flat: list[int]) -> None: ...

    def _open_port(self) -> None:
        self.port.setBaudRate(self._baud)
        serial = self.port.ser
        # With the SDKs' time-out of 0, waiting for an answer spins on a core.
        serial.timeout = 0.001
        serial.write_timeout = 0.1
        serial.exclusive = True
        # An FTDI adapter otherwise sits on each answer for 16 ms. Only Linux can be told so from here.
        with suppress(AttributeError, NotImplementedError, ValueError):
            serial.set_low_latency_mode(True)

    @contextmanager
    def _reopening_on_error(self) -> Iterator[None]:
        """A port that has failed is opened anew by the next call."""
        self.port.is_using = False
        try:
            if not self.port.is_open:
                with suppress(OSError, TerminalError):
                    self._open_port()
            yield
        except (OSError, TerminalError):
            self.close()


def named_bits(bits: int, names: Mapping[int, str]) -> str:
    return " and ".join(name for bit, name in names.items() if bits & bit)
