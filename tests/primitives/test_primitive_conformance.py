import pytest

from kinemime.common.conformance import NonconformanceError
from kinemime.primitives.conformance import CHECKS, Subject
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.gait import GAIT_PART
from kinemime.primitives.innate.oscillation import Oscillation
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.performing import score_of

CUES = {
    "reach": Cue(0, 2, "right_arm", "reach", {"via": [[0.4, 1.5, 0, 0, 0]], "to": [0.5, 1.0, 0.3, 0]}),
    "oscillation": Cue(0, 2, "arms", "oscillation", {"frequency": 1.3, "amplitude": [0, 0.4, 0.1, 0]}),
    "posture": Cue(0, 2, "right_arm", "posture", {"pose": [1.5, 0, None, 0]}),
    "gait": Cue(0, 2, GAIT_PART, "gait", {"speed": 0.5, "turn": 0.2}),
}


@pytest.fixture(scope="module", params=[*INNATE, "learned stroke", "learned rhythm"])
def subject(request):
    if request.param in INNATE:
        return Subject(CUES[request.param])
    rhythmic = request.param.endswith("rhythm")
    score = score_of(next(each for each in Library.load("starter").gestures if each.primitive.rhythmic == rhythmic))
    return Subject(score.cues[0], score.primitives)


@pytest.mark.parametrize("check", CHECKS)
def test_every_primitive_conforms(subject, check):
    check(subject)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path._replace(rates=0 * path.rates), "rates are not"),
        (lambda path: path._replace(time=2 * path.time), "within the cue"),
        (lambda path: path._replace(values=path.values + path.time[0] / 1000), "when its cue starts"),
    ],
)
def test_a_faulty_primitive_is_caught(monkeypatch, spoil, words):
    play = Oscillation.play
    monkeypatch.setattr(Oscillation, "play", lambda *given: spoil(play(*given)))
    with pytest.raises(NonconformanceError, match=words):
        for check in CHECKS:
            check(Subject(CUES["oscillation"]))
