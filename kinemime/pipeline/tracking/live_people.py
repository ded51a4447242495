"""The people before a live camera, and the choice among them. A thread of its own looks, so no frame waits."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from kinemime.pipeline.source_names import check_person
from kinemime.pipeline.tracking.networks.census import LOOK_INTERVAL, Census, Look
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.tracking.networks.roi_tracker import Guidance
from kinemime.pipeline.video_source import Frame

# Seconds between looks until someone is chosen: with one person or nobody in view, and with several.
_LONE_INTERVAL = 4.0
_GROUP_INTERVAL = 0.5
_PATIENCE = 1.5  # seconds for which the chosen person is unseen before a hint says so


@dataclass(frozen=True)
class PeopleInView:
    places: dict[int, tuple[float, float]]  # each one's chest by their number, as fractions of the image
    followed: int | None
    hint: str  # for the performer; empty if all is well
    choose: Callable[[int], None]  # any thread may call it


class LivePeople:
    def __init__(self, backend: LandmarkBackend, person: int | None) -> None:
        check_person(person)
        self._backend = backend
        self._census = Census(*networks) if (networks := backend.networks) else None
        self._thread = ThreadPoolExecutor(1)
        self._wanted = person
        self.chosen: int | None = None
        self._look = Look(-math.inf, {})
        self._looking: Future[Look] | None = None
        self._followed: int | None = None
        self._followed_at: float | None = None
        self._followed_among_several: int | None = None
        self._apply_choice()

    @property
    def notes(self) -> list[str]:
        if self._census and self.chosen and self.chosen > self._census.count:
            return [f"There was no person {self.chosen}: {self._count}. Choose another `person=`."]
        if self._followed_among_several and not self.chosen:
            return [
                f"Several people were in view, and person {self._followed_among_several} was followed. "
                "Choose one with `person=`, or click on them on the page."
            ]
        return []

    def choose(self, person: int) -> None:
        self._wanted = person

    def update(self, frame: Frame, detection: Landmarks | None) -> PeopleInView | None:
        """Takes each frame with whom the tracker found in it. None from a tracker that picks its own person."""
        if self._census is None:
            return None
        if self._looking and self._looking.done():
            self._look = self._looking.result()
            self._looking = None
        if not self._looking and frame.time > self._look.time + self._interval:
            # The caller may use the image's memory again.
            self._looking = self._thread.submit(self._census.look, Frame(frame.time, frame.image_bgr.copy(), 0.0))
        numbered = self._look.numbered
        region = detection.region if detection and detection.confirmed else None
        self._followed = (self.chosen or self._look.number_at(region)) if region else None
        if region or self._followed_at is None:
            self._followed_at = frame.time
        if self._followed and len(numbered) > 1:
            self._followed_among_several = self._followed
        places = {number: tuple((seen.chest / frame.size).clip(0, 1).tolist()) for number, seen in numbered.items()}
        is_missing = self.chosen and frame.time - self._followed_at > _PATIENCE
        hint = f"Waiting for person {self.chosen}; {self._count}." if is_missing else ""
        self._apply_choice()  # from the next frame on
        return PeopleInView(places, self._followed, hint, self.choose)

    @property
    def _count(self) -> str:
        count = self._census.count if self._census else 0
        return {0: "nobody has been seen", 1: "one person has been seen"}.get(count, f"{count} people have been seen")

    @property
    def _interval(self) -> float:
        if self.chosen or not all(track.number for track in self._look.seen):
            return LOOK_INTERVAL
        return _GROUP_INTERVAL if len(self._look.seen) > 1 else _LONE_INTERVAL

    def _apply_choice(self) -> None:
        if (person := self._wanted) is None or person == self.chosen:
            return
        self._backend.follow(lambda time: self._guidance(person), is_same_person=person == self._followed)
        self.chosen = person
        if self._census:
            self._census.remembered = person

    def _guidance(self, person: int) -> Guidance:
        return self._look.guidance(person)
