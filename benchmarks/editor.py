"""How long the score editor's requests take, and whether it shows the right moment of the performer."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import kinemime
from benchmarks.figure import DATA, Figure
from kinemime.service.editor.source_times import source_times
from kinemime.service.routes.scores import Showing, _edited, _performed

TAKES = ("mocap/cmu/143_35.amc", "segments/86_01.amc", "mocap/cmu/05_06.bvh", "mocap/cmu/13_26.bvh")
SHUFFLES = 3


def run() -> Iterator[Figure]:
    scores = [kinemime.transcribe(kinemime.load(DATA / take)) for take in TAKES]
    shares = [_share_traced(score, np.random.default_rng(seed)) for score in scores for seed in range(SHUFFLES)]
    yield Figure("Frames traced to their moment of the recording", f"{np.mean(shares):.1%}")
    with tempfile.TemporaryDirectory() as folder:
        for score in (scores[0], scores[0].loop(10)):
            yield from _request_times(score, Path(folder))


def _seconds_of(work: Callable[..., object], *arguments: object) -> float:
    work(*arguments)
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def _request_times(score: kinemime.Score, folder: Path) -> Iterator[Figure]:
    score.save(path := folder / f"{score.duration:.0f}.score.json")
    edits = {
        "Repeating a move": {"kind": "arrange", "moves": [1, *range(1, len(score.moves) + 1)]},
        "Setting a pose": {"kind": "drag", "time": 2.0, "handle": "left_hand", "grabbed": [0, 0, 0], "to": [0, 0, 0.1]},
    }
    content = json.loads(score.to_text())
    found = {
        name: _seconds_of(_edited, json.dumps({"score": content, "edit": edit}).encode(), "adonis")
        for name, edit in edits.items()
    }
    found["Showing the result"] = _seconds_of(
        _performed, path, "adonis", Showing(end=32, editor=True, meshes=False), None
    )
    for name, seconds in found.items():
        yield Figure(f"{name}, in {score.duration:.0f} s with {len(score.moves)} moves", f"{seconds:.2f} s")


def _share_traced(score: kinemime.Score, random: np.random.Generator) -> float:
    """Of the frames within moves, after a shuffle, a mirroring and a retiming."""
    order = random.permutation(len(score.moves))
    edited = score.arrange((order + 1).tolist()).mirror().retime(1.25)
    right = list[bool]()
    for move, index in zip(edited.moves, order, strict=True):
        offsets = np.arange(0.02, move.duration - 0.02, 1 / 30)
        seconds, is_mirrored = source_times(edited, score, move.start + offsets)
        right += list(is_mirrored & (np.abs(seconds - score.moves[index].start - 1.25 * offsets) < 1 / 30))
    return float(np.mean(right))
