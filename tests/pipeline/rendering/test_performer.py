from dataclasses import replace

import cv2
import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.body import Motion
from kinemime.motion.channels import ARM, REST
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.animated_mesh import animate_performer
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.rendering.person_mesh import LOOKS
from kinemime.pipeline.rendering.person_skeleton import Skeleton

SIZE = (480, 360)


@pytest.fixture
def raising():
    """The right arm rises sideways."""
    values = np.tile(REST, (10, 1))
    values[:, ARM[1] + 1] = np.linspace(-1, 1, 10)
    return mannequin_motion(np.arange(10) / 25, values)


def read(path):
    video = cv2.VideoCapture(str(path))
    return video.get(cv2.CAP_PROP_FPS), [video.read()[1][..., ::-1] for _ in range(int(video.get(7)))]


def is_like(pixel, colour):
    return np.abs(pixel / pixel.sum() - np.divide(colour, sum(colour))).max() < 0.035


@pytest.mark.parametrize(("look", "shot"), [("coral", Shot()), ("teal", Shot(azimuth_degrees=-30))])
def test_each_frame_has_the_body_where_the_motion_has_it(raising, tmp_path, look, shot):
    camera = render_performer(raising, tmp_path / "take.mp4", size=SIZE, camera=shot, look=look)
    fps, pictures = read(tmp_path / "take.mp4")
    assert (fps, len(pictures)) == (25, 10)
    for joint, colour in (("right_elbow", "skin"), ("chest", "shirt"), ("left_knee", "trousers")):
        for picture, (column, row) in zip(pictures, camera.project(raising.path(joint), SIZE).astype(int), strict=True):
            assert is_like(picture[row, column].astype(float), getattr(LOOKS[look], colour))


def test_chest_up_leaves_the_hips_out(raising, tmp_path):
    camera = render_performer(raising, tmp_path / "take.mp4", size=SIZE, camera=Shot("chest_up"))
    head, chest, hip = (camera.project(raising.path(joint), SIZE)[0, 1] for joint in ("head", "chest", "left_hip"))
    assert 0 < head < chest < SIZE[1] < hip


def test_one_arm_alone_gets_a_whole_body(raising):
    arm = Motion.of(raising.time, {name: raising.path(name) for name in ("right_shoulder", "right_elbow")})
    skeleton = Skeleton.of(arm, arm.time)
    drawn = skeleton.points["right_elbow"] - skeleton.points["right_shoulder"]
    np.testing.assert_allclose(drawn, arm.path("right_elbow") - arm.path("right_shoulder"), atol=1e-9)
    assert np.isfinite(skeleton.poses(slice(None))).all()


def test_frames_with_nobody_are_empty(raising):
    confidence = raising.confidence.copy()
    confidence[3:6] = 0
    poses = animate_performer(replace(raising, confidence=confidence), raising.time).each_pose()
    assert [frame for frame, pose in enumerate(poses) if pose is None] == [3, 4, 5]


def test_an_unknown_look_lists_the_choices_and_leaves_no_file(raising, tmp_path):
    with pytest.raises(InputError, match="coral"):
        render_performer(raising, tmp_path / "take.mp4", look="plaid")
    assert not list(tmp_path.iterdir())


def test_the_performer_is_drawn_in_a_last_frame_that_rounding_puts_late(raising):
    assert Skeleton.of(raising, raising.time * 1.0001).seen.all()
    assert not Skeleton.of(raising, raising.time + 0.1).seen[-1]
