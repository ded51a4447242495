"""What research code saves: estimators' SMPL, HumanML3D's arrays, and trainers' robot motions."""

import json
import pickle

import joblib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from kinemime import Robot
from kinemime.cli.main import app
from kinemime.common.errors import InputError
from kinemime.common.flags import with_flags
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.readers.reader_table import as_motion, load
from kinemime.pipeline.formats.writers.gmr import write_gmr
from kinemime.pipeline.formats.writers.mjlab import write_mjlab
from tests.pipeline.formats.recordings import SMPL_ORDER, Recording, save_mvnx, save_pose_table, smpl_angles

TAKE = Recording()
POSES = smpl_angles(TAKE).reshape(-1, 72)
JOINTS = np.stack([TAKE.world().get(name, TAKE.world()["Spine"])[0] for name in SMPL_ORDER.split()[:22]], axis=1)


def saved(path, value):
    if path.suffix == ".npz":
        np.savez(path, **value)
    elif path.suffix == ".npy":
        np.save(path, value)
    else:
        joblib.dump(value, path)
    return path


def humanml_features(joints):
    """Each frame in the frame of a heading that turns steadily."""
    angle = 0.05 * np.arange(len(joints))
    to_heading = Rotation.from_rotvec(np.outer(angle, [0, 1, 0])).as_matrix()
    local = np.einsum("fij,fkj->fki", to_heading, joints - joints[:, :1] * (1, 0, 1))
    steps = np.einsum("fij,fj->fi", to_heading[1:], np.diff(joints[:, 0], axis=0))
    features = np.zeros((len(joints), 263))
    features[:-1, :3] = np.column_stack([np.diff(angle) / 2, steps[:, [0, 2]]])
    features[:, 3:67] = np.column_stack([joints[:, 0, 1], local[:, 1:].reshape(len(joints), -1)])
    return features


@pytest.mark.parametrize("as_saved", [np.array, humanml_features, lambda joints: joints[None]])
def test_humanml3ds_joints_and_features_give_the_take(tmp_path, as_saved):
    start = TAKE.travel[0] * (1, 0, 1)
    motion = load(saved(tmp_path / "a.npy", as_saved(JOINTS - start)))
    assert motion.fps == pytest.approx(20)
    for joint in ("left_wrist", "right_knee", "right_foot"):
        np.testing.assert_allclose(motion.path(joint), TAKE.joints()[joint] - start[[2, 0, 1]], atol=1e-3)


@pytest.mark.parametrize("array", [smpl_angles(TAKE), np.random.default_rng(0).normal(size=(60, 263))])
def test_rotations_and_normalized_features_are_not_taken_for_positions(tmp_path, array):
    with pytest.raises(InputError, match="do not give a body"):
        load(saved(tmp_path / "a.npy", array))


@pytest.mark.parametrize(
    ("name", "contents", "fps"),
    [
        (
            "motion_x.npy",
            np.hstack([POSES[:, :66], np.zeros((60, 90)), np.ones((60, 153)), TAKE.travel, POSES[:, :10]]),
            30,
        ),
        ("aist.pkl", {"smpl_poses": POSES, "smpl_trans": TAKE.travel * 93, "smpl_scaling": np.array([93.0])}, 60),
        ("wham.pkl", {0: {"pose": -POSES, "trans": -TAKE.travel, "pose_world": POSES, "trans_world": TAKE.travel}}, 30),
        ("lists.pkl", {"poses": POSES.tolist(), "trans": list(TAKE.travel), "fps": 25}, 25),
    ],
)
def test_each_tools_smpl_gives_what_plain_arrays_give(tmp_path, name, contents, fps):
    plain = load(saved(tmp_path / "plain.npz", {"poses": POSES, "trans": TAKE.travel, "fps": fps}))
    motion = load(saved(tmp_path / name, contents))
    np.testing.assert_allclose(motion.positions, plain.positions, atol=1e-9)
    np.testing.assert_allclose(motion.time, plain.time)


def test_people_are_picked_by_name_and_keep_their_frame_numbers(tmp_path):
    numbers = np.r_[0:10, 13:23]
    path = saved(tmp_path / "a.pkl", {1: {"pose": POSES[numbers], "frame_ids": numbers + 7}, 2: {"pose": POSES}})
    assert len(load(path)) == 60 and "took 2" in load(path).notes[0]
    assert load(path, take="1").duration == pytest.approx(22 / 30)


@pytest.mark.parametrize(
    ("contents", "words"),
    [({"poses": [POSES, POSES]}, "several people"), ([{"pose": pose} for pose in POSES], "60 single poses")],
)
def test_people_are_not_taken_for_frames_nor_frames_for_takes(tmp_path, contents, words):
    with pytest.raises(InputError, match=words):
        load(saved(tmp_path / "a.pkl", contents))


def test_an_upper_body_suit_gives_no_legs(tmp_path):
    save_mvnx(TAKE, path := tmp_path / "a.mvnx")
    text = path.read_text().replace("FullBody", "UpperBody").replace("UpLeg", "UpperLeg")
    path.write_text(text.replace("LeftLeg", "LeftLowerLeg").replace("RightLeg", "RightLowerLeg"))
    assert {"pelvis", "left_hip", "left_wrist"} <= set(joints := load(path).joints) and "left_knee" not in joints


@pytest.fixture(scope="module")
def robot():
    return Robot.load("adonis-biped")


@pytest.fixture(scope="module")
def moving(robot):
    time = np.arange(12) / 50
    shares = np.random.default_rng(0).uniform(0.3, 0.7, len(robot.rest)) + time[:, None] / 9
    angles = robot.lower + shares * (robot.upper - robot.lower)
    wxyz = np.roll(Rotation.from_rotvec(np.outer(1 + time, [0.1, 0.2, 1])).as_quat(), 1, axis=1)
    return RobotMotion(
        time, robot.joint_names, angles, 0 * angles, np.outer(time, (1, 2, 0)) + np.array([0, 0, 0.9]), wxyz
    )


def trainers_files(robot, motion, folder):
    write_gmr(motion, robot, folder / "a.gmr.pkl")
    write_mjlab(motion, robot, 50, folder / "a.mjlab.npz")
    yield from (folder / "a.gmr.pkl", folder / "a.mjlab.npz")
    gmr = pickle.loads((folder / "a.gmr.pkl").read_bytes())
    yield saved(folder / "bare.pkl", gmr | {"local_body_pos": None, "link_body_list": None})

    mjlab = dict(np.load(folder / "a.mjlab.npz"))
    names = mjlab.pop("joint_names").tolist()
    del mjlab["body_names"]
    yield saved(folder / "mjlab.npz", mjlab)

    bodies = [0]
    columns = []
    for body in bodies:
        for name, link in sorted(zip(robot.joint_names, robot.joint_link, strict=True)):
            if robot.body[robot.parent[link]] == body:
                bodies.append(link)
                columns.append(names.index(name))
    yield saved(folder / "isaac.npz", mjlab | {"joint_pos": mjlab["joint_pos"][:, columns]})

    root = np.hstack([motion.root_pos, motion.root_wxyz])
    qpos = np.hstack([root, gmr["dof_pos"]])
    yield saved(folder / "holosoma.npz", {"fps": [50], "joint_pos": qpos, "joint_names": np.array(names, object)})
    yield saved(folder / "with_object.npz", {"fps": 50, "qpos": np.hstack([qpos, root])})
    yield saved(folder / "drake.npz", {"fps": 50, "qpos": np.hstack([np.roll(root, 4, axis=1), gmr["dof_pos"]])})

    axes = robot.axis[list(map(robot.joint_index, names))]
    vectors = np.hstack([motion.root_pos[:, None], gmr["dof_pos"][..., None] * axes])
    asap = {
        "dof": gmr["dof_pos"],
        "pose_aa": vectors,
        "root_trans_offset": motion.root_pos,
        "root_rot": gmr["root_rot"],
    }
    yield saved(folder / "asap.pkl", {"take": asap | {"fps": 50}})


def test_every_trainers_file_gives_the_robots_motion(tmp_path, robot, moving):
    for path in trainers_files(robot, moving, tmp_path):
        read = load(path, robot="adonis-biped").robot_motion
        for field in ("time", "joint_pos", "root_pos", "root_wxyz"):
            np.testing.assert_allclose(getattr(read, field), getattr(moving, field), atol=1e-5, err_msg=path.name)


@pytest.mark.parametrize("heading", [0.0, 1.5, 3.1])
def test_a_root_s_quaternion_may_come_in_either_order(tmp_path, robot, heading):
    time = np.arange(20) / 50
    wxyz = np.roll(Rotation.from_rotvec(np.outer(heading + time, (0, 0, 1))).as_quat(), 1, axis=1)
    angles = np.tile(robot.rest, (len(time), 1))
    place = np.tile(robot.rest_root[0], (len(time), 1))
    write_gmr(RobotMotion(time, robot.joint_names, angles, 0 * angles, place, wxyz), robot, path := tmp_path / "a.pkl")
    gmr = pickle.loads(path.read_bytes())
    qpos = np.hstack([place, gmr["root_rot"], gmr["dof_pos"]])
    for contents, is_usual in ((gmr, True), (gmr | {"root_rot": wxyz}, False), ({"fps": 50, "qpos": qpos}, False)):
        read = load(saved(path, contents), robot="adonis-biped")
        np.testing.assert_allclose(np.abs((read.robot_motion.root_wxyz * wxyz).sum(axis=1)), 1, atol=1e-6)
        assert ("quaternions" in str(read.notes)) != is_usual


def test_another_robot_with_as_many_joints_is_not_taken(tmp_path, robot, moving):
    write_gmr(moving, robot, path := tmp_path / "a.gmr.pkl")
    gmr = pickle.loads(path.read_bytes())
    smaller = gmr | {"local_body_pos": gmr["local_body_pos"] * 0.7}
    beyond_its_limits = gmr | {"local_body_pos": None, "dof_pos": -gmr["dof_pos"]}
    for contents in (smaller, beyond_its_limits):
        with pytest.raises(InputError, match=r"does not fit any robot at hand.*`body=`"):
            load(saved(path, contents), robot="adonis-biped")
        with pytest.raises(InputError, match="does not fit the"):
            load(path, body="adonis-biped")


def test_what_holds_no_motion_is_skipped_in_a_folder_and_refused_alone(tmp_path):
    (folder := tmp_path / "amass").mkdir()
    shape = saved(folder / "shape.npz", {"betas": np.zeros(16), "gender": "male", "meta": {"markers": 41}})
    saved(folder / "Mean.npy", np.zeros(263))
    convert = ["convert", str(folder), "-o", str(tmp_path / "out"), "--format", "pose.csv", "--workers", "1", "--json"]
    assert "No file in it holds a motion" in str(CliRunner().invoke(app, convert).exception)
    saved(folder / "walk.npz", {"poses": POSES, "trans": TAKE.travel})
    for command in (["recognize", str(folder)], convert):
        result = CliRunner().invoke(app, command)
        assert result.exit_code == 0 and f"Skipped {shape}" in result.stderr
    facts = json.loads(result.stdout)
    assert (len(facts["converted"]), len(facts["without_motion"]), facts["failed"]) == (1, 2, [])
    with pytest.raises(InputError, match=r"shape\.npz: It holds no motion"):
        load(shape)


@pytest.mark.parametrize("command", [["recognize"], ["learn", "-o", "moves.kmlib", "--count", "1"]])
def test_the_flag_that_a_file_with_no_rate_asks_for_works(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    save_pose_table(Recording(150), path := tmp_path / "a.csv")
    path.write_text("\n".join(line.partition(",")[2] for line in path.read_text().splitlines()))
    refused = CliRunner().invoke(app, [*command, "a.csv"])
    assert "--input-fps" in with_flags(str(refused.exception)) + refused.stderr
    assert CliRunner().invoke(app, [*command, "a.csv", "--input-fps", "50"]).exit_code == 0
    with pytest.raises(InputError, match="first convert the file"):
        as_motion(path)
