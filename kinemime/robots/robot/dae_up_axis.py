"""DAE meshes that declare y as up. RViz ignores that and PyBullet obeys it, and a URDF is made for one of the two."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinemime.common.digests import file_digest
from kinemime.common.geometry import Array
from kinemime.robots.robot.robot_cache import cached_arrays, cached_stl, digest
from kinemime.robots.robot.shapes import Shape, read_mesh

_Y_TO_Z = np.array([(1.0, 0, 0), (0, 0, -1), (0, 1, 0)])
_CLEARLY_BETTER = 0.8  # most URDFs are made for RViz, so its reading stands unless the other's misfit is this share


def declares_y_up(content: bytes) -> bool:
    return re.search(rb"<up_axis>\s*Y_UP", content) is not None


def upright_copies(shapes: Sequence[Shape], bones: Sequence[Array]) -> dict[Path, Path]:
    """An STL for each such mesh, in the reading that fits the bones better: each link's (points, 3) in its frame."""
    files = {shape.mesh for shape in shapes if shape.mesh and shape.mesh.suffix.lower() == ".dae"}
    triangles = {file: _triangles(file) for file in files if declares_y_up(file.read_bytes())}

    def misfit(turn: Array) -> float:
        boxes = {file: _bounds(corners @ turn.T) for file, corners in triangles.items()}
        return sum(_misfit(shape, boxes[shape.mesh], bones[shape.link]) for shape in shapes if shape.mesh in boxes)

    turn = _Y_TO_Z if misfit(_Y_TO_Z) < _CLEARLY_BETTER * misfit(np.eye(3)) else np.eye(3)
    return {file: cached_stl(corners @ turn.T) for file, corners in triangles.items()}


def _triangles(file: Path) -> Array:
    def read() -> dict[str, Array]:
        vertices, faces = read_mesh(file)
        return {"triangles": vertices[faces].astype(np.float32)}

    return cached_arrays(digest(b"triangles", file_digest(file).encode()), read)["triangles"]


def _bounds(corners: Array) -> Array:
    return np.array([corners.min(axis=(0, 1)), corners.max(axis=(0, 1))])


def _misfit(shape: Shape, box: Array, bone: Array) -> float:
    """In metres: how far the bone lies outside the mesh's box, and the box's middle outside the bone's."""
    low, high = np.sort(box * shape.size, axis=0)
    points = (bone - shape.pose[:3, 3]) @ shape.pose[:3, :3]
    middle = (low + high) / 2
    outside = np.linalg.norm(points - np.clip(points, low, high), axis=1).mean()
    return float(outside + np.linalg.norm(middle - np.clip(middle, points.min(axis=0), points.max(axis=0))))
