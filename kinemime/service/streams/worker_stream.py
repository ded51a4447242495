"""A stream in its worker. Its state is touched only on the worker's event loop; whatever is slow runs in a thread."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar, assert_never

from pydantic_core import to_json

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.motion.body import MIN_CONFIDENCE, Pose
from kinemime.pipeline.live.answers.interactions import Interaction
from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.pipeline.live.events import LiveEvent
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.pipeline.live.loop import run_loop
from kinemime.pipeline.live.pose_sources import FrameTracker, Observation
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.tracking.live_people import PeopleInView
from kinemime.pipeline.video_source import Frame
from kinemime.primitives.learned.library import Library
from kinemime.robots.robot import Robot
from kinemime.service.client_errors import error_message
from kinemime.service.limits import LIMITS
from kinemime.service.page_messages import nudge_named, opening_message, status_message
from kinemime.service.socket_commands import NotThis
from kinemime.service.socket_messages import JsonObject, event_json, status_json
from kinemime.service.streams import worker_messages as messages
from kinemime.service.streams.answering import requested_interaction
from kinemime.service.streams.frame_decoding import ClientClock, decode_picture, decode_pose
from kinemime.service.streams.misnaming import NamedMovements
from kinemime.service.streams.recordings import Recording
from kinemime.service.streams.session_setup import load_library, open_session
from kinemime.service.streams.stream_settings import StreamSettings
from kinemime.service.streams.teaching import Teaching

Result = TypeVar("Result")

_POLL_SECONDS = 0.05  # with a robot under control
_PLANNED_POLL_SECONDS = 0.2


class _StreamClosedError(Exception):
    """Ends the live loop of a stream that has closed."""


class WorkerStream:
    # These three exist once `_has_session` is true.
    _session: LiveSession
    _robot: Robot
    _tracker: FrameTracker | None

    def __init__(
        self, send: Callable[[messages.StreamEvent], None], data_folder: Path, settings: StreamSettings
    ) -> None:
        self._send = send
        self._data_folder = data_folder
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self._has_session = False
        self._is_open = False
        self._has_ended = False
        self._end_reason: str | None = None
        self._early_requests: list[messages.StreamRequest] = []
        self._wants_status = False
        self._clock = ClientClock()
        self._dropped = 0
        self._people: PeopleInView | None = None
        self._stop_reason: str | None = None
        self._latch_number = 0
        self._sent_safety: messages.SafetyChanged | None = None
        self._teaching: Teaching | None = None
        self._named = NamedMovements()
        self._not_this: NotThis | None = None  # it waits until the movement is over
        self._recording: Recording | None = None
        self._library = settings.library
        self._answer: messages.SetAnswer | None = None  # the latest that was asked for
        self._background_tasks: set[asyncio.Task] = set()
        self.task = asyncio.create_task(self._run())

    def handle(self, request: messages.StreamRequest | messages.CloseStream, backlog: int = 0) -> None:
        """A request that comes while the stream opens waits for that. `backlog` is how many others are queued."""
        if isinstance(request, messages.CloseStream):
            self._end(None)
        elif self._is_open:
            with self._reporting_errors():
                self._dispatch(request, backlog)
        elif not self._has_ended:
            self._early_requests.append(request)

    def set_latch(self, latch: messages.SetLatch) -> None:
        """A stop holds from before the stream opens until its robot has left. Only an open stream can be armed."""
        self._latch_number = latch.number
        if latch.stop_reason or self._is_open:
            self._stop_reason = latch.stop_reason
            if self._has_session:
                self._apply_latch()

    def _dispatch(self, request: messages.StreamRequest, backlog: int) -> None:
        match request:
            case messages.ProcessFrame():
                self._process_client_frame(request, backlog)
            case messages.SendNextStatus():
                self._wants_status = True
            case messages.NudgeRobot():
                self._nudge(request.name)
            case messages.FollowPerson():
                self._follow_person(request.number)
            case messages.UseLibrary():
                self._use_library(request.path)
            case messages.StartLesson():
                self._cancel_lesson()
                self._teaching = Teaching(request.number, request.request)
            case messages.FinishLesson():
                self._finish_lesson()
            case messages.CancelLesson():
                self._cancel_lesson()
            case messages.FindMisnamed():
                self._not_this = request.request
                self._send_misnamed()
            case messages.SetRecording():
                self._set_recording(request.on)
            case messages.SetAnswer():
                self._set_answer(request)
            case _:
                assert_never(request)

    # Opening and closing

    async def _run(self) -> None:
        def on_control_started(switch: StopSwitch) -> None:
            self._loop.call_soon_threadsafe(self._send, messages.ControlStarted(switch))

        # A thread of its own: a camera's reading never ends, and a robot's leaving must not wait for a free one.
        with ThreadPoolExecutor(1) as thread:
            stack = ExitStack()
            try:
                opened = await self._loop.run_in_executor(
                    thread, open_session, self._settings, stack, on_control_started
                )
                self._session, self._robot, self._tracker = opened
                self._session.subscribe(self._pass_event_on)
                self._session.subscribe(self._named.note)
                self._has_session = True
                if self._stop_reason:
                    self._session.backend.switches.halt(self._stop_reason)
                await self._serve(thread)
            except Exception as error:
                if self._is_open:
                    self._fail(error)
                else:
                    self._send(messages.StreamError(error_message(error, self._data_folder)))
            try:
                await self._loop.run_in_executor(thread, stack.close)
            except Exception as error:
                self._end_reason = self._end_reason or self._error_text(error)
        await asyncio.gather(*self._background_tasks)
        self._send(messages.StreamClosed(self._end_reason))

    async def _serve(self, thread: ThreadPoolExecutor) -> None:
        request = self._settings.request
        fields: JsonObject = {
            "type": "opened",
            "robot": self._settings.robot_id,
            "joint_names": self._robot.joint_names,
            **request.model_dump(include={"library", "source", "control"}),
            "hardware": self._settings.is_hardware,
        }
        message = (
            await self._loop.run_in_executor(thread, opening_message, self._robot, fields) if request.view else fields
        )
        if self._has_ended:
            return
        self._is_open = True
        self._send(messages.StreamOpened(message))
        if self._stop_reason:
            self._send_safety()
        while self._early_requests:
            self.handle(self._early_requests.pop(0))
        if self._session.source:
            thread.submit(self._follow_source)
        while self._is_open:
            # These change whether or not frames come.
            if request.control:
                self._send_safety()
            if self._teaching and self._teaching.is_over:
                self._finish_lesson()
            await asyncio.sleep(_POLL_SECONDS if request.control else _PLANNED_POLL_SECONDS)

    def _fail(self, error: Exception) -> None:
        self._end(self._error_text(error))

    def _end(self, reason: str | None) -> None:
        """With a reason, the stream has ended by itself."""
        if self._is_open:
            self._end_recording(None)
            self._send_misnamed(has_ended=True)
            is_learned = self._teaching and (reason or self._teaching.is_over)
            self.handle(messages.FinishLesson() if is_learned else messages.CancelLesson())
        self._is_open = False
        self._has_ended = True
        self._end_reason = self._end_reason or reason

    # Frames

    def _follow_source(self) -> None:
        """Run the live loop in the stream's thread, which also tracks. Each observation goes to the event loop."""

        async def process(observation: Observation) -> None:
            self._dropped = self._session.source.dropped if self._session.source else 0
            is_tracked = observation.image_bgr is not None
            self._process(observation, {"track": clock.now() - observation.arrived} if is_tracked else {})

        def process_on_loop(observation: Observation) -> None:
            asyncio.run_coroutine_threadsafe(process(observation), self._loop).result()

        try:
            run_loop(self._session, process_on_loop, self._while_open)
            self._loop.call_soon_threadsafe(self._end, "The take is over.")
        except _StreamClosedError:
            pass
        except Exception as error:
            self._loop.call_soon_threadsafe(self._fail, error)

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        if not self._is_open:
            raise _StreamClosedError
        yield

    def _process_client_frame(self, frame: messages.ProcessFrame, backlog: int) -> None:
        self._session.set_backlog(0 if self._teaching else backlog)
        self._dropped = frame.dropped
        try:
            observation, stage_seconds = self._observe(frame)
        except Exception:
            self._send(messages.FrameDone(None, {}))
            raise
        if not self._settings.request.on_demand:
            self._wants_status = True
        self._process(observation, stage_seconds)

    def _observe(self, frame: messages.ProcessFrame) -> tuple[Observation, dict[str, float]]:
        """The observation, and the seconds that each stage took."""
        began = clock.now()
        if isinstance(frame.content, str):
            pose = decode_pose(frame.content, self._clock, frame.arrived)
            return Observation(pose, frame.arrived), {"decode": clock.now() - began}
        assert self._tracker
        time = self._clock.time_of(frame.stated_time, frame.arrived)
        image = decode_picture(frame.content)
        decoded = clock.now()
        self._tracker.expect(self._session.imitator.predict_stance, time)
        observation = self._tracker.track(Frame(time, image, frame.arrived))
        return observation, {"decode": decoded - began, "track": clock.now() - decoded}

    def _process(self, observation: Observation, stage_seconds: dict[str, float]) -> None:
        if not self._is_open:
            return
        try:
            began = clock.now()
            self._session.push(observation)
            imitated = clock.now()
            if not observation.is_lead_in:
                self._record_and_teach(observation.pose)
            encoding = clock.now()
            status = self._session.status()
            self._people = status.people
            message = self._encoded(status) if self._wants_status else None
            self._wants_status = False
            now = clock.now()
            stage_seconds |= {"imitate": imitated - began, "encode": now - encoding, "total": now - observation.arrived}
            self._send(messages.FrameDone(message, {} if observation.is_repeat else stage_seconds))
        except Exception as error:
            self._fail(error)

    def _follow_person(self, number: int) -> None:
        if self._people is None:
            raise InputError(
                'This stream has shown no picture to choose a person in. Send one, or open it with "person".'
            )
        self._people.choose(number)

    def _encoded(self, status: LiveStatus) -> str | bytes:
        request = self._settings.request
        extra: JsonObject = {
            "dropped": self._dropped,
            "lesson": self._teaching.progress if self._teaching else None,
            "recording": self._recording is not None,
        }
        if request.view:
            return status_message(self._robot, status, extra if self._session.source else extra | {"picture": None})
        if request.source != "poses":
            pose = status.pose
            rows = zip(pose.joints, pose.positions.round(4).tolist(), pose.confidence.round(3).tolist(), strict=True)
            extra["pose"] = {
                joint: [*xyz, confidence] for joint, xyz, confidence in rows if confidence >= MIN_CONFIDENCE
            }
        return to_json(status_json(status) | extra, inf_nan_mode="null").decode()

    # The robot

    def _apply_latch(self) -> None:
        switches = self._session.backend.switches
        with self._reporting_errors():
            if self._stop_reason:
                switches.halt(self._stop_reason)
            else:
                switches.arm()
        if self._is_open or self._has_ended:
            self._send_safety()

    def _send_safety(self) -> None:
        message = messages.SafetyChanged(self._session.backend.switches.safety, self._latch_number)
        if message != self._sent_safety:
            self._sent_safety = message
            self._send(message)

    def _nudge(self, name: str) -> None:
        if not (nudge := self._session.backend.nudge):
            raise InputError('Only a simulated robot can be nudged. Open the stream with "control": true.')
        nudge(nudge_named(self._robot, name))

    # Answers and events

    def _set_answer(self, answer: messages.SetAnswer) -> None:
        def use(interaction: Interaction) -> None:
            if self._answer is answer:
                self._session.answerer.interaction = interaction
                self._send(messages.AnswerSet(interaction.mode))

        self._answer = answer
        tolerance = self._settings.request.tolerance_degrees
        self._run_in_background(
            partial(requested_interaction, answer.request, answer.scores, self._library, tolerance), use
        )

    def _pass_event_on(self, event: LiveEvent) -> None:
        """The last events come from the stream's thread, as it closes."""
        self._loop.call_soon_threadsafe(self._send, messages.EventSeen(event_json(event)))

    # Libraries, lessons and recordings

    def _use_library(self, path: Path) -> None:
        def use(library: Library) -> None:
            if self._library == path:
                self._session.imitator.use(library)

        self._library = path
        self._run_in_background(partial(load_library, path), use)

    def _cancel_lesson(self) -> None:
        if teaching := self._teaching:
            self._teaching = None
            self._run_in_background(teaching.cancel, lambda _: self._send(messages.LessonFailed(teaching.number, None)))

    def _finish_lesson(self) -> None:
        def outcome(teaching: Teaching) -> messages.GestureLearned | messages.LessonFailed:
            try:
                return messages.GestureLearned(teaching.number, teaching.finish())
            except Exception as error:
                return messages.LessonFailed(teaching.number, error_message(error, self._data_folder))

        if teaching := self._teaching:
            self._teaching = None
            self._run_in_background(partial(outcome, teaching), self._send)

    def _send_misnamed(self, has_ended: bool = False) -> None:
        if (request := self._not_this) and (has_ended or not self._named.is_unfinished(request.name)):
            self._not_this = None
            with self._reporting_errors():
                self._send(messages.MisnamedFound(request, self._named.last(request.name)))

    def _record_and_teach(self, pose: Pose) -> None:
        if recording := self._recording:
            try:
                recording.add(pose)
            except OSError as error:
                self._end_recording(self._error_text(error))
            if recording.frames >= LIMITS.recorded_frames:
                self._end_recording(f"A recording holds {LIMITS.recorded_frames:,} frames at most.")
        self._named.add(pose.time, self._session.imitator.features)
        self._send_misnamed()
        if self._teaching:
            with suppress(InputError):  # the lesson is then over, and finishing it reports the error
                self._teaching.lesson.add(pose.time, self._session.imitator.features)

    def _set_recording(self, on: bool) -> None:
        if not on:
            self._end_recording(None)
        elif self._recording is None:
            self._recording = Recording(self._data_folder, self._settings.request)
            self._send(messages.RecordingStarted(self._recording.folder))

    def _end_recording(self, cut_reason: str | None) -> None:
        if recording := self._recording:
            self._recording = None
            ended = messages.RecordingEnded(recording.folder, cut_reason)
            self._run_in_background(recording.close, lambda _: self._send(ended))

    # Background work and errors

    def _run_in_background(self, work: Callable[[], Result], then: Callable[[Result], None]) -> None:
        async def run() -> None:
            with self._reporting_errors():
                then(await asyncio.to_thread(work))

        task = asyncio.create_task(run())
        self._background_tasks.add(task)
        task.add_done_callback(self._background_tasks.discard)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """The client is told of an error, and the stream goes on."""
        try:
            yield
        except Exception as error:
            self._send(messages.StreamError(error_message(error, self._data_folder)))

    def _error_text(self, error: Exception) -> str:
        return error_message(error, self._data_folder)["message"]
