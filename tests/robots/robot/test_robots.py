import json
from xml.etree.ElementTree import SubElement

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from kinemime.common.batch_geometry import matrix_from_wxyz, wxyz_from_matrix
from kinemime.common.errors import InputError
from kinemime.robots.audit import audit
from kinemime.robots.retarget import retarget
from kinemime.robots.robot import Robot
from kinemime.robots.robot.description import robot_facts
from kinemime.robots.robot.profile import write_profile
from tests.robots.bodies import arm_error, arms, disguise, edited, fix, movement, scale

POSES = {"T": arms(0, 0, 0, 0), "forward": arms(np.pi / 2, 0, 0, 0), "bent": arms(0.4, -0.7, 1.2, 0.3)}


def assert_copies_poses(robot, within=1.5):
    for name, pose in POSES.items():
        target = movement(0.1, **pose)
        assert arm_error(robot, target, retarget(robot, target)).max() < within, name


def test_adonis_is_a_person_of_twenty_joints():
    robot = Robot.load("adonis")
    poses = robot.link_poses(np.zeros(20))
    surface = np.vstack([s.triangles()[0] @ poses[s.link, :3, :3].T + poses[s.link, :3, 3] for s in robot.shapes])
    limbs = {f"{side}_{part}" for side in ("left", "right") for part in ("upper_arm", "forearm", "hand")}
    assert {name for name, mass in zip(robot.link_names[1:], robot.mass[1:], strict=True) if mass > 0.1} == {
        "torso",
        "head",
        *limbs,
    }
    assert np.allclose(poses[:, :3, :3], np.eye(3))
    assert (surface[:, 2].min(), surface[:, 2].max()) == pytest.approx((0, 1.8), abs=0.012)
    assert robot.mass.sum() == pytest.approx(75, abs=3)
    for arm in robot.anatomy.arms:
        assert robot.velocity[list(arm.joints)].max() <= 15
        assert robot.effort[list(arm.root_joints)].max() <= 80


def test_link_poses_agree_with_pybullet(tmp_path):
    pybullet = pytest.importorskip("pybullet")
    robot = Robot.load(edited(tmp_path, lambda urdf: disguise(urdf, 1)))
    angles = np.random.default_rng(0).uniform(robot.lower, robot.upper)
    client = pybullet.connect(pybullet.DIRECT)
    body = pybullet.loadURDF(str(robot.urdf), physicsClientId=client)
    infos = [pybullet.getJointInfo(body, joint, client) for joint in range(len(angles))]
    for info in infos:
        pybullet.resetJointState(body, info[0], angles[robot.joint_index(info[1].decode())], physicsClientId=client)
    for info in infos:
        position, xyzw = pybullet.getLinkState(body, info[0], computeForwardKinematics=True, physicsClientId=client)[4:]
        pose = robot.link_poses(angles)[robot.link_index(info[12].decode())]
        assert np.allclose(pose[:3], np.column_stack([Rotation.from_quat(xyzw).as_matrix(), position]), atol=1e-5)
    pybullet.disconnect(client)


def test_quaternions_agree_with_scipy():
    rotations = Rotation.from_quat(np.random.default_rng(0).normal(size=(200, 4)))
    wxyz = np.roll(rotations.as_quat(canonical=True), 1, axis=1)
    assert np.allclose(wxyz_from_matrix(rotations.as_matrix()), wxyz)
    assert np.allclose(matrix_from_wxyz(wxyz), rotations.as_matrix())


@pytest.mark.parametrize("source", ["adonis", "adonis-biped"])
def test_a_disguised_robot_moves_as_the_original(tmp_path, source):
    original, disguised = Robot.load(source), Robot.load(edited(tmp_path, lambda urdf: disguise(urdf, 2), source))
    target = movement(0.1, left_arm__upper_up=0.5, left_arm__fore_forward=1.0, head__yaw=0.5, trunk__pitch=0.3)
    places = []
    for robot in (original, disguised):
        motion = retarget(robot, target)
        poses = robot.link_poses(motion.joint_pos[-1], motion.root_pos[-1], motion.root_wxyz[-1])
        frames = [robot.anatomy.head, *(limb.tip for limb in robot.anatomy.limbs)]
        places.append([np.vstack([frame.place(poses), 0.1 * frame.rotation(poses)]) for frame in frames])
    assert np.allclose(*places, atol=0.01)


@pytest.mark.parametrize(
    ("fixed", "counts"),
    [
        (("wrist_bend",), (3, 2)),
        (("wrist_bend", "wrist_tilt"), (3, 1)),
        (("wrist", "neck", "waist", "ankle_roll"), (3, 0)),
        (("wrist", "shoulder_twist"), (2, 0)),
    ],
)
def test_arms_of_three_to_six_joints(tmp_path, fixed, counts):
    robot = Robot.load(edited(tmp_path, lambda urdf: fix(urdf, *fixed)))
    arm = robot.anatomy.arms[0]
    assert (len(arm.root_joints), len(arm.end_joints), robot.joint_names[arm.hinge]) == (*counts, "left_elbow")
    assert_copies_poses(robot, within=3 if counts[0] == 3 else 25)


def test_a_toy_whose_base_link_is_its_chest(tmp_path):
    def hang_legs_from_chest(urdf):
        fix(urdf, "waist_roll", "waist_pitch")
        waist = urdf.find("joint[@name='waist_yaw']")
        waist.find("parent").set("link", "waist_yaw_gimbal")
        waist.find("child").set("link", "pelvis")
        waist.find("origin").set("xyz", "0 0 -0.09")
        scale(urdf, 0.25)

    robot = Robot.load(edited(tmp_path, hang_legs_from_chest))
    motion = retarget(robot, movement(0.1, trunk__yaw=0.5))
    poses = robot.link_poses(motion.joint_pos[-1], motion.root_pos[-1], motion.root_wxyz[-1])
    assert Rotation.from_matrix(robot.anatomy.torso.rotation(poses)).as_rotvec() == pytest.approx((0, 0, 0.5), abs=0.01)
    assert robot.anatomy.legs[0].tip.place(poses)[2] == pytest.approx(0, abs=1e-3)
    assert_copies_poses(robot)


def test_a_bare_skeleton_with_continuous_joints(tmp_path):
    def strip(urdf):
        for link in urdf.findall("link"):
            link[:] = link.findall("inertial")
        for joint in urdf.findall("joint"):
            if "twist" in joint.get("name") or "raise" in joint.get("name"):
                joint.set("type", "continuous")
                joint.remove(joint.find("limit"))

    robot = Robot.load(edited(tmp_path, strip))
    assert "No velocity limit" in robot.notes[0]
    assert_copies_poses(robot)


def test_outboard_legs_without_ankle_roll_stand_flat(tmp_path):
    def widen(urdf):
        fix(urdf, "ankle_roll")
        for side, sign in (("left", 1), ("right", -1)):
            urdf.find(f"joint[@name='{side}_hip_yaw']/origin").set("xyz", f"0 {0.12 * sign} 0")

    robot = Robot.load(edited(tmp_path, widen))
    assert np.degrees(audit(robot, retarget(robot, movement(0.1))).sole_tilt).max() < 0.5


def test_a_mimic_joint_follows_its_leader(tmp_path):
    def couple(urdf):
        SubElement(urdf.find("joint[@name='neck_pitch']"), "mimic", joint="neck_roll", multiplier="-1", offset="0.1")

    robot = Robot.load(edited(tmp_path, couple, "adonis"))
    motion = retarget(robot, movement(1, head__roll=np.sin, head__yaw=0.3))
    leader, follower = (motion.joint_pos[:, robot.joint_index(name)] for name in ("neck_roll", "neck_pitch"))
    assert np.ptp(leader) > 0.2
    assert np.allclose(follower, 0.1 - leader)


def with_mesh(name):
    def edit(urdf):
        shape = SubElement(SubElement(urdf.find("link[@name='head']"), "collision"), "geometry")
        SubElement(shape, "mesh", filename=name, scale="0.001 0.001 0.001")

    return edit


@pytest.mark.parametrize(
    "name",
    ["package://renamed/meshes/hat.stl", "../meshes/hat.obj", "../meshes/Hat.STL", "package://bot/meshes/hat.dae"],
)
def test_meshes_are_found_and_get_capsules(tmp_path, name):
    for folder in ("urdf", "meshes"):
        (tmp_path / "bot" / folder).mkdir(parents=True)
    hat = trimesh.creation.cylinder(radius=30, height=200).apply_translation((0, 0, 400))
    hat.export(tmp_path / "bot/meshes" / name.split("/")[-1].lower())
    robot = Robot.load(edited(tmp_path / "bot/urdf", with_mesh(name), "adonis"))
    fitted = max(robot.capsules, key=lambda c: c.end[2] * (robot.link_names[c.link] == "head"))
    assert (fitted.radius, *sorted((fitted.start[2], fitted.end[2]))) == pytest.approx((0.03, 0.33, 0.47), abs=0.004)
    assert "renamed" not in robot.urdf.read_text()


def on_all_fours(urdf):
    urdf.find("joint[@name='waist_yaw']/origin").set("rpy", "0 1.57 0")
    for side in ("left", "right"):
        urdf.find(f"joint[@name='{side}_shoulder_raise']/origin").set("rpy", "0 -1.57 0")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda urdf: urdf.find("joint/origin").set("xyz", "0 nan 0"), "3 finite numbers"),
        (lambda urdf: urdf.find("joint/axis").set("xyz", "0 0 0"), "axis of zero length"),
        (lambda urdf: urdf.find("joint/limit").set("lower", "9"), "above its upper"),
        (lambda urdf: urdf.find("joint").remove(urdf.find("joint/limit")), "no <limit>"),
        (lambda urdf: urdf.find("joint/parent").set("link", "nowhere"), "'nowhere', which is not there"),
        (lambda urdf: urdf.find("joint/parent").set("link", "head"), "loop"),
        (lambda urdf: urdf.append(urdf.find("link")), "2 links are named"),
        (lambda urdf: SubElement(urdf, "link", name="stray"), "lack a parent"),
        (lambda urdf: SubElement(urdf.find("joint"), "mimic", joint="waist_yaw"), "mimics itself"),
        (lambda urdf: SubElement(urdf, "{http://www.ros.org/wiki/xacro}include"), "xacro"),
        (lambda urdf: fix(urdf, "right_"), "not a humanoid"),
        (lambda urdf: fix(urdf, "shoulder", "elbow", "wrist"), "no arms"),
        (lambda urdf: fix(urdf, ""), "not a humanoid"),
        (on_all_fours, "animal"),
    ],
)
def test_a_bad_urdf_names_the_file_and_the_cause(tmp_path, edit, cause):
    with pytest.raises(InputError, match=rf"edited\.urdf: .*{cause}"):
        Robot.load(edited(tmp_path, edit))


def test_an_edited_profile_changes_the_robot(tmp_path):
    urdf, path = edited(tmp_path, lambda urdf: None, "avatar"), tmp_path / "profiles/mine.toml"
    write_profile(Robot.load(urdf).profile, path)
    assert Robot.load(path).profile == Robot.load(urdf).profile
    path.write_text(
        path.read_text().replace("anchored = false", "anchored = true").replace("[rest]", "[rest]\nneck_yaw = 0.25")
    )
    robot = Robot.load(path)
    assert not robot.anatomy.floating
    assert robot.rest[robot.joint_index("neck_yaw")] == 0.25
    for wrong, cause in (('"left_elbow"', "Choose from"), ("version = 1", "version"), ("anchored", "anchored")):
        (tmp_path / "profiles/bad.toml").write_text(path.read_text().replace(wrong, wrong[:-1] + "2" + wrong[-1]))
        with pytest.raises(InputError, match=rf"bad\.toml: .*({cause}|anchore)"):
            Robot.load(tmp_path / "profiles/bad.toml")


@pytest.mark.parametrize(
    ("name", "missing"), [("adonis", "legs, fingers"), ("adonis-biped", "fingers"), ("avatar", "")]
)
def test_the_description_names_the_parts_that_a_robot_lacks(name, missing):
    notes = robot_facts(Robot.load(name))["notes"]
    assert [f"performer's {missing}, so" in note for note in notes] == ([True] if missing else [])


def test_the_commands(kinemime, tmp_path):
    listed = json.loads(kinemime("robots", "list", "--json").stdout)
    assert [robot["name"] for robot in listed if robot["built_in"]] == ["adonis", "adonis-biped", "avatar"]
    assert {"g1", "g1_mj", "h1", "talos", "apollo"} < {robot["name"] for robot in listed}
    facts = json.loads(
        kinemime("robots", "show", "avatar", "--json", "-o", tmp_path / "a.png", "-o", tmp_path / "a.toml").stdout
    )
    assert len(facts["joints"]) == 65
    assert facts["parts"]["left_arm"]["shoulder"]["position"][1] > 0.15
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert Robot.load(tmp_path / "a.toml").urdf == Robot.load("avatar").urdf
    (tmp_path / "cut.urdf").write_bytes(Robot.load("adonis").urdf.read_bytes()[:5000])
    refused = kinemime("robots", "show", tmp_path / "cut.urdf")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("file", "elbow", "wrist"),
    [("g1_29dof_rev_1_0.urdf", "left_elbow_joint", 3), ("talos_reduced.urdf", "arm_left_4_joint", 3)],
)
def test_real_robots_are_understood(data, file, elbow, wrist):
    robot = Robot.load(next((data / "robots").rglob(file)))
    assert (robot.profile.left_arm.elbow, len(robot.profile.left_arm.wrist)) == (elbow, wrist)
    assert len(robot.anatomy.legs[0].joints) == 6
    assert_copies_poses(robot, within=4)
