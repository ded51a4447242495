"""How many streams a core keeps up with: the stated limits, or fewer on a slow machine."""

import io
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from kinemime.common.errors import KinemimeError
from kinemime.motion.channels import REST
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.formats.text.numbers import write_numbers
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.pipeline.tracking.networks.body_network import BodyNetwork
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.primitives.learned.library import STARTER
from kinemime.service.limits import LIMITS, Capacity
from kinemime.service.logs import LOG
from kinemime.service.streams.session_setup import load_library, load_robot

_FPS = 30
_BATCH = 8
_FRAME_OVERHEAD = 1.5  # a whole frame's work, as a multiple of the body network's
_POSE_OVERHEAD = 4.0  # likewise, of a hurried imitation's: the sockets and messages cost more than it does


def measure_capacity(robot: str | Path) -> Capacity:
    """Also loads every kernel and network, so that no stream that opens later holds the others up for one."""
    session = LiveSession(LiveSettings(library=load_library(STARTER)), backend=PlannedBackend(load_robot(robot)))
    session.imitator.warm_up()
    seconds = np.arange(4 * _BATCH) / _FPS
    write_numbers(io.BytesIO(), [seconds])  # as a recording does
    session.set_backlog(LIMITS.pose_streams_per_core)
    poses = iter(mannequin_motion(seconds, REST + 0.3 * np.sin(4 * seconds[:, None])))

    def push_batch() -> None:
        for _ in range(_BATCH):
            session.push(Observation(next(poses), 0.0))

    pose = _POSE_OVERHEAD * _least_seconds(push_batch) / _BATCH
    try:
        Tracker().warm_up()
        network = BodyNetwork(1)
        image = np.zeros((256, 256, 3), np.uint8)
        frame = _FRAME_OVERHEAD * _least_seconds(lambda: network.estimate(image, Region(128.0, 128.0, 256.0, 0.0)))
    except (KinemimeError, OSError) as error:  # poses and mocap still work, and each video stream tries again
        LOG.warning("no tracker", extra={"fields": {"error": str(error)}})
        frame = 0.0
    return Capacity(
        _streams_per_core(frame, LIMITS.video_streams_per_core), _streams_per_core(pose, LIMITS.pose_streams_per_core)
    )


def _least_seconds(work: Callable[[], object]) -> float:
    """The least of four runs' processor time, so that other programs' load does not count."""
    spent = []
    for _ in range(4):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return min(spent)


def _streams_per_core(seconds: float, most: int) -> int:
    return most if most * seconds * _FPS <= 1 else max(int(1 / (seconds * _FPS)), 1)
