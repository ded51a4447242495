import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest

from kinemime import Imitator, Pose
from kinemime.pipeline.live.performer_monitor import SOMEONE_ELSE, TOO_NEAR, PerformerMonitor, without_collapsed_body
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.video_source import Frame, read_frames
from kinemime.robots.safety.status import ENGAGED
from tests.movements import performed, waving
from tests.robots.safety.rig import Rig

WAVE = performed(*waving(30, 0.3))


class Watched:
    """Frames go through the Imitator and the check of who is there, to a mock robot that is armed at the first."""

    def __init__(self, records):
        self.rig, self.monitor, self.imitator = Rig(records, period=1 / 60), PerformerMonitor(), Imitator()
        self.rig.interlock.arm(0.0, 1.0)

    def show(self, seconds, frame):
        rig = self.rig
        for _ in range(round(seconds * 30)):
            if seen := frame(WAVE.pose(round(rig.now * 30))):
                seen = without_collapsed_body(seen._replace(pose=replace(seen.pose, time=rig.now), arrived=rig.now))
                target = self.imitator.push(seen.pose)
                if reason := self.monitor.add(seen, rig.interlock.mode in ENGAGED):
                    rig.interlock.disarm(reason)
                else:
                    rig.target, rig.interlock.seen_at = target, self.monitor.seen_at
            rig.run(1 / 30, seen=False)
        return rig.interlock


def plain(pose):
    return Observation(pose, 0.0)


def filmed(pose, metres=3.0, performer=0, aside=0.0):
    """Through a pinhole camera."""
    points = 0.5 + (pose.positions[:, 1:] - (aside, 1.0)) * (0.75, -1) / (metres - pose.positions[:, :1])
    return Observation(pose, 0.0, image_points=points, performer=performer)


LOSSES = {
    "frozen": lambda pose: plain(WAVE.pose(59)),
    "frozen picture": lambda pose: plain(pose)._replace(image_bgr=np.full((8, 8, 3), 90, np.uint8)),
    "zeros": lambda pose: plain(replace(pose, positions=np.zeros_like(pose.positions))),
    "nobody": lambda pose: plain(Pose.nobody(0.0, pose.joints)),
    "none": lambda pose: None,
}


def test_frozen_frames_then_zeros_then_none_each_hold_the_robot_and_it_resumes_without_a_jump(tmp_path):
    watched = Watched(tmp_path)
    watched.show(2, plain)
    for name, lost in LOSSES.items():
        assert watched.show(0.6, lost).mode == "holding" and watched.rig.is_held, name
        held = watched.rig.sent[-1]
        assert np.array_equal(watched.show(0.9, lost) and watched.rig.sent[-1], held), name
        assert watched.show(0.8, plain).follows and not watched.rig.is_held, name
    assert watched.rig.is_smooth and watched.rig.speeds.max() <= 2
    assert watched.show(2.2, LOSSES["frozen"]).mode == watched.show(1, plain).mode == "disarmed"


@pytest.mark.parametrize(
    ("first", "then", "reason"),
    [
        (filmed, lambda pose: filmed(pose, performer=1), SOMEONE_ELSE),
        (filmed, lambda pose: filmed(pose, aside=1.0), SOMEONE_ELSE),
        (plain, lambda pose: plain(replace(pose, positions=pose.positions * 0.8)), SOMEONE_ELSE),
        (filmed, lambda pose: filmed(pose, metres=3 - (pose.time - 2)), TOO_NEAR),
        (filmed, lambda pose: filmed(pose, metres=3 - 0.3 * (pose.time - 2), aside=pose.time - 2), ""),
    ],
)
def test_only_the_performer_is_followed_and_only_at_their_distance(tmp_path, first, then, reason):
    watched = Watched(tmp_path)
    assert watched.show(2, first).follows
    assert watched.show(1.2, then).reason == reason and watched.show(0.1, first if reason else then).follows != bool(
        reason
    )


def test_real_people_who_come_and_go(data):
    from kinemime.pipeline.tracking.tracker import Tracker

    frames = list(itertools.islice(read_frames(data / "video/people_come_and_go.mp4"), 390, 520))

    def reasons(frames):
        tracker, monitor, found = Tracker(), PerformerMonitor(), []
        for index, frame in enumerate(frames):
            sighting = tracker.track(Frame(index / 10, frame.image_bgr, 0.0))
            seen = Observation(sighting.pose, index / 10, frame.image_bgr, sighting.image_points, sighting.performer)
            found.append(monitor.add(seen, is_engaged=index > 5))
        return set(found)

    # One stands and leaves, and the next comes.
    assert reasons(frames[:30]) == {""} and SOMEONE_ELSE in reasons(frames[37:])
    zooms = (cv2.getRotationMatrix2D((450, 130), 0, 1 + max(step - 8, 0) / 30) for step in range(30))
    assert TOO_NEAR in reasons(
        replace(frame, image_bgr=cv2.warpAffine(frame.image_bgr, zoom, frame.size))
        for frame, zoom in zip(frames, zooms, strict=False)
    )
