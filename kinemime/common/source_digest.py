"""A digest of the code that a result depends on, for the keys of caches."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# Parsing would take a tenth of a second. This also matches in comments, which at worst adds a file to the digest.
_IMPORTED_NAMES = re.compile(r"import(?<!\wimport)\b[ \t]*(\([^)]*\)|[^\n;]*)")
_ORIGIN = re.compile(r"\bfrom[ \t]+(\.*)([\w.]*)[ \t]*$")


@cache
def source_digest(*files: Path) -> str:
    """Changes when one of these Python files does, or any module of ours that they import, directly or not.

    A file is read once, so ask on import: later the disk may hold newer code than the code that runs.
    """
    found = set(files)
    waiting = list(files)
    while waiting:
        new = _read(waiting.pop())[1] - found
        found |= new
        waiting += new
    return hashlib.sha256(b"".join(_read(file)[0] for file in sorted(found, key=str))).hexdigest()


@cache
def _read(file: Path) -> tuple[bytes, frozenset[Path]]:
    """The file's hash, and the files of ours that it imports."""
    content = file.read_bytes()
    modules = set(_imported_modules(content.decode(errors="replace"), file))
    return hashlib.sha256(content).digest(), frozenset(path for module in modules for path in _files_of(module))


def _imported_modules(source: str, file: Path) -> Iterator[str]:
    source = re.sub(r"\\\r?\n", " ", re.sub("#.*", "", source))
    for statement in _IMPORTED_NAMES.finditer(source):
        names = [part.split()[0] for part in statement[1].strip("()").split(",") if part.strip()]
        line_start = source.rfind("\n", 0, statement.start()) + 1
        if not (origin := _ORIGIN.search(source, line_start, statement.start())):
            yield from names
            continue
        dots, module = origin.groups()
        if dots and file.is_relative_to(_PACKAGE):
            package = file.relative_to(_PACKAGE.parent).parts[: -len(dots)]
            module = ".".join([*package, module]).rstrip(".")
        for name in names:
            yield f"{module}.{name}" if name in _submodules(module) else module


@cache
def _submodules(module: str) -> frozenset[str]:
    folder = _PACKAGE.parent.joinpath(*module.split("."))
    is_our_package = folder.is_relative_to(_PACKAGE) and folder.is_dir()
    return frozenset(entry.stem for entry in folder.iterdir()) if is_our_package else frozenset()


@cache
def _files_of(module: str) -> tuple[Path, ...]:
    """What importing it runs, and the stub that lists a package's lazy imports."""
    parts = module.split(".")
    if parts[0] != _PACKAGE.name or not all(part.isidentifier() for part in parts):
        return ()
    packages = [_PACKAGE.joinpath(*parts[1:depth]) for depth in range(1, len(parts) + 1)]
    candidates = [package / "__init__.py" for package in packages]
    candidates += [packages[-1] / "__init__.pyi", packages[-1].with_suffix(".py")]
    return tuple(file for file in candidates if file.is_file())
