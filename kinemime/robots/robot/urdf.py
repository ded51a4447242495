"""Reading a URDF, or the URDF that a xacro or MJCF file gives."""

from collections import Counter
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from kinemime.common.errors import InputError, MissingExtraError
from kinemime.common.geometry import Array
from kinemime.robots.robot.couplings import with_driven_leaders
from kinemime.robots.robot.tree import Tree
from kinemime.robots.robot.urdf_shapes import ShapeReader
from kinemime.robots.robot.urdf_values import UrdfError, named, number, numbers, origin

MAX_BYTES = 20_000_000
MAX_LINKS = 1000
# For joints whose URDF gives none, or zero: slow enough for a hobby servo, in rad/s or m/s and N·m or N.
_ASSUMED = {"velocity": 3.0, "effort": 30.0}
_XACRO_DEFINITIONS = ("}include", "}macro", "}property", "}arg", "}if", "}unless")
_MOVABLE = ("revolute", "continuous", "prismatic")


def read_urdf(path: Path, edit: Callable[[Element], None] | None = None) -> Tree:
    """Raises InputError, with the cause, for a file that is no valid URDF, xacro or MJCF. `edit` changes a copy."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a URDF may hold {MAX_BYTES // 10**6} MB at most. Is this the right file?")
    try:
        robot = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: this is not whole, well-formed XML ({error}). Give the URDF, in UTF-8.") from None
    try:
        urdf, notes = _as_urdf(robot, path.absolute())
        if edit:
            edit(urdf)
        notes += _free_unranged_joints(urdf)
        is_generated = bool(urdf is not robot or edit or notes)
        return with_driven_leaders(_read(urdf, path.absolute(), notes, is_generated))
    except RecursionError:
        raise InputError(f"{path}: its elements are nested hundreds deep. Give the robot's URDF.") from None
    except UrdfError as error:
        raise InputError(f"{path}: {error}") from None


def has_macros(robot: Element) -> bool:
    """A call with nothing to define it is a leftover in a finished URDF, as in Valkyrie's."""
    return any("xacro" in element.tag and element.tag.endswith(_XACRO_DEFINITIONS) for element in robot)


def _as_urdf(robot: Element, path: Path) -> tuple[Element, list[str]]:
    """The document as a plain URDF, and notes on what that leaves out."""
    if robot.tag == "mujoco":
        if not find_spec("mujoco"):
            raise MissingExtraError(f"Reading the MJCF {path.name}", "mujoco")
        from kinemime.robots.robot.mjcf import urdf_from_mjcf

        return urdf_from_mjcf(path)
    if robot.tag != "robot":
        raise UrdfError(f"it starts with <{robot.tag}>. Give a URDF, which starts with <robot>, or an MJCF.")
    if has_macros(robot) or path.suffix.lower() == ".xacro":
        from kinemime.robots.robot.xacro_expansion import expand_xacro

        if has_macros(expanded := expand_xacro(path)):
            raise UrdfError("its macros are not expanded, since they lack the prefix xacro. Write <xacro:include> etc.")
        return expanded, []
    return robot, []


def _free_unranged_joints(robot: Element) -> list[str]:
    """A joint with no range is locked. But if no joint has one, the exporter left the ranges out."""
    hinges = robot.findall("joint[@type='revolute'][limit]")
    if not hinges or robot.findall("joint[@type='revolute']/limit[@upper]") + robot.findall("joint/limit[@lower]"):
        return []
    for joint in hinges:
        joint.set("type", "continuous")
    return ["No joint has a lower or an upper limit, so all are taken to turn freely."]


def _read(robot: Element, path: Path, notes: list[str], is_generated: bool) -> Tree:
    links = _by_name(robot, "link")
    joints = _by_name(robot, "joint")
    if not 0 < len(links) <= MAX_LINKS:
        raise UrdfError(f"it has {len(links)} links, and a robot needs from 1 to {MAX_LINKS}. Give the robot's URDF.")
    names, joint_above = _depth_first(links, joints)
    movable = [joint_above[name] for name in names[1:] if _is_movable(joint_above[name])]
    movable = [joint for joint in joints.values() if joint in movable]
    joint_link = np.array([names.index(_link_of(joint, "child")) for joint in movable], np.int64)
    link_joint = np.full(len(names), -1)
    link_joint[joint_link] = np.arange(len(movable))

    velocity, effort = (_limits(movable, kind, notes) for kind in _ASSUMED)
    lower, upper = np.array([_range(joint) for joint in movable]).reshape(-1, 2).T.copy()
    leader, multiplier, offset = np.array(_mimics(movable)).reshape(-1, 3).T.copy()
    mass, centre_of_mass, inertia = (np.array(part) for part in zip(*(_inertial(links[n]) for n in names), strict=True))
    parent = np.array([-1, *(names.index(_link_of(joint_above[name], "parent")) for name in names[1:])])
    origins = np.array([np.eye(4), *(origin(joint_above[name], joint_above[name]) for name in names[1:])])
    bones = [
        np.vstack([(0, 0, 0), centre, origins[parent == link, :3, 3]]) for link, centre in enumerate(centre_of_mass)
    ]
    reader = ShapeReader(robot, path, is_generated)
    shapes, collision_shapes = reader.read([links[name] for name in names], bones)
    return Tree(
        name=robot.get("name") or path.stem,
        urdf=reader.loadable_urdf(),
        link_names=tuple(names),
        parent=parent,
        origin=origins,
        link_joint=link_joint,
        mass=mass,
        centre_of_mass=centre_of_mass,
        inertia=inertia,
        shapes=shapes,
        collision_shapes=collision_shapes,
        lacks_mesh=np.isin(np.arange(len(names)), list(reader.links_with_missing_meshes())),
        joint_names=tuple(joint.attrib["name"] for joint in movable),
        joint_link=joint_link,
        axis=np.array([_axis(joint) for joint in movable]).reshape(-1, 3),
        prismatic=np.array([joint.get("type") == "prismatic" for joint in movable], bool),
        lower=lower,
        upper=upper,
        velocity=velocity,
        effort=effort,
        is_effort_stated=np.array([_states_effort(joint) for joint in movable], bool),
        leader=leader.astype(np.int64),
        multiplier=multiplier,
        offset=offset,
        actuated=leader == np.arange(len(movable)),
        notes=(*notes, *reader.notes()),
    )


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements = robot.findall(tag)
    for name, count in Counter(element.get("name") for element in elements).items():
        if not name or count > 1:
            fault = f"{count} {tag}s are named {name!r}" if name else f"a {tag} has no name"
            raise UrdfError(f"{fault}. Give each {tag} a name of its own.")
    return {element.attrib["name"]: element for element in elements}


def _link_of(joint: Element, role: str) -> str:
    element = joint.find(role)
    return "" if element is None else element.get("link", "")


def _depth_first(links: dict[str, Element], joints: dict[str, Element]) -> tuple[list[str], dict[str, Element]]:
    """The links' names, depth first, and the joint above each."""
    joint_above: dict[str, Element] = {}
    children: dict[str, list[str]] = {name: [] for name in links}
    for joint in joints.values():
        parent = _link_of(joint, "parent")
        child = _link_of(joint, "child")
        for link in (parent, child):
            if link not in links:
                raise UrdfError(f"{named(joint)} joins the link {link!r}, which is not there. Add it or mend the name.")
        if child in joint_above:
            raise UrdfError(f"the link {child!r} is the child of two joints. A URDF is a tree: remove one of them.")
        joint_above[child] = joint
        children[parent].append(child)
    stack = [name for name in links if name not in joint_above]
    if len(stack) > 1:
        raise UrdfError(f"the links {stack[0]!r} and {stack[1]!r} both lack a parent. Join them into one tree.")
    names = []
    while stack:
        names.append(stack.pop())
        stack += reversed(children[names[-1]])
    if len(names) < len(links):
        raise UrdfError(f"the joints above {min(set(links) - set(names))!r} make a loop. A URDF is a tree: open it.")
    return names, joint_above


def _is_movable(joint: Element) -> bool:
    """A floating or planar joint only frees the base, which the root's pose does for us."""
    if joint.get("type") not in (*_MOVABLE, "fixed", "floating", "planar"):
        raise UrdfError(f"{named(joint)} has the type {joint.get('type')!r}. Use fixed, {', '.join(_MOVABLE)}.")
    return joint.get("type") in _MOVABLE


def _axis(joint: Element) -> Array:
    axis = numbers(joint, joint.find("axis"), "xyz", (1, 0, 0))
    if np.linalg.norm(axis) < 1e-9:
        raise UrdfError(f"{named(joint)} has an axis of zero length. Give it a direction, or make the joint fixed.")
    return axis / np.linalg.norm(axis)


def _range(joint: Element) -> tuple[float, float]:
    limit = joint.find("limit")
    if joint.get("type") == "continuous":
        return -np.inf, np.inf
    if limit is None:
        raise UrdfError(f"{named(joint)} has no <limit>. Add its lower, upper, velocity and effort.")
    lower = number(joint, limit, "lower")
    upper = number(joint, limit, "upper")
    if lower > upper:
        raise UrdfError(f"{named(joint)} has its lower limit, {lower:g}, above its upper, {upper:g}. Swap them.")
    return lower, upper


def _limits(joints: list[Element], kind: str, notes: list[str]) -> Array:
    given = np.array([number(joint, joint.find("limit"), kind) for joint in joints])
    missing = np.flatnonzero(given <= 0)
    if missing.size:
        first = joints[missing[0]].get("name")
        notes.append(f"No {kind} limit on {len(missing)} joints, such as {first}: {_ASSUMED[kind]:g} is assumed.")
    return np.where(given > 0, given, _ASSUMED[kind])


def _states_effort(joint: Element) -> bool:
    """`mjcf` marks the efforts that it has filled in."""
    return number(joint, joint.find("limit"), "effort") > 0 and joint.find("limit[@effort_is_assumed]") is None


def _mimics(movable: list[Element]) -> list[tuple[int, float, float]]:
    """The free joint that each follows, through however many others, with the multiplier and offset."""
    indices = {joint.attrib["name"]: index for index, joint in enumerate(movable)}
    steps = [_mimic(joint, indices) for joint in movable]
    found = []
    for index, joint in enumerate(movable):
        multiplier = 1.0
        offset = 0.0
        for _ in movable:
            step = steps[index]
            if step is None:
                break
            index, step_multiplier, step_offset = step
            offset += multiplier * step_offset
            multiplier *= step_multiplier
        else:
            raise UrdfError(f"{named(joint)} mimics itself in the end. Remove one <mimic>.")
        found.append((index, multiplier, offset))
    return found


def _mimic(joint: Element, indices: dict[str, int]) -> tuple[int, float, float] | None:
    mimic = joint.find("mimic")
    if mimic is None:
        return None
    # Makers who add a side to the joints' names sometimes forget to add it here.
    own = joint.attrib["name"][:200]
    leader = mimic.get("joint", "")
    leader = next((own[:cut] + leader for cut in range(len(own)) if own[:cut] + leader in indices), leader)
    if leader not in indices:
        raise UrdfError(f"{named(joint)} mimics {leader!r}, which is no movable joint. Mend the name.")
    return indices[leader], number(joint, mimic, "multiplier", 1.0), number(joint, mimic, "offset")


def _inertial(link: Element) -> tuple[float, Array, Array]:
    frame = origin(link, link.find("inertial"))
    inertia = link.find("inertial/inertia")
    tensor = np.array([[number(link, inertia, "i" + "".join(sorted(a + b))) for b in "xyz"] for a in "xyz"])
    return number(link, link.find("inertial/mass"), "value"), frame[:3, 3], frame[:3, :3] @ tensor @ frame[:3, :3].T
