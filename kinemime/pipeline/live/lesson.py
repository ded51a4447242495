"""`live --teach`: watches a gesture being repeated, and adds it to the library on the spot."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.features import Features
from kinemime.pipeline.convert.conversion import check_folder
from kinemime.pipeline.learn.from_files import teach
from kinemime.primitives.learned.examples import as_example, between
from kinemime.primitives.learned.library import Library, check_name
from kinemime.primitives.learned.library_file import ENDING
from kinemime.primitives.learned.periodicity import find_rhythm
from kinemime.primitives.learning.repetition_finder import repetitions
from kinemime.primitives.recognition.online_recognizer import OnlineRecognizer

USUAL_REPETITIONS = 3

_LOOK_EVERY = 0.5  # seconds
_PAUSE = 0.8  # seconds
_LONGEST_LESSON = 120.0  # seconds; anything earlier is forgotten


class Lesson:
    """Counting and learning run in a thread, so the robot goes on imitating meanwhile."""

    def __init__(self, name: str, path: Path, wanted: int = USUAL_REPETITIONS) -> None:
        if not 1 <= wanted <= 20:
            raise InputError(f"A gesture is taught by 1 to 20 repetitions, not {wanted}.")
        if path.suffix.lower() != ENDING:
            raise InputError(f"{path}: Teaching needs a file to keep the gesture in. Give --library NAME.kmlib.")
        check_folder(path.parent)
        self.name = check_name(name)
        self.path = path
        self._wanted = wanted
        self.library = Library.load(path) if path.exists() else None
        self.is_learned = False
        self.shown = 0
        self._times: list[float] = []
        self._rows: list[Array] = []
        self._worker = ThreadPoolExecutor(1)
        self._looking: Future[None] | None = None
        self._next_look = -np.inf

    @property
    def prompt(self) -> str:
        if self.is_learned:
            return f"Learned {self.name!r}, and kept it in {self.path}."
        return f"Show {self.name!r} {self._wanted} times, then stand still. Seen so far: {self.shown}."

    def add(self, time: float, features: Array) -> None:
        if self.is_learned:
            return
        self._times.append(time)
        self._rows.append(features)
        if time - self._times[0] > _LONGEST_LESSON:
            del self._times[0], self._rows[0]
        self.catch_up()

    def catch_up(self) -> None:
        """Looks at what was added while the thread was busy, if it now is free."""
        if self._times and self._times[-1] >= self._next_look and (self._looking is None or self._looking.done()):
            self.wait()
            self._next_look = self._times[-1] + _LOOK_EVERY
            self._looking = self._worker.submit(self._look, self._times.copy(), self._rows.copy())

    def wait(self) -> None:
        """For the thread to catch up. Whatever went wrong in it is raised here."""
        if self._looking:
            self._looking.result()

    def finish(self) -> None:
        """Learns from what was shown, if the run ended before the count did."""
        self._worker.shutdown()
        self.wait()
        if not self.is_learned:
            self._learn(Features(np.array(self._times), np.array(self._rows)))

    def drop(self) -> None:
        """Ends it without learning any more."""
        self._worker.shutdown()

    def _look(self, times: list[float], rows: list[Array]) -> None:
        recording = Features(np.array(times), np.array(rows))
        if self.is_learned or as_example(between(recording, times[-1] - _PAUSE, times[-1])) is not None:
            return
        showings = repetitions(recording)
        self.shown = len(showings)
        if len(showings) == 1 and (rhythm := find_rhythm(showings[0])):
            # A rhythm needs no pauses, but a short wave is one showing, not three.
            self.shown = max(1, int((rhythm.end - rhythm.start) / max(rhythm.period, 1.5)))
        if self.shown >= self._wanted:
            self._learn(recording)

    def _learn(self, recording: Features) -> None:
        library = Library.update(self.path, lambda kept: teach(kept, self.name, recording))
        OnlineRecognizer(library).warm_up()
        self.library = library
        self.is_learned = True
