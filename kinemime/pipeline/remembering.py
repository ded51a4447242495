"""What a robot learns is kept beside its profile. A run says so whenever it uses or changes that file.

A built-in robot or a bare URDF has no profile, and so does the same from run to run.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kinemime.robots.robot import Robot

if TYPE_CHECKING:
    from kinemime.robots.practice.memory import Memory


def memory_path(robot: Path | str) -> Path | None:
    path = Path(robot)
    return path.resolve().with_suffix(".practice.npz") if path.suffix.lower() == ".toml" else None


def recalled(
    path: Path | None, robot: Robot, note: Callable[[tuple[str, ...]], None], *, practising: bool
) -> "Memory | None":
    """None if the robot has learned nothing and is not about to."""
    if path is None or not (practising or path.exists()):
        return None
    from kinemime.robots.practice.memory import Memory

    if path.exists():
        note((f"{robot.name} uses what it has learned before, from {path}. --fresh does without.",))
    return Memory.load(path, robot)


def keep(memory: "Memory | None", path: Path | None, robot: Robot) -> str:
    """Returns a sentence on what became of it. A folder that cannot be written in does not cost the run its output."""
    if memory is None or path is None:
        return (
            "What it learned is not kept. To keep it, give --robot a profile: `kinemime robots show R -o robot.toml`."
        )
    try:
        memory.save(path, robot)
    except OSError as error:
        return f"What it learned could not be kept in {path}: {error.strerror}."
    return f"What it learned is kept in {path}, for later runs with this profile."
