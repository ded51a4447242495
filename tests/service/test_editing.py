"""Edits of scores over HTTP, and saving a move."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe
from tests.movements import performed, waving
from tests.service.running import checked

REACH = {"start": 1, "end": 1.5, "part": "right_arm", "primitive": "reach", "parameters": {"to": [1.57, 0, 0, 0]}}


@pytest.fixture(scope="module")
def score():
    return replace(transcribe(performed(*waving(4))), moves=(Move(0, 2, "wave"), Move(2, 4, "more")))


def send(service, score, **edit):
    return service.http.post("/api/edit", json={"score": json.loads(score.to_text()), "edit": edit})


def test_every_edit_that_the_api_describes_changes_the_score(service, score):
    content = json.loads(score.to_text())
    arm = next(index for index, cue in enumerate(score.cues) if cue.primitive == "oscillation")
    edits = {
        "trim": {"start": 1},
        "join": {"others": [content]},
        "loop": {"times": 2},
        "place": {"other": content, "at": 1},
        "arrange": {"moves": [2, 1]},
        "mirror": {},
        "retime": {"speed": 2},
        "set_duration": {"seconds": 5},
        "rename_move": {"move": 1, "name": "hello"},
        "delete_move": {"move": 1},
        "add_cue": REACH,
        "move_cue": {"cue": arm, "start": 0.5},
        "trim_cue": {"cue": arm, "start": 1},
        "stretch_cue": {"cue": arm, "end": 3},
        "set_parameters": {"cue": arm, "parameters": {"frequency": 1, "amplitude": [0, 0, 0, 1]}},
        "set_stiffness": {"cue": arm, "stiffness": 2},
        "delete_cue": {"cue": arm},
        "drag": {"time": 1, "handle": "left_hand", "to": [0.4, 0.2, 1.4]},
    }
    schemas = checked(service.http.get("/openapi.json"))["components"]["schemas"]
    assert set(schemas["EditRequest"]["properties"]["edit"]["discriminator"]["mapping"]) == set(edits)
    for kind, fields in edits.items():
        assert Score.from_json(checked(send(service, score, kind=kind, **fields))["score"]) != score


def test_an_answer_names_the_added_cue_and_a_refusal_its_cause(service, score):
    answer = checked(send(service, score, kind="add_cue", **REACH))
    assert [answer["score"]["cues"][index]["parameters"] for index in answer["cues"]] == [REACH["parameters"]]
    for edit, words in (
        ({"kind": "add_cue", **REACH, "parameters": {"to": [90, 0, 0, 0]}}, "radians, not degrees"),
        ({"kind": "delete_cue", "cue": 99}, "no cue at index 99"),
        ({"kind": "loop"}, "times"),
    ):
        refusal = send(service, score, **edit)
        assert refusal.status_code == 400 and words in refusal.json()["detail"]


def test_a_move_is_saved_into_a_library(service, score):
    stored = checked(service.http.post("/api/scores", content=score.to_text()))
    library = checked(service.http.post("/api/libraries", json={"name": "moves"}))
    saved = checked(service.http.post(f"/api/libraries/{library['id']}/moves", json={"score": stored["id"], "move": 1}))
    assert [(each["name"], each["parts"][0]) for each in saved["gestures"]] == [("wave", "right_arm")]


def test_a_job_cuts_its_span_once_and_zips_its_clips(service, score):
    stored = checked(service.http.post("/api/scores", content=score.to_text()))
    job = service.run(score=stored["id"], start=1, stance=True, split=True, formats=[".npz"])
    job = service.ended(service.post(f"/api/jobs/{job['id']}/outputs", formats=[".joints.csv"]))
    arrays, tables = (zipfile.ZipFile(io.BytesIO(service.output(job, name))) for name in (".npz", ".joints.csv"))
    frames = [len(np.load(arrays.open(name))["time"]) for name in sorted(arrays.namelist()) if name[-1] != "/"]
    rows = [tables.read(name).count(b"\n") - 1 for name in sorted(tables.namelist()) if name[-1] != "/"]
    assert frames == rows == [30 * (1 + 3) + 1, 30 * (2 + 3) + 1]
