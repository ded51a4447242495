"""What a robot has learned, and the file that keeps it beside the robot's profile."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.records import Records
from kinemime.robots.practice.cmac import CELLS, Table
from kinemime.robots.practice.mpfim import MAX_PAIRS, SETTLED_SECONDS, ModelPair
from kinemime.robots.practice.payload_torques import MAX_JOINTS
from kinemime.robots.robot import Robot
from kinemime.robots.robot.robot_cache import digest

FORMAT = "kinemime-practice"
VERSION = 1
_MAX_ROUTINES = 200
_MAX_ROUTINE_BYTES = 50_000_000
_MAX_BYTES = 200_000_000
_STORED_FIELDS = ("load", "information", "seconds")


@dataclass(frozen=True, eq=False)
class Routine:
    """The learned trajectory of one movement: the joints' goals in rad, evenly spread from its start to its end."""

    goals: Array  # (frames, joints), in the mechanism's order; NaN for a joint that is left to the planner
    seconds: float
    loads: Array  # kg in each hand, with which the motors are known to manage it


def _first_pairs() -> Records[Records[ModelPair]]:
    pairs = np.zeros((2, MAX_PAIRS), ModelPair.dtype)
    pairs["seconds"][:, 0] = SETTLED_SECONDS
    return cast(Records[Records[ModelPair]], pairs)


@dataclass(eq=False)
class Memory:
    """Arrays are by arm, left then right. Each arm begins with one pair of models, for the empty hand."""

    pairs: Records[Records[ModelPair]] = field(default_factory=_first_pairs)
    tables: Table = field(default_factory=lambda: np.zeros((2, MAX_PAIRS, MAX_JOINTS, CELLS), np.float32))
    routines: dict[str, Routine] = field(default_factory=dict)  # by movement, the newest last

    @property
    def held(self) -> Array:
        """The last estimate of the kilograms in each hand."""
        return (self.pairs["responsibility"] * self.pairs["load"]).sum(axis=1)

    def save(self, path: Path, robot: Robot) -> None:
        arrays: dict = {"format": FORMAT, "version": VERSION, "body": _robot_digest(robot), "tables": self.tables}
        arrays["pairs"] = np.stack([self.pairs[name] for name in _STORED_FIELDS])
        sizes = np.cumsum([routine.goals.nbytes for routine in reversed(self.routines.values())])
        kept = min(int(np.sum(sizes < _MAX_ROUTINE_BYTES)), _MAX_ROUTINES)
        for key, routine in list(self.routines.items())[len(sizes) - kept :]:
            arrays[f"goals/{key}"] = routine.goals
            arrays[f"facts/{key}"] = [routine.seconds, *routine.loads]
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path, robot: Robot) -> "Memory":
        """A fresh one if there is no such file."""
        memory = cls()
        way_out = "Delete it or move it away, to learn anew."
        if not path.exists():
            return memory
        try:
            with zipfile.ZipFile(path) as archive:
                _require(sum(member.file_size for member in archive.infolist()) < _MAX_BYTES)
            with np.load(path, allow_pickle=False) as stored:
                _require(stored["format"] == FORMAT)
                if stored["version"] > VERSION:
                    raise InputError(f"{path}: A newer kinemime wrote this. Upgrade, or move it away.")
                if stored["body"] != _robot_digest(robot):
                    raise InputError(f"{path}: The robot's joints or masses have changed since it learned. {way_out}")
                memory._fill(dict(stored), len(robot.joint_names))
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError, MemoryError):
            raise InputError(f"{path}: It is damaged, or not what a robot has learned. {way_out}") from None
        return memory

    def _fill(self, stored: dict[str, Array], joints: int) -> None:
        self.tables[:] = stored["tables"]
        pairs = stored["pairs"]
        for name, values in zip(_STORED_FIELDS, pairs, strict=True):
            self.pairs[name] = values
        _require(np.isfinite(self.tables).all() and np.isfinite(pairs).all() and (pairs >= 0).all())
        _require((self.pairs["seconds"][:, 0] > 0).all())
        for key in (name.removeprefix("goals/") for name in stored if name.startswith("goals/")):
            goals, facts = (np.ascontiguousarray(stored[f"{part}/{key}"], np.float64) for part in ("goals", "facts"))
            _require(goals.shape[1:] == (joints,) and len(goals) > 1 and facts.shape == (3,) and 0 < facts[0] < 1e6)
            _require((np.isfinite(goals).all(axis=0) | np.isnan(goals).all(axis=0)).all())
            self.routines[key] = Routine(goals, float(facts[0]), facts[1:])


def rounded_bytes(array: Array, decimals: int) -> bytes:
    """For a digest that rounding errors do not change. Adding zero turns -0.0 into 0.0."""
    return (array.round(decimals) + 0.0).tobytes()


def _robot_digest(robot: Robot) -> str:
    numbers = (rounded_bytes(array, 6) for array in (robot.mass, robot.effort, robot.origin))
    return digest(repr(robot.joint_names).encode(), *numbers)


def _require(holds: object) -> None:
    if not holds:
        raise ValueError
