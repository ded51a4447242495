"""The files of a take that is split into a clip for each move."""

import re
from collections.abc import Collection
from pathlib import Path

from kinemime.common.outputs import is_unedited_output
from kinemime.pipeline.convert.output_formats import ending_of
from kinemime.primitives.score.move import Move

_LONGEST_NAME = 40  # characters of a move's name that go into its clip's


def clip_path(output: Path, number: int, count: int, move: Move) -> Path:
    """`dance.npz` becomes `dance_03_wave.npz`, so that the clips sort in their order."""
    stem, ending = _name_parts(output)
    words = re.findall(r"\w+", move.name[:_LONGEST_NAME]) or ["move"]
    name = "-".join([*words, "mirrored"] if move.mirrored else words)
    return output.with_name(f"{stem}_{number:0{max(len(str(count)), 2)}}_{name}{ending}")


def clips_of(output: Path, files: Collection[str | Path]) -> list[Path]:
    """Those of the files that are named as this output's clips are."""
    stem, ending = _name_parts(output)
    pattern = re.compile(rf"{re.escape(stem)}_\d\d+_[\w-]+{re.escape(ending)}")
    return [Path(file) for file in files if pattern.fullmatch(Path(file).name)]


def remove_stale_clips(output: Path, source: Path, written: Collection[Path]) -> None:
    """An earlier run may have found other moves. Its clips would be trained on too, so those that are unedited go."""
    for file in clips_of(output, list(output.parent.iterdir())):
        if file not in written and file.is_file() and is_unedited_output(file, source):
            file.unlink()


def _name_parts(output: Path) -> tuple[str, str]:
    length = len(ending_of(output))
    return output.name[:-length], output.name[-length:]
