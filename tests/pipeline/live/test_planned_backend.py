import numpy as np

from kinemime.pipeline.demo.dance import macarena
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.robots.robot import Robot


def planned(is_overloaded):
    session = LiveSession(LiveSettings(), backend=PlannedBackend(Robot.load("adonis")))
    session.imitator.is_overloaded = is_overloaded
    motion = macarena().between(0, 6)
    statuses = []
    for pose in motion:
        session.push(Observation(pose, pose.time))
        statuses.append(session.status())
    assert [status.pose.time for status in statuses] == motion.time.tolist()
    return np.array([status.joint_pos for status in statuses])


def test_a_busy_core_answers_every_pose_with_nearly_the_same_joints():
    assert 0 < np.degrees(np.abs(planned(True) - planned(False)).mean()) < 1
