"""A primitive that is defined here alone, and registered, works everywhere that the built-in ones do."""

import json

import jsonschema
import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.channels import SLICES
from kinemime.pipeline.rendering.lanes import caption, primitive_colour
from kinemime.primitives.conformance import CHECKS, Subject
from kinemime.primitives.cubic_path import Path
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.parameters import Numbers, Parameters
from kinemime.primitives.innate.protocol import Fit, InnatePrimitive, Predictor, Preset
from kinemime.primitives.innate.registry import INNATE, register
from kinemime.primitives.online.imitator import Imitator
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.primitives.score.score_schema import score_file_model
from kinemime.primitives.transcription.transcribe import transcribe
from kinemime.service.page import ready_made_cues
from tests.movements import RAISED, performed, standing

ARM = SLICES["right_arm"]
VELOCITY = np.array([0.3, 0.0, 0.0, -0.25])
CUE = Cue(0, 3, "right_arm", "glide", {"origin": RAISED.tolist(), "velocity": VELOCITY.tolist()})


def straight_line(time, values):
    """The parameters of a glide through these frames, if they move at a constant velocity."""
    velocity, origin = np.polyfit(time - time[0], values, 1)
    error = np.abs(origin + np.outer(time - time[0], velocity) - values).max()
    if error < 1e-3 and np.linalg.norm(velocity) > 0.1:
        return {"origin": origin.tolist(), "velocity": velocity.tolist()}
    return None


class Glide(InnatePrimitive):
    """Moves at a constant velocity."""

    name = "glide"
    colour = (1, 2, 3)
    presets = {"glide away": Preset(3, "arms", CUE.parameters)}

    def schema(self):
        class Glide(Parameters):
            origin: Numbers
            velocity: Numbers

            def rows(self):
                return {"origin": self.origin, "velocity": self.velocity}

        return Glide

    def play(self, cue, entry):
        origin = cue.numbers(cue.parameters["origin"])
        velocity = cue.numbers(cue.parameters["velocity"])
        values = np.array([origin, origin + velocity * cue.duration])
        return Path(np.array([cue.start, cue.end], float), values, np.array([velocity, velocity]))

    def match(self, stretch):
        moving = np.flatnonzero(np.abs(np.diff(stretch.values, axis=0)).max(axis=1) > 1e-4)
        for first, last in stretch.free_runs(moving[0], moving[-1] + 1):
            if parameters := straight_line(stretch.time[first : last + 1], stretch.values[first : last + 1]):
                cue = stretch.cue(first, last, self.name, parameters, 1.0)
                yield Fit(first, last, cue, self.play(cue, None))

    def predictor(self, part):
        return GlidePredictor(part)


class GlidePredictor(Predictor):
    def update(self, windows):
        time, values = self.part.since(self.part.time - 0.3)
        self.line = straight_line(time, values) if len(time) > 5 and np.isfinite(values).all() else None
        return self.line is not None

    def parameters(self):
        return {"origin": self.part.value, "velocity": self.line["velocity"]}


@pytest.fixture(scope="module", autouse=True)
def registered():
    register(Glide())
    yield
    del INNATE["glide"]


def gliding():
    """The right arm holds, glides from 1.5 to 4.5 s, and holds again."""
    time, values = standing(6)
    values[:, ARM] = RAISED + np.outer(np.clip(time - 1.5, 0, 3), VELOCITY)
    return time, values


@pytest.mark.parametrize("check", CHECKS)
def test_it_conforms(check):
    check(Subject(CUE))


def test_its_parameters_are_validated():
    content = json.loads(Score(3, 30, (CUE,)).to_text())
    jsonschema.validate(content, score_file_model().model_json_schema())
    content["cues"][0]["parameters"]["velocity"] = [1, 2]
    with pytest.raises(InputError, match="velocity has 2 numbers, but needs 4"):
        Score.from_json(content)
    del content["cues"][0]["parameters"]["velocity"]
    with pytest.raises(InputError, match="velocity is missing"):
        Score.from_json(content)


def test_it_is_played():
    assert play(Score(3, 30, (CUE,)), np.array([2.0])).values[0, ARM] == pytest.approx(RAISED + 2 * VELOCITY)


def test_it_is_transcribed_among_the_built_in_primitives():
    time, values = gliding()
    score = Score.from_json(json.loads(transcribe(performed(time, values)).to_text()))
    cues = [cue for cue in score.cues if cue.part == "right_arm"]
    assert [cue.primitive for cue in cues] == ["posture", "reach", "glide", "reach", "posture"]
    assert (cues[2].start, cues[2].end) == pytest.approx((1.5, 4.5))
    assert cues[2].parameters["velocity"] == pytest.approx(VELOCITY, abs=1e-6)
    assert np.abs(play(score, time).values - values)[:, ARM].max() < 0.03


def test_it_is_followed_live_and_dropped_when_it_ends():
    imitator = Imitator()
    running = []
    targets = []
    for pose in performed(*gliding()):
        targets.append(imitator.push(pose, delay=0.2))
        running.append(next(cue.primitive for cue in imitator.cues if cue.part == "right_arm"))
    assert set(running[90:135]) == {"glide"}
    assert "glide" not in running[:45] + running[140:]
    # A reach would have come to a stop long before the Target's end.
    target = targets[105]
    assert target.values[-1, ARM] == pytest.approx(RAISED + (target.time[-1] - 1.5) * VELOCITY, abs=1e-4)


def test_it_is_shown():
    assert (primitive_colour("glide"), caption(CUE)) == ((1, 2, 3), "glide")
    assert ready_made_cues()["glide away"]["primitive"] == "glide"


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="already"):
        register(Glide())
