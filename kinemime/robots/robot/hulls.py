"""A robot's collision shapes as convex hulls of few points, and as capsules."""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.robots.robot.chain_records import MAX_HULL_POINTS
from kinemime.robots.robot.robot_cache import Arrays
from kinemime.robots.robot.shapes import Shape
from kinemime.robots.robot.tree import Tree

# How far a shape may stick out of the hull of its chosen points, in metres.
_TOLERANCE = 0.002
_MIN_COVERAGE = 0.12  # the share of a link's visual volume under which its collision shapes do not describe it


def fit_collision_model(tree: Tree) -> Arrays:
    """Convex hulls, their capsules, and an outline of each link for finding the anatomy. Points are in link frames.

    A hull is the rows `hull_span` of `points`, inflated by `hull_radius`. A link whose collision shapes are missing or
    far too small, as hands' often are, gets hulls of its visual shapes too. The `skin` is the outermost points of all
    visual shapes.
    """
    poorly_covered = _poorly_covered_links(tree)
    shapes = [*tree.collision_shapes, *(shape for shape in tree.shapes if shape.link in poorly_covered)]
    hulls = [_hull(shape) for shape in shapes]
    capsules = [(index, *capsule) for index, hull in enumerate(hulls) for capsule in _fit_capsules(*hull)]
    outlines = [_extremes(shape.triangles()[0]) for shape in shapes]
    counts = np.array([len(points) for points, _ in hulls], np.int64)
    skins = [_extremes(shape.triangles()[0]) for shape in tree.shapes]
    return {
        "skin": np.vstack([np.empty((0, 3)), *skins]),
        "skin_link": np.repeat([shape.link for shape in tree.shapes], list(map(len, skins))).astype(np.int64),
        "hull_link": np.array([shape.link for shape in shapes], np.int64),
        "hull_is_visual": (np.arange(len(shapes)) >= len(tree.collision_shapes)) & bool(tree.collision_shapes),
        "hull_span": np.column_stack([counts.cumsum() - counts, counts.cumsum()]),
        "hull_radius": np.array([radius for _, radius in hulls], np.float64),
        "points": np.vstack([np.empty((0, 3)), *(points for points, _ in hulls)]),
        "capsule_hull": np.array([capsule[0] for capsule in capsules], np.int64),
        "capsule_ends": np.array([capsule[1] for capsule in capsules]).reshape(-1, 2, 3),
        "capsule_radius": np.array([capsule[2] for capsule in capsules], np.float64),
        "outline": np.vstack([np.empty((0, 3)), *outlines]),
        "outline_hull": np.repeat(np.arange(len(shapes)), list(map(len, outlines))).astype(np.int64),
    }


def without_hulls(collision_model: Arrays, dropped: NDArray[np.bool_]) -> Arrays:
    """The model less some hulls, with their capsules and outlines."""
    kept = dict(collision_model)
    number = np.cumsum(~dropped) - 1
    for group in ("hull", "capsule", "outline"):
        rows = ~dropped if group == "hull" else ~dropped[collision_model[f"{group}_hull"]]
        kept |= {key: array[rows] for key, array in collision_model.items() if key.startswith(group)}
    return kept | {key: number[kept[key]] for key in ("capsule_hull", "outline_hull")}


def _poorly_covered_links(tree: Tree) -> set[int]:
    def volume(shapes: tuple[Shape, ...], link: int) -> float:
        vertices = [shape.triangles()[0] for shape in shapes if shape.link == link]
        return float(np.ptp(np.vstack(vertices), axis=0).prod()) if vertices else 0.0

    links = {shape.link for shape in tree.shapes}
    return {link for link in links if volume(tree.collision_shapes, link) < _MIN_COVERAGE * volume(tree.shapes, link)}


def sphere_directions(count: int) -> Array:
    """The six unit vectors along the axes, and then a Fibonacci lattice on the sphere."""
    height = np.linspace(-1, 1, count + 2)[1:-1]
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.vstack([np.eye(3), -np.eye(3), np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])])


def _extremes(vertices: Array) -> Array:
    return vertices[np.unique((sphere_directions(60) @ vertices.T).argmax(axis=1))]


def _hull(shape: Shape) -> tuple[Array, float]:
    """Few points and a radius that enclose a shape. A mesh's points are added greedily, the furthest outside first."""
    if shape.kind in ("sphere", "capsule"):
        return shape.ends()[: 1 if shape.kind == "sphere" else 2], shape.size[0]
    vertices = np.unique(shape.triangles()[0], axis=0)
    if shape.kind == "box":
        return _extremes(vertices), 0.0
    from scipy.spatial import ConvexHull

    if len(vertices) < 5:
        return vertices, 0.0
    vertices = vertices[ConvexHull(vertices, qhull_options="QJ").vertices]
    chosen = np.unique((sphere_directions(8) @ vertices.T).argmax(axis=1)).tolist()
    chosen += [index for index in range(len(vertices)) if index not in chosen][: max(0, 4 - len(chosen))]
    while True:
        planes = ConvexHull(vertices[chosen], qhull_options="QJ").equations
        outside = (vertices @ planes[:, :3].T + planes[:, 3]).max(axis=1)
        if outside.max() < _TOLERANCE or len(chosen) >= MAX_HULL_POINTS:
            return vertices[chosen], float(max(outside.max() - _TOLERANCE / 2, 0))
        chosen.append(int(outside.argmax()))


def _fit_capsules(points: Array, radius: float) -> list[tuple[Array, float]]:
    """Up to three capsules side by side, as thick as the hull and along its longest direction."""
    if len(points) <= 2:
        return [(points[[0, -1]], radius)]
    axes = np.linalg.eigh(np.cov(points.T))[1]
    axes = min((np.eye(3), axes), key=lambda frame: np.ptp(points @ frame, axis=0).prod())
    axes = axes[:, np.argsort(np.ptp(points @ axes, axis=0))]
    local = points @ axes
    centre = (local.min(axis=0) + local.max(axis=0)) / 2
    thick, wide, long = np.ptp(local, axis=0) / 2
    count = int(np.clip(np.ceil(wide / max(thick, 1e-4) - 0.25), 1, 3))
    size = max(thick, wide / 4) if count > 1 else (thick + wide) / 2
    offsets = np.linspace(size - wide, wide - size, count) if count > 1 else [0.0]
    half = max(long - size, 0.0)
    return [((centre + np.array([(0, y, -half), (0, y, half)])) @ axes.T, size + radius) for y in offsets]
