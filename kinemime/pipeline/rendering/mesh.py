"""Coloured triangle meshes whose vertices are bound to bones, and the simple solids that bodies are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinemime.common.batch_geometry import unit_rows_or_zero

Colour = tuple[int, int, int]  # sRGB, from 0 to 255


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: NDArray[np.float32]  # (vertices, 3), each in its bone's frame
    normals: NDArray[np.float32]  # (vertices, 3)
    paint: NDArray[np.uint8]  # (vertices, 4): red, green, blue and gloss; a triangle takes its first corner's
    bones: NDArray[np.int32]  # (vertices,)
    triangles: NDArray[np.int32]  # (triangles, 3), counter-clockwise from outside

    @classmethod
    def smooth(cls, vertices: ArrayLike, triangles: ArrayLike) -> "Mesh":
        """Shaded smoothly across shared vertices, so a hard edge needs its vertices twice."""
        points = np.asarray(vertices, np.float32)
        corners = np.asarray(triangles, np.int32)
        a, b, c = points[corners].transpose(1, 0, 2)
        areas = np.repeat(np.cross(b - a, c - a), 3, axis=0)
        normals = np.stack([np.bincount(corners.ravel(), axis, len(points)) for axis in areas.T], axis=1)
        count = len(points)
        return cls(points, _unit(normals), np.full((count, 4), 200, np.uint8), np.zeros(count, np.int32), corners)

    @classmethod
    def joined(cls, meshes: Sequence["Mesh"]) -> "Mesh":
        firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)], dtype=np.int32)
        return cls(
            np.concatenate([mesh.vertices for mesh in meshes]),
            np.concatenate([mesh.normals for mesh in meshes]),
            np.concatenate([mesh.paint for mesh in meshes]),
            np.concatenate([mesh.bones for mesh in meshes]),
            np.concatenate([mesh.triangles + first for mesh, first in zip(meshes, firsts, strict=False)]),
        )

    def moved(self, offset: ArrayLike = (0, 0, 0), axes: ArrayLike | None = None) -> "Mesh":
        """Rotated, scaled or mirrored by the 3x3 matrix `axes`, and then translated by `offset` in metres."""
        matrix = np.eye(3) if axes is None else np.asarray(axes, np.float64)
        return replace(
            self,
            vertices=(self.vertices @ matrix.T + np.asarray(offset)).astype(np.float32),
            normals=_unit(self.normals @ np.linalg.pinv(matrix)),
            triangles=self.triangles if np.linalg.det(matrix) > 0 else self.triangles[:, ::-1].copy(),
        )

    def painted(self, colour: Colour, gloss: float = 0.1) -> "Mesh":
        return replace(self, paint=np.full_like(self.paint, (*colour, round(255 * gloss))))

    def on(self, bones: ArrayLike) -> "Mesh":
        """Bound to one bone, or to a bone for each vertex."""
        return replace(self, bones=np.full_like(self.bones, bones))


def _unit(vectors: NDArray) -> NDArray[np.float32]:
    return unit_rows_or_zero(vectors, 1e-20).astype(np.float32)


def loft(rings: ArrayLike, sides: int = 20) -> Mesh:
    """A closed skin over ellipses that rise along z. A ring is (z, x radius, y radius, x of its centre)."""
    z, x_radius, y_radius, centre = np.asarray(rings, np.float64).T[:, :, None]
    around = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    points = np.stack(np.broadcast_arrays(centre + x_radius * np.cos(around), y_radius * np.sin(around), z), axis=2)
    vertices = np.concatenate([points.reshape(-1, 3), points[[0, -1]].mean(axis=1)])
    here = np.arange(len(z) * sides).reshape(-1, sides)
    beside = np.roll(here, -1, axis=1)
    bottom = np.full(sides, here.size)
    top = np.full(sides, here.size + 1)
    bands = [(here[:-1], beside[:-1], beside[1:]), (here[:-1], beside[1:], here[1:])]
    ends = [(bottom, beside[0], here[0]), (top, here[-1], beside[-1])]
    return Mesh.smooth(vertices, np.concatenate([np.stack(part, axis=-1).reshape(-1, 3) for part in bands + ends]))


def tube(stations: Sequence[tuple[float, float]], sides: int = 20) -> Mesh:
    """A round limb along z through (z, radius) stations, with a half ball on each end."""
    low, first = stations[0]
    high, last = stations[-1]
    bends = np.linspace(0, np.pi / 2, sides // 4 + 1)[1:-1]
    below = [(low - first * np.cos(bend), first * np.sin(bend)) for bend in (0.05, *bends)]
    above = [(high + last * np.cos(bend), last * np.sin(bend)) for bend in (*bends[::-1], 0.05)]
    return loft([(z, radius, radius, 0) for z, radius in (*below, *stations, *above)], sides)


def ellipsoid(radii: ArrayLike, centre: ArrayLike = (0, 0, 0), sides: int = 20) -> Mesh:
    return tube([(0, 1)], sides).moved(centre, np.diag(np.broadcast_to(radii, 3)))


def capsule(radius: float, length: float, sides: int = 24) -> Mesh:
    """Along z and centred; `length` is between the centres of its ends."""
    mesh = tube([(-length / 2, radius), (length / 2, radius)], sides)
    nearest_on_axis = np.clip(mesh.vertices, (0, 0, -length / 2), (0, 0, length / 2))
    return replace(mesh, normals=_unit(mesh.vertices - nearest_on_axis))


def hull(centres: NDArray[np.floating], radii: NDArray[np.floating], sides: int = 40) -> Mesh:
    """A smoothed convex hull of spheres with (n, 3) centres and (n,) radii."""
    ball = ellipsoid(1, sides=sides)
    reach = ball.vertices @ centres.T + radii
    shares = np.exp((reach - reach.max(axis=1, keepdims=True)) / (0.05 * radii.max()))
    shares /= shares.sum(axis=1, keepdims=True)
    return replace(ball, vertices=(shares @ centres + (shares @ radii)[:, None] * ball.vertices).astype(np.float32))


def cylinder(radius: float, length: float, sides: int = 24) -> Mesh:
    """Along z and centred."""
    return loft([(z, radius, radius, 0) for z in (-length / 2, length / 2) for _ in range(2)], sides)


def box(size: ArrayLike) -> Mesh:
    face = Mesh.smooth([(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)], [(0, 1, 2), (0, 2, 3)])
    faces = [face.moved(axes=sign * np.roll(np.eye(3), turn, axis=0)) for turn in range(3) for sign in (1, -1)]
    return Mesh.joined(faces).moved(axes=np.diag(size) / 2)
