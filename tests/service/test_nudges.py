"""The live page's buttons, against a robot that stands free in a real live run."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from kinemime.motion.channels import REST
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.live.loop import run_live
from kinemime.robots.robot import Robot
from kinemime.service.live_view import LiveView


def test_the_page_pushes_a_running_robot_and_tilts_its_floor(page, tmp_path):
    times, robot, statuses, done = np.arange(0, 400, 0.1), Robot.load("adonis-biped"), [], Event()
    write_pose_table(mannequin_motion(times, np.tile(REST, (len(times), 1))), source := tmp_path / "still.pose.csv")

    def show(status):
        if done.is_set():
            raise KeyboardInterrupt
        view.show(status)
        statuses.extend([status] * (status.root_pos is not None))

    def first(condition):
        deadline, since = time.monotonic() + 200, len(statuses)
        while not (found := [status for status in statuses[since:] if condition(status)]):
            assert time.monotonic() < deadline and not running.done()
            time.sleep(0.05)
        return found[0]

    with LiveView(robot) as view, ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_live, source, robot="adonis-biped", show=show, learn=False)
        try:
            page.goto(view.url)
            left = first(lambda status: status.pose.time > 1).root_pos[1]
            page.get_by_role("button", name="Push sideways").click(timeout=60_000)
            page.get_by_role("button", name="Tilt the floor").click()
            tilted = first(lambda status: abs(status.floor_pitch) > 0.05)
        finally:
            done.set()
        running.result()
    assert max(status.root_pos[1] for status in statuses) > left + 0.008 and tilted.root_pos[2] > 0.85
    poses = robot.link_poses(tilted.joint_pos, tilted.root_pos, tilted.root_wxyz)
    foot, torso = (abs(poses[robot.link_index(link), 0, 2]) for link in ("left_foot", "torso"))
    assert foot > 0.045 and torso < 0.015
