"""Against MediaPipe's own runtime. These run in an environment with the `mediapipe` extra: `pytest tests/stock`."""

import itertools
import json

import numpy as np
import pytest

from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import METRES, SHOULDER, WRIST
from tests.pipeline.tracking.scenes import FRONT, SIZE, frames_of, need_models, raising_right_hand

pytest.importorskip("mediapipe", reason="needs the mediapipe extra, in an environment of its own")


def test_our_networks_place_the_arms_where_mediapipes_runtime_does():
    need_models()
    ours, stock = LandmarkBackend("onnx", 1, hands=False), LandmarkBackend("mediapipe", 1, hands=False)
    frames = itertools.islice(frames_of(FRONT, (raising_right_hand(), "navy")), 20)
    gaps = np.array([ours.find(frame).landmarks - stock.find(frame).landmarks for frame in frames])
    arms = gaps[:, SHOULDER[0] : WRIST[1] + 1]
    assert np.linalg.norm(arms[..., :2], axis=2).mean() < 2.5
    assert np.linalg.norm(arms[..., METRES : METRES + 3], axis=2).mean() < 0.035


@pytest.mark.parametrize("tracker", ["mediapipe", "onnx"])
def test_both_trackers_run_beside_the_extra(kinemime, tmp_path, tracker):
    need_models()
    truth = raising_right_hand()
    render_performer(truth, tmp_path / "a.mp4", size=SIZE, camera=FRONT)
    done = kinemime("track", tmp_path / "a.mp4", "-o", tmp_path / "a.pose.csv", "--tracker", tracker, "--json")
    assert json.loads(done.stdout)["tracked"] == len(truth)
    assert arm_error_degrees(truth, load(tmp_path / "a.pose.csv")).mean() < 18
