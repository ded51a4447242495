"""The live loop: perception in this process, publishing Targets to control in another."""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kinemime.motion.errors import InputError
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.imitator import MAX_DELAY_SECONDS, Imitator
from kinemime.pipeline.live.report import LiveReporter, Named
from kinemime.pipeline.live.sources import LiveSource, Seen, live_source
from kinemime.pipeline.live.status import LiveStatus
from kinemime.pipeline.live.take import LiveTake
from kinemime.pipeline.live.teaching import Lesson
from kinemime.pipeline.transcription import DEFAULT_TOLERANCE_DEGREES
from kinemime.primitives.learned.library import Library
from kinemime.robots.conditions import CALM, Conditions

_CLOCK_DRIFT = 0.0002  # seconds a frame by which a source's clock may fall behind ours
_CLOCK_BREAK = 0.3  # a frame this much later than usual means that the source paused
_LAST_MOVE_SECONDS = 0.05  # for the robot to be measured at the last frame's time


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


def run_live(
    source: int | str | Path = 0,
    *,
    robot: str | Path = "adonis",
    driver: str | None = None,
    tracker: str = "onnx",
    hands: bool = False,
    library: Library | None = None,
    lesson: Lesson | None = None,
    mirror: bool = False,
    camera_delay: float = 0.0,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    conditions: Conditions = CALM,
    record: str | Path | None = None,
    show: Callable[[LiveStatus], None] | None = None,
) -> LiveResult:
    """Imitate a camera (by its number), a stream, a video or a mocap file, until it ends or Ctrl-C is pressed.

    `library` names and predicts gestures; a `lesson` brings its own, and adds to it. `camera_delay` is the seconds
    that pass before a frame arrives. `record` is a folder for the take, which is written however the run ends.
    `show` is called for each frame, once its Target is on its way.
    """
    if not 0 <= camera_delay <= MAX_DELAY_SECONDS:
        raise InputError(f"The camera's delay must be from 0 to {MAX_DELAY_SECONDS * 1000:.0f} ms.")
    imitator = Imitator(lesson.library if lesson else library, mirror=mirror, tolerance_degrees=tolerance_degrees)
    take = LiveTake(Path(record), source) if record else None
    notes: list[str] = []
    with ControlProcess(robot, driver, record=take is not None, conditions=conditions) as control:
        poses, reporter = live_source(source, tracker, hands), LiveReporter(imitator, control, lesson, show)
        try:
            with suppress(KeyboardInterrupt), poses:
                imitator.warm_up()
                control.wait_ready()
                for seen, offset in _followed(poses, imitator, control, camera_delay):
                    if not seen.is_lead_in:
                        if not reporter.frames:
                            control.schedule_pushes(offset)
                        if take:
                            take.add(seen.pose, offset)
                        if lesson:
                            lesson.add(seen.pose.time, imitator.features)
                            imitator.use(lesson.library)
                    reporter.add(seen)
        finally:
            latencies, measured = control.latencies, control.stop()
            if take:
                notes += take.save(measured, mirror, tolerance_degrees)
            if lesson and reporter.frames:
                lesson.finish()
    milliseconds = {
        name: round(seconds * 1000, 2) if latencies.count else None
        for name, seconds in (("p50", latencies.p50), ("p99", latencies.p99))
    }
    recorded = [str(path) for path in take.paths if path.exists()] if take and reporter.frames else []
    counts = reporter.frames, poses.dropped, reporter.tracked
    return LiveResult(
        *counts, milliseconds, list(reporter.gestures), recorded, reporter.summary() + notes, reporter.falls
    )


def _followed(
    poses: LiveSource, imitator: Imitator, control: ControlProcess, camera_delay: float
) -> Iterator[tuple[Seen, float]]:
    """Each frame once its Target is published, with our clock's lead over the source's."""
    # What start-up made stays for the whole run; walking it would stall a frame at each full collection.
    gc.freeze()
    offset, was_lead_in = math.inf, False
    try:
        for seen in poses:
            # Frames arrive late by varying amounts, so the earliest of them tell where the source's clock stands.
            arrival = seen.arrived - seen.pose.time
            is_new_clock = arrival > offset + _CLOCK_BREAK or was_lead_in
            offset, was_lead_in = arrival if is_new_clock else min(arrival, offset + _CLOCK_DRIFT), seen.is_lead_in

            now = time.monotonic()
            target = imitator.push(seen.pose, now, delay=now - offset - seen.pose.time + camera_delay)
            control.publish(target, None if seen.is_lead_in else seen.arrived)
            poses.expect(imitator.foresee_stance)
            yield seen, offset
        time.sleep(_LAST_MOVE_SECONDS)
    finally:
        gc.unfreeze()
