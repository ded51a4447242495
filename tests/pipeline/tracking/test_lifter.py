"""The lifter: behind the real body network, on projected landmarks, and its training."""

from dataclasses import replace

import numpy as np
import pytest

from kinemime.common.batch_geometry import degrees_between
from kinemime.motion.body import Motion
from kinemime.motion.channels import TRUNK
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.tracking.cleaning.bones import LONG_BONES
from kinemime.pipeline.tracking.cleaning.camera_view import ViewBuilder
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.lifter import Lifter
from kinemime.pipeline.tracking.cleaning.lifter_network import run_network
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.pipeline.video_source import read_frames
from tests.movements import standing, wandering, waving
from tests.pipeline.tracking.scenes import SIZE, frames_of
from tests.pipeline.tracking.test_cleaning import project


def live(frames):
    tracker = Tracker()
    return Motion.from_poses([tracker.track(frame).pose for frame in frames])


def view_of(motion, camera):
    landmarks = project(motion, camera)
    return ViewBuilder(True).observe([Landmarks(t, SIZE, each) for t, each in zip(motion.time, landmarks, strict=True)])


@pytest.mark.usefixtures("models")
@pytest.mark.parametrize("position", [(2.4, 2.4, 1.5), (0.0, 3.4, 1.5)])
@pytest.mark.parametrize(("stoop", "least", "most"), [(0, 0, 5), (25, 14, 30)])
def test_a_lasting_stoop_is_kept_and_none_is_made_up(position, stoop, least, most):
    time, values = standing(0.6, 10)
    values[:, TRUNK + 1] = np.radians(stoop)
    motion = live(frames_of(Camera(position, (0.0, 0.0, 1.0), 50), (mannequin_motion(time, values), "coral")))
    assert least <= degrees_between(motion.path("neck") - motion.path("pelvis"), np.array([0, 0, 1]))[-1] < most


@pytest.mark.usefixtures("models")
def test_a_real_walkers_arms_are_within_twelve_degrees_of_the_markers(data):
    motion = live(read_frames(data / "video/measured/walk.mp4"))
    assert np.nanmean(arm_error_degrees(load(data / "video/measured/walk.reference.csv"), motion)) < 12


@pytest.mark.parametrize("position", [(3.4, 0.0, 1.0), (2.0, 1.0, 1.6), (2.5, -4.0, 2.2)])
def test_the_hips_are_placed_where_they_are(position):
    truth = mannequin_motion(*waving(1))
    camera = Camera(position, (0.0, 0.0, 1.0), 60)
    lifted = Lifter(True).lift(view_of(truth, camera), None, camera.focal_pixels(SIZE) / SIZE[0])
    hips = (truth.path("pelvis") - position) @ camera.axes.T
    assert np.linalg.norm(lifted.hips - hips, axis=1).max() < 0.08 * hips[0, 2]


def test_landmarks_of_no_body_are_doubted_more():
    view = view_of(mannequin_motion(*waving(1)), Camera((3.4, 0.0, 1.0), (0.0, 0.0, 1.0), 50))
    scrambled = replace(view, landmarks=view.landmarks[:, np.random.default_rng(0).permutation(33)])
    sure, unsure = (Lifter(True).lift(each, None).doubt[:, :LONG_BONES].mean() for each in (view, scrambled))
    assert unsure > 2 * sure


@pytest.mark.parametrize("causal", [False, True])
def test_the_shipped_layers_compute_what_pytorch_trained(tmp_path, causal):
    torch = pytest.importorskip("torch", reason="needs the training extra")
    from kinemime.pipeline.lifter_training.network import LifterNetwork
    from kinemime.pipeline.lifter_training.training import write_ensemble

    torch.manual_seed(0)
    inputs = torch.randn(6, 69) + 0.5
    networks = [LifterNetwork(inputs, 32) for _ in range(2)]
    write_ensemble(networks, tmp_path / "a.npz")
    outputs = run_network(np.zeros(6), inputs.numpy(), Smoother(not causal), tmp_path / "a.npz")
    both = zip(*(network(inputs[None], causal) for network in networks), strict=True)
    _, log_doubt, log_distance = ((first + second)[0].detach().numpy() / 2 for first, second in both)
    np.testing.assert_allclose(outputs[:, 3::4], log_doubt, atol=3e-4)
    np.testing.assert_allclose(outputs[:, -1], log_distance, atol=3e-4)


@pytest.mark.usefixtures("models")
def test_a_short_training_gives_weights_that_lift(tmp_path):
    pytest.importorskip("torch", reason="needs the training extra")
    from kinemime.pipeline.lifter_training.training import train_lifter

    recordings = [mannequin_motion(*wandering(seed, seconds=2)) for seed in range(3)]
    assert train_lifter(recordings, tmp_path / "a.npz", frames=60, steps=50) < 45
    view = view_of(mannequin_motion(*standing(1)), Camera((3.4, 0.0, 1.0), (0.0, 0.0, 1.0), 50))
    spine = Lifter(True, weights=tmp_path / "a.npz").lift(view, None).directions[:, 0]
    assert degrees_between(spine, np.array([0, -1, 0])).max() < 25


def test_training_refuses_a_folder_without_motion(kinemime, tmp_path):
    refused = kinemime("models", "train-lifter", ".", "-o", "new.npz", cwd=tmp_path)
    assert refused.returncode == 2 and "motion files" in refused.stderr
