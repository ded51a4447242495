import numpy as np

from kinemime.pipeline.demo.dance import macarena
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.robots.robot import Robot
from kinemime.pipeline.live.planned_backend import Plan


def planned(is_hurried):
    plan, motion, answers = Plan(Robot.load("adonis")), macarena().between(0, 6), []
    plan.imitator.is_hurried = is_hurried
    for pose in motion:
        plan.push(Observation(pose, pose.time))
        answers.append(plan.status())
    assert [status.pose.time for status in answers] == motion.time.tolist()
    return np.array([status.joint_pos for status in answers])


def test_a_crowded_core_answers_every_pose_with_nearly_the_same_joints():
    assert 0 < np.degrees(np.abs(planned(True) - planned(False)).mean()) < 1
