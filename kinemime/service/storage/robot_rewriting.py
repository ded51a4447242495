"""Rewrites a client's URDF or MJCF so that it names only bare copies of the meshes that came with it."""

import io
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from kinemime.common.errors import InputError
from kinemime.robots.robot.dae_up_axis import declares_y_up
from kinemime.robots.robot.shapes import parse_mesh
from kinemime.robots.robot.urdf import MAX_BYTES, has_macros
from kinemime.service.client_errors import TooLargeError
from kinemime.service.storage.upload_files import file_name

MESHES = (".stl", ".obj", ".dae", ".ply", ".glb")
NO_XACRO = "The server does not expand xacro, since macros can read any file. Send the URDF that they expand to."

# The elements that say what a robot is. All others are dropped, since some read files or load plugins.
_MJCF_SECTIONS = {"compiler", "default", "asset", "worldbody", "contact", "equality", "actuator", "tendon"}
_MJCF_ELEMENTS = {
    *("mesh", "material", "body", "frame", "inertial", "joint", "freejoint", "geom", "site", "pair", "exclude"),
    *("connect", "weld", "fixed", "spatial", "pulley"),
    *("general", "motor", "position", "velocity", "intvelocity", "damper"),
}
_MJCF_GENERATORS = {"attach", "replicate"}  # they make bodies from further files, or without bound
_MJCF_FILE_ATTRIBUTES = {"file", "content_type", "meshdir", "assetdir", "texturedir", "texture", "hfield"}

Files = dict[PurePosixPath, Path]  # by the client's names for them


def self_contained_model(model: PurePosixPath, files: Files, folder: Path) -> Path:
    """Write the copy into the folder. A mesh that was not sent is left with no file, and so counts as missing."""
    robot = parse_xml(model, files)
    meshes = _MeshCopies(files, folder)
    if robot.tag == "mujoco":
        path = folder / "robot.xml"
        try:
            _inline_includes(robot, files, {model})
            _rewrite_mjcf(robot, meshes)
        except RecursionError:
            raise InputError(f"{model.name}: Its elements are nested hundreds deep. Send the robot's MJCF.") from None
        robot.set("model", robot.get("model") or model.stem)
    else:
        path = folder / file_name(model.with_suffix(".urdf").name)
        if has_macros(robot):
            raise InputError(f"{model.name}: {NO_XACRO}")
        _rewrite_urdf(robot, meshes)
    path.write_bytes(ElementTree.tostring(robot))
    return path


def parse_xml(name: PurePosixPath, files: Files) -> Element:
    if files[name].stat().st_size > MAX_BYTES:
        raise TooLargeError(f"{name.name}: A robot may hold {MAX_BYTES // 10**6} MB at most. Is this the right file?")
    try:
        return ElementTree.fromstring(files[name].read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{name.name}: This is not whole, well-formed XML ({error}). Send it again.") from None


def best_match(wanted: str, names: list[PurePosixPath]) -> PurePosixPath | None:
    """The name that ends most like the wanted one, since clients flatten and rename folders."""
    parts = PurePosixPath(wanted.replace("\\", "/").lower()).parts

    def shared(name: PurePosixPath) -> int:
        pairs = zip(reversed(parts), reversed(name.parts), strict=False)
        return [*(ours == theirs.lower() for ours, theirs in pairs), False].index(False)

    return max(filter(shared, names), key=shared, default=None)


class _MeshCopies:
    """Bare triangles: as they come, most formats can name further files."""

    def __init__(self, files: Files, folder: Path) -> None:
        self._files = files
        self._folder = folder
        self._sent = [name for name in files if name.suffix.lower() in MESHES]
        self._copies: dict[PurePosixPath, str] = {}

    def copy_of(self, wanted: str, suffix: str) -> str:
        """The copy's name in the folder, or an empty one if no such mesh was sent."""
        import trimesh

        found = best_match(wanted, self._sent)
        if found is None:
            return ""
        if found not in self._copies:
            content = self._files[found].read_bytes()
            vertices, faces = parse_mesh(io.BytesIO(content), found.suffix, found.name)
            # trimesh's DAE declares y as up too, so the reader still gets to choose how to take that.
            keeps_up_axis = suffix == ".stl" and found.suffix.lower() == ".dae" and declares_y_up(content)
            self._copies[found] = f"mesh-{len(self._copies)}{'.dae' if keeps_up_axis else suffix}"
            trimesh.Trimesh(vertices, faces, process=suffix == ".obj").export(self._folder / self._copies[found])
        return self._copies[found]


def _rewrite_urdf(robot: Element, meshes: _MeshCopies) -> None:
    # Simulators read further files for their own extensions.
    robot[:] = [child for child in robot if child.tag in ("link", "joint", "material")]
    named = {element: element.attrib.pop("filename") for element in robot.iter() if "filename" in element.attrib}
    for shape in robot.findall("link/*"):
        if (mesh := shape.find("geometry/mesh")) is not None:
            mesh.set("filename", meshes.copy_of(named.get(mesh, ""), ".stl"))
            if not mesh.get("filename"):  # the reader's note names the shape instead
                shape.set("name", PurePosixPath(named.get(mesh, "")).stem)
    for material in robot.iter("material"):
        material[:] = [child for child in material if child.tag != "texture"]


def _inline_includes(parent: Element, files: Files, seen: set[PurePosixPath]) -> None:
    """As in MuJoCo, a file may be included only once."""
    children = []
    for child in parent:
        if child.tag != "include":
            _inline_includes(child, files, seen)
            children.append(child)
            continue
        wanted = child.get("file", "")
        found = best_match(wanted, [name for name in files if name not in seen])
        if found is None:
            raise InputError(
                f"The MJCF includes {wanted[-120:]}, which was not sent or is included twice. Send it too."
            )
        seen.add(found)
        included = parse_xml(found, files)
        _inline_includes(included, files, seen)
        children += included
    parent[:] = children


def _rewrite_mjcf(robot: Element, meshes: _MeshCopies) -> None:
    if generators := _MJCF_GENERATORS & {element.tag for element in robot.iter()}:
        raise InputError(f"The server does not read <{min(generators)}>. Save the model from MuJoCo, and send that.")
    for parent in robot.iter():
        kept = (child for child in parent if child.tag in _MJCF_SECTIONS or child.tag in _MJCF_ELEMENTS)
        parent[:] = [child for child in kept if child.tag != "geom" or child.get("type") not in ("hfield", "sdf")]
    named = {mesh: mesh.attrib["file"] for mesh in robot.findall("asset/mesh[@file]")}
    for element in robot.iter():
        element.attrib = {key: value for key, value in element.items() if key not in _MJCF_FILE_ATTRIBUTES}
    for mesh, wanted in named.items():
        mesh.set("name", mesh.get("name") or PurePosixPath(wanted.replace("\\", "/")).stem)
        # MuJoCo limits the size of an STL, but not of an OBJ.
        mesh.set("file", meshes.copy_of(wanted, ".obj"))
