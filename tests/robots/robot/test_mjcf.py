import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from kinemime.common.errors import InputError
from kinemime.robots.robot import Robot
from kinemime.robots.robot.robot_files import robot_files
from kinemime.robots.robot.urdf import read_urdf
from kinemime.robots.simulation import simulate
from tests.robots.bodies import as_mjcf, movement

mujoco = pytest.importorskip("mujoco")

MACHINE = """<mujoco>
  <compiler meshdir="parts"/>
  <default><joint range="-80 100"/><default class="seen"><geom contype="0" conaffinity="0"/></default></default>
  <asset><mesh file="hat.stl" scale="2 1 1"/><texture type="2d" file="gone.png"/></asset>
  <worldbody><body name="base" pos="1 2 3" euler="10 20 30"><freejoint/><geom type="ellipsoid" size=".1 .2 .3"/>
    <body name="two" pos=".3 0 0" euler="0 90 0"><geom type="capsule" fromto="0 0 0 .1 .2 0" size=".03"/>
      <joint name="a" axis="0 1 1" pos=".02 .03 0" ref="25"/><joint name="b" axis="1 0 0" pos="0 0 .05"/>
      <body name="slider" pos="0 .2 0"><joint name="c" type="slide" range="0 1" ref=".3"/>
        <geom type="box" size=".01 .02 .03"/>
        <body name="hat" pos="0 0 .1" euler="40 0 0"><geom class="seen" type="mesh" mesh="hat" pos=".1 0 0"/></body>
      </body>
    </body>
    <body name="gear" pos="0 .1 0"><joint name="d" ref="10"/><geom type="cylinder" size=".01 .01"/></body>
  </body></worldbody>
  <equality><joint joint1="a" joint2="d" polycoef=".1 -2 0 0 0"/></equality>
  <actuator><motor joint="d" gear="20" ctrlrange="-2 2"/><position joint="b" kp="9" forcerange="-7 7"/></actuator>
</mujoco>"""
SCENE = """<mujoco><include file="machine.xml"/><worldbody><geom name="floor" type="plane" size="1 1 1"/>
  <body name="ball"><freejoint/><geom size=".1"/></body></worldbody></mujoco>"""


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "parts").mkdir()
    trimesh.creation.cone(0.05, 0.2).export(tmp_path / "parts/hat.stl")
    (tmp_path / "machine.xml").write_text(MACHINE)
    (tmp_path / "scene.xml").write_text(SCENE)
    return tmp_path / "scene.xml"


@pytest.fixture
def posed(scene):
    """MuJoCo's own model in a random pose, and our tree's links in the same."""
    tree = read_urdf(scene)
    (scene.parent / "machine.xml").write_text(MACHINE.replace('<texture type="2d" file="gone.png"/>', ""))
    model = mujoco.MjModel.from_xml_path(str(scene))
    data = mujoco.MjData(model)
    angles = tree.with_mimics(np.random.default_rng(0).uniform(0.1, 0.5, 4))
    data.qpos[7:11] = angles
    mujoco.mj_forward(model, data)
    return tree, tree.link_poses(angles, data.qpos[:3], data.qpos[3:7]), model, data


def test_bodies_masses_and_gears_are_where_mujoco_has_them(posed):
    tree, poses, model, data = posed
    assert tree.joint_names == ("a", "b", "c", "d") and "ball" not in tree.link_names
    for name in ("base", "two", "slider", "hat", "gear"):
        pose = poses[tree.link_index(name)]
        assert np.allclose(pose[:3], np.column_stack([data.body(name).xmat.reshape(3, 3), data.body(name).xpos]))
    centres = np.einsum("lij,lj->li", poses[:, :3, :3], tree.centre_of_mass) + poses[:, :3, 3]
    assert np.allclose(tree.mass @ centres / tree.mass.sum(), data.body("base").subtree_com)
    assert abs(data.efc_pos[0]) < 1e-8  # the equality holds
    assert np.allclose(np.column_stack([tree.lower, tree.upper]), model.jnt_range[1:5])
    assert tree.effort[[0, 1, 3]] == pytest.approx((20, 7, 40))
    assert tree.free.tolist() == [True, True, True, False] and tree.actuated.tolist() == [False, True, True, True]


def test_every_shape_lies_on_mujocos_surface(posed):
    tree, poses, model, data = posed
    assert [shape.kind for shape in tree.collision_shapes] == ["mesh", "capsule", "box", "cylinder"]
    (hat,) = (shape for shape in tree.shapes if tree.link_names[shape.link] == "hat")
    assert hat.triangles()[0].max(axis=0) == pytest.approx((0.2, 0.05, 0.2), abs=1e-6)
    for shape, geom in zip(tree.collision_shapes, (1, 2, 3, 5), strict=True):
        points = shape.triangles()[0] @ poses[shape.link, :3, :3].T + poses[shape.link, :3, 3]
        local = (points - data.geom_xpos[geom]) @ data.geom_xmat[geom].reshape(3, 3)
        assert np.abs(local).max(axis=0) == pytest.approx(model.geom_aabb[geom, 3:], rel=0.03)


def test_pybullet_loads_the_urdf(posed):
    pybullet = pytest.importorskip("pybullet")
    tree, poses, _, data = posed
    client = pybullet.connect(pybullet.DIRECT)
    body = pybullet.loadURDF(str(tree.urdf), data.qpos[:3], np.roll(data.qpos[3:7], -1), physicsClientId=client)
    infos = [pybullet.getJointInfo(body, joint, client) for joint in range(pybullet.getNumJoints(body, client))]
    for info in infos:
        if info[1].decode() in tree.joint_names:
            pybullet.resetJointState(body, info[0], data.joint(info[1].decode()).qpos[0], physicsClientId=client)
    (hat,) = (info[0] for info in infos if info[12] == b"hat")
    position, xyzw = pybullet.getLinkState(body, hat, computeForwardKinematics=True, physicsClientId=client)[4:]
    pybullet.disconnect(client)
    expected = poses[tree.link_index("hat"), :3]
    assert np.allclose(np.column_stack([Rotation.from_quat(xyzw).as_matrix(), position]), expected, atol=1e-5)


def test_a_missing_mesh_or_floor_is_no_obstacle_and_an_included_file_counts(scene):
    before = [file.read_bytes() for file in robot_files(scene)]
    machine = scene.with_name("machine.xml")
    paired = '<contact><pair geom1="floor" geom2="tip"/></contact></mujoco>'
    machine.write_text(MACHINE.replace('type="box"', 'name="tip" type="box" mass="3"').replace("</mujoco>", paired))
    assert [file.read_bytes() for file in robot_files(scene)] != before
    (scene.parent / "parts/hat.stl").unlink()
    assert any("missing, such as hat.stl" in note for note in read_urdf(machine).notes)
    machine.write_text(MACHINE.replace('joint="b"', 'joint="nowhere"'))
    with pytest.raises(InputError, match=r"scene\.xml: MuJoCo cannot compile.*nowhere"):
        read_urdf(scene)


def test_settings_of_an_earlier_mujoco_are_no_obstacle(scene):
    retired = """<mujoco><option collision="predefined"\n timestep='.001'><flag sensornoise="enable"/></option>"""
    scene.write_text(SCENE.replace("<mujoco>", retired))
    assert read_urdf(scene).joint_names == ("a", "b", "c", "d")


@pytest.mark.parametrize("ending", [".mjcf", ".XML"])
def test_the_file_may_have_another_ending(scene, ending):
    assert read_urdf(scene.rename(scene.with_suffix(ending))).joint_names == ("a", "b", "c", "d")


def test_legs_that_hang_along_another_axis_are_not_taken_for_arms(tmp_path):
    def leg(side, x):
        hip = "".join(
            f'<joint name="{side}_femur{n}" axis="{axis}"/>' for n, axis in enumerate(("0 0 1", "0 1 0", "1 0 0"))
        )
        bone = '<geom type="capsule" size=".05" fromto="0 0 0 0 -.4 0"/>'
        shin = f'<body pos="0 -.4 0"><joint name="{side}_tibia" axis="1 0 0"/>{bone}</body>'
        return f'<body pos="{x} -.1 .05">{hip}{bone}{shin}</body>'

    trunk = '<freejoint/><geom type="box" size=".15 .3 .12" pos="0 .2 0"/>'
    path = tmp_path / "y_up.xml"
    path.write_text(f"<mujoco><worldbody><body>{trunk}{leg('l', 0.1)}{leg('r', -0.1)}</body></worldbody></mujoco>")
    with pytest.raises(InputError, match="no arms"):
        Robot.load(path)


def test_a_humanoid_is_understood_as_from_its_urdf_and_stands(tmp_path):
    (tmp_path / "biped.xml").write_text(as_mjcf("adonis-biped"))
    robot, original = Robot.load(tmp_path / "biped.xml"), Robot.load("adonis-biped")
    assert robot.profile.model_dump(exclude={"urdf"}) == original.profile.model_dump(exclude={"urdf"})
    assert robot.mass.sum() == pytest.approx(original.mass.sum(), rel=1e-3)
    assert simulate(robot, movement(0.5, arm__upper_up=-0.5)).fell_at is None
