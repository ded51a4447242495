"""Live travel from exact bodies and their exact images, so that any error is its own."""

import numpy as np

from kinemime.motion.channels import ROOT
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.tracking.cleaning.cleaner import Body
from kinemime.pipeline.tracking.cleaning.live_travel import LiveTravel
from kinemime.pipeline.tracking.cleaning.priors import Priors
from tests.movements import standing, walking

SIZE = (640, 480)


def places(motion, camera, is_hidden=lambda time: False):
    travel = LiveTravel()
    found = []
    for pose in motion:
        body = Body(
            time=np.array([pose.time]),
            positions=(pose.positions - pose.positions[0] * (1, 1, 0))[None],
            confidence=pose.confidence[None] * (not is_hidden(pose.time)),
            image_points=camera.project(pose.positions, SIZE)[None] / SIZE,
            hips_in_camera=np.zeros((1, 3)),
            levelling_wxyz=np.array([[1.0, 0, 0, 0]]),
            finger_shapes=None,
            size=np.ones(1),
        )
        found.append(travel.follow_image(body, SIZE, Priors()).positions[0, 0, :2])
    return np.array(found)


def test_sway_between_glimpses_of_the_feet_does_not_add_up():
    time, values = standing(20)
    values[:, ROOT + 1] = 0.15 * np.sin(np.pi * time)
    camera = Camera((3.5, 0.0, 1.0), (0.0, 0.0, 1.0), 53)
    # It is seen only while it goes left.
    assert np.abs(places(mannequin_motion(time, values), camera, lambda time: np.cos(np.pi * time) < 0)).max() < 0.2


def test_a_walk_towards_a_long_lens_is_measured_by_its_strides():
    motion = mannequin_motion(*walking(6, speed=1.25))  # with strides of 1.3 m, which is typical
    went = places(motion, Camera((10.0, 0.0, 1.0), (0.0, 0.0, 1.0), 38))[-1, 0]
    assert 0.8 < went / motion.path("pelvis")[-1, 0] < 1.2  # the default lens would make it 0.69
