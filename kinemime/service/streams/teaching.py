"""A gesture that a stream is taught, for the server to store."""

import tempfile
from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.pipeline.live.lesson import Lesson
from kinemime.service.socket_commands import Teach


class Teaching:
    """The gesture is learned into a library of its own. The server merges that, since others may edit meanwhile."""

    def __init__(self, number: int, request: Teach) -> None:
        self.number = number
        self.request = request
        self._folder = tempfile.TemporaryDirectory(prefix="kinemime-lesson-")
        self.lesson = Lesson(request.name, Path(self._folder.name) / "lesson.kmlib", request.repetitions)

    @property
    def progress(self) -> dict[str, object]:
        lesson = self.lesson
        return {
            "name": lesson.name,
            "shown": lesson.shown,
            "wanted": self.request.repetitions,
            "advice": lesson.advice,
            "idle_seconds": round(lesson.idle_seconds, 1),
        }

    @property
    def is_over(self) -> bool:
        """Whether `finish` has the gesture, or the reason why there is none."""
        try:
            self.lesson.catch_up()
        except InputError:
            return True
        return self.lesson.is_learned

    def finish(self) -> bytes:
        """The library's file, from whatever was shown so far."""
        with self._folder:
            self.lesson.finish()
            return self.lesson.path.read_bytes()

    def cancel(self) -> None:
        with self._folder:
            self.lesson.cancel()
