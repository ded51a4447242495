"""A stream as its worker sees it. Its state is touched only on the worker's loop; whatever is slow runs in a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.motion.body import MIN_CONFIDENCE, Pose
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.pipeline.live.pose_sources import LiveSource, Observation
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service.limits import LIMITS
from kinemime.service.page_messages import nudge_named, opening_message, status_message
from kinemime.service.socket_messages import Facts, status_facts
from kinemime.service.client_errors import error_message
from kinemime.service.storage.recordings import Recording
from kinemime.service.streams.session_setup import Assembly, assemble
from kinemime.service.socket_commands import Teach
from kinemime.service.streams.frame_decoding import Clock, pose_from
from kinemime.service.streams.teaching import Teaching
from kinemime.pipeline.live.planned_backend import load_library
from kinemime.service.streams.stream_settings import StreamSettings
from kinemime.service.streams.worker_link import Link

_WATCH_EVERY, _IDLE_WATCH_EVERY = 0.05, 0.2  # seconds, with a robot under control and without


class Imitation:
    """The `on_` methods take what the server says."""

    def __init__(self, number: int, link: Link, data_folder: Path, opening: StreamSettings) -> None:
        self._number = number
        self._link = link
        self._data_folder = data_folder
        self._opening = opening
        self._loop = asyncio.get_running_loop()
        self._has_ended = False
        self._reason: str | None = None
        self._parts: Assembly
        self._is_open = self._is_asked = False
        self._early: list[tuple[Any, ...]] = []
        self._clock = Clock()
        self._dropped = 0
        self._stop_reason: str | None = None
        self._latch_number = 0
        self._told: tuple[SafetyStatus, int] | None = None
        self._teaching: Teaching | None = None
        self._recording: Recording | None = None
        self._nudge: Callable | None = None
        self._library = opening.library
        self._chores: set[asyncio.Task] = set()
        self.task = asyncio.create_task(self._live())

    def obey(self, word: str, *arguments: Any) -> None:
        if word == "close":
            self._end(None)
        elif self._is_open:
            try:
                getattr(self, f"on_{word}")(*arguments)
            except Exception as error:
                self._send("say", error_message(error, self._data_folder))
        elif not self._has_ended:
            self._early.append((word, *arguments))

    def latch(self, number: int, stop_reason: str | None) -> None:
        """Stops the robot, or with no reason arms it. A stop holds from before the stream opens until it has left."""
        self._latch_number = number
        if stop_reason or self._is_open:
            self._stop_reason = stop_reason
            if hasattr(self, "_parts"):
                self._apply_latch()

    def on_feed(
        self, content: bytes | str, stated: float | None, arrived: float, dropped: int, is_hurried: bool
    ) -> None:
        self._parts.session.imitator.is_hurried = is_hurried and not self._teaching
        self._dropped = dropped
        seconds = dict[str, float]()
        try:
            began = clock.now()
            if isinstance(content, str):
                seen = Observation(pose_from(content, self._clock, arrived), arrived)
                seconds["decode"] = clock.now() - began
            else:
                seen = self._parts.track(content, self._clock.time_of(stated, arrived), arrived, seconds)
        except Exception:
            self._send("frame", None, {})
            raise
        self._is_asked |= not self._opening.asked.on_demand
        self._imitate(seen, seconds)

    def on_next(self) -> None:
        self._is_asked = True

    def on_nudge(self, name: str) -> None:
        if not self._nudge:
            raise InputError('Only a simulated robot can be nudged. Open the stream with "control": true.')
        self._nudge(nudge_named(self._parts.robot, name))

    def on_use(self, path: Path) -> None:
        def use(library: Any) -> None:
            if self._library == path:
                self._parts.session.imitator.use(library)

        self._library = path
        self._start_chore(lambda: load_library(path), use)

    def on_teach(self, asked: Teach) -> None:
        self.on_cancel()
        self._teaching = Teaching(asked)

    def on_cancel(self) -> None:
        if teaching := self._teaching:
            self._teaching = None
            self._start_chore(teaching.drop, lambda _: None)

    def on_finish(self) -> None:
        if not (teaching := self._teaching):
            raise InputError("Nothing is being taught.")
        self._teaching = None
        asked = teaching.asked
        self._start_chore(teaching.learned, lambda content: self._send("learned", asked.name, asked.library, content))

    def on_record(self, on: bool) -> None:
        if not on:
            self._end_recording(None)
        elif self._recording is None:
            self._recording = Recording(self._data_folder, self._opening.asked)
            self._send("recording", self._recording.folder)

    async def _live(self) -> None:
        hand_over = partial(self._loop.call_soon_threadsafe, self._send, "switch")
        # A thread of its own: a camera's reading never ends, and a robot's leaving must not wait for a free one.
        with ThreadPoolExecutor(1) as thread:
            stack = ExitStack()
            try:
                self._parts = await self._loop.run_in_executor(thread, assemble, self._opening, stack, hand_over)
                if self._stop_reason:
                    self._parts.session.halt(self._stop_reason)
                await self._run(thread)
            except Exception as error:
                if self._is_open:
                    self._fail(error)
                else:
                    self._send("say", error_message(error, self._data_folder))
            try:
                await self._loop.run_in_executor(thread, stack.close)
            except Exception as error:
                self._reason = self._reason or error_message(error, self._data_folder)["message"]
        await asyncio.gather(*self._chores)
        self._send("closed", self._reason)

    async def _run(self, thread: ThreadPoolExecutor) -> None:
        opening = self._opening
        robot = self._parts.robot
        facts: Facts = {"type": "opened", "robot": opening.robot_id, "joint_names": robot.joint_names}
        facts |= opening.asked.model_dump(include={"library", "source", "control"}) | {"hardware": opening.is_hardware}
        message = (
            await self._loop.run_in_executor(thread, opening_message, robot, facts) if opening.asked.view else facts
        )
        if self._has_ended:
            return
        self._is_open = True
        self._send("opened", message)
        if self._stop_reason:
            self._note_safety()
        while self._early:
            self.obey(*self._early.pop(0))
        if source := self._parts.source:
            thread.submit(self._read, source)
        while self._is_open:
            self._watch()
            await asyncio.sleep(_WATCH_EVERY if opening.asked.control else _IDLE_WATCH_EVERY)

    def _read(self, source: LiveSource) -> None:
        """In the stream's thread, which tracks too."""

        async def imitate(seen: Observation) -> None:
            self._dropped = source.dropped
            session = self._parts.session
            self._imitate(seen, {"track": clock.now() - seen.arrived} if seen.image_bgr is not None else {})
            source.expect(session.imitator.foresee_stance)
            # A file waits for a real robot to be armed and to reach its first pose, if that shows someone to follow.
            waits = self._is_open and self._opening.is_hardware and seen.is_last_lead_in and session.sees_performer
            while waits and self._is_open and session.safety.mode != "following":
                session.linger()
                self._report({})
                await asyncio.sleep(_WATCH_EVERY)

        try:
            for seen in source:
                asyncio.run_coroutine_threadsafe(imitate(seen), self._loop).result()
                if not self._is_open:
                    return
            self._loop.call_soon_threadsafe(self._end, "The take is over.")
        except Exception as error:
            self._loop.call_soon_threadsafe(self._fail, error)

    def _imitate(self, seen: Observation, seconds: dict[str, float]) -> None:
        if not self._is_open:
            return
        try:
            began = clock.now()
            self._parts.session.push(seen)
            seconds |= {"imitate": clock.now() - began}
            if not seen.is_lead_in:
                self._keep(seen.pose)
            self._report(seconds, seen.arrived)
        except Exception as error:
            self._fail(error)

    def _report(self, seconds: dict[str, float], arrived: float | None = None) -> None:
        began = clock.now()
        status = self._parts.session.status()
        message = self._encoded(status) if self._is_asked else None
        self._is_asked = False
        self._nudge = status.nudge
        now = clock.now()
        self._send("frame", message, seconds | {"encode": now - began, "total": now - arrived} if arrived else {})

    def _keep(self, pose: Pose) -> None:
        if self._recording:
            self._record(self._recording, pose)
        if self._teaching:
            with suppress(InputError):  # `_watch` finds it too
                self._teaching.lesson.add(pose.time, self._parts.session.imitator.features)

    def _record(self, recording: Recording, pose: Pose) -> None:
        try:
            recording.add(pose)
        except OSError as error:
            self._end_recording(error_message(error, self._data_folder)["message"])
        if recording.frames >= LIMITS.recorded_frames:
            self._end_recording(f"A recording holds {LIMITS.recorded_frames:,} frames at most.")

    def _end_recording(self, reason: str | None) -> None:
        """With a reason, it was cut short."""
        if recording := self._recording:
            self._recording = None
            self._start_chore(recording.close, lambda _: self._send("recorded", recording.folder, reason))

    def _watch(self) -> None:
        """What changes whether or not frames come."""
        if self._opening.asked.control:
            self._note_safety()
        if self._teaching and self._teaching.is_over:
            self.on_finish()

    def _encoded(self, status: LiveStatus) -> str | bytes:
        more: Facts = {
            "dropped": self._dropped,
            "lesson": self._teaching and self._teaching.facts,
            "recording": self._recording is not None,
        }
        if self._opening.asked.view:
            return status_message(self._parts.robot, status, more if self._parts.source else more | {"picture": None})
        if self._opening.asked.source != "poses":
            pose = status.pose
            rows = zip(pose.joints, pose.positions.round(4).tolist(), pose.confidence.round(3).tolist(), strict=True)
            more["pose"] = {joint: [*point, sure] for joint, point, sure in rows if sure >= MIN_CONFIDENCE}
        return to_json(status_facts(status) | more, inf_nan_mode="null").decode()

    def _apply_latch(self) -> None:
        try:
            if self._stop_reason:
                self._parts.session.halt(self._stop_reason)
            else:
                self._parts.session.arm()
        except Exception as error:
            self._send("say", error_message(error, self._data_folder))
        if self._is_open or self._has_ended:
            self._note_safety()

    def _note_safety(self) -> None:
        if (news := (self._parts.session.safety, self._latch_number)) != self._told:
            self._told = news
            self._send("safety", *news)

    def _start_chore(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        async def chore() -> None:
            try:
                then(await asyncio.to_thread(work))
            except Exception as error:
                self._send("say", error_message(error, self._data_folder))

        self._chores.add(task := asyncio.create_task(chore()))
        task.add_done_callback(self._chores.discard)

    def _fail(self, error: Exception) -> None:
        self._end(error_message(error, self._data_folder)["message"])

    def _end(self, reason: str | None) -> None:
        """With a reason, the source has ended by itself."""
        if self._is_open:
            self._end_recording(None)
            self.obey("finish" if self._teaching and (reason or self._teaching.is_over) else "cancel")
        self._is_open = False
        self._has_ended = True
        self._reason = self._reason or reason

    def _send(self, word: str, *arguments: Any) -> None:
        self._link.send(self._number, word, *arguments)
