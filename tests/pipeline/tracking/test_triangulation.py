"""Several views, on landmarks made by projecting a known body."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinemime.calibration.camera.rig import Rig
from kinemime.common.errors import InputError
from kinemime.motion.body import Motion
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.multi_view import rig_monitor, rig_offline, rig_tracker
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.video import motion_from_landmarks
from kinemime.pipeline.video_source import Frame
from tests.calibration.camera.studio import FRONT, REAR, SIDE, arm_error, camera_at, dancing, findings
from tests.pipeline.tracking.scenes import AtOnce

TRUTH = dancing()
GOOD = 4.0  # degrees


def triangulate(views, cameras=(FRONT, SIDE)):
    return motion_from_landmarks(views, Rig(tuple(cameras)), None)


def test_two_views_halve_the_error_and_give_metres_in_the_rigs_world():
    child = replace(TRUTH, positions=0.7 * TRUTH.positions + np.array([0.3, -0.2, 0]))
    views = [findings(child, camera, depth_error=0.08) for camera in (FRONT, SIDE)]
    motion = triangulate(views)
    assert arm_error(child, motion) < 0.5 * min(
        arm_error(child, motion_from_landmarks([view], None, None)) for view in views
    )
    for joint in ("left_wrist", "right_knee", "right_shoulder"):
        assert np.linalg.norm(motion.path(joint) - child.path(joint), axis=1).mean() < 0.03
    assert not motion.notes


@pytest.mark.parametrize(
    ("rotation", "origin", "scale"),
    [
        (FRONT.rotation, FRONT.position, 1000),  # Anipose: millimetres from the first camera
        (Rotation.from_euler("x", -90, degrees=True).as_matrix(), np.zeros(3), 100),
        (np.diag([1.0, -1, -1]), np.zeros(3), 1),  # a board on the floor, with z into it
        (FRONT.rotation, FRONT.position, 17),  # in squares
    ],
)
def test_any_unit_and_any_up_give_an_upright_body_on_the_floor(rotation, origin, scale):
    cameras = [camera.moved(rotation, origin, scale) for camera in (FRONT, SIDE)]
    motion = triangulate([findings(TRUTH, camera) for camera in (FRONT, SIDE)], cameras)
    assert arm_error(TRUTH, motion) < GOOD and motion.notes
    for joint in ("left_ankle", "right_hip", "left_shoulder"):
        assert motion.path(joint)[:, 2].mean() == pytest.approx(TRUTH.path(joint)[:, 2].mean(), abs=0.06)


@settings(max_examples=8)
@given(st.integers(0, 3), st.integers(0, 3), st.booleans())
def test_turned_videos_in_any_order_find_their_cameras(first, second, exchanged):
    cameras = [
        c.for_image_size((480, 640) if n % 2 else (640, 480))[n // 2] for c, n in ((FRONT, first), (SIDE, second))
    ]
    views = [findings(TRUTH, camera, name=name) for camera, name in zip((FRONT, SIDE), "ab", strict=True)]
    assert arm_error(TRUTH, triangulate(views, cameras[:: -1 if exchanged else 1])) < GOOD


def test_a_long_take_in_pieces_has_no_seams(monkeypatch):
    views = [findings(TRUTH, camera) for camera in (FRONT, SIDE)]
    whole = triangulate(views)
    monkeypatch.setattr(rig_offline, "_CHUNK", 50), monkeypatch.setattr(rig_offline, "_OVERLAP", 30)
    np.testing.assert_allclose(triangulate(views).positions, whole.positions, atol=0.02)


def test_two_of_three_cameras_need_no_names():
    views = [findings(TRUTH, REAR, name="a.mp4"), findings(TRUTH, SIDE, name="b.mp4")]
    motion = triangulate(views, (FRONT, SIDE, REAR))
    assert arm_error(TRUTH, motion) < GOOD and "a.mp4 fits the camera rear" in motion.notes[0]


@pytest.mark.parametrize(("first", "second"), [(slice(None), slice(23, None, 2)), (slice(31, None, 2), slice(None))])
def test_views_that_start_at_other_times_and_rates(first, second):
    motion = triangulate([findings(TRUTH, FRONT, frames=first), findings(TRUTH, SIDE, frames=second)])
    start = TRUTH.time[first][0]
    assert arm_error(TRUTH.between(1.1, 4), replace(motion, time=motion.time + start)) < GOOD + 1
    assert float(motion.notes[0].split()[2]) == pytest.approx(abs(start - TRUTH.time[second][0]), abs=0.015)


@pytest.mark.parametrize("flipped", [slice(40, 90), slice(None)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_rear_view_that_takes_the_back_for_the_front(flipped, order):
    views = [findings(TRUTH, SIDE), findings(TRUTH, REAR, flipped=flipped)]
    assert arm_error(TRUTH, triangulate(views[::order], (SIDE, REAR))) < GOOD + 1


def test_a_joint_that_one_view_misplaces_follows_the_others():
    views = [findings(TRUTH, camera) for camera in (FRONT, SIDE, REAR)]
    for _, found in views[0].frames[30:70]:
        found.landmarks[marks.WRIST[0], :2] += 45
        found.landmarks[marks.WRIST[0], marks.SHARPNESS] = 0.5
    wrist = triangulate(views, (FRONT, SIDE, REAR)).path("left_wrist")
    assert np.linalg.norm(wrist - TRUTH.path("left_wrist"), axis=1)[30:70].mean() < 0.04


@pytest.mark.parametrize("lost", [0, 1])
def test_it_carries_on_when_a_view_ends_early_or_has_nobody(lost):
    views = [findings(TRUTH, camera) for camera in (FRONT, SIDE)]
    alone = arm_error(TRUTH, motion_from_landmarks([views[1 - lost]], None, None))
    views[lost].frames = views[lost].frames[:60]
    motion = triangulate(views)
    assert len(motion) == len(TRUTH) and np.isfinite(motion.positions).all() and "Only one" in motion.notes[-1]
    assert arm_error(TRUTH.between(0, 1.9), motion) < GOOD and arm_error(TRUTH, motion) < alone
    assert np.linalg.norm(np.diff(motion.path("pelvis"), axis=0), axis=1).max() < 0.1
    views[lost].frames = [(time, None) for time, _ in views[lost].frames]
    motion = triangulate(views)
    assert arm_error(TRUTH, motion) < alone + 1 and "Nobody was found" in motion.notes[0]


def test_a_view_of_someone_else_is_left_out_or_refused():
    views = [findings(TRUTH, FRONT), findings(dancing(5), SIDE), findings(TRUTH, REAR)]
    motion = triangulate(views, (FRONT, SIDE, REAR))
    assert arm_error(TRUTH, motion) < 2 * GOOD and "side.mp4 does not fit" in motion.notes[0]
    with pytest.raises(InputError, match="do not fit"):
        triangulate(views[:2])


# Carried round the performer, so that the rays still meet; lowered too; and knocked on its tripod.
CARRIED = camera_at("side", 80, 2.0)
KNOCK = Rotation.from_euler("x", 8, degrees=True).as_matrix()
KNOCKED = replace(SIDE, rotation=KNOCK @ SIDE.rotation, translation=KNOCK @ SIDE.translation)


@pytest.mark.parametrize("moved", [CARRIED, camera_at("side", 100, 0.6), KNOCKED])
@pytest.mark.parametrize("order", [1, -1])
def test_a_camera_that_has_been_moved_is_placed_anew(moved, order):
    motion = triangulate([findings(TRUTH, FRONT), findings(TRUTH, moved)][::order])
    assert arm_error(TRUTH, motion) < GOOD and "placed anew" in motion.notes[0]
    for joint in ("left_ankle", "right_hip", "left_shoulder"):
        assert motion.path(joint)[:, 2].mean() == pytest.approx(TRUTH.path(joint)[:, 2].mean(), abs=0.06)


@pytest.mark.parametrize(
    ("rig", "cause"),
    [
        (None, "Add `cameras=`"),
        (Rig((FRONT,)), "has 1"),
        (Rig((FRONT, replace(FRONT, name="side"))), "not their places"),
        (Rig(tuple(replace(c, lens=replace(c.lens, size=(1280, 720))) for c in (FRONT, SIDE))), "another shape"),
    ],
)
def test_a_rig_that_cannot_serve_is_refused(rig, cause):
    with pytest.raises(InputError, match=cause):
        motion_from_landmarks([findings(TRUTH, camera) for camera in (FRONT, SIDE)], rig, None)


class Replay:
    """A backend whose frames hold what is found in them."""

    joints = MANNEQUIN_JOINTS
    networks = None

    def __init__(self, *_):
        pass

    def find(self, frame):
        return replace(frame.image_bgr, time=frame.time)


def live(monkeypatch, cameras, late=0, lost=(0, 0, 0), truth=TRUTH):
    monkeypatch.setattr(rig_tracker, "LandmarkBackend", Replay)
    monkeypatch.setattr(rig_monitor, "ThreadPoolExecutor", AtOnce)
    tracker = rig_tracker.RigTracker(Rig(tuple(cameras)), ["0", "1"])
    views, results = [findings(truth, camera).frames for camera in (FRONT, SIDE)], []
    for row, time in enumerate(truth.time):
        frames = [Frame(time, views[0][row][1], 0), Frame(time, views[1][max(row - late, 0)][1], 0)]
        frames[lost[0]] = None if lost[1] <= row < lost[2] else frames[lost[0]]
        results.append(tracker.track(frames))
    assert {result.performer for result in results} == {0}
    return Motion.from_poses([result.pose for result in results]), tracker


def test_live_finds_the_unit_the_vertical_and_a_cameras_delay(monkeypatch):
    cameras = [camera.moved(FRONT.rotation, FRONT.position, 1000) for camera in (FRONT, SIDE)]
    motion, tracker = live(monkeypatch, cameras, late=3)
    assert arm_error(TRUTH.between(2, 4), replace(motion, time=motion.time - 0.1)) < GOOD + 2 and not tracker.notes
    assert (motion.path("neck") - motion.path("pelvis"))[30:, 2].min() > 0.53


def test_live_two_views_give_a_childs_travel_in_metres(monkeypatch):
    path = np.outer((TRUTH.time - 1).clip(0, 2), (0.3, -0.4, 0))
    child = replace(TRUTH, positions=0.7 * TRUTH.positions + path[:, None])
    went, true = (
        m.path("pelvis")[-1] - m.path("pelvis")[25] for m in (live(monkeypatch, (FRONT, SIDE), truth=child)[0], child)
    )
    assert np.linalg.norm(went) == pytest.approx(np.linalg.norm(true), rel=0.05) and abs(went[2] - true[2]) < 0.03


@pytest.mark.parametrize("view", [0, 1])
def test_live_carries_on_through_a_lost_view_and_takes_it_back(monkeypatch, view):
    motion, tracker = live(monkeypatch, (FRONT, SIDE), lost=(view, 40, 75))
    assert np.isfinite(motion.positions).all() and arm_error(TRUTH.between(3, 4), motion) < GOOD + 2
    assert "Only one camera" in tracker.notes[0]


@pytest.mark.parametrize(("moved", "row"), [(CARRIED, 0), (KNOCKED, 0), (KNOCKED, 40)])
def test_live_places_a_camera_that_was_moved_before_or_during_the_run(monkeypatch, moved, row):
    monkeypatch.setattr(rig_tracker, "LandmarkBackend", Replay)
    monkeypatch.setattr(rig_monitor, "ThreadPoolExecutor", AtOnce)
    truth = dancing(seconds=7)
    tracker = rig_tracker.RigTracker(Rig((FRONT, SIDE)), ["0", "1"])
    views = findings(truth, FRONT).frames, findings(truth, SIDE).frames[:row] + findings(truth, moved).frames[row:]
    poses = [tracker.track([Frame(time, found, 0) for time, found in pair]).pose for pair in zip(*views, strict=True)]
    assert arm_error(truth.between(5.5, 7), Motion.from_poses(poses)) < GOOD + 2 and "placed anew" in tracker.notes[0]
