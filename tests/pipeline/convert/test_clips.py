"""Spans, stances and a clip for each move."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from kinemime import Cue, InputError, Move, Robot, Score, convert_file, load, transcribe
from kinemime.cli.main import app
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.pipeline.video_source import read_frames
from tests.movements import performed, wandering, waving


@pytest.fixture
def take(tmp_path):
    write_pose_table(performed(*wandering(3, 4, size=0.15)), tmp_path / "take.pose.csv")
    return tmp_path / "take.pose.csv"


@pytest.fixture
def score(tmp_path):
    moves = (Move(0, 1.5, "wave / hello"), Move(1.5, 4, "wave", mirrored=True))
    replace(transcribe(performed(*waving(4))), moves=moves).save(tmp_path / "take.score.json")
    return tmp_path / "take.score.json"


def run(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def test_a_span_starts_at_zero_and_is_judged_against_its_own_frames(take, tmp_path):
    outputs = [tmp_path / "out" / f"span{ending}" for ending in (".pose.csv", ".score.json", ".npz")]
    done = convert_file(take, *outputs, start=1, end=3)
    np.testing.assert_allclose(load(outputs[0]).positions, load(take).positions[30:91], atol=1e-3)
    np.testing.assert_allclose(np.load(outputs[2])["time"], np.arange(61) / 30, atol=1e-3)
    assert (Score.load(outputs[1]).start, done.duration) == (0, 2)
    whole = convert_file(take, tmp_path / "whole.npz")
    assert done.measures["arm_error_degrees"] < whole.measures["arm_error_degrees"] + 1


@pytest.mark.parametrize(("span", "words"), [({"start": 9}, "runs from 0"), ({"start": 2, "end": 1}, "not after")])
def test_an_empty_span_is_refused(take, score, tmp_path, span, words):
    for source in (take, score):
        with pytest.raises(InputError, match=words):
            convert_file(source, tmp_path / "out.npz", **span)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
def test_a_span_of_a_video_is_the_same_frames_as_in_the_whole(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("libx264", rate=25, width=64, height=48, options={"g": "20", "bf": "2"})
        for number in range(200):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), number, np.uint8))))
        container.mux(stream.encode())
    whole = list(read_frames(tmp_path / name))[130:151]
    span = list(read_frames(tmp_path / name, start=5.2, end=6))
    assert [frame.time for frame in span] == pytest.approx([frame.time for frame in whole])
    assert all((one.image_bgr == other.image_bgr).all() for one, other in zip(span, whole, strict=True))


def test_a_stance_is_the_robots_own_rest(take, tmp_path):
    plain = convert_file(take, tmp_path / "plain.npz", robot="adonis-biped")
    done = convert_file(take, tmp_path / "out.npz", robot="adonis-biped", stance=True)
    motion = np.load(tmp_path / "out.npz")
    assert motion["time"][0] == 0 and done.duration > plain.duration + 2
    assert np.abs(motion["joint_pos"][[0, -1]] - Robot.load("adonis-biped").rest).max() < 0.03
    assert np.abs(motion["joint_vel"][[0, -1]]).max() < 0.05
    assert done.measures["arm_error_degrees"] < plain.measures["arm_error_degrees"] + 1


def test_each_move_becomes_a_clip_and_stale_ones_go(score, tmp_path):
    output = tmp_path / "clips" / "take.npz"
    done = run("convert", score, "--split", "-o", output)
    names = ["take_01_wave-hello.npz", "take_02_wave-mirrored.npz"]
    assert sorted(file.name for file in output.parent.iterdir()) == names
    assert [(clip["name"], clip["level"]) for clip in done["clips"]] == [("wave / hello", "clean"), ("wave", "clean")]
    convert_file(score, tmp_path / "whole.npz")
    second = np.load(output.with_name(names[1]))
    assert second["time"][0] == 0
    np.testing.assert_allclose(second["joint_pos"], np.load(tmp_path / "whole.npz")["joint_pos"][45:], atol=0.03)

    output.with_name("take_09_mine.npz").write_text("a user's own")
    run("convert", score, "--split", "--start", 2, "-o", output)
    assert sorted(file.name for file in output.parent.iterdir()) == ["take_01_wave-mirrored.npz", "take_09_mine.npz"]


def test_a_batch_of_clips_resumes(score, tmp_path):
    command = "convert", score, "--split", "--workers", 1, "-o", tmp_path / "clips", "--format", "score,npz"
    assert len(run(*command)["converted"][0]["outputs"]) == 4
    assert run(*command)["skipped"] == [str(score)]
    next((tmp_path / "clips").glob("*02*.npz")).unlink()
    assert len(run(*command)["converted"][0]["outputs"]) == 2


def test_the_steps_into_a_stance_are_not_taken_for_floating_feet(tmp_path):
    poses = {"root": [0, 0, 0.98, 0, 0, 0], "legs": [0.1, 0.1, -0.2, 0], "feet": [0, 0, 0.4], "foot_contacts": [1, 1]}
    wide = Score(1, 30, tuple(Cue(0, 1, part, "posture", {"pose": pose}) for part, pose in poses.items()))
    wide.save(tmp_path / "wide.score.json")
    convert_file(tmp_path / "wide.score.json", tmp_path / "wide.pose.csv")
    robot = Robot.load("adonis-biped")
    for source in ("wide.score.json", "wide.pose.csv"):
        done = convert_file(tmp_path / source, tmp_path / "out.npz", robot=robot, stance=True)
        motion = np.load(tmp_path / "out.npz")
        knees = motion["joint_pos"][:, ["knee" in name for name in robot.joint_names]]
        assert np.ptp(knees, axis=0).max() > 0.3, "it takes steps"
        assert not [finding for finding in done.findings if "foot" in finding["text"]]


def test_a_scores_length_counts_its_stance(take, tmp_path):
    done = convert_file(take, tmp_path / "out.score.json", stance=True)
    assert done.duration == pytest.approx(Score.load(tmp_path / "out.score.json").duration, abs=0.04)
