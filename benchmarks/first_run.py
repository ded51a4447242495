"""A new user's first minutes: the README's command in a fresh copy, with empty caches."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import Figure
from kinemime.pipeline.tracking.networks.model_files import fetch_models

ROOT = Path(__file__).parents[1]


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clone = Path(name, "clone")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        # What is downloaded is put at hand first, so that the network is not timed.
        fetch_models(folder / "models")
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", "-w", folder / "wheels", clone, "hatchling", "editables"],
            check=True,
        )
        environment = {
            key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "PYTHON", "OMP"))
        }
        environment |= {
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": f"{folder}/wheels",
            "KINEMIME_MODELS": f"{folder}/models",
        }
        environment |= {"XDG_CACHE_HOME": f"{folder}/cache"}

        def seconds(command: str) -> float:
            began = time.perf_counter()
            subprocess.run(command, shell=True, cwd=clone, env=environment, check=True, capture_output=True)
            return time.perf_counter() - began

        line = re.findall(r"^(python3 .*) && (.* demo)$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)[0]
        install, demo = map(seconds, line)
        measured = f"{install + demo:.0f} s: {install:.0f} s to install, {demo:.0f} s to compile and run"
        yield Figure("From the README's command to the demo's film", measured, "120 s", install + demo < 120)
        shutil.rmtree(clone / "kinemime-demo")
        yield Figure("The demo again", f"{seconds(line[1]):.1f} s")
        yield Figure("`--help`", f"{min(seconds('.venv/bin/kinemime --help') for _ in range(3)):.2f} s")
        size = sum(file.lstat().st_size for file in (clone / ".venv/lib").rglob("*"))
        yield Figure("The install's size", f"{size / 1e6:.0f} MB")
