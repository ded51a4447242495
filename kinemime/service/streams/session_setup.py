"""Puts together what a stream needs: a source or a tracker, and a robot that is planned or under control."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from kinemime.common import clock
from kinemime.motion.channels import REST
from kinemime.pipeline.calibrations import load_calibrations, range_map
from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.pipeline.live.pose_sources import LiveSource, Observation, live_source
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.pipeline.video_source import Frame
from kinemime.robots.robot import Robot
from kinemime.service.logs import log
from kinemime.service.streams.frame_decoding import picture_from
from kinemime.pipeline.live.planned_backend import Plan, load_library, load_robot
from kinemime.service.streams.stream_settings import StreamSettings


@dataclass
class Assembly:
    robot: Robot
    session: LiveSession
    source: LiveSource | None
    tracker: Tracker | None
    last_time: float = 0.0

    def track(self, content: bytes, seconds: float, arrived: float, spent: dict[str, float]) -> Observation:
        """A client's frame. What each stage took goes into `spent`."""
        assert self.tracker
        began = clock.now()
        image = picture_from(content)
        decoded = clock.now()
        if foreseen := self.session.imitator.foresee_stance(min(max(seconds - self.last_time, 0.01), 0.2)):
            self.tracker.expect(foreseen)
        self.last_time = seconds
        sighting = self.tracker.track(Frame(seconds, image, arrived))
        spent |= {"decode": decoded - began, "track": clock.now() - decoded}
        return Observation(sighting.pose, arrived, False, image, sighting.image_points, sighting.performer)


def assemble(opening: StreamSettings, stack: ExitStack, hand_over: Callable[[StopSwitch], object]) -> Assembly:
    """Closing the `stack` ends what this started, the robot first. `hand_over` is called as control starts."""
    asked = opening.asked
    robot = load_robot(opening.robot)
    rig, person = load_calibrations(opening.cameras, opening.performer)
    ranges = range_map(person, asked.stretch, robot)
    source = None
    tracker = None
    if opening.sources:
        source = stack.enter_context(live_source(opening.sources, "onnx", asked.hands, rig, person))
    elif asked.source == "frames":
        tracker = Tracker(hands=asked.hands, cameras=rig, performer=person)
    # What the rehearsal did not load may have to compile, which on the worker's loop would stall its other streams.
    if tracker and (asked.hands or rig or person):
        tracker.warm_up()
    if ranges:
        ranges(REST[None])
    library = opening.library and load_library(opening.library)
    delay = asked.camera_delay_ms / 1000
    manner: dict[str, Any] = {"library": library, "mirror": asked.mirror, "tolerance_degrees": asked.tolerance_degrees}
    manner |= {"ranges": ranges, "camera_delay": delay}
    if not asked.control:
        return Assembly(robot, Plan(robot, **manner), source, tracker)
    driver = opening.equipment.driver
    dry_run = opening.equipment.dry_run
    is_own = opening.robot == opening.equipment.robot  # what is learned goes beside it, and stored files never change
    session = LiveSession(opening.robot, driver, dry_run=dry_run, learn=is_own, **manner)
    stack.callback(_log_leaving, session)
    stack.enter_context(session)
    assert session.control
    hand_over(session.control.stop_switch)
    session.wait_ready()
    return Assembly(robot, session, source, tracker)


def _log_leaving(session: LiveSession) -> None:
    if session.control and session.control.hardware:
        log("robot left", notes=session.control.notes, faults=session.control.faults)
