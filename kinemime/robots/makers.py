"""Makers' humanoids by name. The `robot_descriptions` package fetches each one's files on first use."""

import sys
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from pathlib import Path

from robot_descriptions import DESCRIPTIONS

from kinemime.common.errors import InputError
from kinemime.common.folders import default_cache_folder, writable_folder
from kinemime.robots.built_in import BUILT_IN

_WITHOUT_ARMS = ("berkeley_humanoid_", "tron2_sf", "tron2_wf")  # though the package tags them as humanoids
# The package names the G1's first revision. Its maker has replaced that, and trainers use the new one.
_REVISIONS = {"g1": "g1_29dof_rev_1_0.urdf"}


def _modules() -> dict[str, str]:
    """The package's module for each name. A URDF has speed limits, so it gets the plain name before an MJCF."""
    modules = {}
    for module, description in sorted(DESCRIPTIONS.items()):
        if "humanoid" in description.tags and not module.startswith(_WITHOUT_ARMS):
            name = module.removesuffix("_description")
            plain = name.removesuffix("_mj")
            modules[name if f"{plain}_description" in DESCRIPTIONS else plain] = module
    return modules


def _title(module: str) -> str:
    description = DESCRIPTIONS[module]
    maker = f" by {description.maker}" if description.maker else ""
    return f"{description.robot}{maker}, from its {'URDF' if description.has_urdf else 'MJCF'}."


_MODULES = _modules()
MAKERS = {name: _title(module) for name, module in _MODULES.items()}
NAMED_ROBOTS = BUILT_IN | MAKERS  # each name that stands for a robot, with a description


@cache
def makers_file(name: str) -> Path:
    """The robot's URDF or MJCF, in the package's cache."""
    from filelock import FileLock

    # Importing the module fetches. Two processes must not fetch into one folder, and standard output is for results.
    with FileLock(writable_folder(default_cache_folder() / "robots") / "fetch.lock"), redirect_stdout(sys.stderr):
        try:
            module = import_module(f"robot_descriptions.{_MODULES[name]}")
        except Exception as error:  # GitPython fails in many ways, and on import if there is no git
            cause = " ".join(str(getattr(error, "stderr", "") or error).split()).removeprefix("stderr: ")[:200]
            raise InputError(
                f"{name}: this robot's files could not be fetched ({cause}). Its first use needs git and the network. "
                "Without them, give the path of its URDF, or name a filled cache in ROBOT_DESCRIPTIONS_CACHE."
            ) from None
    path = Path(getattr(module, "URDF_PATH", None) or module.MJCF_PATH)
    revised = path.with_name(_REVISIONS.get(name, path.name))
    path = revised if revised.is_file() else path
    if not path.is_file():
        raise InputError(f"{name}: its file, {path}, is not there. Remove {module.REPOSITORY_PATH} to fetch it again.")
    return path
