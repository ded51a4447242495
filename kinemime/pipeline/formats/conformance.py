"""What every reader must do, as checks that anyone can run on theirs."""

import shutil
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinemime.common.conformance import NonconformanceError, require
from kinemime.common.errors import InputError
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.readers.reader_table import load


@dataclass(frozen=True)
class Subject:
    path: Path  # a small, good file; the checks damage only copies
    expected: Motion  # what it holds, from a source other than the reader; any subset of its joints
    read: Callable[..., Motion] = load  # takes a path, and `fps`
    companions: tuple[Path, ...] = ()  # files that must lie beside it
    tolerance: float = 5e-4  # m


Check = Callable[[Subject], None]


def gives_metres_with_z_up_on_the_file_s_clock(subject: Subject) -> None:
    motion = subject.read(subject.path)
    expected = subject.expected
    require(len(motion) == len(expected), f"it gives {len(motion)} frames of {len(expected)}")
    require(np.allclose(motion.time, expected.time, rtol=0, atol=1e-6), "its times are not the file's, in seconds")
    for joint in expected.joints:
        require(joint in motion.joints, f"it lacks {joint}")
        close = np.allclose(motion.path(joint), expected.path(joint), rtol=0, atol=subject.tolerance, equal_nan=True)
        require(close, f"{joint} is not where it should be, in metres with z up over a floor at 0")


def reads_the_same_twice_and_leaves_the_file_alone(subject: Subject) -> None:
    content = subject.path.read_bytes()
    first = subject.read(subject.path)
    second = subject.read(subject.path)
    require(not np.shares_memory(first.positions, second.positions), "it hands out the same array again")
    require(np.array_equal(first.positions, second.positions, equal_nan=True), "a second reading differs")
    require(subject.path.read_bytes() == content, "it changed the file")


def takes_a_given_rate(subject: Subject) -> None:
    motion = subject.read(subject.path, fps=2 * subject.expected.fps)
    require(np.isclose(motion.duration, subject.expected.duration / 2, rtol=1e-3), "`fps` does not set its rate")


def notices_a_cut_off_file(subject: Subject) -> None:
    content = subject.path.read_bytes()
    outcome = _outcome(subject, content[: len(content) * 3 // 4 + 7])
    said = outcome if isinstance(outcome, str) else " ".join(outcome.notes)
    require("cut off" in said, "three quarters of the file are neither refused nor noted as cut off")


def refuses_other_kinds_of_file(subject: Subject) -> None:
    for content in (b"", b"hello\n", bytes(2000), np.random.default_rng(0).bytes(5000)):
        require(isinstance(_outcome(subject, content), str), f"it reads a file of {content[:8]!r}")


def survives_damage(subject: Subject) -> None:
    whole = subject.path.read_bytes()
    random = np.random.default_rng(1)
    for trial in range(24):
        data = np.frombuffer(whole, np.uint8).copy()
        places = (len(data) * random.random(3) ** 3).astype(int)
        data[places] = random.choice(data, 3) if trial % 2 else random.integers(0, 256, 3)
        _outcome(subject, data[: places[0] if trial % 6 == 0 else None].tobytes())


CHECKS: tuple[Check, ...] = (
    gives_metres_with_z_up_on_the_file_s_clock,
    reads_the_same_twice_and_leaves_the_file_alone,
    takes_a_given_rate,
    notices_a_cut_off_file,
    refuses_other_kinds_of_file,
    survives_damage,
)


def _outcome(subject: Subject, content: bytes) -> str | Motion:
    """The message that refuses a file with this content, or the sound motion that it gives."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        for companion in subject.companions:
            shutil.copy(companion, folder)
        path = Path(folder, subject.path.name)
        path.write_bytes(content)
        try:
            motion = subject.read(path)
        except InputError as error:
            require(path.name in str(error), f"its message does not name the file: {error}")
            return str(error)
        except Exception as error:
            raise NonconformanceError(f"a damaged file raises {error!r}, not an InputError.") from error
    require(np.isfinite(motion.positions[motion.confidence > 0]).all(), "a joint that is seen is not a number")
    require((np.diff(motion.time) > 0).all(), "its times do not rise")
    return motion
