"""Cameras from a person, and a person's own measures."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemime import (
    Imitator,
    Performer,
    RangeMap,
    Rig,
    Robot,
    calibrate_camera,
    calibrate_performer,
    convert_file,
    load,
)
from kinemime.calibration.body_model import AVERAGE_BONES
from kinemime.calibration.performer.performer import MOVEMENTS
from kinemime.calibration.performer.ranges import movement_angles, robot_range, with_angles
from kinemime.common.batch_geometry import degrees_between
from kinemime.common.errors import InputError
from kinemime.motion.channels import REST, ROOT, TRUNK
from kinemime.motion.features import extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_directions_in_torso
from kinemime.pipeline.calibrate import cameras_from_person as by_person
from kinemime.pipeline.calibrate import performers
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.tracking.video import motion_from_landmarks
from tests.calibration.camera.studio import (
    FRONT,
    REAR,
    SIDE,
    WIDE,
    arm_error,
    camera_at,
    dancing,
    degrees_apart,
    findings,
)
from tests.movements import smooth_step, standing, wandering


@pytest.fixture
def film(tmp_path, monkeypatch):
    """Videos' names, whose tracking gives these findings."""

    def filmed(*views):
        for module in (by_person, performers):
            monkeypatch.setattr(module, "track_recordings", lambda *_: list(views))
        for view in views:
            (tmp_path / view.path).touch()
        return [tmp_path / view.path for view in views]

    Rig((replace(FRONT, rotation=np.eye(3), translation=np.zeros(3)),)).save(tmp_path / "lens.toml")
    return filmed


def trunk_pitch(motion):
    spine = motion.path("neck") - motion.path("pelvis")
    return np.degrees(np.arctan2(spine[:, 0], spine[:, 2]))


ABOVE = camera_at("above", 0, height=1 + 3.4 * np.tan(np.radians(15)))


@pytest.mark.parametrize("has_lens", [False, True])
def test_after_calibration_a_tilted_stance_is_upright_and_even_a_lasting_bow_shows(film, tmp_path, has_lens):
    stance = findings(mannequin_motion(*standing(2)), ABOVE)
    rig = calibrate_camera(*film(stance), *[tmp_path / "lens.toml"] * has_lens).rig
    assert np.abs(trunk_pitch(motion_from_landmarks([stance], rig, None))).max() < 3
    time, values = standing(2)
    values[:, TRUNK + 1] = np.radians(25)
    bow = findings(mannequin_motion(time, values), ABOVE)
    assert trunk_pitch(motion_from_landmarks([bow], rig, None)).min() > 19


def test_standing_in_two_places_gives_the_floor_and_with_it_anyones_size(film, tmp_path):
    time, values = standing(4)
    values[:, ROOT] = 2 * smooth_step(time, 1.5, 2.5) - 1.2
    result = calibrate_camera(
        *film(findings(mannequin_motion(time, values), ABOVE)), tmp_path / "lens.toml", height=1.75
    )
    (camera,) = result.rig.cameras
    assert camera.tilt_degrees == pytest.approx((15, 0), abs=2) and camera.position[2] == pytest.approx(1.91, abs=0.12)
    child = replace(motion := mannequin_motion(*standing(1)), positions=0.7 * motion.positions)
    shoulder = motion_from_landmarks([findings(child, ABOVE)], result.rig, None).path("left_shoulder")[:, 2].mean()
    assert shoulder == pytest.approx(child.path("left_shoulder")[0, 2], rel=0.1)


def test_someone_who_never_stands_straight_gives_no_floor(film):
    time, values = standing(2)
    values[:, TRUNK + 1] = np.radians(70)
    with pytest.raises(InputError, match="Nobody stands straight"):
        calibrate_camera(*film(findings(mannequin_motion(time, values), ABOVE)))


def test_cameras_are_placed_from_the_person_alone(film, tmp_path):
    truth, rear = dancing(seconds=5), replace(REAR, lens=WIDE)
    views = (
        findings(truth, FRONT),
        findings(truth, SIDE, frames=slice(17, None)),
        findings(truth, rear, flipped=slice(None)),
    )
    result = calibrate_camera(*film(*views), tmp_path / "lens.toml", height=1.75)
    first = result.rig.cameras[0]
    for found, true in zip(result.rig.cameras, (FRONT, SIDE, rear), strict=True):
        assert degrees_apart(found.rotation @ first.rotation.T, true.rotation @ FRONT.rotation.T) < 2
        assert found.position[2] == pytest.approx(true.position[2], abs=0.2)
    assert float(result.notes[0].split()[2]) == pytest.approx(17 / 30, abs=0.015)
    assert arm_error(truth, motion_from_landmarks(views, result.rig, None)) < 4


@pytest.mark.parametrize(("second", "cause"), [(dancing(9, 2), "No pose|open by"), (None, "open by")])
def test_another_person_or_a_still_one_places_no_camera(film, second, cause):
    first = dancing(0, 2) if second else mannequin_motion(*standing(2))
    with pytest.raises(InputError, match=cause):
        calibrate_camera(*film(findings(first, FRONT), findings(second or first, SIDE)))


def small_range(seconds=8):
    """Stooped by 10°, they raise the right arm sideways by 40° and bend the left elbow by 50°."""
    time, values = standing(seconds)
    angles, swing = movement_angles(values), np.sin(np.pi * np.clip(time - 2, 0, 6) / 3) ** 2
    angles[:, MOVEMENTS.index("trunk_pitch")] = np.radians(10)
    angles[:, MOVEMENTS.index("right_arm_out")] += np.radians(40) * swing
    angles[:, MOVEMENTS.index("left_elbow")] += np.radians(50) * swing
    return mannequin_motion(time, with_angles(values, angles))


def from_hanging(motion):
    return degrees_between(arm_directions_in_torso(motion)[:, 2], np.array([0, 0, -1.0]))


def test_bones_neutral_and_range_are_measured_through_a_glitch(tmp_path):
    motion = replace(motion := small_range(), positions=0.9 * motion.positions)
    motion.positions[20, motion.joints.index("right_elbow")] += 0.4
    calibrate_performer(motion).performer.save(tmp_path / "me.toml")
    performer = Performer.load(tmp_path / "me.toml")
    assert performer.bones == pytest.approx({bone: 0.9 * metres for bone, metres in AVERAGE_BONES.items()}, abs=1e-3)
    arm = performer.degrees["right_arm_out"]
    assert arm.most == pytest.approx(from_hanging(small_range()).max(), abs=1) and arm.most - arm.neutral > 38
    assert performer.degrees["trunk_pitch"].neutral == pytest.approx(10, abs=0.1)


def test_one_camera_measures_long_arms_and_tracking_then_has_them(film):
    truth = dancing(seconds=6)
    for side in ("left", "right"):
        longer = 0.25 * (truth.path(f"{side}_elbow") - truth.path(f"{side}_shoulder"))
        for joint in ("elbow", "wrist", "hand", "index", "pinky"):
            truth.positions[:, truth.joints.index(f"{side}_{joint}")] += longer
    view = findings(truth, FRONT, depth_error=0.03)
    performer = calibrate_performer(*film(view), cameras=Rig((FRONT,)), height=1.75).performer
    assert performer.bones["upper_arm"] == pytest.approx(0.375, abs=0.025)
    motion = motion_from_landmarks([view], None, performer)
    lengths = np.linalg.norm(motion.path("left_elbow") - motion.path("left_shoulder"), axis=1)
    assert lengths == pytest.approx(performer.bones["upper_arm"])
    assert arm_error(truth, motion) < arm_error(truth, motion_from_landmarks([view], None, None))


@pytest.mark.parametrize(
    ("motion", "cause"), [(small_range(2), "ten seconds"), (mannequin_motion(*standing(9)), "hardly moves")]
)
def test_too_little_movement_is_refused(motion, cause):
    with pytest.raises(InputError, match=cause):
        calibrate_performer(motion)


def test_stretching_takes_the_robot_through_its_range_offline_and_live(tmp_path):
    motion = small_range()
    performer = calibrate_performer(motion).performer
    performer.save(tmp_path / "me.toml"), write_pose_table(motion, tmp_path / "a.pose.csv")
    for stretch, (least, most) in ((False, (45, 55)), (True, (150, 180))):
        convert_file(
            tmp_path / "a.pose.csv", tmp_path / "a.joints.csv", performer=tmp_path / "me.toml", stretch=stretch
        )
        robot = load(tmp_path / "a.joints.csv")
        assert least < from_hanging(robot).max() < most and from_hanging(robot)[0] < 15
        assert np.abs(trunk_pitch(robot)).max() < 3
    imitator = Imitator(ranges=RangeMap(performer, Robot.load("adonis")))
    values = np.array([imitator.push(pose).values[0] for pose in motion.between(1.5, 4)])
    assert from_hanging(mannequin_motion(np.arange(len(values)), values)).max() > 150
    with pytest.raises(InputError, match="Add `performer=`"):
        convert_file(tmp_path / "a.pose.csv", tmp_path / "b.joints.csv", stretch=True)


def test_a_narrow_robot_is_stretched_to_its_own_range(data):
    reach = dict(
        zip(
            MOVEMENTS,
            np.degrees(robot_range(Robot.load(data / "robots/unitree_g1/g1_29dof_rev_1_0.urdf"))),
            strict=True,
        )
    )
    assert np.ptp(reach["head_yaw"]) < 5 and reach["left_arm_forward"][1] > 120


@given(st.integers(0, 999))
def test_angles_go_there_and_back_and_leave_the_unseen_unseen(seed):
    values = extract_features(mannequin_motion(*wandering(seed, seconds=0.2, size=0.5)), contacts=False).values
    np.testing.assert_allclose(with_angles(values, movement_angles(values)), values, atol=1e-6)
    assert np.isnan(RangeMap(Performer(bones=AVERAGE_BONES))(np.full((1, len(REST)), np.nan))).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[bones]\nthigh = 43", "thigh"),
        ("[bones]\ntail = 0.3", "not one of"),
        ("version = 2", "version"),
        ("[cam_01]", "bones"),
    ],
)
def test_a_bad_performer_file_is_named(tmp_path, text, cause):
    (tmp_path / "me.toml").write_text(text)
    with pytest.raises(InputError, match=f"me.toml: .*{cause}"):
        Performer.load(tmp_path / "me.toml")
