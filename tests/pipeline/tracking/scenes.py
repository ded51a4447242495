"""Drawn performers whose true movement is known."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion import mannequin as figure
from kinemime.motion.channels import HEADING, REST, ROOT, SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.animated_mesh import animate_performer
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.renderer import Renderer
from kinemime.pipeline.tracking.networks.model_files import MODELS, converted_model
from kinemime.pipeline.video_source import Frame
from tests.movements import RAISED, smooth_step, standing

SIZE = (640, 480)
FRONT = Camera((3.4, 0.0, 1.0), (0.0, 0.0, 1.0), 50)
LAPTOP = Camera((1.1, 0.0, 1.5), (0.0, 0.0, 1.5), 45)


class AtOnce:
    """In place of a thread, since a replay does not wait for one."""

    def __init__(self, _):
        pass

    def submit(self, work, *arguments):
        future = Future()
        future.set_result(work(*arguments))
        return future


def need_models():
    try:
        for model in MODELS:
            converted_model(model)
    except InputError as error:
        pytest.skip(f"needs the tracking models: {error}")


def raising_right_hand(seconds=1.5, fps=20):
    time, values = standing(seconds, fps)
    arm = SLICES["right_arm"]
    values[:, arm] += np.outer(smooth_step(time, 0.2, 0.9), RAISED - REST[arm])
    return mannequin_motion(time, values)


def shifted(motion, offsets):
    return replace(motion, positions=motion.positions + np.reshape(offsets, (-1, 1, 3)))


def walking_a_circle(radius=1.2, fps=20, step=0.62, step_seconds=0.58):
    """One full turn to the left, on feet that stay put for six tenths of each stride."""
    time, values = standing(2 * np.pi * radius / step * step_seconds, fps)
    strides = time / (2 * step_seconds)

    def place(strides, outwards=0.0):
        return (radius + outwards) * -1j * np.exp(2j * strides * step / radius)

    leg = figure.THIGH + figure.SHIN
    values[:, ROOT], values[:, ROOT + 1] = place(strides).real / leg, place(strides).imag / leg
    values[:, ROOT + 2] = 0.94 + 0.035 * np.cos(4 * np.pi * (strides - 0.3))
    values[:, HEADING] = 2 * strides * step / radius
    for side, sign in (("left", -1), ("right", 1)):
        values[:, SLICES[f"{side}_arm"].start] = sign * 0.4 * np.cos(2 * np.pi * strides)
    motion = mannequin_motion(time, values)
    for side, phase, outwards in (("left", 0.0, -0.09), ("right", 0.5, 0.09)):
        whole, part = np.divmod(strides + phase, 1)
        swing = smooth_step(part, 0.6, 1.0)
        at = whole - phase + 0.3 + swing
        flat, ahead = place(at, outwards), np.exp(2j * at * step / radius)
        ankle = np.column_stack([flat.real, flat.imag, figure.ANKLE_HEIGHT + 0.12 * np.sin(np.pi * swing)])
        forward, hip = np.column_stack([ahead.real, ahead.imag, 0 * at]), motion.path(f"{side}_hip")
        bend = np.sqrt((leg**2 - np.square(hip - ankle).sum(axis=1, keepdims=True)).clip(0)) / 2
        points = {
            "ankle": ankle,
            "knee": (hip + ankle) / 2 + bend * forward,
            "foot": ankle + 0.14 * forward - (0, 0, 0.055),
            "heel": ankle - 0.05 * forward - (0, 0, 0.055),
        }
        for name, path in points.items():
            motion.positions[:, motion.joints.index(f"{side}_{name}")] = path
    return motion


def frames_of(camera, *people):
    """Each person is a motion and a look, the farthest first. `camera` may be a function of time."""
    time = people[0][0].time
    bodies = [animate_performer(motion, time, look) for motion, look in people]
    renderers = [Renderer(body.mesh, SIZE, body.stature, body.backdrop) for body in bodies]
    for seconds, *poses in zip(time, *(body.each_pose() for body in bodies), strict=True):
        view = camera(seconds) if callable(camera) else camera
        image = renderers[0].draw(poses[0], view)
        for renderer, pose in zip(renderers[1:], poses[1:], strict=True):
            layer = renderer.draw(pose, view)
            image = np.where((layer != renderer.draw(None, view)).any(axis=2, keepdims=True), layer, image)
        yield Frame(float(seconds), np.ascontiguousarray(image[..., ::-1]), 0.0)
