"""A URDF's visual and collision shapes, and the mesh files that they name."""

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.robot.dae_up_axis import upright_copies
from kinemime.robots.robot.robot_cache import cached_file
from kinemime.robots.robot.shapes import GREY, Colour, Shape
from kinemime.robots.robot.urdf_values import UrdfError, named, number, numbers, origin

MAX_SHAPES = 4000  # of each kind, on a link


class ShapeReader:
    """Reads the links' shapes, and repairs the XML in place where a simulator would refuse it."""

    def __init__(self, robot: Element, path: Path, is_generated: bool) -> None:
        self._robot = robot
        self._path = path
        self._colours = {m.get("name"): m for m in robot.iter("material") if m.find("color") is not None}
        self._missing: dict[str, set[int]] = {}  # the links that name each missing mesh
        self._is_generated = is_generated
        self._needs_copy = is_generated
        for index, material in enumerate(robot.iter("material")):
            if "name" not in material.attrib:  # PyBullet refuses the whole file for it
                material.set("name", f"material_{index}")
                self._needs_copy = True

    def read(self, links: list[Element], bones: list[Array]) -> tuple[tuple[Shape, ...], tuple[Shape, ...]]:
        """What to draw and what collides. A link with nothing to draw shows its collision shapes.

        `bones` holds (points, 3) for each link, in its frame, that its shapes should surround.
        """
        drawn = []
        colliding = []
        for index, link in enumerate(links):
            collisions = self._shapes(index, link, "collision")
            drawn += self._shapes(index, link, "visual") or collisions
            colliding += collisions
        copies = upright_copies([*drawn, *colliding], bones)
        self._needs_copy |= bool(copies)
        for mesh in self._robot.iter("mesh"):
            if (file := Path(mesh.get("filename", ""))) in copies:
                mesh.set("filename", str(copies[file]))

        def upright(shape: Shape) -> Shape:
            return replace(shape, mesh=copies[shape.mesh]) if shape.mesh in copies else shape

        return tuple(map(upright, drawn)), tuple(map(upright, colliding))

    def links_with_missing_meshes(self) -> set[int]:
        return set().union(*self._missing.values())

    def notes(self) -> list[str]:
        if not self._missing:
            return []
        return [
            f"{len(self._missing)} meshes are missing, such as {next(iter(self._missing))}. "
            "Put the meshes' folder beside the robot's file, or the folder above their package in ROS_PACKAGE_PATH."
        ]

    def loadable_urdf(self) -> Path:
        """The URDF itself, or a copy with full paths where a simulator would not find its meshes."""
        name = f"{Path(self._path.stem).stem}.urdf" if self._is_generated else self._path.name
        return cached_file(name, ElementTree.tostring(self._robot)) if self._needs_copy else self._path

    def _shapes(self, index: int, link: Element, tag: str) -> list[Shape]:
        if len(link.findall(tag)) > MAX_SHAPES:
            raise UrdfError(f"{named(link)} has over {MAX_SHAPES} {tag} shapes. Join them into a mesh.")
        shapes = [(self._shape(index, link, element), element.get("name", "")) for element in link.findall(tag)]
        return _with_capsules([replace(shape, name=name) for shape, name in shapes if shape is not None])

    def _shape(self, index: int, link: Element, element: Element) -> Shape | None:
        solid = element.find("geometry/*")
        if solid is None:
            return None
        pose = origin(link, element)
        colour = self._colour(link, element.find("material"))
        if solid.tag == "sphere":
            return Shape(index, "sphere", (number(link, solid, "radius"),), pose, colour)
        if solid.tag in ("cylinder", "capsule"):
            size = number(link, solid, "radius"), number(link, solid, "length")
            return Shape(index, "cylinder" if solid.tag == "cylinder" else "capsule", size, pose, colour)
        if solid.tag == "box":
            return Shape(index, "box", tuple(numbers(link, solid, "size", (0, 0, 0))), pose, colour)
        if solid.tag != "mesh":
            raise UrdfError(f"{named(link)} has a <{solid.tag}> shape. Use a box, cylinder, sphere or mesh.")
        name = solid.get("filename", "")
        mesh = self._find(name)
        if mesh is not None:
            solid.set("filename", str(mesh))
            return Shape(index, "mesh", tuple(numbers(link, solid, "scale", (1, 1, 1))), pose, colour, mesh)
        self._missing.setdefault((name or element.get("name", ""))[-200:], set()).add(index)
        self._needs_copy = True
        link.remove(element)
        return None

    def _colour(self, link: Element, material: Element | None) -> Colour:
        if material is not None and material.find("color") is None:
            material = self._colours.get(material.get("name"))
        red, green, blue, alpha = numbers(link, None if material is None else material.find("color"), "rgba", GREY)
        return float(red), float(green), float(blue), float(alpha)

    def _find(self, name: str) -> Path | None:
        """Look above the URDF and in ROS's folders, dropping leading folders, since packages get renamed and moved."""
        parts = Path(name.replace("\\", "/").split("://")[-1]).parts
        if max((len(part.encode()) for part in parts), default=0) > 255 or len(name) > 1000:  # no file system has it
            return None
        ros = ros_folders()
        above = list(self._path.parents)
        for dropped in range(len(parts)):
            for folder in (*above, *ros) if dropped < 2 else above[:3]:
                wanted = folder.joinpath(*parts[dropped:])
                # A URDF made on Windows or a Mac may have the file's letter case wrong.
                alike = (path for path in wanted.parent.glob("*") if path.name.lower() == wanted.name.lower())
                path = next(filter(Path.is_file, chain([wanted], alike)), None)
                if path is not None:
                    self._needs_copy |= dropped > 0 or folder not in above or "\\" in name or path != wanted
                    return path.resolve()
        return None


def ros_folders() -> list[Path]:
    """The folders in which ROS looks for packages."""
    searched = os.pathsep.join(os.environ.get(key, "") for key in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"))
    return [Path(folder, below) for folder in searched.split(os.pathsep) if folder for below in ("", "share")]


def _with_capsules(shapes: list[Shape]) -> list[Shape]:
    """URDF has no capsule, so authors write a cylinder with a sphere on each end."""
    spheres = [shape for shape in shapes if shape.kind == "sphere"]
    if not spheres:
        return shapes
    centres = np.array([s.pose[:3, 3] for s in spheres])
    radii = np.array([s.size[0] for s in spheres])
    free = np.ones(len(spheres), bool)
    joined = []
    for shape in shapes:
        if shape.kind == "cylinder":
            fits = [free & (radii == shape.size[0]) & (abs(centres - end).max(axis=1) < 1e-4) for end in shape.ends()]
            if all(map(np.any, fits)):
                shape = replace(shape, kind="capsule")
                free[np.argmax(fits, axis=1)] = False
        joined.append(shape)
    caps = {id(sphere) for sphere, is_free in zip(spheres, free, strict=True) if not is_free}
    return [shape for shape in joined if id(shape) not in caps]
