"""A conversion gives its verdict without being asked."""

import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from kinemime import Cue, InputError, Score, convert_file, transcribe
from kinemime.cli.main import app
from kinemime.motion.channels import LEG
from kinemime.pipeline.convert.batch import convert_batch
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests.movements import performed, waving

LEGS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("knee", "ankle", "foot", "heel")]


def kicking():
    time, values = waving(3)
    values[:, LEG[0]] += np.interp(time, (1, 1.5, 2), (0, 1, 0))
    return performed(time, values)


def texts(done):
    return [finding["text"] for finding in done.findings]


@pytest.fixture
def takes(tmp_path):
    (folder := tmp_path / "takes").mkdir()
    write_pose_table(performed(*waving(3)), folder / "wave.pose.csv")
    write_pose_table(kicking(), folder / "kick.pose.csv")
    return folder


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == 0, done.output
    return done


def test_the_command_prints_the_verdict_and_its_json_has_the_findings(takes, tmp_path):
    printed = command("convert", takes / "kick.pose.csv", "-o", tmp_path / "a.npz").stdout
    assert "Verdict: look." in printed and "1.3–1.7 s: The legs are not followed" in printed
    facts = json.loads(command("convert", takes / "wave.pose.csv", "-o", tmp_path / "a.npz", "--json").stdout)
    assert (facts["level"], facts["findings"]) == ("clean", [])
    assert convert_file(takes / "kick.pose.csv", tmp_path / "a.score.json").level is None


def test_a_batch_leaves_a_table_that_still_lists_every_take_after_resuming(takes):
    (takes / "bad.bvh").write_text("broken")
    for skipped in (0, 2):
        result = convert_batch([takes], takes / "out", [".npz"], Settings(), workers=1)
        rows = list(csv.DictReader((takes / "out/verdicts.csv").read_text("utf-8").splitlines()))
        assert len(result.skipped) == skipped and len(result.verdicts) == 2
        assert [row["level"] for row in rows] == ["failed", "look", "clean"]
        assert "legs are not followed" in rows[1]["worst_finding"] and float(rows[2]["arm_error_degrees"]) < 3


def test_a_batch_prints_each_verdict_and_keeps_a_foreign_table(takes, tmp_path):
    done = command("convert", takes, "-o", tmp_path / "out", "--workers", 1)
    assert "kick.pose.csv: Verdict: look." in done.stderr and "1 clean, 1 to look at, 0 unsafe" in done.stdout
    (tmp_path / "out/verdicts.csv").write_text("mine")
    with pytest.raises(InputError, match="would overwrite"):
        convert_batch([takes], tmp_path / "out", [".npz"], Settings(), workers=1)


def test_unseen_legs_are_not_clean_on_a_robot_that_has_legs(tmp_path):
    seated = performed(*waving(2), hidden=LEGS)
    assert "Left leg is not seen." in texts(convert_file(seated, tmp_path / "a.npz", robot="adonis-biped"))
    assert convert_file(seated, tmp_path / "b.npz").level == "clean"


def test_a_rest_in_a_written_score_is_not_unseen_but_a_gap_in_a_transcribed_one_is(tmp_path):
    late = Score(4, 30, (Cue(2, 3, "right_arm", "reach", {"to": [0.3, -0.6, 0.3, 0.5]}),))
    assert convert_file(late, tmp_path / "a.npz", robot="adonis-biped").level == "clean"
    lost = transcribe(performed(*waving(6), hidden=("left_elbow", "left_wrist", "left_hand"), during=(1, 5)))
    assert "Left arm is not seen." in texts(convert_file(lost, tmp_path / "b.npz"))


def test_a_long_take_is_assessed_in_pieces_to_the_same_verdict(tmp_path, monkeypatch):
    whole = convert_file(kicking(), tmp_path / "a.npz")
    monkeypatch.setattr("kinemime.pipeline.convert.take_verdict._FRAMES_AT_ONCE", 35)
    pieces = convert_file(kicking(), tmp_path / "a.npz")
    assert pieces.findings == whole.findings and pieces.measures == pytest.approx(whole.measures, abs=0.05)
