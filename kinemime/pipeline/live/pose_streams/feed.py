"""What every source of streamed poses provides."""

import logging
import threading
from collections.abc import Iterator

from kinemime.motion.body import Pose

_MOST_NOTES = 10


class Feed:
    """`poses` runs in a thread of its own, and may wait for ever."""

    name = ""  # for messages
    is_always_live = False  # it cannot be a recording that comes faster than it was made
    silence_advice = ""

    def __init__(self) -> None:
        self.is_closed = threading.Event()
        self._notes: dict[str, tuple[str, int]] = {}

    def open(self) -> None:
        """Raises InputError if it cannot be read."""

    def close(self) -> None:
        self.is_closed.set()

    def poses(self) -> Iterator[Pose]:
        """Each has all of `JOINTS`, in metres with z up. Its time is the sender's, or NaN if it states none."""
        raise NotImplementedError

    def note(self, topic: str, sentence: str) -> None:
        """Tell the user at once, the first time that a topic comes up. Its repeats are counted for the end."""
        if topic in self._notes:
            first, count = self._notes[topic]
            self._notes[topic] = first, count + 1
        elif len(self._notes) < _MOST_NOTES:
            self._notes[topic] = sentence, 1
            logging.getLogger("kinemime").warning("%s: %s", self.name, sentence)

    @property
    def notes(self) -> list[str]:
        return [
            f"{self.name}: {sentence}" + (f" ({count:,} times in all.)" if count > 1 else "")
            for sentence, count in list(self._notes.values())
        ]
