import json
import re
from dataclasses import replace

import jsonschema
import pytest

from kinemime.common.errors import InputError
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score import Score
from kinemime.primitives.score.score_schema import score_file_model
from kinemime.primitives.transcription.transcribe import transcribe
from tests.movements import performed, wandering, waving
from tests.places import REPOSITORY

DOCS = REPOSITORY / "docs"
EXAMPLE = re.search(r"```json\n(.*?)```", (DOCS / "scores.md").read_text("utf-8"), re.DOTALL)[1]


def loaded(folder, text, encoding="utf-8"):
    (folder / "edited.score.json").write_text(text, encoding)
    return Score.load(folder / "edited.score.json")


def test_the_published_schema_is_current_and_accepts_what_we_write():
    schema = json.loads((DOCS / "score.schema.json").read_text("utf-8"))
    assert schema == score_file_model().model_json_schema(), "write score_file_model().model_json_schema() to that file"
    for text in (EXAMPLE, *(transcribe(performed(*take)).to_text() for take in (wandering(0), waving(4)))):
        jsonschema.validate(json.loads(text), schema)


def test_moves_are_saved_and_must_be_in_order(tmp_path):
    score = replace(loaded(tmp_path, EXAMPLE), moves=(Move(0, 1, "raise"), Move(1, 4, "wave", mirrored=True)))
    assert loaded(tmp_path, score.to_text()) == score
    with pytest.raises(InputError, match=r"move 2 \('raise'\) .* in order"):
        loaded(tmp_path, replace(score, moves=score.moves[::-1]).to_text())


def test_a_score_saved_by_a_windows_editor_reads_the_same(tmp_path):
    assert loaded(tmp_path, EXAMPLE.replace("\n", "\r\n"), "utf-8-sig") == loaded(tmp_path, EXAMPLE)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('1.5]}},\n{"start": 1', '1.5]}}\n{"start": 1', "line 4, column 1 is not valid JSON"),
        ('"part": "head"', '"part": "neck"', "cue 3 .* no part 'neck'. Choose from: root, trunk"),
        ('"oscillation"', '"wiggle"', "cue 2 .* no primitive 'wiggle'. Choose from: .*reach"),
        ("[0.3, -0.2, 0, 1.5]", "[0.3, -0.2]", "cue 1 .* to has 2 numbers, but needs 4: right_arm.upper_forward"),
        ("[0.3, -0.2, 0, 1.5]", "[20, -10, 0, 90]", "cue 1 .* radians, not degrees"),
        ("[0.3, -0.2, 0, 1.5]", "[0.3, NaN, 0, 1.5]", "cue 1 .*to.1 is NaN"),
        ('"frequency"', '"frequncy"', "cue 2 .*frequncy is not a name"),
        ('"frequency": 1.5', '"frequency": "fast"', 'cue 2 .*frequency is "fast"'),
        ('"start": 4, "end": 5', '"start": 5, "end": 4', "cue 4 .* must end later"),
        ('"start": 4, "end": 5', '"start": 6, "end": 7', "cue 4 .* after the score's end"),
        ('"duration": 5.0, ', "", "duration is missing"),
        ('"version": 1', '"version": 99', "version 99.* Upgrade"),
        ('"kinemime-score"', '"other"', "not a score"),
    ],
)
def test_a_wrong_edit_gets_a_message_that_names_the_file_the_cue_and_the_cause(tmp_path, right, wrong, message):
    assert right in EXAMPLE
    with pytest.raises(InputError, match=f"edited.score.json: .*{message}"):
        loaded(tmp_path, EXAMPLE.replace(right, wrong, 1))


@pytest.mark.parametrize("content", [b"", b"\x89PNG\xff\xfe\x00", b"[" * 100_000])
def test_a_file_that_is_no_score_is_refused(tmp_path, content):
    (tmp_path / "x.score.json").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.score\.json"):
        Score.load(tmp_path / "x.score.json")
