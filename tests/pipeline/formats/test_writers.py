"""Each output is read back as its own ecosystem reads it."""

import json
import pickle
import pickletools
from dataclasses import replace

import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.features import extract_features
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.formats.writers.bvh_writer import write_bvh
from kinemime.pipeline.formats.writers.gmr import write_gmr
from kinemime.pipeline.formats.writers.joint_table import write_joint_table
from kinemime.pipeline.formats.writers.lerobot import write_lerobot
from kinemime.pipeline.formats.writers.npz_writer import write_npz
from kinemime.pipeline.formats.writers.ros_bag import write_ros_bag
from kinemime.pipeline.formats.writers.unitree_csv import G1_JOINTS, write_unitree
from kinemime.robots.robot.urdf import read_urdf
from tests.pipeline.formats.recordings import Recording, save_bvh

ELBOW = "left_elbow_joint"
BEND = np.linspace(0, 1, 10)


def only_the_elbow_moves(names=G1_JOINTS[::-1]):
    angles = np.outer(BEND, np.array(names) == ELBOW)
    root = np.tile([1, 2, 0.8, 0.8, 0, 0, 0.6], (10, 1))
    return RobotMotion(np.arange(10) / 30, names, angles, 2 * angles, root[:, :3], root[:, 3:])


def assert_only(column, angles):
    np.testing.assert_allclose(angles, np.outer(BEND, np.arange(np.shape(angles)[1]) == column), atol=1e-6)


def test_joint_table(tmp_path):
    import pandas

    write_joint_table(only_the_elbow_moves(("=cmd", "a,b", ELBOW)), tmp_path / "a.joints.csv")
    table = pandas.read_csv(tmp_path / "a.joints.csv")
    assert list(table)[4:] == ["root_qw", "root_qx", "root_qy", "root_qz", "'=cmd", "a,b", ELBOW]
    assert_only(2, table.to_numpy()[:, 8:])


def test_npz(tmp_path):
    write_npz(only_the_elbow_moves(), tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz", allow_pickle=False) as arrays:
        assert {"time", "joint_names", "joint_pos", "joint_vel", "root_pos", "root_wxyz"} <= set(arrays)
        assert_only(list(arrays["joint_names"]).index(ELBOW), arrays["joint_pos"])


def test_unitree_csv_is_in_the_makers_order_with_w_last(tmp_path):
    write_unitree(only_the_elbow_moves(), tmp_path / "a.unitree.csv")
    rows = np.loadtxt(tmp_path / "a.unitree.csv", delimiter=",")
    assert rows.shape == (10, 36)
    assert rows[0, :7].tolist() == [1, 2, 0.8, 0, 0, 0.6, 0.8]
    assert_only(18, rows[:, 7:])


def test_gmr_pickle_is_in_mujocos_order(tmp_path):
    import mujoco

    joints = ((ELBOW, "c", "d"), ("knee", "b", "e"), ("shoulder", "a", "c"), ("hip", "a", "b"), ("neck", "a", "f"))
    mass = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
    (urdf := tmp_path / "robot.urdf").write_text(
        '<robot name="r">'
        + "".join(f'<link name="{link}">{mass}</link>' for link in "afbced")
        + "".join(
            f'<joint name="{j}" type="continuous"><parent link="{a}"/><child link="{b}"/></joint>' for j, a, b in joints
        )
        + "</robot>"
    )
    robot = read_urdf(urdf)
    write_gmr(only_the_elbow_moves(robot.joint_names), robot, path := tmp_path / "a.gmr.pkl")
    contents = pickle.loads(path.read_bytes())
    assert set(contents) == {"fps", "root_pos", "root_rot", "dof_pos", "local_body_pos", "link_body_list"}
    assert contents["root_rot"][0].tolist() == [0, 0, 0.6, 0.8]
    assert_only(mujoco.MjModel.from_xml_path(str(urdf)).joint(ELBOW).id, contents["dof_pos"])
    assert not any("core" in str(argument) for _, argument, _ in pickletools.genops(path.read_bytes()))


def test_ros_bag(tmp_path):
    from mcap.reader import make_reader
    from mcap_ros2.decoder import DecoderFactory

    write_ros_bag(only_the_elbow_moves(), "pelvis", path := tmp_path / "a.mcap")
    with path.open("rb") as file:
        bag = make_reader(file, decoder_factories=[DecoderFactory()])
        states, poses = ([m[3] for m in bag.iter_decoded_messages([topic])] for topic in ("/joint_states", "/tf"))
    assert_only(states[0].name.index(ELBOW), [state.position for state in states])
    assert states[3].header.stamp.nanosec == 100_000_000
    base = poses[0].transforms[0]
    assert (base.child_frame_id, base.transform.translation.y, base.transform.rotation.w) == ("pelvis", 2, 0.8)
    assert [file.name for file in tmp_path.iterdir()] == ["a.mcap"]


def test_lerobot_dataset(tmp_path):
    import pandas

    motion, path = only_the_elbow_moves(), tmp_path / "a.lerobot"
    write_lerobot([("old", motion)], "g1", 30, path)
    write_lerobot([("bend", motion), ("rest", replace(motion, joint_pos=0 * motion.joint_pos))], "g1", 30, path)
    info, stats = (json.loads((path / f"meta/{name}.json").read_text()) for name in ("info", "stats"))
    elbow = info["features"]["observation.state"]["names"].index(ELBOW)
    frames = pandas.read_parquet(path / "data")
    assert set(frames) == set(info["features"])
    assert frames["index"].tolist() == list(range(info["total_frames"]))
    assert_only(elbow, np.stack(frames["observation.state"])[:10])
    assert stats["action"]["std"][elbow] == pytest.approx(np.stack(frames["action"])[:, elbow].std())
    assert pandas.read_parquet(path / "meta/tasks.parquet").iloc[1].name == "rest"
    assert pandas.read_parquet(path / "meta/episodes")["dataset_from_index"].tolist() == [0, 10]


def test_a_dataset_never_replaces_someone_elses_folder(tmp_path):
    (kept := tmp_path / "a.lerobot" / "notes.txt").parent.mkdir()
    kept.write_text("mine")
    with pytest.raises(InputError, match="not a dataset that kinemime wrote"):
        write_lerobot([("bend", only_the_elbow_moves())], "g1", 30, kept.parent)
    assert kept.read_text() == "mine"


@pytest.fixture
def performer(tmp_path):
    save_bvh(Recording(), tmp_path / "source.bvh")
    return load(tmp_path / "source.bvh")


def test_bvh_loses_nothing_even_when_bones_change_length(performer, tmp_path):
    wrist = performer.joints.index("right_wrist")
    performer.positions[:, wrist, 2] += 0.02 * np.sin(9 * performer.time)
    write_bvh(performer, tmp_path / "a.bvh")
    again = load(tmp_path / "a.bvh")
    np.testing.assert_allclose(again.positions[:, wrist], performer.positions[:, wrist], atol=1e-4)
    np.testing.assert_allclose(extract_features(again).values, extract_features(performer).values, atol=0.01)


def test_bvh_reads_back_in_bvhio(performer, tmp_path):
    import bvhio

    write_bvh(performer, tmp_path / "a.bvh")
    root = bvhio.readAsHierarchy(str(tmp_path / "a.bvh"))
    root.loadPose(12)
    for bone, joint in (("LeftHand", "left_wrist"), ("RightToeBase", "right_foot"), ("Head", "head")):
        x, y, z = root.filter(bone, isEqual=True)[0].PositionWorld
        np.testing.assert_allclose(np.array([z, x, y]) / 100, performer.path(joint)[12], atol=1e-4)


@pytest.mark.parametrize("kept", [("shoulder", "elbow", "wrist"), ("left_shoulder", "left_elbow", "left_wrist")])
def test_bvh_of_part_of_a_body_with_gaps(performer, tmp_path, kept):
    performer.confidence[:, [not joint.endswith(kept) for joint in performer.joints]] = 0
    performer.confidence[30:50, performer.joints.index("left_wrist")] = 0
    write_bvh(performer, tmp_path / "a.bvh")
    wrist = load(tmp_path / "a.bvh").path("left_wrist")
    np.testing.assert_allclose(wrist[:30], performer.path("left_wrist")[:30], atol=1e-4)
    assert np.isfinite(wrist).all()
