import numpy as np
import pytest

from kinemime.common.onnx_runtime import open_session
from kinemime.pipeline.tracking.frame_skipping import find_skipping_frames
from kinemime.pipeline.tracking.networks import gpu
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.tracking.networks.model_files import BODY, converted_model, original_model
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.tracking.networks.tflite_graph import to_onnx
from kinemime.pipeline.video_source import DeferredFrame, Frame
from tests.pipeline.tracking.scenes import FRONT, frames_of, need_models, raising_right_hand


class Oracle:
    """A backend that knows where the wrist is, and who is there."""

    def __init__(self, wrist, performer=lambda time: 0):
        self.wrist, self.performer, self.looks, self.may_skip = wrist, performer, 0, False

    def refine(self, frame, guess=None):
        self.looks += 1
        landmarks = np.ones((marks.COUNT, marks.COLUMNS))
        landmarks[marks.WRIST[0], 0] = self.wrist(frame.time)
        return Landmarks(frame.time, frame.size, landmarks, self.performer(frame.time), region=Region(0, 0, 256, 0))

    def find(self, frame):
        self.may_skip = True
        return self.refine(frame)


def track(backend, times, threads=1, every_frame=False):
    frames = (Frame(time, np.zeros((2, 2, 3), np.uint8), 0.0) for time in times)
    findings = list(find_skipping_frames(backend, frames, threads, every_frame))
    assert [frame.time for frame, _ in findings] == list(times)
    return [found for _, found in findings]


@pytest.mark.parametrize("seed", range(8))
def test_no_frame_is_far_off_at_any_rate_or_speed(seed):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.uniform(0.5, 1.5, 200) / random.choice([15, 24, 30, 60, 240]))
    rate = 2 * np.pi * random.uniform(0.2, 4)
    backend = Oracle(lambda time: 40 * np.sin(rate * time))
    wrists = [found.landmarks[marks.WRIST[0], 0] for found in track(backend, times, threads=1 + seed % 2)]
    assert np.abs(wrists - backend.wrist(times)).max() < 6


def test_steady_movement_needs_half_the_looks_unless_every_frame_is_asked_for():
    times, some, every = np.arange(101) / 30, Oracle(lambda time: 200 * time), Oracle(lambda time: 200 * time)
    track(some, times), track(every, times, every_frame=True)
    assert (some.looks, every.looks) == (52, 101)


def test_a_quick_movement_is_looked_at_thirty_times_a_second_however_many_frames_there_are():
    backend = Oracle(lambda time: 500 * time)
    track(backend, np.arange(121) / 60)
    assert backend.looks == 61


@pytest.mark.parametrize("first", range(8, 12))
def test_no_frame_is_put_halfway_through_a_swap_of_sides(first):
    detections = track(Oracle(lambda time: 40 * (time > (first - 0.5) / 60)), np.arange(21) / 60)
    assert [found.landmarks[marks.WRIST[0], 0] for found in detections] == [0] * first + [40] * (21 - first)


def test_only_the_images_that_are_looked_at_are_made():
    made = []
    frames = (
        DeferredFrame(index / 30, lambda index=index: made.append(index) or np.zeros((2, 2, 3), np.uint8))
        for index in range(11)
    )
    list(find_skipping_frames(Oracle(lambda time: 0), frames, threads=1, every_frame=False))
    assert sorted(made) == [0, 1, 2, 4, 6, 8, 10]


def test_nobody_is_made_up_between_two_people():
    detections = track(Oracle(lambda time: 0, performer=lambda time: int(time > 0.11)), np.arange(7) / 30)
    assert [found and found.performer for found in detections] == [0, 0, 0, None, 1, 1, 1]


def test_the_pruned_network_agrees_with_the_whole_one():
    need_models()
    whole = open_session(to_onnx(original_model(BODY), BODY.outputs, BODY.black_level), 1)
    pruned = open_session(converted_model(BODY, floats=True), 1)
    picture = Region(320, 250, 360, 0).crop(next(frames_of(FRONT, (raising_right_hand(), "navy"))).image_bgr, 256)
    rows = [
        session.run(None, {"picture": picture[None, border : 256 - border, border : 256 - border].copy()})[0].reshape(
            -1, 5
        )
        for session, border in ((whole, 0), (pruned, BODY.border))
    ]
    assert np.hypot(*(rows[0] - rows[1])[:33, :2].T).mean() < 1.5


def test_a_gpu_that_cannot_be_used_leaves_the_work_to_the_processor(monkeypatch):
    need_models()
    monkeypatch.setattr(gpu, "_gpus", lambda: ["a card with no driver"])
    assert gpu.fastest_session(BODY, 1).get_providers() == ["CPUExecutionProvider"]
