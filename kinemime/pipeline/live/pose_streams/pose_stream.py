"""The live source of a feed. A recording plays at its own speed, and a live sender is never left behind."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from kinemime.common import clock
from kinemime.motion.body import JOINTS, Pose
from kinemime.pipeline.live.pose_sources import Observation, PredictStance
from kinemime.pipeline.live.pose_streams.feed import Feed

_MOST_QUEUED = 2000  # poses; more than a pipe holds, so only a recording fills it
_SHORTEST_GAP = 1 / 130  # seconds between two observations
_SILENCE_SECONDS = 0.35  # after this without a pose, nobody is seen
_SILENT_FRAME_SECONDS = 0.1
_NOTED_SILENCE_SECONDS = 3.0
_PACE_SECONDS = 0.5  # over which the sender's clock is compared with ours
_LIVE_PACE = 1.3  # a sender whose clock runs faster than this, against ours, sends a recording
_LEAST_STEP = 1e-4  # seconds
_CLOCK_LEAP = 2.0  # seconds by which a stated step may exceed the true one
_NETWORK_JITTER = 0.03  # the same, for a feed that is always live


class PoseStream:
    def __init__(self, feed: Feed) -> None:
        self.dropped = 0
        self._feed = feed
        self._changed = threading.Condition()
        self._queue: deque[Observation] = deque()
        self._is_live = feed.is_always_live
        self._is_recording = False
        self._has_ended = False
        self._error: Exception | None = None
        self._offset: float | None = None  # our clock minus the poses', by which a recording is played

    @property
    def notes(self) -> list[str]:
        return self._feed.notes

    def __enter__(self) -> Self:
        self._feed.open()
        return self

    def __exit__(self, *error: object) -> None:
        self._feed.close()
        with self._changed:
            self._changed.notify_all()

    def expect(self, predict: PredictStance) -> None:
        pass

    def __iter__(self) -> Iterator[Observation]:
        """Observations go on through a silence, with nobody in them, so that the robot rests and the run can end."""
        threading.Thread(target=self._read, name="poses", daemon=True).start()
        last = Observation(Pose.nobody(0.0 if self._feed.is_always_live else -math.inf, JOINTS), clock.now())
        heard_at = last.arrived
        shift = 0.0  # keeps the times rising, when the sender's clock stood still during a silence
        while True:
            deadline = max(heard_at + _SILENCE_SECONDS, last.arrived + _SILENT_FRAME_SECONDS)
            if observation := self._take(last.arrived + _SHORTEST_GAP, deadline):
                heard_at = observation.arrived
                time = observation.pose.time + shift
                if time <= last.pose.time:
                    time = last.pose.time + max(observation.arrived - last.arrived, _SHORTEST_GAP)
                    shift = time - observation.pose.time
                last = observation._replace(pose=replace(observation.pose, time=time))
            elif self._has_ended and not self._queue:
                break
            else:
                now = clock.now()
                if last.arrived - heard_at < _NOTED_SILENCE_SECONDS <= now - heard_at:
                    self._feed.note("silence", f"No pose has come for 3 s. {self._feed.silence_advice}".strip())
                if math.isinf(last.pose.time):  # the source's clock starts with its first pose
                    last = last._replace(arrived=now)
                    continue
                last = Observation(Pose.nobody(last.pose.time + now - last.arrived, JOINTS), now)
            yield last
        if self._error:
            raise self._error

    def _take(self, earliest: float, deadline: float) -> Observation | None:
        """The newest pose that is due. None if there is none by the deadline, or ever."""
        with self._changed:
            while self._queue or not self._has_ended:
                now = clock.now()
                due = max(self._due(self._queue[0]), earliest) if self._queue else math.inf
                if due <= now:
                    return self._newest_due(now)
                if now >= deadline:
                    break
                self._changed.wait(min(due, deadline) - now)
        return None

    def _due(self, observation: Observation) -> float:
        if self._is_live or self._offset is None:
            return observation.arrived
        return max(observation.pose.time + self._offset, observation.arrived)

    def _newest_due(self, now: float) -> Observation:
        observation = self._queue.popleft()
        if self._offset is None:
            self._offset = observation.arrived - observation.pose.time
        while self._queue and self._due(self._queue[0]) <= now:
            observation = self._queue.popleft()
            self.dropped += 1
        self._changed.notify_all()
        due = self._due(observation)
        if self._is_live or due - observation.pose.time > self._offset + _SILENCE_SECONDS:
            self._offset = due - observation.pose.time
        return observation._replace(arrived=due)

    def _read(self) -> None:
        feed = self._feed
        sender_clock = _SenderClock(feed)
        try:
            for pose in feed.poses():
                arrived = clock.now()
                observation = Observation(replace(pose, time=sender_clock.time_of(pose.time, arrived)), arrived)
                with self._changed:
                    self._is_live = feed.is_always_live or (sender_clock.keeps_our_pace and not self._is_recording)
                    self._put(observation)
                if feed.is_closed.is_set():
                    return
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()

    def _put(self, observation: Observation) -> None:
        if self._is_live:
            self.dropped += len(self._queue)
            self._queue.clear()
        self._queue.append(observation)
        self._changed.notify_all()
        while len(self._queue) >= _MOST_QUEUED and not self._feed.is_closed.is_set():
            self._is_recording = True
            self._changed.wait()


class _SenderClock:
    """Rising times. They follow the sender's wherever it states them and they make sense, and else the arrivals."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._stated = math.nan
        self._recent: deque[tuple[float, float]] = deque(maxlen=_MOST_QUEUED)  # arrivals, and their times
        self.keeps_our_pace = False

    def time_of(self, stated: float, arrived: float) -> float:
        recent = self._recent
        if recent:
            time = recent[-1][1] + self._step(stated - self._stated, arrived - recent[-1][0])
        else:
            time = stated if math.isfinite(stated) and not self._feed.is_always_live else 0.0
        self._stated = stated
        recent.append((arrived, time))
        while len(recent) > 2 and recent[1][0] <= arrived - _PACE_SECONDS:
            recent.popleft()
        seconds = arrived - recent[0][0]
        is_timed = seconds >= _PACE_SECONDS and time - recent[0][1] < _LIVE_PACE * seconds
        self.keeps_our_pace = is_timed or math.isnan(stated)
        return time

    def _step(self, stated: float, true: float) -> float:
        if self._feed.is_always_live:
            is_sound = abs(stated - true) < _NETWORK_JITTER
        else:
            is_sound = stated < true + _CLOCK_LEAP
            if stated < _LEAST_STEP or stated >= true + _CLOCK_LEAP:
                self._feed.note("time", f"Its time changed by {stated:g} at once. Times are in seconds, and must rise.")
        return stated if is_sound and stated >= _LEAST_STEP else max(true, _LEAST_STEP)
