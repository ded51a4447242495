"""Makes a robot from a client's files. What is kept names no file outside its own folder, and no address."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

from kinemime.common.errors import InputError
from kinemime.robots.built_in import BUILT_IN
from kinemime.robots.robot import Robot
from kinemime.robots.robot.description import robot_facts
from kinemime.robots.robot.profile import read_profile, write_profile
from kinemime.robots.robot.urdf import MAX_BYTES
from kinemime.service.client_errors import TooLargeError
from kinemime.service.limits import LIMITS
from kinemime.service.storage.upload_files import file_name, save

_MESHES = (".stl", ".obj", ".dae", ".ply", ".glb")
_WANTED = (".urdf", ".toml", *_MESHES)

Files = dict[PurePosixPath, Path]  # by the client's names for them


def import_robot(sent: list[tuple[str, Path]], folder: Path) -> tuple[Path, dict[str, Any]]:
    """The file to load it from, and its metadata. `sent` are the client's names, and where those files wait."""
    files = {PurePosixPath(name.replace("\\", "/")): path for given, at in sent for name, path in _unpacked(given, at)}
    urdfs = [name for name in files if name.suffix.lower() == ".urdf"]
    profiles = [name for name in files if name.suffix.lower() == ".toml" and b"urdf" in files[name].read_bytes()]
    profile_file = folder / file_name(profiles[0].name) if len(profiles) == 1 else None
    profile = read_profile(Path(shutil.copy(files[profiles[0]], profile_file))) if profile_file else None
    if profile and profile.urdf in BUILT_IN:
        source = profile_file
    else:
        if profile and len(urdfs) > 1:
            urdfs = [found] if (found := _best_match(profile.urdf, urdfs)) else urdfs
        if len(urdfs) != 1:
            held = f"{len(urdfs)} URDFs, such as {urdfs[0].name} and {urdfs[1].name}" if urdfs else "no URDF"
            raise InputError(f"These files hold {held}. Send one URDF with its meshes, loose or in a ZIP.")
        source = _self_contained_urdf(urdfs[0], files, folder)
        if profile and profile_file:
            profile_file.unlink()
            write_profile(profile.model_copy(update={"urdf": source.name}), profile_file)
            source = profile_file
    assert source
    return source, public_description(str(source))


def public_description(robot: str) -> dict[str, Any]:
    return {key: value for key, value in robot_facts(Robot.load(robot)).items() if key not in ("urdf", "capsules")}


def _unpacked(name: str, path: Path) -> Iterator[tuple[str, Path]]:
    if not name.lower().endswith(".zip"):
        yield name, path
        return
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename.lower().endswith(_WANTED)]
            members = [each for each in members if not PurePosixPath(each.filename).name.startswith(".")]
            if len(members) > LIMITS.upload_files or sum(each.file_size for each in members) > LIMITS.upload_bytes:
                raise TooLargeError(f"{file_name(name)}: It unpacks to more than an upload may hold. Send one robot.")
            for index, member in enumerate(members):
                with archive.open(member) as content:
                    yield member.filename, save(content, path.with_name(f"{path.name}-{index}"))  # type: ignore[arg-type]
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise InputError(f"{file_name(name)}: This ZIP is damaged or locked. Pack it again.") from None


def _best_match(wanted: str, names: list[PurePosixPath]) -> PurePosixPath | None:
    """The name that ends most like the wanted one, since clients flatten and rename folders."""
    parts = PurePosixPath(wanted.replace("\\", "/").lower()).parts

    def shared(name: PurePosixPath) -> int:
        pairs = zip(reversed(parts), reversed(name.parts), strict=False)
        return [*(ours == theirs.lower() for ours, theirs in pairs), False].index(False)

    return max(filter(shared, names), key=shared, default=None)


def _self_contained_urdf(urdf: PurePosixPath, files: Files, folder: Path) -> Path:
    """Write a copy of the URDF that names only the meshes that came with it."""
    path = folder / file_name(urdf.name)
    if files[urdf].stat().st_size > MAX_BYTES:
        raise TooLargeError(f"{path}: A URDF may hold {MAX_BYTES // 10**6} MB at most. Is this the right file?")
    try:
        robot = ElementTree.fromstring(files[urdf].read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: This is not whole, well-formed XML ({error}). Send the robot's URDF.") from None
    # Simulators read further files for their own extensions. Macros stay, so that the reader can explain them.
    robot[:] = [child for child in robot if child.tag in ("link", "joint", "material") or "xacro" in child.tag]
    named = {element: element.attrib.pop("filename") for element in robot.iter() if "filename" in element.attrib}
    meshes = [name for name in files if name.suffix.lower() in _MESHES]
    kept = dict[PurePosixPath, str]()
    for link in robot.findall("link"):
        for shape in list(link):
            if (mesh := shape.find("geometry/mesh")) is None:
                continue
            wanted = named.get(mesh, "")
            if found := _best_match(wanted, meshes):
                if found not in kept:
                    kept[found] = _as_stl(found, files[found], folder / f"mesh-{len(kept)}.stl")
                mesh.set("filename", kept[found])
            elif shape.tag == "collision":
                raise InputError(f"{path}: It needs the mesh {wanted[-120:]}, which was not sent. Send that with it.")
            else:
                link.remove(shape)
    for material in robot.iter("material"):
        material[:] = [child for child in material if child.tag != "texture"]
    path.write_bytes(ElementTree.tostring(robot))
    return path


def _as_stl(name: PurePosixPath, source: Path, path: Path) -> str:
    """Bare triangles: the other formats can name further files. From memory, trimesh has no folder to look in."""
    import trimesh

    kind = name.suffix.lower()[1:]
    try:
        scene = trimesh.load_scene(io.BytesIO(source.read_bytes()), kind, process=False, skip_materials=True)
        mesh = (scene.convert_units("meters") if kind == "dae" and scene.units else scene).to_mesh()
        if not len(mesh.faces):
            raise ValueError("it has no triangles")
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise InputError(f"{name.name}: This mesh cannot be read ({error}). Export it as STL, OBJ or DAE.") from None
    mesh.export(path)
    return path.name
