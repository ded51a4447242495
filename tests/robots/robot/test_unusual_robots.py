"""Couplings, columns, and files that lack something, each made by editing a built-in robot."""

from xml.etree.ElementTree import SubElement, fromstring

import numpy as np
import pytest
import trimesh

from kinemime.robots.audit import audit
from kinemime.robots.feasibility.check import check_feasibility
from kinemime.robots.retarget import retarget
from kinemime.robots.robot import Robot
from kinemime.robots.robot.tree import transformed
from kinemime.robots.robot.urdf import read_urdf
from kinemime.robots.simulation import simulate
from tests.robots.bodies import arm_error, edited, fix, movement, walk

SIDES = ("left", "right")


def add_link(urdf, name, parent, xyz="0 0 0", mass=0.005, axis="0 1 0", inside=""):
    inertial = f'<inertial><mass value="{mass}"/></inertial>'
    urdf.append(fromstring(f'<link name="{name}">{inertial}</link>'))
    joint = f"""<joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{name}"/>{inside}
      <origin xyz="{xyz}"/><axis xyz="{axis}"/><limit lower="-9" upper="9" effort="300" velocity="40"/></joint>"""
    urdf.append(fromstring(joint))


def test_two_hips_on_one_motor(tmp_path):
    def couple(urdf):
        SubElement(urdf.find("joint[@name='right_hip_yaw']"), "mimic", joint="left_hip_yaw", multiplier="-1")

    robot = Robot.load(edited(tmp_path, couple))
    assert [len(leg.joints) for leg in robot.anatomy.legs] == [6, 6]
    motion = retarget(robot, walk(seconds=2, fps=30))
    assert np.ptp(motion.root_pos[:, 0]) > 1 and audit(robot, motion).beyond_limit.max() <= 0
    left, right = (motion.joint_pos[:, robot.joint_index(f"{side}_hip_yaw")] for side in SIDES)
    assert np.allclose(left, -right)


@pytest.mark.parametrize("is_coupled", [False, True])
def test_gears_beside_the_joints_of_an_arm(tmp_path, is_coupled):
    def gear(urdf):
        for joint in urdf.findall("joint"):
            if "wrist" in (name := joint.get("name")) or "shoulder_twist" in name:
                add_link(urdf, f"{name}_motor", joint.find("parent").get("link"), joint.find("origin").get("xyz"))
                if is_coupled:
                    SubElement(joint, "mimic", joint=f"{name}_motor", multiplier="-0.5", offset="0.1")

    robot = Robot.load(edited(tmp_path, gear, "adonis"))
    assert robot.profile.left_arm == Robot.load("adonis").profile.left_arm
    target = movement(0.1, arm__fore_forward=1.0, hand__twist=0.6)
    motion = retarget(robot, target)
    assert arm_error(robot, target, motion).max() < 1.5
    driven, motor = (motion.joint_pos[-1, robot.joint_index(f"left_wrist_twist{end}")] for end in ("", "_motor"))
    assert abs(driven) > 0.3 and motor == pytest.approx((0.1 - driven) * 2 if is_coupled else 0, abs=1e-4)


def test_a_gripper_of_mimic_fingers_is_no_wrist(tmp_path):
    def grip(urdf):
        fix(urdf, "wrist_bend", "wrist_tilt")
        for side in SIDES:
            add_link(urdf, f"{side}_close", f"{side}_hand", "0 0 -0.05", axis="0 0 1")
            for x in (-0.02, 0.02):
                add_link(urdf, f"{side}{x}", f"{side}_hand", f"{x} 0 -0.1", inside=f'<mimic joint="{side}_close"/>')

    assert Robot.load(edited(tmp_path, grip, "adonis")).profile.left_arm.wrist == ["left_wrist_twist"]


def test_a_torso_on_a_column_leans_while_its_wheels_stay_down(tmp_path):
    def on_column(urdf):
        for element in urdf.findall("joint")[:3] + urdf.findall("link")[:3]:  # the fixed legs and the waist
            urdf.remove(element)
        add_link(urdf, "hip", "torso", "0 0 -0.05", 5, axis="1 0 0")
        add_link(urdf, "thigh", "hip", "0 0 -0.05", 5)
        add_link(urdf, "base", "thigh", "0.02 0 -0.5", 40)
        for x, y in ((0.2, 0.2), (0.2, -0.2), (-0.2, 0)):
            add_link(urdf, f"wheel{x}{y}", "base", f"{x} {y} -0.3", 3)

    robot = Robot.load(edited(tmp_path, on_column, "adonis"))
    assert robot.link_names[0] == "torso"
    target = movement(0.6, trunk__pitch=lambda time: np.minimum(time, 0.2))
    for motion in (retarget(robot, target), simulate(robot, target)):
        poses = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
        wheel = poses[:, robot.link_index("wheel0.20.2"), :3, 3]
        assert np.ptp(wheel, axis=0).max() < 0.002 and wheel[0] == pytest.approx((0.22, 0.2, 0), abs=0.002)
        assert np.arcsin(poses[-1, 0, 0, 2]) == pytest.approx(0.2, abs=0.03)

    leaning = retarget(robot, movement(0.5, trunk__pitch=0.2))
    poses = robot.link_poses(leaning.joint_pos[-1], leaning.root_pos[-1], leaning.root_wxyz[-1])
    base = robot.link_index("base")
    levers = transformed(poses, robot.centre_of_mass)[:, 0] - poses[base, 0, 3]
    moment = 9.81 * (robot.mass * levers)[~robot.carries[base]].sum()
    share = check_feasibility(robot, leaning).torque_share[-1, robot.joint_index("base")]
    assert 300 * share == pytest.approx(abs(moment), rel=0.05)


def test_missing_meshes_give_way_to_shapes_that_stand(tmp_path):
    def lose_meshes(urdf):
        for geometry in urdf.iter("geometry"):
            geometry[:] = [fromstring('<mesh filename="package://elsewhere/part.stl"/>')]

    robot, original = Robot.load(edited(tmp_path, lose_meshes)), Robot.load("adonis-biped")
    assert "part.stl" in robot.notes[0] and "estimated from its bones" in robot.notes[1]
    assert robot.rest_root[0][2] == pytest.approx(original.rest_root[0][2], abs=0.02)
    assert robot.anatomy.legs[0].tip_size[:2] == pytest.approx(original.anatomy.legs[0].tip_size[:2], abs=0.03)
    assert len(robot.link_pairs) > 20 and "part.stl" not in robot.urdf.read_text()
    assert simulate(robot, movement(0.5)).fell_at is None


@pytest.mark.parametrize("obeys_up_axis", [False, True])
def test_a_dae_is_read_the_way_that_fits_the_bones(tmp_path, obeys_up_axis):
    bone = trimesh.creation.box(bounds=[(-0.04, -0.03, -0.3), (0.04, 0.03, 0)])
    stored = bone.vertices @ np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)]) if obeys_up_axis else bone.vertices
    trimesh.Trimesh(stored, bone.faces).export(tmp_path / "bone.dae")
    assert "Y_UP" in (tmp_path / "bone.dae").read_text()

    def use_mesh(urdf):
        collision = '<collision><geometry><mesh filename="bone.dae"/></geometry></collision>'
        urdf.find("link[@name='left_upper_arm']").append(fromstring(collision))

    tree = read_urdf(edited(tmp_path, use_mesh))
    for each in (tree, read_urdf(tree.urdf)):
        (vertices,) = (shape.triangles()[0] for shape in each.collision_shapes if shape.mesh)
        assert np.allclose([vertices.min(axis=0), vertices.max(axis=0)], bone.bounds, atol=1e-6)


def test_an_obj_with_texture_coordinates_is_read(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 2 0\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n")
    visual = '<visual><geometry><mesh filename="a.obj"/></geometry></visual>'
    (tmp_path / "a.urdf").write_text(f'<robot><link name="a">{visual}</link></robot>')
    assert read_urdf(tmp_path / "a.urdf").shapes[0].triangles()[0].max(axis=0).tolist() == [1, 2, 0]


def test_reversed_limits_are_noted_and_a_reversed_joint_is_not(tmp_path):
    def reverse_limits(urdf, axis="0 1 0"):
        urdf.find("joint[@name='right_knee']/axis").set("xyz", axis)
        limit = urdf.find("joint[@name='right_knee']/limit")
        limit.attrib |= {"lower": str(-float(limit.get("upper"))), "upper": str(-float(limit.get("lower")))}

    (note,) = Robot.load(edited(tmp_path, reverse_limits)).notes
    assert "sides disagree: left_knee and right_knee" in note
    assert not Robot.load(edited(tmp_path, lambda urdf: reverse_limits(urdf, "0 -1 0"))).notes


def test_a_rolling_knee_and_joints_that_all_lack_ranges(tmp_path):
    def edit(urdf):
        for side in SIDES:
            ankle = urdf.find(f"joint[@name='{side}_ankle_pitch']")
            add_link(urdf, f"{side}_roller", ankle.find("parent").get("link"), "0 0 -0.08")
            ankle.find("parent").set("link", f"{side}_roller")
            ankle.find("origin").set("xyz", "0 0 -0.35")
        for limit in urdf.iter("limit"):
            del limit.attrib["lower"], limit.attrib["upper"]

    robot = Robot.load(edited(tmp_path, edit))
    assert robot.profile.left_leg == Robot.load("adonis-biped").profile.left_leg
    assert "turn freely" in robot.notes[0]


@pytest.mark.parametrize(
    ("file", "wrist", "legs", "note"),
    [
        ("nao_nomesh.urdf", 1, [6, 6], ""),
        ("nao_as_published.urdf", 1, [6, 6], "estimated from its bones"),
        ("toddler_nomesh.urdf", 3, [6, 6], ""),
        ("poppy_nomesh.urdf", 0, [5, 5], "sides disagree: l_knee_y"),
    ],
)
def test_published_robots(data, file, wrist, legs, note):
    robot = Robot.load(data / "faults" / file)
    assert [len(arm.end_joints) for arm in robot.anatomy.arms] == [wrist, wrist]
    assert [len(leg.joints) for leg in robot.anatomy.legs] == legs
    assert note in " ".join(robot.notes)
