"""Each output is read back as its own ecosystem reads it."""

import json
import pickle
import pickletools
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinemime.common.errors import InputError
from kinemime.motion.features import extract_features
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.mujoco_layout import mjcf_bodies
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.formats.writers.bvh_writer import write_bvh
from kinemime.pipeline.formats.writers.gmr import write_gmr
from kinemime.pipeline.formats.writers.joint_table import write_joint_table
from kinemime.pipeline.formats.writers.lerobot import write_lerobot
from kinemime.pipeline.formats.writers.mjlab import write_mjlab
from kinemime.pipeline.formats.writers.npz_writer import write_npz
from kinemime.pipeline.formats.writers.ros_bag import write_ros_bag
from kinemime.pipeline.formats.writers.unitree_csv import G1_JOINTS, write_unitree
from kinemime.robots.robot import Robot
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
    write_npz(only_the_elbow_moves(), Robot.load("adonis"), tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz", allow_pickle=False) as arrays:
        assert {"time", "joint_names", "joint_pos", "joint_vel", "root_pos", "root_wxyz"} <= set(arrays)
        assert_only(list(arrays["joint_names"]).index(ELBOW), arrays["joint_pos"])


def test_npz_says_its_rate_and_what_is_on_the_floor(tmp_path):
    """The robot stands, lifts its left leg, hovers 4 cm up, lies on its back, and skims the floor."""
    robot = Robot.load("adonis-biped")
    joint_pos = np.tile(robot.rest, (10, 1))
    left_leg = robot.anatomy.legs[0]
    joint_pos[2:4, left_leg.hinge] = 1.5 * left_leg.flexion
    root_pos, root_wxyz = (np.tile(each, (10, 1)) for each in robot.rest_root)
    root_pos[4:6, 2] += 0.04
    root_pos[6:8, 2] = 0.05
    root_wxyz[6:8] = 0.5**0.5, 0, -(0.5**0.5), 0
    root_pos[9, 0] += 0.04
    motion = RobotMotion(np.arange(10) / 25, robot.joint_names, joint_pos, 0 * joint_pos, root_pos, root_wxyz)
    write_npz(motion, robot, tmp_path / "a.npz")
    arrays = np.load(tmp_path / "a.npz")
    standing, on_one_leg, hovering, lying, skimming = (
        set(arrays["contact_names"][row]) for row in arrays["contacts"][1::2]
    )
    assert arrays["fps"] == 25
    assert (standing, on_one_leg, hovering, skimming) == ({"left_foot", "right_foot"}, {"right_foot"}, set(), set())
    assert lying >= {"pelvis", "torso", "head"}


def test_unitree_csv_is_in_the_makers_order_with_w_last(tmp_path):
    write_unitree(only_the_elbow_moves(), tmp_path / "a.unitree.csv")
    rows = np.loadtxt(tmp_path / "a.unitree.csv", delimiter=",")
    assert rows.shape == (10, 36)
    assert rows[0, :7].tolist() == [1, 2, 0.8, 0, 0, 0.6, 0.8]
    assert_only(18, rows[:, 7:])


def urdf_of(folder, joints):
    """A robot of (name, type, parent, child) joints, each with a skewed place and axis."""
    mass = '<inertial><origin xyz=".1 0 .2"/><mass value="1"/>'
    mass += '<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'
    links = sorted({link for joint in joints for link in joint[2:]}, reverse=True)
    (urdf := folder / "robot.urdf").write_text(
        '<robot name="r">'
        + "".join(f'<link name="{link}">{mass * (link != "world")}</link>' for link in links)
        + "".join(
            f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
            f'<origin xyz=".1 .{number} .3" rpy=".{number} .2 0"/><axis xyz="1 {number % 3} -1"/>'
            '<limit lower="-9" upper="9" velocity="9" effort="9"/></joint>'
            for number, (name, kind, parent, child) in enumerate(joints)
        )
        + "</robot>"
    )
    return urdf


SHUFFLED = [
    (ELBOW, "revolute", "camera", "d"),
    ("knee", "prismatic", "b", "e"),
    ("shoulder", "revolute", "a", "c"),
    ("mount", "fixed", "c", "camera"),
    ("hip", "revolute", "a", "b"),
    ("neck", "revolute", "a", "f"),
]
FLOATING = [("free", "floating", "world", "a"), *SHUFFLED]


def tumbling(robot, frames=2100):
    """Every joint swings while the root turns over and over about a tilted axis."""
    time = np.arange(frames) / 50
    phases = time[:, None] * np.linspace(1, 3, len(robot.joint_names))
    root = Rotation.from_rotvec(np.outer(time, [1, 0.5, 2])) * Rotation.from_rotvec([0.4, 0, 0])
    velocities = np.cos(phases) * np.linspace(1, 3, len(robot.joint_names))
    wxyz = np.roll(root.as_quat(canonical=True), 1, axis=1)
    return RobotMotion(time, robot.joint_names, np.sin(phases), velocities, np.outer(time, [0.3, -0.2, 0.1]), wxyz)


def test_mjlab_bodies_are_where_mujoco_puts_them_and_move_as_fast(tmp_path):
    import mujoco

    robot = read_urdf(urdf := urdf_of(tmp_path, FLOATING))
    motion = tumbling(robot)
    write_mjlab(motion, robot, 50, path := tmp_path / "a.mjlab.npz")
    arrays = dict(np.load(path))
    model = mujoco.MjModel.from_xml_path(str(urdf))
    assert arrays["body_names"].tolist() == [model.body(body).name for body in range(1, model.nbody)]
    data = mujoco.MjData(model)
    for frame in (1, 70, 2050):
        data.qpos = [*arrays["body_pos_w"][frame, 0], *arrays["body_quat_w"][frame, 0], *arrays["joint_pos"][frame]]
        mujoco.mj_kinematics(model, data)
        np.testing.assert_allclose(arrays["body_pos_w"][frame], data.xpos[1:], atol=1e-5)
        np.testing.assert_allclose(abs((arrays["body_quat_w"][frame] * data.xquat[1:]).sum(axis=1)), 1, atol=1e-6)
        for name, angle in zip(robot.joint_names, motion.joint_pos[frame], strict=True):
            assert data.joint(name).qpos == pytest.approx(angle, abs=1e-6)
    positions, wxyz = arrays["body_pos_w"], arrays["body_quat_w"]
    np.testing.assert_allclose(arrays["body_lin_vel_w"][1:-1], (positions[2:] - positions[:-2]) * 25, atol=0.03)
    after, before = (Rotation.from_quat(np.roll(each, -1, axis=2).reshape(-1, 4)) for each in (wxyz[2:], wxyz[:-2]))
    turning = (after * before.inv()).as_rotvec() * 25
    np.testing.assert_allclose(arrays["body_ang_vel_w"][1:-1].reshape(-1, 3), turning, atol=0.03)
    assert abs(np.diff(wxyz, axis=0)).max() < 0.1


def test_an_mjcf_keeps_its_own_bodies_for_mjlab(tmp_path):
    import mujoco

    spec = mujoco.MjSpec.from_file(str(Robot.load("adonis-biped").urdf))
    spec.compiler.fusestatic = False
    spec.worldbody.first_body().add_freejoint()
    spec.body("left_forearm").add_body(name="marker", pos=[0, 0, 0.1])
    spec.compile()
    (mjcf := tmp_path / "robot.xml").write_text(spec.to_xml())
    robot = Robot.load(mjcf)
    write_mjlab(tumbling(robot, 3), robot, 50, path := tmp_path / "a.mjlab.npz", bodies=mjcf_bodies(robot))
    arrays = np.load(path)
    model = mujoco.MjModel.from_xml_path(str(mjcf))
    state = mujoco.MjData(model)
    state.qpos = [*arrays["body_pos_w"][2, 0], *arrays["body_quat_w"][2, 0], *arrays["joint_pos"][2]]
    mujoco.mj_kinematics(model, state)
    np.testing.assert_allclose(arrays["body_pos_w"][2], state.xpos[1:], atol=1e-5)


def test_one_frame_for_mjlab_stands_still_and_another_rate_is_noted(tmp_path):
    robot = read_urdf(urdf_of(tmp_path, SHUFFLED))
    (note,) = write_mjlab(tumbling(robot, 1), robot, 60, path := tmp_path / "a.mjlab.npz")
    assert "60 Hz" in note
    assert np.load(path)["fps"].tolist() == [60] and not np.load(path)["body_lin_vel_w"][0, 0].any()


def g1_chain(folder, *more):
    """A robot with the G1's joints, of which MuJoCo would number the arms first."""
    links = {name: name.replace("_joint", "_link") for name in G1_JOINTS}
    limbs = (G1_JOINTS[15:22], G1_JOINTS[22:], G1_JOINTS[6:12], G1_JOINTS[:6], G1_JOINTS[12:15])
    joints = [
        (name, "revolute", links.get(before, "pelvis"), links[name])
        for limb in limbs
        for before, name in pairwise((None, *limb))
    ]
    return read_urdf(urdf_of(folder, [*joints, *more]))


def test_a_g1_gets_mjlabs_own_order_and_no_fingers(tmp_path):
    robot = g1_chain(tmp_path, ("thumb", "revolute", "left_wrist_yaw_link", "thumb_link"))
    (note,) = write_mjlab(only_the_elbow_moves(robot.joint_names), robot, 50, path := tmp_path / "a.mjlab.npz")
    arrays = np.load(path)
    assert_only(18, arrays["joint_pos"])
    assert arrays["body_pos_w"].shape == (10, 30, 3) and "thumb" in note
    assert arrays["body_names"][[0, 4, 19]].tolist() == ["pelvis", "left_knee_link", "left_elbow_link"]


def test_a_g1_gets_gmrs_own_bodies(tmp_path):
    robot = g1_chain(tmp_path)
    write_gmr(only_the_elbow_moves(robot.joint_names), robot, path := tmp_path / "a.gmr.pkl")
    contents = pickle.loads(path.read_bytes())
    names, positions = contents["link_body_list"], contents["local_body_pos"]
    assert_only(18, contents["dof_pos"])
    assert positions.shape == (10, 38, 3)
    wanted = "pelvis_contour_link", "right_ankle_roll_link", "head_mocap", "left_rubber_hand", "right_rubber_hand"
    assert [names.index(name) for name in wanted] == [8, 14, 20, 29, 37]
    np.testing.assert_allclose(np.linalg.norm(positions[:, 20] - positions[:, 18], axis=1), 0.4, atol=1e-6)


def test_gmr_pickle_is_in_mujocos_order_with_bodies_in_the_roots_frame(tmp_path):
    import mujoco

    robot = read_urdf(urdf := urdf_of(tmp_path, SHUFFLED))
    write_gmr(only_the_elbow_moves(robot.joint_names), robot, path := tmp_path / "a.gmr.pkl")
    contents = pickle.loads(path.read_bytes())
    assert set(contents) == {"fps", "root_pos", "root_rot", "dof_pos", "local_body_pos", "link_body_list"}
    assert contents["root_rot"][0] == pytest.approx([0, 0, 0.6, 0.8])
    spec = mujoco.MjSpec.from_file(str(urdf))
    spec.compiler.fusestatic = False
    model = spec.compile()
    assert_only(model.joint(ELBOW).id, contents["dof_pos"])
    assert contents["link_body_list"] == [model.body(body).name for body in range(1, model.nbody)]
    data = mujoco.MjData(model)
    data.qpos = contents["dof_pos"][-1]
    mujoco.mj_kinematics(model, data)
    np.testing.assert_allclose(contents["local_body_pos"][-1], data.xpos[1:], atol=1e-6)
    assert not any("core" in str(argument) for _, argument, _ in pickletools.genops(path.read_bytes()))


@pytest.mark.parametrize(
    ("joints", "frames", "position"),
    [
        (SHUFFLED, ("world", "a"), (1, 2, 0.8)),
        ([("bolt", "fixed", "world", "a"), *SHUFFLED], ("map", "world"), (1, 2, 0.8)),
        (FLOATING, ("world", "a"), (1.028, 2.096, 1.1)),  # the joint's origin, turned and moved with the root
    ],
)
def test_ros_bag(tmp_path, joints, frames, position):
    from mcap.reader import make_reader
    from mcap_ros2.decoder import DecoderFactory

    robot = read_urdf(urdf_of(tmp_path, joints))
    write_ros_bag(only_the_elbow_moves(robot.joint_names), robot, path := tmp_path / "a.mcap")
    with path.open("rb") as file:
        bag = make_reader(file, decoder_factories=[DecoderFactory()])
        states, poses = ([m[3] for m in bag.iter_decoded_messages([topic])] for topic in ("/joint_states", "/tf"))
    assert_only(states[0].name.index(ELBOW), [state.position for state in states])
    assert states[3].header.stamp.nanosec == 100_000_000
    (base,) = poses[0].transforms
    assert (base.header.frame_id, base.child_frame_id) == frames
    assert [getattr(base.transform.translation, axis) for axis in "xyz"] == pytest.approx(position)
    assert base.transform.rotation.w == pytest.approx(0.8 * np.cos(0.1 * (joints is FLOATING)))
    assert {file.name for file in tmp_path.iterdir()} == {"a.mcap", "robot.urdf"}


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
    assert frames["observation.environment_state"][0] == pytest.approx([1, 2, 0.8, 0.8, 0, 0, 0.6])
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
