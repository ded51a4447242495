"""Choosing one of several people, with the real networks."""

import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from kinemime import InputError, Tracker, load, track_video
from kinemime.cli.main import app
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.video_files import write_mp4
from kinemime.pipeline.tracking import live_people
from kinemime.pipeline.tracking.video_people import VideoPeople
from kinemime.pipeline.video_source import read_frames
from tests.movements import standing
from tests.pipeline.tracking.scenes import FRONT, SIZE, AtOnce, frames_of, raising_right_hand, shifted

pytestmark = pytest.mark.usefixtures("models")


@pytest.fixture(scope="module")
def crossing(tmp_path_factory):
    """Two change places. The one who starts on the left passes behind, with a hand up."""
    raising = raising_right_hand(3, fps=10)
    across = np.linspace(-1, 1, len(raising))
    people = [
        (shifted(raising, [(-0.4, y, 0) for y in across]), "teal"),
        (shifted(mannequin_motion(*standing(3, fps=10)), [(0.3, -y, 0) for y in across]), "coral"),
    ]
    path = tmp_path_factory.mktemp("people") / "crossing.mp4"
    write_mp4(path, (frame.image_bgr[..., ::-1].copy() for frame in frames_of(FRONT, *people)), SIZE, 10)
    return path


def hand_is_up(motion):
    return (motion.path("right_wrist") - motion.path("right_shoulder"))[-5:, 2].mean() > 0


def test_each_number_stays_with_its_person_and_a_span_keeps_the_numbers(crossing):
    assert hand_is_up(load(crossing, person=1, start=2.2)) and hand_is_up(load(crossing, person=1))
    second = track_video(crossing, person=2)
    assert not hand_is_up(second) and second.confidence[-5:].any(axis=1).all()
    assert not any("person=" in note for note in second.notes)


def test_with_no_choice_a_note_says_whom_it_took(crossing):
    motion = track_video(crossing, end=1)
    assert "person 2 was followed, who is on the right" in motion.notes[0] and "`person=`" in motion.notes[0]


@pytest.mark.parametrize(("person", "cause"), [(3, "no person 3. It shows 2 people"), (0, "the first person is 1")])
def test_a_number_that_is_not_there_is_refused(crossing, person, cause):
    with pytest.raises(InputError, match=cause):
        load(crossing, person=person, end=0.5)


def test_the_command_lists_them_and_draws_them(crossing, tmp_path):
    result = CliRunner().invoke(app, ["people", str(crossing), "-o", str(tmp_path / "people.png"), "--json"])
    assert [person["number"] for person in json.loads(result.stdout)["people"]] == [1, 2]
    is_label = (cv2.imread(str(tmp_path / "people.png")) == (40, 210, 255)).all(axis=2)[60:]
    assert is_label[:, :250].any() and is_label[:, 390:].any() and not is_label[:, 250:390].any()


def test_live_a_choice_takes_over_and_lasts_through_the_crossing(crossing, monkeypatch):
    monkeypatch.setattr(live_people, "ThreadPoolExecutor", AtOnce)
    tracker = Tracker()
    results = []
    for frame in read_frames(crossing):
        results.append(tracker.track(frame))
        if len(results) == 6:
            assert "person 2 was followed" in tracker.notes[0] and results[-1].people.places[1][0] < 0.5
            results[-1].people.choose(1)
    across = [result.image_points[tracker.joints.index("neck"), 0] for result in results]
    assert across[5] > 0.5 > across[8] and across[-1] > 0.6 and results[-1].people.followed == 1
    assert results[8].performer != results[5].performer  # which disarms a real robot


def test_live_nobody_stands_in_for_a_person_who_is_not_there(crossing, monkeypatch):
    monkeypatch.setattr(live_people, "ThreadPoolExecutor", AtOnce)
    tracker = Tracker(person=3)
    results = [tracker.track(frame) for frame in read_frames(crossing, end=2)]
    assert not any(result.pose.seen for result in results)
    assert "2 people have been seen" in results[-1].people.hint and "no person 3" in tracker.notes[0]


def test_someone_who_takes_anothers_place_gets_a_new_number(data):
    first, second = VideoPeople(data / "video/people_come_and_go.mp4", end=26).people
    assert first.end < 21 < second.start
