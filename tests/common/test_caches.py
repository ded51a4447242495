"""The kernels' cache and the folders of all caches, in a small copy of the package."""

import ast
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kinemime
from kinemime.common import source_digest as sources

PACKAGE = Path(kinemime.__path__[0])
KERNEL = """
from kinemime.common.jit import kernel
from kinemime.parts import numbers

@kernel
def answer():
    return numbers.VALUE
"""
ASK = "from kinemime.kernel import answer; print(answer(), len(answer.stats.cache_hits))"
needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions.")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "install" / "kinemime"
    write(folder, {"__init__.py": "", "kernel.py": KERNEL, "parts/__init__.py": "", "parts/numbers.py": "VALUE = 1"})
    for name in ("jit", "kernel_cache", "kernel_compiler", "stored_kernel", "source_digest", "folders"):
        write(folder, {f"common/{name}.py": (PACKAGE / "common" / f"{name}.py").read_text()})
    for name in ("home", "temporary"):
        (tmp_path / name).mkdir()
    return folder


def run(package, code):
    """In a process that permissions bind, even under root."""
    top = package.parents[1]
    bound = []
    if sys.platform != "win32" and os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("Root ignores permissions, and there is no setpriv to change that.")
        bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "NUMBA_"))}
    environment |= {"HOME": str(top / "home"), "TMPDIR": str(top / "temporary")}
    command = [*bound, sys.executable, "-B", "-c", code]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout.strip()


def set_mode(folder, mode):
    for path in (folder, *folder.rglob("*")):
        if path.is_dir():
            path.chmod(mode)


def digest(package):
    return runpy.run_path(package / "common" / "source_digest.py")["source_digest"](package / "kernel.py")


@pytest.mark.parametrize(
    ("statement", "changed"),
    [
        ("import kinemime.parts.numbers", "parts/numbers.py"),
        ("import os, kinemime.parts.numbers as numbers", "parts/numbers.py"),
        ("from kinemime.parts import (\n    OTHER,  # (it's) first\n    numbers as n,\n)", "parts/numbers.py"),
        ("from kinemime.parts \\\n    import numbers", "parts/numbers.py"),
        ("try:\n    from kinemime.parts.numbers import VALUE\nfinally:\n    pass", "parts/numbers.py"),
        ("from .parts import numbers", "parts/numbers.py"),
        ("from kinemime.parts.numbers import VALUE", "parts/__init__.py"),
        ("from kinemime.parts.numbers import VALUE", "__init__.py"),
        ("from kinemime.grown import VALUE", "grown/inner.py"),
        ("from kinemime.grown import VALUE", "parts/numbers.py"),
        ("from kinemime import Lazy", "parts/numbers.py"),
    ],
)
def test_the_key_follows_every_kind_of_import(package, statement, changed):
    others = {
        "grown/__init__.py": "from .inner import VALUE",
        "grown/inner.py": "import kinemime.kernel\nfrom ..parts.numbers import VALUE",
        "__init__.pyi": "from .parts.numbers import VALUE as Lazy",
    }
    write(package, others | {"kernel.py": statement})
    before = digest(package)
    write(package, {"parts/unused.py": "VALUE = 3"})
    assert digest(package) == before
    write(package, {changed: "VALUE = 2"})
    assert digest(package) != before


def test_the_key_finds_every_import_of_ours_that_pythons_parser_does():
    for file in PACKAGE.rglob("*.py"):
        modules = set()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        paths = {PACKAGE.parent / f"{module.replace('.', '/')}.py" for module in modules if "kinemime." in module}
        assert {path for path in paths if path.is_file()} <= sources._read(file)[1], file


def test_a_kernel_is_kept_until_its_code_changes_even_under_a_running_program(package):
    edit = "import kinemime.kernel; open('kinemime/parts/numbers.py', 'w').write('VALUE = 2'); "
    assert run(package, edit + ASK) == "1 0"
    assert run(package, ASK) == "2 0"
    set_mode(package, 0o555)
    assert run(package, ASK) == "2 1"


@needs_unix
def test_with_nothing_writable_but_the_temporary_folder_kernels_are_kept_there_and_trusted_only_if_private(package):
    top = package.parents[1]
    set_mode(package, 0o555)
    set_mode(top / "home", 0o555)
    assert [run(package, ASK), run(package, ASK)] == ["1 0", "1 1"]
    (own,) = (top / "temporary").iterdir()
    (kept,) = own.rglob("*.kernel")
    assert own.stat().st_mode & 0o777 == 0o700
    kept.parent.chmod(0o777)
    assert run(package, ASK) == "1 0"


@needs_unix
@pytest.mark.parametrize("squatter", ["open folder", "link"])
def test_a_temporary_folder_that_another_could_have_made_is_not_used(package, squatter):
    top = package.parents[1]
    set_mode(top / "home", 0o555)
    taken = top / "temporary" / f"kinemime-{os.geteuid()}"
    if squatter == "link":
        taken.symlink_to(package)
    else:
        taken.mkdir()
        taken.chmod(0o777)
    folder = Path(run(package, "from kinemime.common.folders import *; print(writable_folder(default_log_folder()))"))
    assert folder.is_dir() and folder.parent.parent == top / "temporary" and folder.parent != taken


@needs_unix
def test_a_read_only_cache_still_gives_what_it_holds(package):
    home = package.parents[1] / "home"
    write(home, {"models/old.onnx": ""})
    set_mode(home, 0o555)
    ask = "from kinemime.common.folders import *; print(existing_or_writable_file(Path.home() / 'models' / {!r}))"
    assert run(package, ask.format("old.onnx")) == str(home / "models" / "old.onnx")
    assert Path(run(package, ask.format("new.onnx"))).is_relative_to(home.with_name("temporary"))
