"""A robot's visual and collision shapes."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from kinemime.common.digests import file_digest
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

Colour = tuple[float, float, float, float]
GREY: Colour = (0.7, 0.7, 0.72, 1.0)
SKIN = "skin:"  # spheres and capsules of one link that share a name starting so are drawn as their smooth hull


@dataclass(frozen=True, eq=False)
class Shape:
    """One solid of a link. Capsules and cylinders lie along their own z axis, about its origin."""

    link: int
    kind: Literal["sphere", "capsule", "cylinder", "box", "mesh"]
    # Metres. Sphere: (radius,). Capsule, cylinder: (radius, length of the straight part). Box: edges. Mesh: its scale.
    size: tuple[float, ...]
    pose: Array  # (4, 4), in the link's frame
    colour: Colour = GREY
    mesh: Path | None = None
    name: str = ""

    def ends(self) -> Array:
        """The (2, 3) ends of a capsule's or cylinder's axis, in the link's frame; a sphere's centre twice."""
        half = 0.0 if self.kind == "sphere" else self.size[1] / 2
        return self.pose[:3, 3] + np.outer((-half, half), self.pose[:3, 2])

    def triangles(self) -> tuple[Array, NDArray[np.int64]]:
        """The surface's vertices in the link's frame, and three of their indices for each face."""
        if self.mesh is not None:
            vertices, faces = read_mesh(self.mesh)
            vertices = vertices * self.size
            faces = faces if np.prod(self.size) > 0 else faces[:, ::-1]
        elif self.kind == "box":
            vertices, faces = _revolve(np.array([(0, -0.5), (0.5**0.5, -0.5), (0.5**0.5, 0.5), (0, 0.5)]), sides=4)
            vertices = vertices * self.size
        else:
            vertices, faces = _revolve(self._outline(), sides=20)
        return vertices @ self.pose[:3, :3].T + self.pose[:3, 3], faces

    def _outline(self) -> Array:
        radius = self.size[0]
        half = 0.0 if self.kind == "sphere" else self.size[1] / 2
        if self.kind == "cylinder":
            return np.array([(0, -half), (radius, -half), (radius, half), (0, half)])
        angle = np.linspace(0, np.pi / 2, 6)
        cap = np.column_stack([radius * np.cos(angle), half + radius * np.sin(angle)])
        return np.vstack([cap[::-1] * (1, -1), cap])


@dataclass(frozen=True, eq=False)
class Capsule:
    """All points within `radius` of the line from `start` to `end`, in the link's frame."""

    link: int
    start: Array
    end: Array
    radius: float


def _revolve(outline: Array, sides: int) -> tuple[Array, NDArray[np.int64]]:
    """The vertices and faces of the surface of revolution of (radius, height) rows about the z axis."""
    angle = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    radius = outline[:, :1]
    height = outline[:, 1:]
    vertices = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height), axis=-1)
    here = np.arange((len(outline) - 1) * sides).reshape(-1, sides)
    onward = np.roll(here, -1, axis=1)
    faces = np.stack([here, onward, onward + sides, here, onward + sides, here + sides], axis=-1)
    return vertices.reshape(-1, 3), faces.reshape(-1, 3)


def read_mesh(path: Path) -> tuple[Array, NDArray[np.int64]]:
    """A mesh file's vertices, and three of their indices for each face."""
    return _read_mesh(path, file_digest(path))


@lru_cache(maxsize=256)
def _read_mesh(path: Path, _content: str) -> tuple[Array, NDArray[np.int64]]:
    return parse_mesh(path, path.suffix, str(path))


def parse_mesh(file: Path | BinaryIO, suffix: str, name: str) -> tuple[Array, NDArray[np.int64]]:
    """As `read_mesh`. From an open file, trimesh has no folder in which to read further ones. Errors say `name`."""
    import trimesh

    try:
        scene = trimesh.load_scene(file, suffix.lower()[1:], process=False, skip_materials=True)
        scale = trimesh.units.unit_conversion(scene.units or "meters", "meters") if suffix.lower() == ".dae" else 1.0
        # Bare copies, since trimesh needs Pillow to copy a mesh that has texture coordinates.
        parts = [
            (scene.geometry[geometry], pose) for pose, geometry in map(scene.graph.get, scene.graph.nodes_geometry)
        ]
        mesh: Any = trimesh.util.concatenate(
            [
                trimesh.Trimesh(part.vertices.copy(), part.faces.copy(), process=False).apply_transform(pose)
                for part, pose in parts
                if isinstance(part, trimesh.Trimesh)
            ]
        )
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise InputError(f"{name}: this mesh cannot be read ({error}). Export it again as STL, OBJ or DAE.") from error
    if len(mesh.faces) == 0 or not np.isfinite(mesh.vertices).all():
        raise InputError(f"{name}: this mesh is empty or cut short. Export or download it again.")
    return scale * np.array(mesh.vertices, np.float64), np.array(mesh.faces, np.int64)
