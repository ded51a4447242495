"""What perception and control share: a folder of mailboxes, and the layout of their messages."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, PARTS
from kinemime.motion.target import Target
from kinemime.pipeline.live.control.mailbox import Mailbox, RingBuffer
from kinemime.pipeline.live.control.mode_requests import ModeRequests
from kinemime.robots.conditions import Push

_WIDTHS = (1, len(CHANNELS), len(CHANNELS), len(CHANNELS), len(PARTS), len(PARTS), 1)
_MOST_SAMPLES = 4096
_MOST_LINES = 400
_RECORDING_CAPACITY = 2**19  # numbers: a minute of a G1
SETTINGS_FILE = "settings.pickle"  # the `ControlSettings`; only this user can write in the folder
BAD_INPUT = 2  # the exit status of a control process that was given a robot it cannot run
# Latencies are counted in bins 1% wide, from a microsecond to hours.
_SHORTEST = 1e-6
_BIN_WIDTH = 0.01
_BINS = 2400


@dataclass(frozen=True)
class Latencies:
    """Seconds from a frame's arrival to the first command sent from its Target. NaN before there is one."""

    count: int
    p50: float
    p99: float


class TargetMessage(NamedTuple):
    target: Target
    arrived: float  # when its frame did; 0 for no frame
    seen_at: float  # when what it follows was last known to be true


class Outcome(NamedTuple):
    notes: list[str]  # how the robot was left, and where its flight records are
    faults: list[str]


class ControlLink:
    """All of its room is taken at the start, so a disk that fills up later cannot disturb it."""

    def __init__(self, folder: Path, *, create: bool, record: bool) -> None:
        def mailbox(name: str, capacity: int) -> Mailbox:
            self._mailboxes.append(Mailbox(folder / name, capacity if create else None))
            return self._mailboxes[-1]

        self._mailboxes: list[Mailbox] = []
        self.targets = mailbox("target", 2 + _MOST_SAMPLES * sum(_WIDTHS))
        self.states = mailbox("state", 4096)
        self.movement_start = mailbox("start", 1)
        self.joint_names = mailbox("joint_names", 8192)
        self.failure = mailbox("failure", 8192)
        self._disturbances = mailbox("disturbances", 65536)
        self._outcome = mailbox("outcome", 65536)
        self.requests = ModeRequests(folder, create=create)
        self.recording = RingBuffer(folder / "recording", _RECORDING_CAPACITY if create else None) if record else None
        self.log = folder / "log"
        if create:
            (folder / "latencies").write_bytes(bytes(8 * _BINS))
        self._counts: np.ndarray = np.memmap(folder / "latencies", np.int64, "r+")

    def put_target(self, target: Target, arrived: float, seen_at: float) -> None:
        tables = target.time, target.values, target.rates, target.presence, target.impedance, target.stiffness
        gait = np.zeros_like(target.time) if target.gait is None else target.gait
        numbers = np.concatenate([[arrived, max(seen_at, -1e9)], *(table.ravel() for table in tables), gait])
        if len(numbers) != 2 + len(target.time) * sum(_WIDTHS) or len(numbers) == 2 or not np.isfinite(numbers).all():
            raise InputError("A Target needs at least one time, and a finite number for every channel and part.")
        self.targets.put(numbers)

    def take_target(self) -> TargetMessage | None:
        if (numbers := self.targets.take()) is None:
            return None
        samples = len(numbers) // sum(_WIDTHS)
        start = 2
        tables: list[Array] = []
        for width in _WIDTHS:
            tables.append(numbers[start : start + samples * width].reshape(samples, width))
            start += samples * width
        time, values, rates, presence, impedance, stiffness, gait = tables
        target = Target(time.ravel(), values, rates, presence, impedance, stiffness, gait.ravel())
        return TargetMessage(target, float(numbers[0]), float(numbers[1]))

    def put_outcome(self, notes: list[str], faults: list[str]) -> None:
        self._outcome.put_json([notes[-_MOST_LINES:], faults[-_MOST_LINES:]])

    def take_outcome(self) -> Outcome | None:
        """It comes once the robot has been let go."""
        row = self._outcome.take_json()
        return Outcome(*row) if row else None

    def put_disturbances(self, tilt_degrees: float, pushes: list[Push]) -> None:
        self._disturbances.put(
            np.array([tilt_degrees, *(x for p in pushes for x in (p.time, *p.force, p.seconds))], float)
        )

    def take_disturbances(self) -> tuple[float, tuple[Push, ...]] | None:
        """How far the floor rocks and the pushes on the torso, if they have changed."""
        if (numbers := self._disturbances.take()) is None:
            return None
        rows = numbers[1:].reshape(-1, 5).tolist()
        return float(numbers[0]), tuple(Push(time, (x, y, z), seconds) for time, x, y, z, seconds in rows)

    def count_latency(self, seconds: float) -> None:
        self._counts[min(int(math.log(max(seconds / _SHORTEST, 1)) / _BIN_WIDTH), _BINS - 1)] += 1

    def latencies(self) -> Latencies:
        totals = np.cumsum(self._counts)
        if not (count := int(totals[-1])):
            return Latencies(0, math.nan, math.nan)
        bins = np.searchsorted(totals, (0.5 * count, 0.99 * count))
        return Latencies(count, *(_SHORTEST * np.exp((bins + 0.5) * _BIN_WIDTH)).tolist())

    def close(self) -> None:
        for channel in (*self._mailboxes, self.requests, self.recording):
            if channel:
                channel.close()
        self._counts = np.array(self._counts)
