"""What the editor shows beside an edited score."""

import numpy as np
import pytest

from kinemime.motion.channels import mirrored
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.service.editor.source_times import source_times
from kinemime.service.page import ready_made_cues
from tests.movements import performed, wandering

ARMS = channels_of("arms")


@pytest.fixture(scope="module")
def original():
    return transcribe(performed(*wandering(1, seconds=9)))


def test_an_edited_score_is_traced_back_to_the_moments_that_it_shows(original):
    edited = original.trim(5, 9).join(original.trim(0, 4).mirror()).retime(1.25)
    time = np.concatenate([np.linspace(0, 2.3, 30), np.linspace(edited.end - 2.3, edited.end, 30)])  # off the blend
    seconds, is_mirrored = source_times(edited, original, time)
    assert seconds[0] == pytest.approx(5, abs=0.01) and is_mirrored.tolist() == [False] * 30 + [True] * 30
    shown = np.concatenate([play(original, seconds[:30]).values, mirrored(play(original, seconds[30:]).values)])
    assert np.abs(shown - play(edited, time).values)[:, ARMS].max() < 0.02


def test_one_moved_cue_is_outvoted_and_a_foreign_one_shows_nobody(original):
    index = next(index for index, cue in enumerate(original.cues) if cue.part == "right_arm" and cue.start > 1)
    foreign = Score(2, 30, (Cue(0, 2, "right_arm", "reach", {"to": [0.1, 0.2, 0.3, 0.4]}),))
    edited = original.move_cue(index, original.cues[index].start + 2).join(foreign)
    time = np.append(np.linspace(0, 8.9, 90), edited.end - 0.5)
    seconds, _ = source_times(edited, original, time)
    assert seconds[:-1] == pytest.approx(time[:-1]) and np.isnan(seconds[-1])


def test_each_ready_made_cue_can_be_placed(original):
    for cue in ready_made_cues().values():
        piece = Score.from_json({"format": "kinemime-score", "version": 1, "duration": cue["end"], "cues": [cue]})
        assert len(original.place(piece, 1).checked().cues) == len(original.cues) + 1
