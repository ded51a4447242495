"""One live run, frame by frame: through the Imitator and the check of who is there, to the robot."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.motion.channels import Ranges
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.lesson import Lesson
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.performer_monitor import Presence, without_collapsed_body
from kinemime.pipeline.live.take_recorder import LiveTake
from kinemime.pipeline.live.reporter import LiveReporter, Named
from kinemime.pipeline.practice.memory_store import Learning
from kinemime.primitives.learned.library import Library
from kinemime.primitives.online.imitator import MAX_DELAY_SECONDS, Imitator
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import COUNTDOWN_SECONDS, ENGAGED, SafetyStatus

_CLOCK_DRIFT = 0.0002  # seconds a frame by which a source's clock may fall behind ours
_CLOCK_BREAK = 0.3  # a frame this much later than usual means that the source paused


@dataclass(frozen=True)
class LiveResult:
    frames: int
    dropped: int
    tracked: int  # the frames with someone in them
    latency_ms: dict[str, float | None]  # p50 and p99, from a frame's arrival to the command sent
    gestures: list[Named]
    recorded: list[str]
    notes: list[str]
    falls: list[float]  # when the robot fell, on the source's clock
    faults: list[str]  # why the safety layer stopped the robot


class LiveSession:
    """Leaving its `with` block eases the robot out and finishes the take. With no `robot`, it only makes Targets,
    on the poses' clock.

    One thread pushes frames; any may use `arm`, `halt` and `safety`. `lesson` may be replaced between frames.
    """

    def __init__(
        self,
        robot: str | Path | None = "adonis",
        driver: str | DriverChoice | None = None,
        *,
        library: Library | None = None,
        lesson: Lesson | None = None,
        mirror: bool = False,
        camera_delay: float = 0.0,
        tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
        conditions: Conditions = NO_DISTURBANCE,
        record: str | Path | None = None,
        source: int | str | Path = "",
        ranges: Ranges | None = None,
        dry_run: bool = False,
        countdown: float = COUNTDOWN_SECONDS,
        learn: bool = True,
    ) -> None:
        if not 0 <= camera_delay <= MAX_DELAY_SECONDS:
            raise InputError(f"The camera's delay must be from 0 to {MAX_DELAY_SECONDS * 1000:.0f} ms.")
        self.lesson = lesson
        self._camera_delay = camera_delay
        self._transcribe = partial(transcribe, mirror=mirror, ranges=ranges, tolerance_degrees=tolerance_degrees)
        library = lesson.library if lesson else library
        self.imitator = Imitator(library, mirror=mirror, ranges=ranges, tolerance_degrees=tolerance_degrees)
        self.control = None
        if robot is not None:
            self.control = ControlProcess(
                robot,
                driver,
                bool(record),
                conditions,
                dry_run=dry_run,
                countdown=countdown,
                flight_records=record,
                learning=Learning.beside(robot) if learn else None,
            )
        self._take = LiveTake(Path(record), source, self.control) if record else None
        self._reporter = LiveReporter(self.imitator, self.control)
        self._presence = Presence()
        self._offset, self._was_lead_in = math.inf, False  # our clock's lead over the source's

    def __enter__(self) -> Self:
        if self.control:
            self.control.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        # In reverse order, and each whatever became of the one before.
        with ExitStack() as stack:
            if self.lesson and self._reporter.frames:
                stack.callback(self.lesson.finish)
            if take := self._take:
                stack.callback(lambda: take.finish(self.control.stop() if self.control else None, self._transcribe))
            if self.control:
                self.control.__exit__(*error)

    def wait_ready(self) -> None:
        self.imitator.warm_up()
        if self.control:
            self.control.wait_ready()

    def arm(self) -> None:
        if self.control:
            self.control.arm()

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        if self.control:
            self.control.halt(reason)

    def quit(self) -> None:
        """Say that a person has asked for the run to end."""
        if self.control:
            self.control.quit()

    @property
    def safety(self) -> SafetyStatus:
        return self.control.safety if self.control else SafetyStatus("following")

    def push(self, seen: Observation) -> Target:
        """Poses come in order of time, and `arrived` is on `clock.now()`."""
        self._seen = seen = without_collapsed_body(seen)
        # Frames arrive late by varying amounts, so the earliest of them tell where the source's clock stands.
        arrival = seen.arrived - seen.pose.time
        is_new_clock = arrival > self._offset + _CLOCK_BREAK or self._was_lead_in
        self._offset = offset = arrival if is_new_clock else min(arrival, self._offset + _CLOCK_DRIFT)
        # With no robot to keep time with, the same poses give the same Targets however fast they come.
        self._was_lead_in = seen.is_lead_in
        now = clock.now() if self.control else None
        late = 0.0 if now is None else now - offset - seen.pose.time
        self._target = self.imitator.push(seen.pose, now, delay=late + self._camera_delay)
        self._publish(seen)
        if not seen.is_lead_in:
            if self.control and not self._reporter.frames:
                self.control.schedule_pushes(offset)
            if self._take:
                self._take.add(seen.pose, offset)
            if self.lesson:
                self.lesson.add(seen.pose.time, self.imitator.features)
                self.imitator.use(self.lesson.library)
        self._reporter.add(seen)
        return self._target

    def linger(self) -> None:
        """Go on showing the robot a file's first frame."""
        self._publish(self._seen._replace(arrived=clock.now()))

    def idle(self) -> None:
        """Call it now and then while no frames are pushed."""
        if self._take:
            self._take.idle()

    @property
    def sees_performer(self) -> bool:
        """Whether the last frame showed someone whom a real robot could follow."""
        return self._presence.seen_at >= self._seen.arrived

    def status(self) -> LiveStatus:
        """At the last frame."""
        status = self._reporter.status(self._seen)
        notes = [self.lesson.prompt, *status.notes] if self.lesson else status.notes
        return replace(status, notes=notes, safety=self.safety, switches=self if self.control else None)

    def result(self, dropped: int = 0) -> LiveResult:
        """Once the `with` block is left."""
        reporter = self._reporter
        control = self.control
        take = self._take
        milliseconds: dict[str, float | None] = {"p50": None, "p99": None}
        if control and (latencies := control.latencies).count:
            milliseconds = {"p50": round(latencies.p50 * 1000, 2), "p99": round(latencies.p99 * 1000, 2)}
        recorded = list(map(str, take.paths)) if take else []
        notes = reporter.summary() + ([self.lesson.prompt] if self.lesson and self.lesson.is_learned else [])
        notes += (take.notes if take else []) + (control.notes if control else [])
        counts = (reporter.frames, dropped, reporter.tracked)
        faults = control.faults if control else []
        return LiveResult(*counts, milliseconds, list(reporter.gestures), recorded, notes, reporter.falls, faults)

    def _publish(self, seen: Observation) -> None:
        if (control := self.control) is None:
            return
        arrived = None if seen.is_lead_in else seen.arrived
        if not control.hardware:
            control.publish(self._target, arrived)
        elif reason := self._presence.add(seen, control.safety.mode in ENGAGED):
            control.disarm(reason)
        else:
            control.publish(self._target, arrived, self._presence.seen_at)
