"""A robot's shapes as one mesh, whose bones are its links."""

from pathlib import Path

import numpy as np

from kinemime.pipeline.rendering import mesh_decimation
from kinemime.pipeline.rendering.mesh import Mesh, box, capsule, cylinder, ellipsoid, hull
from kinemime.robots.robot import Robot
from kinemime.robots.robot.robot_cache import cached_arrays, digest
from kinemime.robots.robot.shapes import SKIN, Shape

_CELLS = 150  # along a robot's height: the finest detail that its meshes keep


def robot_mesh(robot: Robot) -> Mesh:
    """From its visual shapes."""
    shapes = robot.shapes
    files = [(shape.mesh, shape.mesh.stat().st_size, shape.mesh.stat().st_mtime_ns) for shape in shapes if shape.mesh]
    code = [Path(__file__).read_bytes(), Path(mesh_decimation.__file__).read_bytes()]

    def build() -> dict:
        groups: dict[object, list[Shape]] = {}
        for shape in shapes:
            skinned = shape.name.startswith(SKIN) and shape.kind in ("sphere", "capsule")
            groups.setdefault((shape.link, shape.name) if skinned else shape, []).append(shape)
        height = stature(robot)
        return vars(Mesh.joined([_solid(group, height) for group in groups.values()]))

    # Reading and simplifying mesh files takes seconds.
    return Mesh(
        **(cached_arrays(digest(*code, robot.urdf.read_bytes(), repr(files).encode()), build) if files else build())
    )


def title_of(robot: Robot) -> str:
    return robot.name[:1].upper() + robot.name[1:]


def stature(robot: Robot) -> float:
    """Its height at rest, in metres."""
    poses = robot.link_poses(robot.rest, *robot.rest_root)
    head = robot.anatomy.head.place(poses)[2]
    shoulders = robot.anatomy.torso.place(poses)[2]
    arm = max(sum(arm.lengths) for arm in robot.anatomy.arms if arm)
    return float(max(head + 0.55 * (head - shoulders), 2 * arm))


def _solid(group: list[Shape], height: float) -> Mesh:
    shape = group[0]
    radius = shape.size[0]
    length = shape.size[-1]
    sides = 4 * int(np.clip(2.2 + 120 * radius / height, 2, 10))
    if len(group) > 1:
        mesh = hull(
            np.concatenate([each.ends() for each in group]), np.repeat([each.size[0] for each in group], 2), sides
        )
    elif shape.kind == "mesh":
        vertices, faces = shape.triangles()
        mesh = mesh_decimation.decimated(vertices[faces], height / _CELLS)
    else:
        solids = {
            "sphere": lambda: ellipsoid(radius, sides=sides),
            "capsule": lambda: capsule(radius, length, sides),
            "cylinder": lambda: cylinder(radius, length, sides),
            "box": lambda: box(shape.size),
        }
        mesh = solids[shape.kind]().moved(shape.pose[:3, 3], shape.pose[:3, :3])
    red, green, blue = (round(255 * min(max(part, 0), 1)) for part in shape.colour[:3])
    return mesh.painted((red, green, blue), gloss=0.5).on(shape.link)
