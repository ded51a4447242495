"""One live run, frame by frame: from an observation, through the Imitator, to a backend."""

import math
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.motion.channels import REST
from kinemime.motion.target import Target
from kinemime.pipeline.calibrations import load_calibrations, range_map
from kinemime.pipeline.live.answers.answerer import Answerer
from kinemime.pipeline.live.answers.choice import interaction_of
from kinemime.pipeline.live.backends import Backend, controlled_backend
from kinemime.pipeline.live.emitter import Emitter
from kinemime.pipeline.live.events import LiveEvent, OnEvent
from kinemime.pipeline.live.gesture_log import GestureLog, RecognizedGesture
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.pipeline.live.omission_log import OmissionLog
from kinemime.pipeline.live.performer_monitor import without_collapsed_body
from kinemime.pipeline.live.pose_sources import Observation, Sources, TrackingSettings, source_list
from kinemime.pipeline.live.pose_streams.choice import any_live_source
from kinemime.pipeline.live.reporter import LiveReporter
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.pipeline.live.take_recorder import TakeRecorder
from kinemime.primitives.learned.library import Library
from kinemime.primitives.online.imitator import MAX_DELAY_SECONDS, Imitator
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.robots.robot import Robot

_CLOCK_DRIFT_SECONDS = 0.0002  # by which a source's clock may fall behind ours, in each frame
_PAUSE_SECONDS = 0.3  # a frame that is this much later than the others means that the source paused
# From so many requests waiting on its core, a pose within so many seconds of the last one reuses that one's Target.
_REUSE_SECONDS = {0: 0.0, 2: 0.05, 6: 0.085}
_MOST_ANSWERS = 10_000  # the latest are kept


@dataclass(frozen=True)
class LiveResult:
    frames: int
    dropped: int
    tracked: int  # the frames with someone in them
    latency_ms: dict[str, float | None]  # p50 and p99, from a frame's arrival to the command sent
    gestures: list[RecognizedGesture]
    recorded: list[str]
    notes: list[str]
    falls: list[float]  # when the robot fell, in seconds on the source's clock
    faults: list[str]  # why the safety layer stopped the robot
    answers: list[LiveEvent]  # their starts and ends, and the performer's attempts


class LiveSession:
    """Entering its `with` block starts the robot. Leaving it eases the robot out and finishes the take.

    Without `sources`, the caller makes the observations. By default the `backend` is that of the settings' driver.
    One thread pushes observations, and any may use the backend's switches.
    """

    def __init__(self, settings: LiveSettings, sources: Sources = (), backend: Backend | None = None) -> None:
        if not 0 <= settings.camera_delay <= MAX_DELAY_SECONDS:
            raise InputError(f"The camera's delay must be from 0 to {MAX_DELAY_SECONDS * 1000:.0f} ms.")
        self.settings = settings
        rig, performer = load_calibrations(settings.cameras, settings.performer)
        self.tracking = TrackingSettings(settings.tracker, settings.hands, rig, performer, settings.person)
        sources = source_list(sources)
        self.source = any_live_source(sources, self.tracking) if sources else None

        self._ranges = ranges = range_map(performer, settings.stretch, settings.robot)
        mirror = settings.mirror
        tolerance = settings.tolerance_degrees
        library = _library(settings)
        # A real robot's hips are held, and a contact that flickers must not jerk its limbs.
        self.imitator = Imitator(
            library, mirror=mirror, ranges=ranges, tolerance_degrees=tolerance, on_the_spot=settings.is_real
        )
        self._transcribe = partial(transcribe, mirror=mirror, ranges=ranges, tolerance_degrees=tolerance)

        self.backend = backend or controlled_backend(settings)
        self.answerer = Answerer(interaction_of(settings, library), self.backend.switches, mirror=mirror)
        self._recorder = TakeRecorder(Path(settings.record), sources, self.backend.control) if settings.record else None
        self._reporter = LiveReporter(self.imitator, self.backend)
        self._gestures = GestureLog()
        self._answers: deque[LiveEvent] = deque(maxlen=_MOST_ANSWERS)
        self._subscribers: list[OnEvent] = []
        self._omissions = OmissionLog(settings) if self.backend.control and not settings.is_real else None
        self._emitter: Emitter | None = None
        if settings.emit is not None:
            self._emitter = Emitter(settings.emit, Robot.load(settings.robot), self.backend.switches)
            self.subscribe(self._emitter.tell)
        self._source_stack = ExitStack()
        self._dropped = 0
        self._clock_offset = math.inf  # our clock minus the source's, in seconds
        self._was_lead_in = False
        self._imitated_time = -math.inf  # of the last pose that went through the Imitator
        self._reuse_seconds = 0.0
        self._target: Target
        self._observation: Observation

    def __enter__(self) -> Self:
        if control := self.backend.control:
            control.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        # These run in reverse order, the robot first, and each one even if the one before it failed.
        with ExitStack() as stack:
            if self.settings.lesson and self._reporter.frames:
                stack.callback(self.settings.lesson.finish)
            stack.callback(self._close_events)
            stack.callback(self._finish_take)
            stack.callback(self._source_stack.close)
            if control := self.backend.control:
                stack.callback(control.__exit__, *error)
            self._dropped = self.source.dropped if self.source else 0  # a camera goes on while the robot eases out

    def subscribe(self, on_event: OnEvent) -> None:
        """It is called with each event, once that frame's Target is on its way. It must not wait."""
        self._subscribers.append(on_event)

    def set_backlog(self, requests: int) -> None:
        """Say how many requests wait for this core. The more there are, the less work goes into each pose."""
        self._reuse_seconds = max(seconds for least, seconds in _REUSE_SECONDS.items() if requests >= least)
        self.imitator.is_overloaded = self._reuse_seconds > 0

    def wait_ready(self) -> None:
        """Open the source, load the kernels, and wait for the robot's first command."""
        if self.source:
            self._source_stack.enter_context(self.source)
        if self._emitter:
            self._source_stack.enter_context(self._emitter)
        if self._ranges:
            self._ranges(REST[None])
        self.answerer.interaction.warm_up()
        if control := self.backend.control:
            self.imitator.warm_up()
            control.wait_ready()

    def push(self, observation: Observation) -> None:
        """Have the robot follow this observation. Poses come in order of time."""
        if observation.is_repeat:
            self.idle()
            self.backend.follow(self._target, without_collapsed_body(observation))
            self._emit(observation)
            return
        if self._can_reuse_target(observation):
            self._observation = observation
            self.backend.follow(self._target, observation)
            return
        self._observation = observation = without_collapsed_body(observation)
        imitation = self._imitate(observation)
        gestures = [] if observation.is_lead_in else self._gestures.add(observation.pose.time, self.imitator.gesture)
        self._target = self.answerer.target(imitation, observation, self.imitator.features, gestures)
        self.backend.follow(self._target, observation)
        if not observation.is_lead_in:
            self._add_to_take(observation)
        self._reporter.add(observation)
        self._tell(gestures, self.answerer.take_events())
        self._emit(observation)
        if self.source:
            self.source.expect(self.imitator.predict_stance)

    def idle(self) -> None:
        """Call it now and then while no observations are pushed."""
        if self._recorder:
            self._recorder.idle()

    def status(self) -> LiveStatus:
        """The status at the last observation."""
        lesson = self.settings.lesson
        return self._reporter.status(self._observation, [lesson.prompt] if lesson else [], self.answerer.status)

    def result(self) -> LiveResult:
        """The result, once the `with` block has been left."""
        reporter = self._reporter
        control = self.backend.control
        lesson = self.settings.lesson
        latency_ms: dict[str, float | None] = {"p50": None, "p99": None}
        if control and (latencies := control.latencies).count:
            latency_ms = {"p50": round(latencies.p50 * 1000, 2), "p99": round(latencies.p99 * 1000, 2)}
        notes = [
            *(self.source.notes if self.source else ()),
            *(self._emitter.notes if self._emitter else ()),
            *reporter.summary(),
            *(self._omissions.notes() if self._omissions else ()),
            *([lesson.prompt] if lesson and lesson.is_learned else ()),
            *(self._recorder.notes if self._recorder else ()),
            *(control.notes if control else ()),
        ]
        return LiveResult(
            frames=reporter.frames,
            dropped=self._dropped,
            tracked=reporter.tracked,
            latency_ms=latency_ms,
            gestures=list(self._gestures.gestures),
            recorded=list(map(str, self._recorder.paths)) if self._recorder else [],
            notes=notes,
            falls=reporter.falls,
            faults=control.faults if control else [],
            answers=list(self._answers),
        )

    def _emit(self, observation: Observation) -> None:
        if self._emitter:
            gesture = self.imitator.gesture
            self._emitter.add(self._target, observation, gesture.name if gesture else None)

    def _tell(self, gestures: list[LiveEvent], answers: list[LiveEvent]) -> None:
        self._answers += answers
        for event in (*gestures, *answers):
            for on_event in self._subscribers:
                on_event(event)

    def _close_events(self) -> None:
        self._tell(self._gestures.close(self._imitated_time), self.answerer.close(self._imitated_time))
        self._subscribers.clear()  # one that holds this session would keep its megabytes until a full collection

    def _can_reuse_target(self, observation: Observation) -> bool:
        is_planned_pose = self.backend.control is None and observation.image_bgr is None
        return is_planned_pose and 0 < observation.pose.time - self._imitated_time < self._reuse_seconds

    def _imitate(self, observation: Observation) -> Target:
        pose = observation.pose
        self._update_clock_offset(observation)
        # With no robot to keep time with, the Target stays on the poses' clock.
        now = clock.now() if self.backend.control else None
        lateness = 0.0 if now is None else now - self._clock_offset - pose.time
        target = self.imitator.push(pose, now, delay=lateness + self.settings.camera_delay)
        self._imitated_time = pose.time
        return target

    def _update_clock_offset(self, observation: Observation) -> None:
        """Frames arrive late by varying amounts, so the earliest of them tell where the source's clock stands."""
        offset = observation.arrived - observation.pose.time
        has_restarted = self._was_lead_in or offset > self._clock_offset + _PAUSE_SECONDS
        self._clock_offset = offset if has_restarted else min(offset, self._clock_offset + _CLOCK_DRIFT_SECONDS)
        self._was_lead_in = observation.is_lead_in

    def _add_to_take(self, observation: Observation) -> None:
        if self.backend.control and not self._reporter.frames:
            self.backend.control.schedule_pushes(self._clock_offset)
        if self._omissions:
            is_following = self.backend.switches.safety.mode == "following"
            self._omissions.add(observation.pose.time, self._target, self.backend.state(), is_following)
        if self._recorder:
            self._recorder.add(observation.pose, self._clock_offset)
        if lesson := self.settings.lesson:
            lesson.add(observation.pose.time, self.imitator.features)
            self.imitator.use(lesson.library)

    def _finish_take(self) -> None:
        if self._recorder:
            control = self.backend.control
            self._recorder.finish(control.stop() if control else None, self._transcribe)


def _library(settings: LiveSettings) -> Library | None:
    library = settings.lesson.library if settings.lesson else settings.library
    if library is None and (settings.respond or settings.rules):
        library = "starter"
    return Library.load(library) if isinstance(library, str | Path) else library
