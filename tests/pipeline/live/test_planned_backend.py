import weakref

import numpy as np
import pytest

from kinemime.motion.channels import FOOT_CONTACTS, HEADING, ROOT
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.demo.dance import macarena
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.robot import Robot
from tests.movements import jumping, walking


def planned(backlog):
    session = LiveSession(LiveSettings(), backend=PlannedBackend(Robot.load("adonis")))
    session.set_backlog(backlog)
    motion = macarena().between(0, 6)
    statuses = []
    for pose in motion:
        session.push(Observation(pose, pose.time))
        statuses.append(session.status())
    assert [status.pose.time for status in statuses] == motion.time.tolist()
    return np.array([status.joint_pos for status in statuses])


def test_a_busy_core_answers_every_pose_with_nearly_the_same_joints():
    unhurried = planned(0)
    busy, crowded = (np.degrees(np.abs(planned(backlog) - unhurried).mean()) for backlog in (2, 25))
    assert 0 < busy < 1 and busy < crowded < 1.5


def test_an_ended_session_is_freed_at_once_although_its_subscriber_holds_it():
    session = LiveSession(LiveSettings(library="starter"), backend=PlannedBackend(Robot.load("adonis")))
    session.subscribe(lambda event, held=session: None)
    with session:
        for pose in macarena().between(0, 1):
            session.push(Observation(pose, pose.time))
    parts = [weakref.ref(part) for part in (session, session.imitator, session.backend)]
    del session
    assert [part() for part in parts] == [None] * 3


def planned_roots(motion, **settings):
    session = LiveSession(LiveSettings(**settings), backend=PlannedBackend(Robot.load("adonis-biped")))
    roots = []
    for pose in motion:
        session.push(Observation(pose, pose.time))
        roots.append([*session.status().root_pos, *session.status().root_wxyz])
    return np.array(roots)


@pytest.mark.parametrize("side", [1, -1])
def test_the_planned_robot_walks_and_turns_where_the_performer_does(side):
    roots = planned_roots(mannequin_motion(*walking(5, speed=0.5, turn=0.3)), mirror=side < 0)
    radius = 0.86 * 0.5 / 0.3
    assert roots[-1, :2] == pytest.approx(radius * np.array([np.sin(1.5), side * (1 - np.cos(1.5))]), abs=0.08)
    assert 2 * np.arctan2(roots[-1, 6], roots[-1, 3]) == pytest.approx(side * 1.5, abs=0.05)
    assert np.abs(np.diff(roots[:, 2])).max() < 0.015


def test_the_planned_robot_jumps_and_lands():
    heights = planned_roots(mannequin_motion(*jumping(0.3)))[:, 2]
    assert heights.max() - heights[15] == pytest.approx(0.3, abs=0.05)
    assert heights[-1] == pytest.approx(heights[15], abs=0.02)


def test_a_real_robot_is_given_no_place_and_no_contacts():
    settings = LiveSettings(driver=DriverChoice("feetech", "nowhere"))
    imitator = LiveSession(settings, backend=PlannedBackend(Robot.load("adonis"))).imitator
    for pose in mannequin_motion(*walking(1)):
        target = imitator.push(pose)
        assert not target.presence[:, ROOT:HEADING].any() and not target.presence[:, FOOT_CONTACTS:].any()
