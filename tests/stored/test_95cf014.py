"""The files in 95cf014/ were written by that release, from the tests' made-up movements. Never write them anew."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from kinemime import (
    Library,
    Performer,
    Person,
    RangeMap,
    Rig,
    Robot,
    Score,
    convert_file,
    load,
    perform,
    recognize,
    stiffen,
    teach,
    transcribe,
)
from kinemime.calibration.stiffness.stiffness_file import Stiffness
from kinemime.motion.channels import PARTS, SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_directions_in_torso, arm_error_degrees
from kinemime.pipeline.performance import score_target
from kinemime.pipeline.tracking.video import motion_from_landmarks
from kinemime.primitives.learned.performing import score_of
from kinemime.robots.conditions import Conditions
from kinemime.robots.practice.cerebellum import movement_key
from kinemime.robots.practice.memory import Memory
from tests.calibration.camera.studio import FRONT, SIDE, WIDE, arm_error, dancing, findings, pixels_of
from tests.gestures import gesture
from tests.movements import waving
from tests.pipeline.calibrate.test_from_person import from_hanging, small_range
from tests.places import REPOSITORY

STORED = Path(__file__).parent / "95cf014"


@pytest.fixture
def stored(tmp_path):
    """A copy, since using some of them changes them."""
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


def shown(name, seed):
    features = gesture(name, seed)
    return mannequin_motion(features.time, features.values)


def angles(table):
    return np.loadtxt(table, delimiter=",", skiprows=1)[:, 8:]


@pytest.mark.parametrize("name", ["innate", "learned"])
def test_a_score_plays_as_it_did(stored, name):
    motion = perform(Score.load(stored / f"{name}.score.json"), fps=5)
    np.testing.assert_allclose(motion.joint_pos, angles(stored / f"{name}.joints.csv"), atol=0.02)


def test_a_score_holds_the_movement_that_it_was_made_from(stored):
    target, arm = score_target(Score.load(stored / "innate.score.json")), SLICES["right_arm"]
    np.testing.assert_allclose(target.values[:, arm], waving(3)[1][:, arm], atol=0.02)


def test_a_score_keeps_its_learned_primitive_when_saved_again(stored):
    score = Score.load(stored / "learned.score.json")
    score.save(stored / "again.score.json")
    again = Score.load(stored / "again.score.json")
    assert list(again.primitives) == ["salute"] and "salute" in [cue.primitive for cue in again.cues]
    np.testing.assert_array_equal(score_target(again).values, score_target(score).values)


@pytest.mark.parametrize("name", ["point", "salute", "wave"])
def test_a_library_recognizes_and_performs(stored, name):
    library = Library.load(stored / "gestures.kmlib")
    assert sorted(library.names) == ["point", "salute", "wave"] and len(library[name].examples) == 3
    assert recognize(shown(name, 11), library).label == name
    target = score_target(score_of(library[name]))
    assert recognize(mannequin_motion(target.time, target.values), library).label == name


def test_a_library_learns_more_and_keeps_what_it_knew(stored):
    Library.update(stored / "gestures.kmlib", lambda library: teach(library, "sweep", gesture("sweep", 1)))
    library = Library.load(stored / "gestures.kmlib")
    assert [recognize(shown(name, 12), library).label for name in ("sweep", "salute")] == ["sweep", "salute"]


@pytest.mark.parametrize(("profile", "joints"), [("adonis.toml", 20), ("hobby.toml", 10)])
def test_a_profile_s_robot_imitates(stored, profile, joints):
    convert_file(stored / "take.pose.csv", stored / "out.joints.csv", robot=str(stored / profile))
    robot = load(stored / "out.joints.csv", body=stored / profile)
    assert angles(stored / "out.joints.csv").shape[1] == joints
    assert np.nanmedian(arm_error_degrees(load(stored / "take.pose.csv"), robot)) < 5


def test_a_servo_calibration_is_the_robot_that_it_was_made_on(stored):
    servos = Robot.load(stored / "servos.toml").profile.servos
    assert servos.baud == 1_000_000 and len(servos.joints) == 10
    elbow = servos.joints["left_elbow"]
    assert (elbow.id, elbow.sign, elbow.offset) == (14, -1, 3066)


def test_a_lens_projects_as_the_true_one_does(stored):
    (camera,) = Rig.load(stored / "camera.toml").cameras
    points = np.random.default_rng(0).uniform((-0.4, -0.3, 1), (0.4, 0.3, 2), (50, 3))
    np.testing.assert_allclose(camera.project(points), pixels_of(type(camera)("true", WIDE), points), atol=1)


def test_a_rig_triangulates_another_dance(stored):
    rig, truth = Rig.load(stored / "rig.toml"), dancing(seed=5)
    views = [findings(truth, camera) for camera in (FRONT, SIDE)]
    assert rig.has_floor and [camera.name for camera in rig.cameras] == ["front", "side"]
    assert arm_error(truth, motion_from_landmarks(views, rig, None)) < 0.6 * arm_error(
        truth, motion_from_landmarks(views[:1], None, None)
    )


def test_a_performer_s_range_is_stretched(stored):
    performer = Performer.load(stored / "performer.toml")
    assert performer.bones["upper_arm"] == 0.3 and performer.degrees["right_arm_out"].most == 49.7
    target = score_target(transcribe(small_range(), ranges=RangeMap(performer, Robot.load("adonis"))))
    assert (
        from_hanging(small_range()).max() < 55
        and from_hanging(mannequin_motion(target.time, target.values)).max() > 150
    )


def test_a_stiffness_stiffens_a_score_where_the_arm_was_stiffer(stored):
    assert [arm.side for arm in Stiffness.load(stored / "stiffness.toml").arms] == ["left"]
    score = stiffen(transcribe(small_range()), stored / "stiffness.toml")
    stiffness = score_target(score).stiffness[:, PARTS.index("left_arm")]
    assert 20 * stiffness[[75, 225]] == pytest.approx([15.3, 31.4], rel=0.1)  # N·m/rad, as the arm was made


def test_a_person_s_balance_keeps_a_robot_standing(stored):
    person = Person.load(stored / "balance.toml")
    assert (person.damping, person.delay, person.undetermined) == (0.45078, 0.15262, ("gravity_gain",))
    assert person.intervals["delay"] == (0.14399, 0.16124)
    swaying = Conditions(tilt_degrees=1, balance=person.balance())
    motion = perform(Score(2, 30, ()), "adonis-biped", simulate=True, conditions=swaying)
    assert motion.fell_at is None and np.ptp(motion.root_pos[:, 0]) > 0.002


def test_what_was_practised_is_known_again_and_helps(stored):
    robot, score = Robot.load(stored / "adonis.toml"), Score.load(stored / "practised.score.json")
    memory = Memory.load(stored / "adonis.practice.npz", robot)
    assert list(memory.routines) == [movement_key(score_target(score))]
    assert memory.pairs["load"].max(axis=1) == pytest.approx([2, 2], abs=0.1)
    planned, loaded = perform(score, robot).joint_pos, Conditions(payload=2)
    practised, unpractised = (
        np.abs(perform(score, robot, simulate=True, conditions=loaded, memory=known).joint_pos - planned).mean()
        for known in (memory, None)
    )
    assert practised < unpractised / 2


def test_a_recording_s_three_files_show_the_same_raised_arm(stored):
    seen, robot = load(stored / "take.pose.csv"), load(stored / "take.joints.csv")
    score = Score.load(stored / "take.score.json")
    assert len(seen) == 25 and len(robot) == 73 and seen.time[0] == robot.time[0] == score.start == 10
    target = score_target(score)
    for body in (seen, robot, mannequin_motion(target.time, target.values)):
        _, left_forearm, _, right_forearm = arm_directions_in_torso(body)[-1]
        assert left_forearm[2] < -0.9 and right_forearm[2] > 0.9


def test_a_robot_s_motion_reads_alike_from_both_formats(stored):
    table, arrays = load(stored / "innate.joints.csv"), load(stored / "innate.npz")
    np.testing.assert_allclose(arrays.positions, table.positions, atol=1e-4)
    assert np.ptp(table.path("right_wrist"), axis=0).max() > 0.1


def test_a_flight_record_holds_what_the_manual_says():
    manual = (REPOSITORY / "docs" / "hardware.md").read_text("utf-8")
    with np.load(STORED / "fault.flight.npz") as record:
        assert [name for name in record if f"`{name}`" not in manual] == []
        assert (record["format"], record["version"], record["reason"]) == ("kinemime-flight", 1, "Its battery is flat.")
        assert tuple(record["commanded"]) == tuple(record["measured"]) == Robot.load("adonis").joint_names
        assert np.ptp(record["position"], axis=0).max() > 0.5
        np.testing.assert_allclose(record["measured_position"], record["position"], atol=0.1)
