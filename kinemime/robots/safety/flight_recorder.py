"""The flight recorder: the last minute of commands and states, which is written out on a fault."""

import threading
import time
from pathlib import Path

import numpy as np

from kinemime.common import clock
from kinemime.common.atomic_files import atomic_write
from kinemime.common.folders import default_log_folder, writable_folder
from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.robots.dynamics.interface import Command, State

SECONDS = 60.0
_MOST_KEPT = 20  # in the usual folder
_COMMANDED = ("wanted", "position", "velocity", "torque", "stiffness", "damping")
_MEASURED = ("measured_position", "measured_velocity", "measured_torque", "temperature")


class FlightRecorder:
    def __init__(
        self, commanded: tuple[str, ...], measured: tuple[str, ...], period: float, folder: Path | None
    ) -> None:
        self._names = {"commanded": commanded, "measured": measured}
        self._folder = folder
        # The rows beyond a minute are those that may be overwritten while the ring is copied.
        self._kept = round(SECONDS / period)
        rows = round((SECONDS + 5) / period)
        # Filled now, so that no command waits for a page of memory.
        self._clock = np.full((rows, 3), np.nan)
        self._commands = np.full((rows, len(_COMMANDED), len(commanded)), np.nan, np.float32)
        self._states = np.full((rows, len(_MEASURED), len(measured)), np.nan, np.float32)
        self._unsensed = np.full(len(measured), np.nan)
        self._no_command = Command(commanded, *np.full((5, len(commanded)), np.nan))
        self._count = 0
        self._writers: list[threading.Thread] = []
        self.notes: list[str] = []  # where each record went

    def add(self, now: float, wanted: Command | None, sent: Command | None, state: State) -> None:
        """A period in which nothing was sent is kept too, with NaN for its command."""
        sent = sent or self._no_command
        _add(
            self._clock,
            self._commands,
            self._states,
            self._count,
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
        rows = np.arange(max(count - self._kept, 1), count) % len(self._clock)  # the first row was only for compiling
        tables = {name: self._clock[:, index].take(rows) for index, name in enumerate(("time", "sent_at", "age"))}
        for names, ring in ((_COMMANDED, self._commands), (_MEASURED, self._states)):
            tables |= dict(zip(names, ring.take(rows, axis=0).swapaxes(0, 1), strict=True))
        folder = self._folder or default_log_folder()
        path = folder / f"fault-{time.strftime('%Y%m%d-%H%M%S')}-{count}.flight.npz"
        try:
            folder = self._folder or writable_folder(folder)
            path = folder / path.name
            with atomic_write(path) as draft:
                about = {"format": "kinemime-flight", "version": 1, "reason": reason}
                np.savez_compressed(draft, allow_pickle=False, **about, **self._names, **tables)  # type: ignore[arg-type]
            for old in [] if self._folder else sorted(folder.glob("fault-*.flight.npz"))[:-_MOST_KEPT]:
                old.unlink()
            self.notes.append(f"The minute before the fault is in {path}.")
        except OSError as error:
            self.notes.append(f"{path}: the flight record could not be written ({error.strerror}).")


@kernel
def _add(
    times: Array,
    commands: np.ndarray,
    states: np.ndarray,
    count: int,
    now: float,
    sent_at: float,
    age: float,
    wanted: Array,
    position: Array,
    velocity: Array,
    torque: Array,
    stiffness: Array,
    damping: Array,
    angles: Array,
    rates: Array,
    torques: Array,
    temperatures: Array,
) -> None:
    row = count % len(times)
    times[row, 0], times[row, 1], times[row, 2] = now, sent_at, age
    for joint in range(min(len(position), commands.shape[2])):
        commands[row, 0, joint] = wanted[joint] if joint < len(wanted) else position[joint]
        commands[row, 1, joint] = position[joint]
        commands[row, 2, joint], commands[row, 3, joint] = velocity[joint], torque[joint]
        commands[row, 4, joint], commands[row, 5, joint] = stiffness[joint], damping[joint]
    for joint in range(len(angles)):
        states[row, 0, joint], states[row, 1, joint] = angles[joint], rates[joint]
        states[row, 2, joint], states[row, 3, joint] = torques[joint], temperatures[joint]
