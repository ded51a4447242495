"""Compiling an MJCF file with MuJoCo, even if its meshes, its textures or its scene are missing."""

import logging
import re
from contextlib import suppress
from pathlib import Path

import mujoco
import numpy as np

from kinemime.robots.robot.urdf_values import UrdfError

PLACEHOLDER_SIZE = 5e-4  # metres: of the tetrahedron that stands in for a missing mesh
# These settings of the simulator do not shape the robot, and MuJoCo refuses those that its earlier versions had.
_SETTINGS = re.compile(rb"<(?:option|flag)\s[^<>]*>")

# By default MuJoCo prints its warnings, and writes them to a file in the working folder.
mujoco.set_mju_user_warning(logging.getLogger(__name__).warning)


def compile_mjcf(path: Path) -> tuple[mujoco.MjModel, dict[str, str]]:
    """The model, and the file of each missing mesh by the mesh's name."""
    try:
        with suppress(ValueError):
            return _untextured_spec(path).compile(), {}
        spec = _untextured_spec(path)
        missing = _replace_missing_meshes(spec, path.parent / spec.meshdir)
        _add_missing_floors(spec)
        return spec.compile(), missing
    except (ValueError, mujoco.FatalError) as error:
        cause = " ".join(str(error).split())[:300]
        raise UrdfError(
            f"MuJoCo cannot compile this MJCF ({cause}). Mend it, or give the file that includes it."
        ) from None


def _untextured_spec(path: Path) -> mujoco.MjSpec:
    # MuJoCo takes only a name that ends in .xml, so it gets the file from memory under such a name.
    name = str(path if path.suffix == ".xml" else path.with_name(f"{path.name}.xml"))
    spec = mujoco.MjSpec.from_file(name, include={name: _SETTINGS.sub(_emptied, path.read_bytes())})
    spec.compiler.discardvisual = False
    for texture in spec.textures:
        texture.name = texture.name or Path(texture.file).stem
        texture.file = ""
        texture.cubefiles = [""] * 6
        texture.builtin = mujoco.mjtBuiltin.mjBUILTIN_FLAT
        texture.width = texture.height = 1
    return spec


def _emptied(tag: re.Match[bytes]) -> bytes:
    """The tag without its attributes, on as many lines."""
    ending = b"/>" if tag[0].endswith(b"/>") else b">"
    return tag[0].split()[0] + b"\n" * tag[0].count(b"\n") + ending


def _replace_missing_meshes(spec: mujoco.MjSpec, folder: Path) -> dict[str, str]:
    missing = {}
    for mesh in spec.meshes:
        if not len(mesh.uservert) and not (folder / mesh.file).is_file():
            mesh.name = mesh.name or Path(mesh.file).stem
            missing[mesh.name] = mesh.file or mesh.name
            mesh.file = ""
            mesh.scale = (1, 1, 1)
            mesh.uservert = PLACEHOLDER_SIZE * np.vstack([np.zeros(3), np.eye(3)]).ravel()
    if missing:  # a body that took its mass from such a mesh has none left
        spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-6)
        spec.compiler.boundinertia = max(spec.compiler.boundinertia, 1e-12)
    return missing


def _add_missing_floors(spec: mujoco.MjSpec) -> None:
    """A robot's file may pair its feet with a floor that only its scene has."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for name in sorted(paired - {geom.name for geom in spec.geoms}):
        spec.worldbody.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_PLANE, size=(1, 1, 1))
