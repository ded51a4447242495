"""NumPy archives."""

from pathlib import Path

from kinemime.motion.body import Motion
from kinemime.pipeline.formats.archives import open_arrays
from kinemime.pipeline.formats.reading import Hints
from kinemime.pipeline.formats.smpl import smpl_motion


def read_npz(path: Path, hints: Hints) -> Motion:
    with open_arrays(path) as arrays:
        return smpl_motion(arrays, hints)
