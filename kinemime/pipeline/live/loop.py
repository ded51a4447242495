"""The live loop: perception in this process, publishing Targets to control in another."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kinemime.common.interrupts import Interrupts, deferred_interrupts
from kinemime.pipeline.calibrations import load_calibrations, range_map
from kinemime.pipeline.live.control.stop_switch import StopFailedError
from kinemime.pipeline.live.lesson import Lesson
from kinemime.pipeline.live.live_status import LiveStatus, Operator
from kinemime.pipeline.live.pose_sources import LiveSource, Observation, Source, live_source
from kinemime.pipeline.live.session import LiveResult, LiveSession
from kinemime.primitives.learned.library import Library
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.safety.status import COUNTDOWN_SECONDS

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer

_LAST_MOVE_SECONDS = 0.05  # for the robot to be measured at the last frame's time
_LINGER_SECONDS = 0.05


def run_live(
    source: Source | Sequence[Source] = 0,
    *,
    cameras: "Rig | Path | str | None" = None,
    performer: "Performer | Path | str | None" = None,
    stretch: bool = False,
    robot: str | Path = "adonis",
    driver: str | DriverChoice | None = None,
    tracker: str = "onnx",
    hands: bool = False,
    library: Library | None = None,
    lesson: Lesson | None = None,
    mirror: bool = False,
    camera_delay: float = 0.0,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    conditions: Conditions = NO_DISTURBANCE,
    record: str | Path | None = None,
    show: Callable[[LiveStatus], None] | None = None,
    arm: bool = False,
    countdown: float = COUNTDOWN_SECONDS,
    dry_run: bool = False,
    operator: Operator | None = None,
    learn: bool = True,
) -> LiveResult:
    """Imitate a camera (by its number), a stream, a video or a mocap file, until it ends or Ctrl-C is pressed.

    Several sources are triangulated through their `cameras`. `stretch` widens the `performer`'s range to the robot's.
    `library` names and predicts gestures; a `lesson` brings its own, and adds to it. `camera_delay` is the seconds
    that pass before a frame arrives. `record` is a folder for the take, which is written as it is made.
    `show` is called for each frame, once its Target is on its way. With `learn`, a simulated robot learns the loads in
    its hands as it goes, and keeps that beside its profile if it has one.

    A real robot is armed through a status's `switches`, by the `operator`, or with `arm` once, when someone is first
    seen. A `dry_run` reads it and sends nothing.
    """
    with deferred_interrupts() as interrupts:
        with interrupts.allowed():
            rig, person = load_calibrations(cameras, performer)
            poses = live_source(source, tracker, hands, rig, person)
            session = LiveSession(
                robot,
                driver,
                library=library,
                lesson=lesson,
                mirror=mirror,
                camera_delay=camera_delay,
                tolerance_degrees=tolerance_degrees,
                conditions=conditions,
                record=record,
                source=source if isinstance(source, int | str | Path) else source[0],
                ranges=range_map(person, stretch, robot),
                dry_run=dry_run,
                countdown=countdown,
                learn=learn,
            )
        with session, ExitStack() as stack:
            try:
                with interrupts.allowed():
                    stack.enter_context(poses)
                    session.wait_ready()
                if operator:
                    operator.attend(session)
                _follow(poses, session, interrupts, show, arm or dry_run)
                # Letting go can move a robot, so whoever stopped it says when.
                while operator and operator.is_present and session.safety.mode == "stopped":
                    _linger(session, interrupts)
            except KeyboardInterrupt:
                session.quit()
            finally:
                interrupts.on_interrupt = partial(_halt_leaving, session)
        result = session.result(poses.dropped)
        return replace(result, notes=poses.notes + result.notes)


def _follow(
    poses: LiveSource,
    session: LiveSession,
    interrupts: Interrupts,
    show: Callable[[LiveStatus], None] | None,
    arm: bool,
) -> None:
    # What start-up made stays for the whole run; walking it would stall a frame at each full collection.
    gc.freeze()
    is_real = session.safety.hardware
    is_to_arm = arm and is_real
    frames = iter(poses)
    try:
        while seen := _next(frames, interrupts):
            session.push(seen)
            poses.expect(session.imitator.foresee_stance)
            if is_to_arm and session.sees_performer:
                is_to_arm = False
                if session.safety.mode == "disarmed":
                    session.arm()
            if show:
                show(session.status())
            if is_real and seen.is_last_lead_in and session.sees_performer:
                # A file waits for the robot to be armed and to reach its first pose.
                while (safety := session.safety).mode != "following" and (safety.is_armed or not arm):
                    _linger(session, interrupts)
                    session.linger()
                    if show:
                        show(session.status())
        time.sleep(_LAST_MOVE_SECONDS)
    finally:
        gc.unfreeze()


def _next(frames: Iterator[Observation], interrupts: Interrupts) -> Observation | None:
    """Ctrl-C ends a run here, so that a frame is followed, recorded and counted whole or not at all."""
    with interrupts.allowed():
        return next(frames, None)


def _linger(session: LiveSession, interrupts: Interrupts) -> None:
    session.idle()
    with interrupts.allowed():
        time.sleep(_LINGER_SECONDS)


def _halt_leaving(session: LiveSession) -> None:
    """Once the run is ending, Ctrl-C halts a robot that is easing out, and cuts nothing short."""
    with suppress(StopFailedError):  # the run's faults say so
        session.halt()
