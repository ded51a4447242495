"""The real networks, on drawn performers and on recordings."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from kinemime.motion.body import Motion
from kinemime.motion.channels import HEADING, SLICES
from kinemime.motion.contacts import foot_contacts
from kinemime.motion.features import extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.rendering.video_files import write_mp4
from kinemime.pipeline.tracking.cleaning.camera_motion import CameraMotionDetector
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.pipeline.tracking.video import track_video
from kinemime.pipeline.video_source import read_frames
from tests.movements import jumping, standing, waving
from tests.pipeline.tracking.scenes import FRONT, LAPTOP, SIZE, frames_of, raising_right_hand, shifted, walking_a_circle

pytestmark = pytest.mark.usefixtures("models")


def live(frames, **options):
    tracker = Tracker(**options)
    return Motion.from_poses([tracker.track(frame).pose for frame in frames])


def test_the_same_hand_rises_live_and_from_a_file(tmp_path):
    truth = raising_right_hand()
    render_performer(truth, tmp_path / "a.mp4", size=SIZE, camera=FRONT)
    for motion in (live(read_frames(tmp_path / "a.mp4")), track_video(tmp_path / "a.mp4")):
        assert motion.path("right_wrist")[-1, 2] > 1.45 > 1.1 > motion.path("left_wrist")[-1, 2]
        assert motion.path("right_wrist")[-1, 1] < -0.2
        assert arm_error_degrees(truth, motion).mean() < 18


@pytest.mark.parametrize("distance", [-0.8, 0.7])
def test_someone_who_crosses_behind_or_in_front_does_not_take_over(distance):
    performer = mannequin_motion(*waving(3, fps=20))
    passer = shifted(mannequin_motion(*standing(3, fps=20)), [(distance, t - 1.7, 0) for t in performer.time])
    people = [(passer, "teal"), (performer, "coral")][:: 1 if distance < 0 else -1]
    tracker = Tracker()
    results = [tracker.track(frame) for frame in frames_of(FRONT, *people)]
    across = np.array([result.image_points[tracker.joints.index("neck"), 0] for result in results])
    assert np.nanmax(np.abs(across - 0.5)) < 0.06
    assert np.isfinite(across[-10:]).all() and np.isfinite(across).mean() > 0.6


def test_from_the_chest_up_the_arm_is_followed_and_the_legs_are_unseen(tmp_path):
    truth = raising_right_hand()
    render_performer(truth, tmp_path / "a.mp4", size=(848, 480), camera=LAPTOP, look="navy")
    motion = track_video(tmp_path / "a.mp4")
    assert arm_error_degrees(truth, motion)[-5:, 2:].mean() < 20
    for joint in ("left_hip", "right_knee", "left_ankle", "left_wrist"):
        assert np.isnan(motion.path(joint)).all()
    assert any("legs are unseen" in note for note in motion.notes)


def test_a_walk_round_a_circle_travels_on_planted_feet(tmp_path):
    truth = walking_a_circle()
    render_performer(truth, tmp_path / "a.mp4", size=SIZE, camera=Camera((4.6, 0.0, 1.4), (0.0, 0.0, 0.9), 45))
    motion = track_video(tmp_path / "a.mp4")
    ours, true = (np.linalg.norm(np.diff(m.path("pelvis")[::5, :2], axis=0), axis=1).sum() for m in (motion, truth))
    assert ours == pytest.approx(true, rel=0.15)
    headings = [extract_features(m).values[:, HEADING] for m in (motion, truth)]
    assert np.degrees(np.abs(np.subtract(*headings))).mean() < 10
    planted = foot_contacts(motion, 0.85)[:, 0] > 0
    slide = np.linalg.norm(np.diff(motion.path("left_ankle"), axis=0), axis=1)[planted[1:] & planted[:-1]]
    assert planted.mean() > 0.3 and np.median(slide) < 1e-6


def test_with_a_moving_camera_it_says_so_and_stays_on_the_spot(tmp_path):
    frames = frames_of(lambda t: replace(FRONT, look_at=(0.0, 0.5 * t, 1.0)), (raising_right_hand(), "coral"))
    write_mp4(tmp_path / "a.mp4", (frame.image_bgr[..., ::-1].copy() for frame in frames), SIZE, 20)
    motion = track_video(tmp_path / "a.mp4")
    assert any("camera moves" in note for note in motion.notes)
    assert np.abs(motion.path("pelvis")[:, :2]).max() == 0


def test_an_empty_room_is_nobody():
    motion = raising_right_hand()
    empty = replace(motion, positions=motion.positions + np.array([0, 30, 0]))
    assert not live(frames_of(FRONT, (empty, "coral"))).confidence.any()


def test_bottles_and_hands_are_nobody(data):
    assert not live(itertools.islice(read_frames(data / "video/no_person.mp4"), 640, 880)).confidence.any()


def test_someone_with_their_back_turned_is_found_quickly_and_the_empty_room_is_not(data):
    seen = live(itertools.islice(read_frames(data / "video/people_come_and_go.mp4"), 40, 100)).confidence.any(axis=1)
    assert not seen[:18].any() and seen[28] and seen[28:].mean() > 0.9


def test_arms_on_a_real_take_that_the_network_flips(data):
    motion = track_video(data / "video/balancing/cam02.mp4")
    assert np.nanmean(arm_error_degrees(load(data / "video/balancing/reference.csv"), motion)) < 16
    assert not motion.notes


def test_open_and_curled_fingers_are_told_apart(data):
    motion = live(itertools.islice(read_frames(data / "video/seated_gestures.mp4"), 17), hands=True)
    curls = np.degrees(extract_features(motion).values[:, SLICES["left_fingers"]][:, 1:5].mean(axis=1))
    assert curls[3] > 80 and curls[15] < 45


def test_a_real_room_shows_a_pan_and_not_a_passer_by(data):
    fixed, panned = CameraMotionDetector(), CameraMotionDetector()
    for frame in itertools.islice(read_frames(data / "video/people_come_and_go.mp4"), 50, 110):
        fixed.update(frame, None)
        left = round(10 * (frame.time - 5))
        panned.update(replace(frame, image_bgr=frame.image_bgr[:, left : left + 640]), None)
    assert panned.moved and not fixed.moved


def test_live_a_walk_round_a_circle_travels_and_never_seems_a_jump():
    truth = walking_a_circle(fps=15)
    motion = live(frames_of(Camera((4.6, 0.0, 1.4), (0.0, 0.0, 0.9), 45), (truth, "coral")))
    seen = motion.confidence.any(axis=1)
    ours, true = (np.linalg.norm(np.diff(m.path("pelvis")[seen][::7, :2], axis=0), axis=1) for m in (motion, truth))
    assert ours.sum() == pytest.approx(true.sum(), rel=0.2)
    assert np.nanmax(np.fmin(motion.path("left_ankle"), motion.path("right_ankle"))[:, 2]) < 0.2


def test_live_a_jump_leaves_the_floor_and_comes_down_where_it_left():
    motion = live(frames_of(Camera((3.5, 2.0, 1.2), (0.0, 0.0, 1.1), 45), (mannequin_motion(*jumping(0.3)), "teal")))
    ankle = motion.path("left_ankle")
    assert np.nanmax(ankle[:, 2]) - ankle[-1, 2] == pytest.approx(0.3, abs=0.1)
    assert np.linalg.norm(ankle[-1] - ankle[15]) < 0.2


def test_live_a_camera_that_pans_moves_nobody_far():
    tracker = Tracker()
    frames = frames_of(lambda t: replace(FRONT, look_at=(0.0, 0.5 * t, 1.0)), (raising_right_hand(2), "coral"))
    motion = Motion.from_poses([tracker.track(frame).pose for frame in frames])
    assert np.nanmax(np.abs(motion.path("pelvis")[:, :2])) < 0.35 and "camera moved" in tracker.notes[0]


def test_live_someone_who_sits_down_again_and_again_does_not_drift(data):
    motion = live(itertools.islice(read_frames(data / "video/measured/sit_to_stand.mp4"), 0, None, 2))
    feet = (motion.path("left_ankle") + motion.path("right_ankle"))[:, :2] / 2
    assert np.linalg.norm(np.nanmedian(feet[:15], axis=0) - np.nanmedian(feet[-15:], axis=0)) < 0.08


@pytest.mark.parametrize("order", [1, -1])
def test_a_jump_off_a_height_or_onto_it_keeps_that_height(tmp_path, order):
    time, values = jumping(0.05, drop=0.4, fps=20)
    camera = Camera((3.0, 2.5, 1.3), (0.0, 0.0, 1.1), 45)
    render_performer(mannequin_motion(time, values[::order]), tmp_path / "a.mp4", size=SIZE, camera=camera)
    heights = track_video(tmp_path / "a.mp4").path("left_ankle")[::order, 2]
    assert np.nanmedian(heights[:10]) - np.nanmedian(heights[-10:]) == pytest.approx(0.4, abs=0.1)
    assert np.nanmedian(heights[-10:]) == pytest.approx(0.075, abs=0.02)
