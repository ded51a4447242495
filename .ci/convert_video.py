"""Draws a short video and converts it with the installed command, to try versions that the tests do not run on."""

import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.macarena import MACARENA
from kinemime.pipeline.rendering.performer import render_performer
from kinemime.pipeline.video_source import webcam as camera  # noqa: F401 (it finds its OpenCV functions on import)
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

TIMES = np.arange(45) / 30
LEAST_SWING = 0.5  # rad; the dance begins by raising the arms


def kinemime(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-P", "-m", "kinemime", *arguments], check=True, stdout=subprocess.DEVNULL)


print("Python", sys.version.split()[0], *(f"{name} {version(name)}" for name in ("av", "numba", "numpy", "typer")))
kinemime("convert", "--help")
with tempfile.TemporaryDirectory() as folder:
    video, joints = Path(folder, "take.mp4"), Path(folder, "take.joints.csv")
    render_performer(mannequin_motion(TIMES, play(Score.load(MACARENA), TIMES).values), video, size=(640, 360))
    kinemime("convert", video, "-o", joints)
    table = np.genfromtxt(joints, delimiter=",", names=True)
swing = max(np.ptp(table[f"{side}_shoulder_raise"]) for side in ("left", "right"))
print(f"{len(table)} frames, in which a shoulder rises by {swing:.2f} rad")
assert len(table) == len(TIMES) and swing > LEAST_SWING
