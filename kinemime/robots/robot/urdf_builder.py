"""Building a URDF out of capsules, with each link's mass and inertia from its volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from kinemime.common.geometry import Array, Vector
from kinemime.robots.robot.shapes import SKIN

# A ball joint is three hinges, and the two links between them need some mass for a simulator to move them.
_GIMBAL_MASS = 0.02
_GIMBAL_INERTIA = 2e-5


@dataclass(frozen=True)
class Solid:
    """A capsule in its link's frame, or a sphere if it has no `end`."""

    colour: str
    radius: float
    start: Vector
    end: Vector | None = None
    collides: bool = False
    skin: str = ""  # the solids of a link that name one skin are drawn as their smooth hull


@dataclass(frozen=True)
class Hinge:
    name: str
    axis: Vector
    lower_degrees: float
    upper_degrees: float
    velocity: float  # rad/s
    effort: float  # N·m


@dataclass(frozen=True)
class Part:
    """A link, hung from its parent by hinges that all pass through `at`."""

    name: str
    parent: str | None
    at: Vector
    hinges: Sequence[Hinge]
    density: float  # kg/m³
    solids: Sequence[Solid]
    sole: tuple[Vector, Vector] | None = None  # a box to stand on: its centre and edges


def urdf_text(name: str, parts: Sequence[Part], colours: dict[str, Vector]) -> bytes:
    """The URDF of parts that are listed parents first. `colours` gives the RGB of each name, from 0 to 1."""
    robot = Element("robot", name=name)
    for colour, rgb in colours.items():
        SubElement(SubElement(robot, "material", name=colour), "color", rgba=_text(*rgb, 1))
    for part in parts:
        parent = part.parent
        at = part.at
        for hinge in part.hinges[:-1]:
            gimbal = SubElement(robot, "link", name=f"{hinge.name}_gimbal")
            _add_inertial(gimbal, _GIMBAL_MASS, np.zeros(3), np.eye(3) * _GIMBAL_INERTIA)
            _add_joint(robot, hinge, str(parent), gimbal.attrib["name"], at)
            parent = gimbal.attrib["name"]
            at = (0, 0, 0)
        _add_link(robot, part)
        if parent is not None:
            _add_joint(robot, part.hinges[-1], parent, part.name, at)
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, "utf-8", xml_declaration=True)


def _text(*values: float) -> str:
    return " ".join(f"{round(value, 9):z.7g}" for value in values)


def _add_joint(robot: Element, hinge: Hinge, parent: str, child: str, at: Vector) -> None:
    joint = SubElement(robot, "joint", name=hinge.name, type="revolute")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    SubElement(joint, "origin", xyz=_text(*at))
    SubElement(joint, "axis", xyz=_text(*np.divide(hinge.axis, np.linalg.norm(hinge.axis))))
    lower, upper = np.radians((hinge.lower_degrees, hinge.upper_degrees)).round(3)
    limits = {"lower": lower, "upper": upper, "velocity": hinge.velocity, "effort": hinge.effort}
    SubElement(joint, "limit", {key: _text(value) for key, value in limits.items()})


def _add_link(robot: Element, part: Part) -> None:
    link = SubElement(robot, "link", name=part.name)
    _add_inertial(link, *_mass_properties(part))
    for solid in part.solids:
        for tag in ("visual", "collision") if solid.collides else ("visual",):
            radius = _text(solid.radius)
            for centre in (solid.start, solid.end) if solid.end else (solid.start,):
                _add_shape(link, tag, solid, Element("sphere", radius=radius), centre)
            if solid.end:
                x, y, z = along = np.subtract(solid.end, solid.start)
                cylinder = Element("cylinder", radius=radius, length=_text(float(np.linalg.norm(along))))
                tilt = (0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
                _add_shape(link, tag, solid, cylinder, tuple(solid.start + along / 2), tilt)
    if part.sole:
        _add_shape(link, "collision", None, Element("box", size=_text(*part.sole[1])), part.sole[0])


def _add_shape(
    link: Element, tag: str, solid: Solid | None, geometry: Element, xyz: tuple, rpy: tuple = (0, 0, 0)
) -> None:
    shape = SubElement(link, tag)
    SubElement(shape, "origin", xyz=_text(*xyz), rpy=_text(*rpy))
    SubElement(shape, "geometry").append(geometry)
    if solid and tag == "visual":
        SubElement(shape, "material", name=solid.colour)
        if solid.skin:
            shape.set("name", SKIN + solid.skin)


def _add_inertial(link: Element, mass: float, centre: Array, inertia: Array) -> None:
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=_text(*centre.round(4)))
    SubElement(inertial, "mass", value=_text(round(mass, 4)))
    entries = {f"i{'xyz'[a]}{'xyz'[b]}": _text(inertia[a, b]) for a in range(3) for b in range(a, 3)}
    SubElement(inertial, "inertia", entries)


def _mass_properties(part: Part, cells: int = 20) -> tuple[float, Array, Array]:
    """Of the union of the part's solids, counted on a grid."""
    ends = np.array([(solid.start, solid.end or solid.start) for solid in part.solids], np.float64)
    radii = np.array([solid.radius for solid in part.solids])
    low = (ends - radii[:, None, None]).min(axis=(0, 1))
    high = (ends + radii[:, None, None]).max(axis=(0, 1))
    cell = (high - low) / cells
    points = low + (np.indices((cells,) * 3).reshape(3, -1).T + 0.5) * cell
    inside = np.zeros(len(points), bool)
    for (start, end), radius in zip(ends, radii, strict=True):
        offset = points - start
        along = end - start
        offset -= np.outer(np.clip(offset @ along / max(along @ along, 1e-12), 0, 1), along)
        inside |= np.einsum("ij,ij->i", offset, offset) <= radius**2
    mass = float(inside.sum() * cell.prod() * part.density)
    spread = np.cov(points[inside].T, bias=True) + np.diag(cell**2 / 12)
    return mass, points[inside].mean(axis=0), mass * (np.trace(spread) * np.eye(3) - spread)
