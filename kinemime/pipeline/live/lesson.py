"""Teaching during a live run: counts the repetitions of a gesture, and then adds it to a library."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.features import Features
from kinemime.pipeline.convert.conversion import check_folder
from kinemime.primitives.learned.library import Library, check_name
from kinemime.primitives.learned.library_file import ENDING
from kinemime.primitives.learning.repetition_finder import in_parts
from kinemime.primitives.learning.showings import Activity, Showings
from kinemime.primitives.recognition.online_recognizer import OnlineRecognizer

DEFAULT_REPETITIONS = 3

_COUNT_EVERY_SECONDS = 0.5
_PATIENCE_SECONDS = 8.0  # of standing still, or of never doing so, before the performer is advised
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
        self.idle_seconds = 0.0  # since the last movement, or the start
        self._busy_seconds = 0.0  # since the last rest
        self._showings = Showings()
        self._times: list[float] = []
        self._features: list[Array] = []
        self._worker = ThreadPoolExecutor(1)
        self._counting: Future[None] | None = None
        self._next_count = -np.inf

    @property
    def shown(self) -> int:
        return self._showings.count

    @property
    def advice(self) -> str:
        """Why the count does not go up, if there is a reason."""
        showings = self._showings
        if self._busy_seconds > _PATIENCE_SECONDS:
            return "Stand still for a second, so that it can be counted."
        if showings.all_differ:
            return f"The {showings.unlike + 1} movements differ. Show the same one each time."
        if showings.is_last_unlike:
            return "The last movement differs from the others, and is left out."
        if not self.shown and self.idle_seconds > _PATIENCE_SECONDS:
            return "No movement is seen. Make it larger, with the moving limbs in view."
        return ""

    @property
    def prompt(self) -> str:
        if self.is_learned:
            return f"Learned {self.name!r}, and kept it in {self.path}."
        request = f"Show {self.name!r} {self._wanted} times, then stand still."
        return f"{request} Seen so far: {self.shown}. {self.advice}".strip()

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
        if self.is_learned:
            return
        showings = Showings()
        if self._times:
            activity = Activity(Features(np.array(self._times), np.array(self._features)))
            showings = activity.showings(as_one=self._wanted == 1, has_ended=True)
        if not showings.count:
            raise InputError(
                f"Nothing moved, so {self.name!r} was not learned. Show it again, with the moving limbs in view."
            )
        if showings.all_differ:
            raise InputError(
                f"The {showings.unlike + 1} movements differ, so {self.name!r} was not learned. "
                "Show the same one each time."
            )
        self._learn(showings)

    def cancel(self) -> None:
        """End it without learning any more."""
        self._worker.shutdown()

    def _count(self, times: list[float], rows: list[Array]) -> None:
        if self.is_learned:
            return
        activity = Activity(Features(np.array(times), np.array(rows)))
        self.idle_seconds = activity.idle_seconds
        self._busy_seconds = activity.busy_seconds
        if activity.is_at_rest:
            self._showings = activity.showings(as_one=self._wanted == 1)
        if self.shown >= self._wanted:
            self._learn(self._showings)

    def _learn(self, showings: Showings) -> None:
        examples = {self.name: [part for showing in showings.alike for part in in_parts(showing)]}
        library = Library.update(self.path, lambda kept: kept.with_examples(examples))
        OnlineRecognizer(library).warm_up()
        self.library = library
        self.is_learned = True
