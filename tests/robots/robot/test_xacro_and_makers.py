import json
import subprocess
import sys

import pytest
import trimesh

from kinemime.common.errors import InputError
from kinemime.robots import robot as robot_package
from kinemime.robots.makers import makers_file
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import write_profile
from kinemime.robots.robot.urdf import read_urdf

XACRO = '<robot name="bot" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'


def test_macros_includes_and_packages_are_expanded(tmp_path):
    top = tmp_path / "bot-main/urdf/bot.urdf.xacro"
    for folder in (top.parent, tmp_path / "arms"):
        folder.mkdir(parents=True)
    (tmp_path / "bot-main/package.xml").write_text("<package><name>bot_description</name></package>")
    (tmp_path / "bot-main/sizes.yaml").write_text("width: 0.4")
    trimesh.creation.box().export(tmp_path / "arms/arm.stl")
    arm = """<xacro:macro name="arm" params="side y">
      <link name="${side}"><visual><geometry><mesh filename="package://arms/arm.stl"/></geometry></visual></link>
      <joint name="${side}" type="continuous"><parent link="base"/><child link="${side}"/>
        <origin xyz="0 ${y * sizes['width'] / 2} $(arg height)"/></joint></xacro:macro>"""
    (tmp_path / "arms/arm.xacro").write_text(XACRO.format(arm))
    body = """<xacro:arg name="height" default="$(eval 1 + 0.5)"/><link name="base"/>
      <xacro:property name="sizes" value="${xacro.load_yaml('$(find bot_description)/sizes.yaml')}"/>
      <xacro:include filename="$(find arms)/arm.xacro"/>
      <xacro:arm side="left" y="1"/><xacro:arm side="right" y="-1"/>"""
    top.write_text(XACRO.format(body))
    for tree in (expanded := read_urdf(top), read_urdf(expanded.urdf)):
        assert tree.origin[1:, :3, 3].tolist() == [[0, 0.2, 1.5], [0, -0.2, 1.5]]
        assert [shape.mesh.name for shape in tree.shapes] == ["arm.stl"] * 2
    assert expanded.urdf.name == "bot.urdf"
    top.write_text(XACRO.format(body.replace("find arms", "find legs")))
    with pytest.raises(InputError, match=r"bot\.urdf\.xacro: .*package legs is not there.*ROS_PACKAGE_PATH"):
        read_urdf(top)


@pytest.mark.parametrize(
    "expression",
    [
        "${(lambda: ().__class__)()}",
        "${(x for x in ()).gi_frame}",
        "${python.vars(python.type(()))}",
        "$(eval [open('MARK', 'w'${close} for x in 'a'])",
        "$(eval open('MARK', 'w'${close})",
    ],
)
def test_an_expression_cannot_reach_pythons_internals(tmp_path, expression):
    expression = expression.replace("MARK", (tmp_path / "mark").as_posix())
    (tmp_path / "a.xacro").write_text(
        XACRO.format(f'<xacro:property name="close" value=")"/><link name="{expression}"/>')
    )
    with pytest.raises(InputError, match=r"cannot be expanded.*(may not use|not callable|open)"):
        read_urdf(tmp_path / "a.xacro")
    assert not (tmp_path / "mark").exists()


def test_a_stray_macro_call_in_a_finished_urdf_is_ignored(tmp_path):
    (tmp_path / "a.urdf").write_text(XACRO.format('<link name="base"/><xacro:sensors/>'))
    assert read_urdf(tmp_path / "a.urdf").link_names == ("base",)


@pytest.fixture
def maker(tmp_path, monkeypatch):
    """A repository on disk that git takes for Unitree's, with Adonis as its G1. Git may use no network."""
    repository = tmp_path / "unitree_ros.git"
    (repository / "robots/g1_description").mkdir(parents=True)
    (repository / "robots/g1_description/g1_29dof.urdf").write_bytes(Robot.load("adonis").urdf.read_bytes())
    git = ["git", "-C", repository, "-c", "user.name=a", "-c", "user.email=a@b", "-c", "commit.gpgsign=false"]
    for command in ("init -q", "add .", "commit -qm a", "tag release"):
        subprocess.run([*git, *command.split()], check=True)
    environment = {
        "ROBOT_DESCRIPTIONS_CACHE": str(tmp_path / "cache"),
        "ROBOT_DESCRIPTION_COMMIT": "release",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{tmp_path.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/unitreerobotics/",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    yield repository
    sys.modules.pop("robot_descriptions.g1_description", None)
    makers_file.cache_clear()
    robot_package._named.cache_clear()


def test_a_makers_robot_is_fetched_once(maker, kinemime, tmp_path):
    away = maker.rename(tmp_path / "away")
    with pytest.raises(InputError, match=r"g1: .*could not be fetched.*ROBOT_DESCRIPTIONS_CACHE"):
        Robot.load("g1")
    away.rename(maker)
    shown = json.loads(kinemime("robots", "show", "g1", "--json").stdout)
    assert shown["urdf"].startswith(str(tmp_path / "cache")) and len(shown["joints"]) == 20
    maker.rename(away)
    write_profile(Robot.load("g1").profile, tmp_path / "mine.toml")
    assert 'urdf = "g1"' in (tmp_path / "mine.toml").read_text()
    assert str(Robot.load(tmp_path / "mine.toml").urdf) == shown["urdf"]


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(InputError, match="such as talos"):
        Robot.load("Tallos")
