"""What a robot learns is kept beside its profile. A run says so whenever it uses or changes that file.

A built-in robot or a bare URDF has no profile, and so does the same from run to run.
"""

from dataclasses import dataclass
from pathlib import Path

from kinemime.robots.robot import Robot

NOT_KEPT = "What it learns is not kept. For that, give `robot=` a profile, which `kinemime robots show` can write."


def memory_path(robot: Path | str) -> Path | None:
    path = Path(robot)
    return path.resolve().with_suffix(".practice.npz") if path.suffix.lower() == ".toml" else None


@dataclass(frozen=True)
class Learning:
    """How a run learns, in plain values that can be sent to a control process."""

    file: str | None = None  # what it starts from, if that exists
    saves: bool = True  # whether it writes the file afterwards
    movement: str = ""  # the key of the one that it will play, if it knows
    notifies: bool = True  # whether the file is the user's, who is told of it

    @classmethod
    def beside(cls, robot: Path | str) -> "Learning":
        path = memory_path(robot)
        return cls(str(path) if path else None)


class Learner:
    """Loads a run's Memory, and saves it at the end."""

    def __init__(self, robot: Robot, learning: Learning) -> None:
        from kinemime.robots.practice.cerebellum import Practice
        from kinemime.robots.practice.memory import Memory

        self._robot = robot
        self._saves = learning.saves
        self._path = Path(learning.file) if learning.file else None
        self.memory = Memory()
        self._notes = []
        if self._path and self._path.exists():
            self.memory = Memory.load(self._path, robot)
            if learning.notifies:
                self._notes.append(f"{robot.name} used what it had learned before. To start anew, delete {self._path}.")
        self.practice = Practice(self.memory, learning.movement)

    def finish(self) -> list[str]:
        """Returns sentences for the user. A folder that cannot be written in does not cost the run its output."""
        if not (self._saves and self._path):
            return self._notes
        try:
            self.memory.save(self._path, self._robot)
        except OSError as error:
            return [*self._notes, f"What it learned could not be kept in {self._path}: {error.strerror}."]
        return [*self._notes, f"What it learned is kept in {self._path}. Later runs with this profile use that."]
