"""A stream's lessons in the server. Each has one outcome: it is stored, it fails, or it is cancelled."""

import asyncio
import itertools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass

from kinemime.common.errors import InputError
from kinemime.primitives.learned.library import check_name
from kinemime.service.client_errors import error_message
from kinemime.service.socket_commands import Teach
from kinemime.service.socket_messages import JsonObject
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.library_versions import merged_with
from kinemime.service.streams import worker_messages as messages


@dataclass
class _Lesson:
    request: Teach
    is_cancelled: bool = False


class Lessons:
    """An outcome reaches the client even after the stream has closed."""

    def __init__(
        self,
        catalog: Catalog,
        send_to_worker: Callable[[messages.ToWorker], None],
        send_to_client: Callable[[JsonObject], None],
        use_library: Callable[[str], None],
    ) -> None:
        self._catalog = catalog
        self._send_to_worker = send_to_worker
        self._send_to_client = send_to_client
        self._use_library = use_library
        self._numbers = itertools.count()
        self._has_closed = False
        self._with_worker: dict[int, _Lesson] = {}
        self._latest: _Lesson | None = None  # until it has its outcome

    def start(self, request: Teach) -> Coroutine[None, None, None]:
        """It can be cancelled from now on. What it returns checks the request, and passes it on."""
        self._latest = _Lesson(request)
        return self._start(self._latest)

    def finish(self) -> None:
        if self._latest is None:
            raise InputError("Nothing is being taught.")
        self._send_to_worker(messages.FinishLesson())

    def cancel(self) -> None:
        """It counts until the moment at which the gesture is stored. After that, the client gets `learned`."""
        if self._latest:
            self._latest.is_cancelled = True
            self._latest = None
            self._send_to_worker(messages.CancelLesson())

    def fail(self, number: int, error: JsonObject | None) -> None:
        """With no `error`, the worker was told to drop it."""
        self._conclude(self._with_worker.pop(number), error)

    def close(self, reason: str | None) -> None:
        """The stream has closed. With a `reason` it was not asked to, and its client is waiting."""
        self._has_closed = True
        for number in list(self._with_worker):
            self.fail(number, {"type": "error", "code": "failed", "message": reason} if reason else None)

    def store(self, number: int, library_file: bytes) -> Coroutine[None, None, None]:
        """Takes the lesson over at once. What it returns does the work."""
        return self._store(self._with_worker.pop(number), library_file)

    async def _start(self, lesson: _Lesson) -> None:
        try:
            check_name(lesson.request.name)
            await asyncio.to_thread(self._catalog.libraries.editable, lesson.request.library)
            if self._has_closed:
                raise InputError("The stream ended before the lesson began.")
        except Exception as error:
            self._conclude(lesson, error_message(error, self._catalog.store.folder))
        if lesson is self._latest:
            number = next(self._numbers)
            self._with_worker[number] = lesson
            self._send_to_worker(messages.StartLesson(number, lesson.request))

    async def _store(self, lesson: _Lesson, library_file: bytes) -> None:
        try:
            if not lesson.is_cancelled and await asyncio.to_thread(self._merge, lesson, library_file):
                self._send_to_client({"type": "learned", **lesson.request.model_dump(include={"name", "library"})})
            self._conclude(lesson, None)
        except Exception as error:
            self._conclude(lesson, error_message(error, self._catalog.store.folder))

    def _merge(self, lesson: _Lesson, library_file: bytes) -> bool:
        with self._catalog.store.draft() as folder:
            path = folder / "lesson.kmlib"
            path.write_bytes(library_file)
            with self._catalog.libraries.editing(lesson.request.library, merged_with, path) as library:
                if is_wanted := not lesson.is_cancelled:
                    self._catalog.store.put(library)
                    self._use_library(library.id)
        return is_wanted

    def _conclude(self, lesson: _Lesson, error: JsonObject | None) -> None:
        if self._latest is lesson:
            self._latest = None
        if error and not lesson.is_cancelled:
            self._send_to_client(error | {"lesson": lesson.request.name})
