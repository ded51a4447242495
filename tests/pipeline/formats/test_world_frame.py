from functools import partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinemime.common.errors import InputError
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests.pipeline.formats.recordings import FPS, Recording, save_bvh, smpl_angles, write_trc

TIME = np.arange(200) / FPS
CAMERA = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])  # to x right, y down and z away
Y_UP = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])


def person(hips, ankles, lean=0.0):
    """Joints from the paths of the hips and of both ankles, with flat feet, facing x."""
    trunk = np.stack(np.broadcast_arrays(np.sin(lean), 0.0, np.cos(lean)), axis=-1)
    joints = {"head": hips + 0.7 * trunk}
    for side, sign, ankle in zip(("left", "right"), (1, -1), ankles, strict=True):
        across = np.array([0, 0.09 * sign, 0])
        hip, ankle, shoulder = hips + across, ankle + across + 0 * hips, hips + 0.5 * trunk + 2 * across
        half = np.linalg.norm(hip - ankle, axis=1, keepdims=True) / 2
        knee = (hip + ankle) / 2 + np.cross((0, 1, 0), hip - ankle) / (2 * half) * np.sqrt(0.425**2 - half**2)
        limbs = {"shoulder": shoulder, "elbow": shoulder - (0, 0, 0.3), "wrist": shoulder - (-0.1, 0, 0.54)}
        limbs |= {"hip": hip, "knee": knee, "ankle": ankle}
        limbs |= {"heel": ankle - (0.05, 0, 0.055), "foot": ankle - (-0.14, 0, 0.055)}
        joints |= {f"{side}_{name}": path for name, path in limbs.items()}
    return joints


def walk(climb=0.0):
    """At a metre a second. Each foot stands for 0.6 s of every second."""
    ankles = []
    for shift in (0.0, 0.5):
        stride, phase = np.divmod(TIME + shift, 1)
        swing = ((phase - 0.6) / 0.4).clip(0)
        x = stride - shift + 0.3 + (1 - np.cos(np.pi * swing)) / 2
        ankles.append(np.c_[x, 0 * x, 0.075 + 0.08 * np.sin(np.pi * swing) + climb * x])
    height = 0.82 - 0.35 * climb + 0.01 * np.cos(4 * np.pi * TIME) + climb * TIME
    return person(np.c_[TIME, 0.02 * np.sin(2 * np.pi * TIME), height], ankles)


def squat():
    depth = np.sin(np.pi * TIME / 2) ** 2
    return person(
        np.c_[0.03 - 0.2 * depth, 0 * depth, 0.915 - 0.35 * depth], [np.array([0, 0, 0.075])] * 2, 0.7 * depth
    )


def moved(joints, change):
    return {name: change(path) for name, path in joints.items()}


def hips_of(joints):
    return (joints["left_hip"] + joints["right_hip"]) / 2


def through_pose_table(joints, folder, **options):
    write_pose_table(Motion.of(TIME, joints), folder / "take.csv")
    return load(folder / "take.csv", **options)


def through_markers(joints, folder, **options):
    labels = [name.replace("foot", "toe") for name in joints]
    write_trc(folder / "take.trc", labels, np.stack(list(joints.values()), axis=1))
    return load(folder / "take.trc", **options)


@pytest.fixture(params=[through_pose_table, through_markers])
def read(request, tmp_path):
    return partial(request.param, folder=tmp_path)


def assert_same_take(motion, joints, metres):
    """But for where it starts and which way it faces."""
    read, true = np.stack([motion.path(name) for name in joints]), np.stack(list(joints.values()))
    np.testing.assert_allclose(read[..., 2], true[..., 2], atol=metres)
    read, true = (points[..., 0] + 1j * points[..., 1] for points in (read, true))
    read, true = read - read.mean(), true - true.mean()
    assert np.abs(read * np.exp(1j * np.angle((true * read.conj()).sum())) - true).max() < metres


@pytest.mark.parametrize("take", [walk, squat])
@pytest.mark.parametrize("axes", [np.eye(3), CAMERA, 100 * Y_UP, -Y_UP, np.diag([1000, -1000, 1000]), Y_UP.T])
def test_axes_unit_and_handedness_come_from_the_body(read, take, axes):
    motion = read(moved(take(), lambda path: path @ axes))
    assert_same_take(motion, take(), 1e-4)
    assert "unsure" not in str(motion.notes)


@pytest.mark.parametrize(("about", "degrees"), [("y", 2.5), ("y", -25), ("x", 20)])
def test_a_tilted_world_is_levelled(read, about, degrees):
    motion = read(moved(walk(), Rotation.from_euler(about, degrees, degrees=True).apply))
    assert_same_take(motion, walk(), 0.045)
    assert "levelled" in str(motion.notes)


def test_a_climb_is_not_levelled(read):
    motion = read(walk(climb=0.25))
    np.testing.assert_allclose(np.ptp(motion.path("head")[:, 2]), np.ptp(walk(0.25)["head"][:, 2]), atol=1e-4)


def test_one_who_leans_on_a_wall_is_not_stood_up(read):
    leaning = person(np.tile((0.33, 0, 0.85), (len(TIME), 1)), [np.array([0, 0, 0.075])] * 2, 0.4)
    assert_same_take(read(leaning), leaning, 1e-4)


@pytest.mark.parametrize("along", [(0, -90, 0), (0, -90, 90)])
def test_one_who_lies_stays_down(tmp_path, along):
    turn = Rotation.from_euler("xyz", along, degrees=True)
    lying = moved(squat(), lambda path: np.tile(turn.apply(path[0]) - (0, 0, -0.07), (len(TIME), 1)))
    assert_same_take(through_pose_table(lying, tmp_path), lying, 1e-4)


@pytest.mark.parametrize("heading", [0, 90, 180, 270])
def test_a_hip_centred_take_of_one_who_lies_is_unsure(tmp_path, heading):
    turn = Rotation.from_euler("yz", (-90, heading), degrees=True)
    lying = moved(squat(), lambda path: np.tile(turn.apply(path[0] - hips_of(squat())[0]), (len(TIME), 1)))
    motion = through_pose_table(moved(lying, lambda path: path @ CAMERA), tmp_path)
    assert "up is unsure" in str(motion.notes) and "-y" in str(motion.notes)
    if heading:  # with the head away from the camera, it is just what a table of one who stands holds
        assert motion.path("head")[:, 2].max() < 0.2


def test_a_hip_centred_squat_keeps_its_feet_down(read):
    assert_same_take(read(moved(squat(), lambda path: (path - hips_of(squat())) @ CAMERA)), squat(), 0.02)


@pytest.mark.parametrize("removed", [hips_of(walk()) * (1, 1, 0), np.outer(TIME, (1, 0, 0))], ids=["game", "treadmill"])
def test_a_walk_on_the_spot_travels(read, removed):
    assert_same_take(read(moved(walk(), lambda path: path - removed)), walk(), 0.06)


def test_a_mapping_keeps_the_tilt_and_the_spot(read, tmp_path):
    tilt = Rotation.from_euler("x", 20, degrees=True)
    joints = moved(walk(), lambda path: tilt.apply(path - np.outer(TIME, (1, 0, 0))))
    (mapping := tmp_path / "map.toml").write_text("level = false\ntravel = false")
    motion = read(joints, mapping=mapping)
    np.testing.assert_allclose(motion.path("head")[:, :2], joints["head"][:, :2], atol=1e-4)
    mapping.write_text('travel = "no"')
    with pytest.raises(InputError, match="travel = true or travel = false"):
        read(joints, mapping=mapping)


def test_weak_evidence_of_up_is_noted(tmp_path):
    halfway = Rotation.from_euler("x", 45, degrees=True)
    curled = person(np.tile((0.0, 0, 0.3), (len(TIME), 1)), [np.array([0.3, 0, 0.075])] * 2, 1.2)
    motion = through_pose_table(moved(curled, lambda path: halfway.apply(path + 3)), tmp_path)
    assert "up is unsure" in str(motion.notes)


@pytest.mark.parametrize(("joint", "segment"), [("left_wrist", "left forearm"), ("right_ankle", "right shin")])
def test_an_impossible_limb_is_reported_and_left_out(read, joint, segment):
    joints = walk()
    motion = read(joints | {joint: joints[joint] + (0, 4, 0)})
    assert f"No body has a {segment} of 4" in str(motion.notes)
    assert np.isnan(motion.path(joint)).all()
    np.testing.assert_allclose(motion.path("head"), joints["head"], atol=1e-4)


def test_a_mirrored_skeleton_faces_forward(tmp_path):
    save_bvh(take := Recording(), tmp_path / "right.bvh")
    take.turns = {name: Rotation.from_rotvec(turn.as_rotvec() * (-1, -1, 1)) for name, turn in take.turns.items()}
    take.offsets = {name: offset * (1, 1, -1) for name, offset in take.offsets.items()}
    take.travel = take.travel * (1, 1, -1)
    save_bvh(take, tmp_path / "left.bvh")
    right, left = load(tmp_path / "right.bvh"), load(tmp_path / "left.bvh")
    np.testing.assert_allclose(left.positions * (-1, -1, 1), right.positions, atol=1e-5)


@pytest.mark.parametrize("rate_key", ["fps", "mocap_framerate"])
@pytest.mark.parametrize("flip", [0, np.pi])
def test_smpl_poses_of_one_who_is_bent_over_stand_on_their_feet(tmp_path, rate_key, flip):
    take = Recording(still=True)
    bend = Rotation.from_rotvec(np.outer(1.7 + 0.2 * np.sin(4 * take.time), (1, 0, 0)))
    turn = Rotation.from_rotvec((flip, 0, 0))
    take.turns |= {"Hips": turn * bend, "LeftUpLeg": bend.inv(), "RightUpLeg": bend.inv()}
    np.savez(tmp_path / "take.npz", poses=smpl_angles(take), trans=take.travel + 3, **{rate_key: FPS})
    motion = load(tmp_path / "take.npz")
    assert motion.path("left_ankle")[:, 2].max() < 0.15 < 0.7 < motion.path("left_hip")[:, 2].min()


def test_real_faults_read_as_their_references(data):
    for fault, reference in (
        ("mediapipe_world_squat.csv", "squat"),
        ("hip_centred_squat.csv", "squat"),
        ("left_handed_walk.csv", "walk"),
        ("walk_in_place.csv", "walk"),
        ("tilted_25_degrees.trc", "walk"),
        ("nanosecond_times.csv", "walk"),
        ("bracket_columns.csv", "walk"),
        ("openni_names.csv", "walk"),
    ):
        motion, truth = load(data / "faults" / fault), load(data / f"faults/reference_{reference}.csv")
        assert motion.duration == pytest.approx(truth.duration, abs=1e-3)
        joints = {name: truth.path(name) for name in ("left_wrist", "right_shoulder", "left_ankle", "right_knee")}
        assert_same_take(motion, joints, 0.12 if "place" in fault else 0.05)
