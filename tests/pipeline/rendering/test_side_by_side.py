from dataclasses import replace

import av
import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.channels import REST, ROOT
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.rendering.animated_mesh import animate_performer, camera_paths
from kinemime.pipeline.rendering.lanes import primitive_colour
from kinemime.pipeline.rendering.mesh import box, ellipsoid
from kinemime.pipeline.rendering.mesh_decimation import decimated
from kinemime.pipeline.rendering.person_mesh import LOOKS
from kinemime.pipeline.rendering.side_by_side import write_side_by_side
from kinemime.pipeline.rendering.video_files import write_mp4
from kinemime.primitives.cue import Cue
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot


def standing(robot, time):
    rest, position, wxyz = (np.tile(row, (len(time), 1)) for row in (robot.rest, *robot.rest_root))
    return RobotMotion(time, robot.joint_names, rest, 0 * rest, position, wxyz)


def read(path):
    with av.open(str(path)) as film:
        frames = list(film.decode(video=0))
        return [frame.time for frame in frames], [frame.to_ndarray(format="rgb24").astype(int) for frame in frames]


def count(picture, colour, within=25):
    return (np.abs(picture - colour).max(axis=2) < within).sum()


@pytest.mark.parametrize(("name", "fps", "frames"), [("take.mp4", 30, 13), ("take.GIF", 12.5, 6)])
def test_performer_robot_and_captions_follow_one_clock(tmp_path, name, fps, frames):
    robot, time = Robot.load("adonis"), 5 + np.arange(49) / 120
    motion = standing(robot, time)
    motion.joint_pos[24:, list(robot.anatomy.arms[0].root_joints)] += 0.8
    cues = (Cue(5, 5.2, "arms", "posture"), Cue(5.2, 5.4, "arms", "oscillation", {"frequency": 2}))
    performer = mannequin_motion(time, np.tile(REST, (49, 1)))
    write_side_by_side(tmp_path / name, performer, robot, motion, score=Score(0.4, 120, cues, 5))

    times, pictures = read(tmp_path / name)
    assert times == pytest.approx(np.arange(frames) / fps)
    first, last = pictures[0], pictures[-1]
    height, width, _ = first.shape
    assert (
        count(first[:, : width // 2], LOOKS["coral"].shirt) > 500 > count(first[:, width // 2 :], LOOKS["coral"].shirt)
    )
    moved = np.nonzero(np.abs(last - first)[: height * 3 // 4].sum(axis=2) > 120)[1]
    assert len(moved) > 300 and np.percentile(moved, 2) > 0.7 * width
    captions = [picture[height * 4 // 5 :, : width // 4] for picture in (first, last)]
    assert [count(part, primitive_colour("oscillation"), 40) > 20 for part in captions] == [False, True]


def test_a_video_at_another_rate_is_shown_on_time(tmp_path):
    write_mp4(tmp_path / "source.mp4", (np.full((90, 160, 3), 20 * n, np.uint8) for n in range(12)), (160, 90), 20)
    robot = Robot.load("adonis")
    write_side_by_side(
        tmp_path / "take.mp4", None, robot, standing(robot, np.arange(1, 6) / 10), video=tmp_path / "source.mp4"
    )
    assert [picture[360, 300, 1] for picture in read(tmp_path / "take.mp4")[1]] == pytest.approx(
        [40, 80, 120, 160, 200], abs=5
    )


def test_another_robots_motion_is_refused_and_leaves_no_file(tmp_path):
    robot = Robot.load("adonis")
    motion = replace(standing(robot, np.zeros(1)), joint_names=("other", *robot.joint_names[1:]))
    with pytest.raises(InputError, match="other"):
        write_side_by_side(tmp_path / "take.mp4", None, robot, motion)
    assert not list(tmp_path.iterdir())


def test_the_camera_keeps_a_running_jumping_body_in_the_picture():
    time = np.arange(150) / 30
    values = np.tile(REST, (150, 1))
    values[:, ROOT], values[:, ROOT + 1], values[:, ROOT + 2] = 4 * time, np.sin(time), 1 + np.sin(time) ** 8
    body = animate_performer(mannequin_motion(time, values), time)
    (path,) = camera_paths([body], time, 1.0)
    places = np.array([path.camera(frame).project(body.outline[frame], (100, 100)) for frame in range(150)])
    assert places.min() > 0 and places.max() < 100


def test_simplifying_keeps_a_balls_shape_and_a_boxs_corners():
    ball = ellipsoid(1, sides=200)
    light = decimated(ball.vertices[ball.triangles].astype(float), 0.15)
    assert len(light.triangles) < len(ball.triangles) / 10
    np.testing.assert_allclose(np.linalg.norm(light.vertices, axis=1), 1, atol=0.01)
    assert np.median((light.normals * light.vertices).sum(axis=1)) > 0.99
    cube = box((1, 1, 1))
    np.testing.assert_allclose(
        np.abs(decimated(cube.vertices[cube.triangles].astype(float), 0.15).normals).max(axis=1), 1
    )
