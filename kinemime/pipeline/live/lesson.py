"""Teaching during a live run: counts the repetitions of a gesture, and then adds it to a library."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.features import Features
from kinemime.pipeline.convert.conversion import check_folder
from kinemime.pipeline.learn.from_files import examples_to_teach
from kinemime.primitives.learned.examples import as_example, between
from kinemime.primitives.learned.library import Library, check_name
from kinemime.primitives.learned.library_file import ENDING
from kinemime.primitives.learned.periodicity import find_rhythm
from kinemime.primitives.learning.repetition_finder import repetitions
from kinemime.primitives.recognition.online_recognizer import OnlineRecognizer

DEFAULT_REPETITIONS = 3

_COUNT_EVERY_SECONDS = 0.5
_PAUSE_SECONDS = 0.8
_LONGEST_SECONDS = 120.0  # anything earlier is forgotten


class Lesson:
    """Counting and learning run in a thread, so the robot goes on imitating meanwhile."""

    def __init__(self, name: str, path: Path, wanted: int = DEFAULT_REPETITIONS) -> None:
        if not 1 <= wanted <= 20:
            raise InputError(f"A gesture is taught by 1 to 20 repetitions, not {wanted}.")
        if path.suffix.lower() != ENDING:
            raise InputError(f'{path}: Teaching needs a file to keep the gesture in. Give `library="NAME.kmlib"`.')
        check_folder(path.parent)
        self.name = check_name(name)
        self.path = path
        self._wanted = wanted
        self.library = Library.load(path) if path.exists() else None
        self.is_learned = False
        self.shown = 0
        self._times: list[float] = []
        self._features: list[Array] = []
        self._worker = ThreadPoolExecutor(1)
        self._counting: Future[None] | None = None
        self._next_count = -np.inf

    @property
    def prompt(self) -> str:
        if self.is_learned:
            return f"Learned {self.name!r}, and kept it in {self.path}."
        return f"Show {self.name!r} {self._wanted} times, then stand still. Seen so far: {self.shown}."

    def add(self, time: float, features: Array) -> None:
        if self.is_learned:
            return
        self._times.append(time)
        self._features.append(features)
        if time - self._times[0] > _LONGEST_SECONDS:
            del self._times[0], self._features[0]
        self.catch_up()

    def catch_up(self) -> None:
        """Count the repetitions in what was added while the thread was busy, if it is free now."""
        if self._times and self._times[-1] >= self._next_count and (self._counting is None or self._counting.done()):
            self.wait()
            self._next_count = self._times[-1] + _COUNT_EVERY_SECONDS
            self._counting = self._worker.submit(self._count, self._times.copy(), self._features.copy())

    def wait(self) -> None:
        """Wait for the thread. Whatever went wrong in it is raised here."""
        if self._counting:
            self._counting.result()

    def finish(self) -> None:
        """Learn from what was shown, if the run ended before the count did."""
        self._worker.shutdown()
        self.wait()
        if not self.is_learned:
            self._learn(Features(np.array(self._times), np.array(self._features)))

    def cancel(self) -> None:
        """End it without learning any more."""
        self._worker.shutdown()

    def _count(self, times: list[float], rows: list[Array]) -> None:
        recording = Features(np.array(times), np.array(rows))
        if self.is_learned or as_example(between(recording, times[-1] - _PAUSE_SECONDS, times[-1])) is not None:
            return
        examples = repetitions(recording)
        self.shown = len(examples)
        if len(examples) == 1 and (rhythm := find_rhythm(examples[0])):
            # A rhythm needs no pauses, but a short wave is one repetition, not three.
            self.shown = max(1, int((rhythm.end - rhythm.start) / max(rhythm.period, 1.5)))
        if self.shown >= self._wanted:
            self._learn(recording)

    def _learn(self, recording: Features) -> None:
        examples = {self.name: examples_to_teach(self.name, [recording])}
        library = Library.update(self.path, lambda kept: kept.with_examples(examples))
        OnlineRecognizer(library).warm_up()
        self.library = library
        self.is_learned = True
