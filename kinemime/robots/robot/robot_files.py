"""The files that a robot is made from."""

from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.robots.built_in import BUILT_IN
from kinemime.robots.makers import MAKERS, makers_file
from kinemime.robots.robot.profile import Profile, read_profile
from kinemime.robots.robot.tree import Tree
from kinemime.robots.robot.urdf import read_urdf


def robot_files(robot: str | Path) -> list[Path]:
    """Its profile, URDF and meshes, found as `Robot.load` finds them. A built-in robot has none."""
    if robot in BUILT_IN:
        return []
    path = makers_file(str(robot)) if robot in MAKERS else Path(robot)
    if path.suffix.lower() != ".toml":
        tree = read_urdf(path)
        # A generated URDF stands for all the files that a xacro or an MJCF includes.
        return [*dict.fromkeys([path.absolute(), tree.urdf]), *mesh_files(tree)]
    profile = read_profile(path)
    return [path] if profile.urdf in BUILT_IN else [path, *robot_files(urdf_of(profile, path))]


def urdf_of(profile: Profile, path: Path) -> Path:
    if profile.urdf in MAKERS:
        return makers_file(profile.urdf)
    urdf = (path.resolve().parent / profile.urdf).resolve()
    if not urdf.is_file():
        raise InputError(f"{path}: its URDF, {urdf}, is not there. Set `urdf` to its path from the profile's folder.")
    return urdf


def mesh_files(tree: Tree) -> list[Path]:
    meshes = {shape.mesh for shape in (*tree.shapes, *tree.collision_shapes) if shape.mesh}
    buffers = {file for mesh in meshes if mesh.suffix.lower() == ".gltf" for file in mesh.parent.glob("*.bin")}
    return sorted(meshes | buffers)
