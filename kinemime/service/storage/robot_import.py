"""Makes a robot from a client's files. What is kept names no file outside its own folder, and no address."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from kinemime.common.errors import InputError
from kinemime.robots.makers import NAMED_ROBOTS
from kinemime.robots.robot import Robot
from kinemime.robots.robot.description import robot_facts
from kinemime.robots.robot.profile import read_profile, write_profile
from kinemime.service.client_errors import ConflictError, TooLargeError
from kinemime.service.limits import LIMITS
from kinemime.service.storage.robot_rewriting import (
    MESHES,
    NO_XACRO,
    Files,
    best_match,
    parse_xml,
    self_contained_model,
)
from kinemime.service.storage.upload_files import file_name, save

ROBOT_ENDINGS = (".urdf", ".xml", ".mjcf", ".xacro", ".toml", *MESHES)


def import_robot(sent: list[tuple[str, Path]], folder: Path, model: str | None) -> tuple[Path, str, dict[str, Any]]:
    """The file to load it from, the client's name for that, and its metadata.

    `sent` are the client's names, and where those files wait. `model` is one of the names, or None for the only robot.
    """
    files = {PurePosixPath(name.replace("\\", "/")): path for given, at in sent for name, path in _unpacked(given, at)}
    profiles = [name for name in files if name.suffix.lower() == ".toml" and b"urdf" in files[name].read_bytes()]
    profile_file = folder / file_name(profiles[0].name) if len(profiles) == 1 else None
    profile = read_profile(Path(shutil.copy(files[profiles[0]], profile_file))) if profile_file else None
    if profile and profile.urdf in NAMED_ROBOTS:
        source = profile_file
        given = profiles[0]
    else:
        given = _model_among(files, model or (profile.urdf if profile else None))
        source = self_contained_model(given, files, folder)
        if profile and profile_file:
            profile_file.unlink()
            write_profile(profile.model_copy(update={"urdf": source.name}), profile_file)
            source = profile_file
    assert source
    return source, file_name(given.name), public_description(str(source))


def public_description(robot: str) -> dict[str, Any]:
    return {key: value for key, value in robot_facts(Robot.load(robot)).items() if key not in ("urdf", "capsules")}


def _model_among(files: Files, wanted: str | None) -> PurePosixPath:
    """The one that is wanted, the one URDF, or else the one MJCF that no other includes."""
    urdfs = [name for name in files if name.suffix.lower() == ".urdf"]
    others = [name for name in files if name.suffix.lower() in (".xml", ".mjcf")]
    if wanted and (named := best_match(wanted, urdfs + others)):
        return named
    models = urdfs or _outermost_mjcfs(others, files)
    if len(models) == 1:
        return models[0]
    if not models and any(name.suffix.lower() == ".xacro" for name in files):
        raise InputError(f"These files hold no URDF. {NO_XACRO}")
    advice = "Send one URDF or MJCF with its meshes, loose or in a ZIP."
    if models:
        raise ConflictError(
            f"These files hold {len(models)} robots, such as {models[0].name} and {models[1].name}. {advice}"
        )
    raise InputError(f"These files hold no URDF and no MJCF. {advice}")


def _outermost_mjcfs(names: list[PurePosixPath], files: Files) -> list[PurePosixPath]:
    roots = {name: parse_xml(name, files) for name in names}
    included = {best_match(each.get("file", ""), names) for root in roots.values() for each in root.iter("include")}
    return [name for name, root in roots.items() if root.tag == "mujoco" and name not in included]


def _unpacked(name: str, path: Path) -> Iterator[tuple[str, Path]]:
    if not name.lower().endswith(".zip"):
        yield name, path
        return
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename.lower().endswith(ROBOT_ENDINGS)]
            members = [each for each in members if not PurePosixPath(each.filename).name.startswith(".")]
            if len(members) > LIMITS.upload_files or sum(each.file_size for each in members) > LIMITS.upload_bytes:
                raise TooLargeError(f"{file_name(name)}: It unpacks to more than an upload may hold. Send one robot.")
            for index, member in enumerate(members):
                with archive.open(member) as content:
                    yield member.filename, save(content, path.with_name(f"{path.name}-{index}"))  # type: ignore[arg-type]
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise InputError(f"{file_name(name)}: This ZIP is damaged or locked. Pack it again.") from None
