"""Opens the live session that a stream's settings describe."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from typing import NamedTuple

from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import FrameTracker
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.primitives.learned.library import Library
from kinemime.robots.robot import Robot
from kinemime.service.logs import log
from kinemime.service.streams.stream_settings import StreamSettings

# The store's files never change, so a path stands for its content.
load_library = lru_cache(8)(Library.load)
load_robot = lru_cache(8)(Robot.load)


class OpenSession(NamedTuple):
    session: LiveSession
    robot: Robot
    tracker: FrameTracker | None  # if the client sends pictures


def open_session(
    settings: StreamSettings, stack: ExitStack, on_control_started: Callable[[StopSwitch], object]
) -> OpenSession:
    """Closing the `stack` ends the session. This is slow, and so is for a thread."""
    robot = load_robot(settings.robot)
    backend = None if settings.request.control else PlannedBackend(robot)
    session = LiveSession(_live_settings(settings, robot), settings.sources, backend)
    tracking = session.tracking
    tracker = FrameTracker(tracking) if settings.request.source == "frames" else None
    # What the worker has not loaded yet may have to compile, which on its loop would stall its other streams.
    if tracker and (tracking.hands or tracking.cameras or tracking.performer):
        tracker.warm_up()
    control = session.backend.control
    if control and control.hardware:
        stack.callback(_log_leaving, control)
    stack.enter_context(session)
    if control:
        on_control_started(control.stop_switch)
    session.wait_ready()
    return OpenSession(session, robot, tracker)


def _live_settings(settings: StreamSettings, robot: Robot) -> LiveSettings:
    request = settings.request
    server = settings.server_settings
    return LiveSettings(
        robot,
        server.driver,
        dry_run=server.dry_run,
        hands=request.hands,
        person=request.person,
        cameras=settings.cameras,
        performer=settings.performer,
        stretch=request.stretch,
        library=load_library(settings.library) if settings.library else None,
        mirror=request.mirror,
        camera_delay=request.camera_delay_ms / 1000,
        tolerance_degrees=request.tolerance_degrees,
        learn=settings.robot == server.robot,  # what is learned goes beside the robot, and stored files never change
    )


def _log_leaving(control: ControlProcess) -> None:
    log("robot left", notes=control.notes, faults=control.faults)
