import pytest

import kinemime
from tests.primitives.editing import subjects


@pytest.fixture(scope="session", params=[*subjects.GENERATED, *subjects.REAL])
def score(request):
    """Scores with every kind of cue, and real takes where there are any."""
    if request.param in subjects.GENERATED:
        return subjects.with_moves(subjects.GENERATED[request.param]())
    file, start, end = subjects.REAL[request.param]
    motion = kinemime.load(request.getfixturevalue("data") / "mocap" / file).between(start, end)
    return subjects.with_moves(kinemime.transcribe(motion).starting_at(0))
