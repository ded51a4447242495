"""The live loop, which `kinemime live` and `kinemime serve` share, and `run_live`, which runs it from Python."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Unpack

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.interrupts import Interrupts, deferred_interrupts
from kinemime.pipeline.live.events import OnEvent
from kinemime.pipeline.live.live_status import LiveStatus, Operator
from kinemime.pipeline.live.pose_sources import Observation, Sources, is_mocap, source_list
from kinemime.pipeline.live.session import LiveResult, LiveSession
from kinemime.pipeline.live.setting_scopes import check_settings
from kinemime.pipeline.live.settings import LiveKeywords, LiveSettings

_LAST_FRAME_SECONDS = 0.05  # for the robot to be measured at the last frame's time
_WAIT_SECONDS = 0.05
_HELD_FRAME_SECONDS = 1 / 30


def run_live(
    source: Sources = 0,
    *,
    show: Callable[[LiveStatus], None] | None = None,
    on_event: OnEvent | None = None,
    operator: Operator | None = None,
    **settings: Unpack[LiveKeywords],
) -> LiveResult:
    """Imitate a camera (by its number), a stream, a video, a mocap file or a Motion, until it ends or Ctrl-C.

    Poses may also come from any iterable of `Pose`, from JSON lines on standard input ("-"), or from a suit at a
    vmc:// or natnet:// address.

    The `settings` are the fields of `LiveSettings`: `robot`, `driver`, `conditions`, `dry_run`, `countdown`, `tracker`,
    `hands`, `person`, `cameras`, `performer`, `stretch`, `library`, `lesson`, `mirror`, `camera_delay` (seconds),
    `tolerance_degrees`, `record`, `arm`, `learn`, `policy`, `respond`, `rules`, `take_turns`, `coach` and `emit`. One
    that would do nothing in this run is refused.

    `show` is called for each frame, once its Target is on its way, and `on_event` with each `LiveEvent`. Neither
    may wait. A real robot is armed through a status's `switches`, by the `operator`, or with `arm=True` when
    someone is first seen.
    """
    with deferred_interrupts() as interrupts:
        with interrupts.allowed():
            session = _checked_session(LiveSettings(**settings), source)
        if on_event:
            session.subscribe(on_event)
        control = session.backend.control
        assert control
        with session:
            try:
                with interrupts.allowed():
                    session.wait_ready()
                if operator:
                    operator.attend(control)
                _imitate(session, show, interrupts)
                # Letting go can move a robot, so whoever stopped it says when.
                while operator and operator.is_present and control.safety.mode == "stopped":
                    session.idle()
                    with interrupts.allowed():
                        time.sleep(_WAIT_SECONDS)
            except KeyboardInterrupt:
                control.quit()
            finally:
                interrupts.on_interrupt = control.halt_while_ending
        return session.result()


def run_loop(
    session: LiveSession, process: Callable[[Observation], None], cancellable: Callable[[], AbstractContextManager]
) -> None:
    """Call `process`, which pushes to the session, with each observation of the session's source.

    The loop waits only inside `cancellable()`, which ends the run by raising. So a frame is processed whole or not at
    all. A file waits at its first frame, repeating it, until a real robot has been armed and has reached that pose.
    It holds its last frame until the robot has finished its answer.
    """
    observations = _with_last_frame_held(session)
    while True:
        with cancellable():
            observation = next(observations, None)
        if observation is None:
            return
        process(observation)
        while observation.is_last_lead_in and session.backend.needs_lead_in:
            with cancellable():
                time.sleep(_WAIT_SECONDS)
            process(observation._replace(arrived=clock.now(), is_repeat=True))


def _with_last_frame_held(session: LiveSession) -> Iterator[Observation]:
    is_file = False
    for observation in session.source or ():
        is_file |= observation.is_lead_in
        yield observation
    # Any other source that ends has failed or was cut off, and must not seem to show its performer still.
    while is_file and session.answerer.is_busy:
        time.sleep(_HELD_FRAME_SECONDS)
        now = clock.now()
        pose = replace(observation.pose, time=observation.pose.time + now - observation.arrived)
        yield observation._replace(pose=pose, arrived=now, is_exact=True, is_held=True)


def _checked_session(settings: LiveSettings, source: Sources) -> LiveSession:
    if not (sources := source_list(source)):
        raise InputError("There is nothing to imitate. Give a camera's number, a file, a URL or a Motion.")
    check_settings(settings, has_pictures=not all(map(is_mocap, sources)))
    return LiveSession(replace(settings, arm=settings.arm or settings.dry_run), sources)


def _imitate(session: LiveSession, show: Callable[[LiveStatus], None] | None, interrupts: Interrupts) -> None:
    def process(observation: Observation) -> None:
        session.push(observation)
        if show:
            show(session.status())

    # What start-up made stays for the whole run. Walking it would stall a frame at each full collection.
    gc.freeze()
    try:
        run_loop(session, process, interrupts.allowed)
        time.sleep(_LAST_FRAME_SECONDS)
    finally:
        gc.unfreeze()
