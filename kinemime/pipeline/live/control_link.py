"""What perception and control share: a folder of mailboxes, and the layout of their messages."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from kinemime.motion.channels import CHANNELS, PARTS
from kinemime.motion.errors import InputError
from kinemime.motion.geometry import Array
from kinemime.motion.target import Target
from kinemime.pipeline.live.mailbox import Mailbox
from kinemime.robots.conditions import Push
from kinemime.robots.safety.status import Mode

_WIDTHS = (1, len(CHANNELS), len(CHANNELS), len(CHANNELS), len(PARTS), len(PARTS), 1)
_MOST_SAMPLES = 4096
_LONGEST_REASON = 1000
BAD_INPUT = 2  # the exit status of a control process that was given a robot it cannot run
# Latencies are counted in bins 1% wide, from a microsecond to hours.
_SHORTEST, _BIN_WIDTH, _BINS = 1e-6, 0.01, 2400


@dataclass(frozen=True)
class Latencies:
    """Seconds from a frame's arrival to the first command sent from its Target. NaN before there is one."""

    count: int
    p50: float
    p99: float


class News(NamedTuple):
    target: Target
    arrived: float  # when its frame did; 0 for no frame
    seen_at: float  # when what it follows was last known to be true


class Order(NamedTuple):
    number: int
    verb: Literal["arm", "disarm", "halt"]
    reason: str
    countdown: float


class ControlLink:
    def __init__(self, folder: Path, *, create: bool) -> None:
        capacities = {"target": 2 + _MOST_SAMPLES * sum(_WIDTHS), "state": 4096, "world": 65536}
        capacities |= {"orders": 4096, "safety": 4096, "start": 1}
        self.targets, self.states, self._world, self._orders, self._safety, self.start = (
            Mailbox(folder / name, capacity if create else None) for name, capacity in capacities.items()
        )
        self._counts: np.ndarray = np.memmap(folder / "latencies", np.int64, "w+" if create else "r+", shape=_BINS)
        self.joint_names, self.recording, self.log = folder / "joints.json", folder / "recording", folder / "log"
        self.failure, self._outcome = folder / "failure", folder / "outcome.json"
        self._latest: dict[str, Order] = {}
        self._order_number = 0

    def put_target(self, target: Target, arrived: float, seen_at: float) -> None:
        tables = target.time, target.values, target.rates, target.presence, target.impedance, target.stiffness
        gait = 0 * target.time if target.gait is None else target.gait
        numbers = np.concatenate([[arrived, max(seen_at, -1e9)], *(table.ravel() for table in tables), gait])
        if len(numbers) != 2 + len(target.time) * sum(_WIDTHS) or len(numbers) == 2 or not np.isfinite(numbers).all():
            raise InputError("A Target needs at least one time, and a finite number for every channel and part.")
        self.targets.put(numbers)

    def take_target(self) -> News | None:
        if (numbers := self.targets.take()) is None:
            return None
        samples, start = len(numbers) // sum(_WIDTHS), 2
        tables: list[Array] = []
        for width in _WIDTHS:
            tables.append(numbers[start : start + samples * width].reshape(samples, width))
            start += samples * width
        time, values, rates, presence, impedance, stiffness, gait = tables
        target = Target(time.ravel(), values, rates, presence, impedance, stiffness, gait.ravel())
        return News(target, float(numbers[0]), float(numbers[1]))

    def put_order(self, verb: Literal["arm", "disarm", "halt"], reason: str = "", countdown: float = 0.0) -> int:
        """The latest of each kind is sent along, so that no stop is lost under the order that follows it."""
        self._order_number += 1
        self._latest[verb] = Order(self._order_number, verb, reason[:_LONGEST_REASON], countdown)
        self._orders.put_json(sorted(self._latest.values()))
        return self._order_number

    def take_orders(self) -> list[Order]:
        if not (rows := self._orders.take_json()):
            return []
        taken, self._order_number = self._order_number, rows[-1][0]
        return [Order(*row) for row in rows if row[0] > taken]

    def put_safety(self, mode: Mode, reason: str, counts_until: float) -> None:
        self._safety.put_json([mode, reason[:_LONGEST_REASON], counts_until, self._order_number])

    def take_safety(self) -> tuple[Mode, str, float, int] | None:
        """The mode, its reason, when the countdown ends, and the number of the last order that was obeyed."""
        return self._safety.take_json()

    def put_outcome(self, notes: list[str], faults: list[str]) -> None:
        self._outcome.write_text(json.dumps([notes, faults]), "utf-8")

    def outcome(self) -> list[list[str]] | None:
        """The notes and the faults, once the robot has been let go."""
        return json.loads(self._outcome.read_text("utf-8")) if self._outcome.exists() else None

    def put_world(self, tilt_degrees: float, pushes: list[Push]) -> None:
        self._world.put(np.array([tilt_degrees, *(x for p in pushes for x in (p.time, *p.force, p.seconds))], float))

    def take_world(self) -> tuple[float, tuple[Push, ...]] | None:
        """How far the floor rocks and the pushes on the torso, if they have changed."""
        if (numbers := self._world.take()) is None:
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
        for mailbox in (self.targets, self.states, self._world, self._orders, self._safety, self.start):
            mailbox.close()
        self._counts = np.array(self._counts)
