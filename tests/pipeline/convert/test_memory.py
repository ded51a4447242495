"""A take at the stated limits stays within 2 GB, judged from two shorter ones. A longer one is refused at once."""

import tracemalloc
from dataclasses import replace

import av
import numpy as np
import pytest

from kinemime import Cue, InputError, Robot, Score, convert_file, load, perform, transcribe
from kinemime.pipeline.formats import size_limits
from kinemime.pipeline.performance import most_frames
from kinemime.pipeline.tracking import video_landmarks
from kinemime.pipeline.tracking.cleaning import cleaner as cleaning
from kinemime.pipeline.tracking.video import motion_from_landmarks
from kinemime.pipeline.video_source.decoding import count_frames
from tests.calibration.camera.studio import FRONT, dancing, findings
from tests.pipeline.formats.recordings import SAVERS, Recording

FOR_ARRAYS = 1.5e9  # bytes; the rest is for the libraries, the models and the input


def peak(work, *arguments):
    tracemalloc.start()
    try:
        work(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def bytes_a_frame(work, few, many):
    work(few)
    return (peak(work, many) - peak(work, few)) / (many - few)


def swinging(seconds):
    swing = {"frequency": 0.5, "center": [0.3, -0.2, 0, 1.5], "amplitude": [0, 0.1, 0, 0.5]}
    return Score(seconds, 30, (Cue(0, seconds, "right_arm", "oscillation", swing),))


@pytest.mark.parametrize("name", ["adonis-biped", "avatar"])
def test_a_score_at_the_limit_fits(name):
    robot = Robot.load(name)
    each = bytes_a_frame(lambda frames: perform(swinging(frames / 30), robot), 600, 2400)
    assert 1000 < each < FOR_ARRAYS / most_frames(robot)


def test_an_hour_of_mocap_at_120_hz_fits(tmp_path):
    SAVERS["take.bvh"](Recording(30), tmp_path / "take.bvh")
    motion = load(tmp_path / "take.bvh")
    held = 432_000 * (motion.positions.nbytes + motion.confidence.nbytes) // len(motion)
    robot = Robot.load("adonis-biped")
    assert most_frames(robot, held) > 432_000
    each = bytes_a_frame(lambda frames: perform(swinging(frames / 120), robot, fps=120), 600, 2400)
    assert 432_000 * each + held < FOR_ARRAYS


@pytest.mark.parametrize("output", ["a.npz", "a.pose.csv", "a.bvh", "a.report.html"])
def test_a_day_s_score_is_refused_before_any_work(tmp_path, output):
    def convert():
        with pytest.raises(InputError, match=r"2,592,001 frames.*`fps=`"):
            convert_file(swinging(86_400), tmp_path / output)

    assert peak(convert) < 1e8 and not list(tmp_path.iterdir())


def test_a_day_s_score_can_still_be_written_as_a_score(tmp_path):
    done = convert_file(swinging(86_400), tmp_path / "a.score.json")
    assert (done.frames, done.duration) == (2_592_001, 86_400)
    assert Score.load(tmp_path / "a.score.json").duration == 86_400


def test_an_output_with_too_many_frames_is_refused_before_transcribing(tmp_path):
    SAVERS["take.bvh"](Recording(30), tmp_path / "take.bvh")
    stages = set()
    outputs = tmp_path / "a.score.json", tmp_path / "a.npz"
    with pytest.raises(InputError, match="the limit is 500,000"):
        convert_file(
            tmp_path / "take.bvh", *outputs, input_fps=0.1, fps=2000, progress=lambda stage, *_: stages.add(stage)
        )
    assert stages == {"Reading"} and not outputs[0].exists()


@pytest.mark.parametrize("name", ["take.bvh", "take.amc", "take.glb", "take.c3d", "take.pose.csv", "smpl.npz"])
def test_a_recording_is_refused_if_its_frames_would_not_fit(tmp_path, monkeypatch, name):
    monkeypatch.setattr("kinemime.pipeline.formats.text.numbers._CHARACTERS_AT_ONCE", 1 << 13)
    monkeypatch.setattr("kinemime.pipeline.formats.body.skeleton_motion._POSES_AT_ONCE", 1000)
    monkeypatch.setattr("kinemime.pipeline.formats.body.skeleton_motion._SAMPLE_FRAMES", 30)
    for frames in (400, 1200):
        SAVERS[name](Recording(frames), tmp_path / f"{frames}{name}")
    each = bytes_a_frame(lambda frames: transcribe(tmp_path / f"{frames}{name}"), 400, 1200)
    monkeypatch.setattr(size_limits, "ARRAY_BYTES", 0.95 * each * 1200)
    with pytest.raises(InputError, match=f"1200{name}: .* in memory"):
        load(tmp_path / f"1200{name}")
    monkeypatch.setattr(size_limits, "ARRAY_BYTES", 2 * each * 1200)
    assert len(load(tmp_path / f"1200{name}")) == 1200


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr(cleaning, "_CHUNK", 200)
    monkeypatch.setattr(cleaning, "_OVERLAP", 80)


def test_a_video_at_the_limit_fits(short_pieces):
    source = findings(dancing(seconds=80), FRONT)

    def clean(frames):
        view = video_landmarks.CameraLandmarks(source.path, source.backend)
        view.camera_motion.update = lambda frame, found: None
        for _, found in source.frames[:frames]:
            view.add(found, replace(found, landmarks=found.landmarks.copy()))
        motion_from_landmarks([view], None, None)

    assert 1000 < bytes_a_frame(clean, 1200, 2400) < FOR_ARRAYS / video_landmarks.MAX_FRAMES


def test_cleaning_in_pieces_leaves_no_seam(request):
    view = findings(dancing(seconds=25), FRONT)
    whole = motion_from_landmarks([view], None, None).positions
    request.getfixturevalue("short_pieces")
    difference = motion_from_landmarks([view], None, None).positions - whole
    assert 0 < np.abs(difference).max() < 0.03 and np.abs(np.diff(difference, axis=0)).max() < 0.01


def test_too_many_frames_are_refused_though_no_header_counts_them(tmp_path, monkeypatch):
    with av.open(video := tmp_path / "a.ts", "w") as container:
        stream = container.add_stream("mpeg2video", 30, width=32, height=32)
        for _ in range(40):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        container.mux(stream.encode())
    assert count_frames(video, 1000) == 40
    monkeypatch.setattr(video_landmarks, "MAX_FRAMES", 40)
    monkeypatch.setattr(video_landmarks, "MAX_FRAMES_OF_VIEWS", 79)
    video_landmarks.check_length([video], hands=False)
    for videos, hands in (([video], True), ([video, video], False)):
        with pytest.raises(InputError, match=r"a\.ts: That is over"):
            video_landmarks.check_length(videos, hands)
