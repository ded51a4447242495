"""A new format gets the shipped checks by having a saver in `recordings.SAVERS`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from kinemime.common.conformance import NonconformanceError
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.conformance import CHECKS, Subject
from kinemime.pipeline.formats.readers.reader_table import READERS, load
from tests.pipeline.formats.recordings import SAVERS, Recording


def subject_of(path):
    SAVERS[path.name](take := Recording(), path)
    expected = Motion.of(take.time, {joint: places for joint, places in take.joints().items() if joint != "chest"})
    read = partial(load, body=path.with_name("model.npz") if path.stem == "smpl" else None)
    return Subject(path, expected, read, tuple(path.parent.glob("*.asf")))


def test_every_reader_is_covered():
    assert {Path(name).suffix for name in SAVERS} == set(READERS)


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("check", CHECKS)
def test_every_reader_conforms(tmp_path, name, check):
    check(subject_of(tmp_path / name))


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda path, **hints: replace(each := load(path, **hints), positions=each.positions * 100), "metres"),
        (lambda path, **hints: load(path), "rate"),
        (lambda path, **hints: path.read_bytes()[100] and load(path, **hints), "IndexError"),
    ],
)
def test_a_faulty_reader_is_caught(tmp_path, read, words):
    with pytest.raises(NonconformanceError, match=words):
        for check in CHECKS:
            check(replace(subject_of(tmp_path / "take.bvh"), read=read))
