"""The flight recorder: the last minute of commands and states, which is written out on a fault."""

import threading
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinemime.common import clock
from kinemime.common.atomic_files import atomic_write
from kinemime.common.folders import default_log_folder, writable_folder
from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.robots.dynamics.interface import Command, State

SECONDS = 60.0
_MAX_FILES = 20  # in the default folder
_COMMANDED = ("wanted", "position", "velocity", "torque", "stiffness", "damping")
_MEASURED = ("measured_position", "measured_velocity", "measured_torque", "temperature")


class FlightRecorder:
    """A ring buffer with a row for each period."""

    def __init__(
        self, commanded: tuple[str, ...], measured: tuple[str, ...], period: float, folder: Path | None
    ) -> None:
        self._names = {"commanded": commanded, "measured": measured}
        self._folder = folder
        # The rows beyond a minute are those that may be overwritten while the ring is copied.
        self._saved_rows = round(SECONDS / period)
        rows = round((SECONDS + 5) / period)
        # Filled now, so that no command waits for a page of memory.
        self._times = np.full((rows, 3), np.nan)
        # A row has the signals of each measured joint, and then those of each commanded one.
        self._measured_width = len(_MEASURED) * len(measured)
        self._signals = np.full((rows, self._measured_width + len(_COMMANDED) * len(commanded)), np.nan, np.float32)
        self._rows = rows
        self._unsensed = np.full(len(measured), np.nan)
        self._no_command = Command(commanded, *np.full((5, len(commanded)), np.nan))
        self._count = 0
        self._writers: list[threading.Thread] = []
        self.notes: list[str] = []  # where each record went

    def add(self, now: float, wanted: Command | None, sent: Command | None, state: State) -> None:
        """A period in which nothing was sent is kept too, with NaN for its command."""
        sent = sent or self._no_command
        _add(
            self._times,
            self._signals,
            self._count % self._rows,
            now,
            clock.now(),
            state.age,
            (wanted or sent).position,
            sent.position,
            sent.velocity,
            sent.torque,
            sent.stiffness,
            sent.damping,
            state.position,
            state.velocity,
            state.torque,
            self._unsensed if state.temperature is None else state.temperature,
        )
        self._count += 1

    def save(self, reason: str) -> None:
        """Writes in a thread, so that commands go on meanwhile."""
        self._writers.append(threading.Thread(target=self._write, args=(reason, self._count)))
        self._writers[-1].start()

    def wait(self) -> None:
        while self._writers:
            self._writers.pop().join()

    def _write(self, reason: str, count: int) -> None:
        rows = np.arange(max(count - self._saved_rows, 1), count) % self._rows  # the first row was only for compiling
        tables = {name: self._times[:, index].take(rows) for index, name in enumerate(("time", "sent_at", "age"))}
        measured, commanded = np.hsplit(self._signals.take(rows, axis=0), [self._measured_width])
        for names, signals in ((_COMMANDED, commanded), (_MEASURED, measured)):
            tables |= {name: signals[:, index :: len(names)] for index, name in enumerate(names)}
        folder = self._folder or default_log_folder()
        path = folder / f"fault-{time.strftime('%Y%m%d-%H%M%S')}-{count}.flight.npz"
        try:
            folder = self._folder or writable_folder(folder)
            path = folder / path.name
            with atomic_write(path) as draft:
                about = {"format": "kinemime-flight", "version": 1, "reason": reason}
                np.savez_compressed(draft, allow_pickle=False, **about, **self._names, **tables)  # type: ignore[arg-type]
            for old in [] if self._folder else sorted(folder.glob("fault-*.flight.npz"))[:-_MAX_FILES]:
                old.unlink()
            self.notes.append(f"The minute before the fault is in {path}.")
        except OSError as error:
            self.notes.append(f"{path}: the flight record could not be written ({error.strerror}).")


@kernel
def _add(
    times: Array,
    signals: NDArray[np.float32],
    row: int,
    now: float,
    sent_at: float,
    age: float,
    wanted: Array,
    position: Array,
    velocity: Array,
    torque: Array,
    stiffness: Array,
    damping: Array,
    measured_position: Array,
    measured_velocity: Array,
    measured_torque: Array,
    temperature: Array,
) -> None:
    """The arrays are a Command's and a State's own. Gathering them in a record first would cost more than this."""
    times[row, 0] = now
    times[row, 1] = sent_at
    times[row, 2] = age
    at = 0
    for joint in range(len(measured_position)):
        signals[row, at] = measured_position[joint]
        signals[row, at + 1] = measured_velocity[joint]
        signals[row, at + 2] = measured_torque[joint]
        signals[row, at + 3] = temperature[joint]
        at += len(_MEASURED)
    for joint in range(min(len(position), (signals.shape[1] - at) // len(_COMMANDED))):
        signals[row, at] = wanted[joint] if joint < len(wanted) else position[joint]
        signals[row, at + 1] = position[joint]
        signals[row, at + 2] = velocity[joint]
        signals[row, at + 3] = torque[joint]
        signals[row, at + 4] = stiffness[joint]
        signals[row, at + 5] = damping[joint]
        at += len(_COMMANDED)
