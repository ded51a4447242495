"""Makes the starter library, from movements that are written here as scores and varied as people would.

`python -m kinemime.pipeline.starter` writes it anew.
"""

from collections.abc import Iterator

import numpy as np

from kinemime.motion.channels import CHANNELS, FLOOR_CONTACTS, SLICES, mirrored
from kinemime.motion.features import Features
from kinemime.pipeline.macarena import MACARENA
from kinemime.primitives.cue import Cue
from kinemime.primitives.learned.examples import as_example, between
from kinemime.primitives.learned.library import STARTER, Library
from kinemime.primitives.learning.composition import with_sequences_spelt_out
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

Angles = list[float]

_PEOPLE = 6

_MACARENA_SPANS = {
    "macarena": (0.5, 7.9),
    "macarena_arms_out": (0.5, 2.4),
    "macarena_shoulders": (2.95, 4.2),
    "macarena_head": (4.15, 5.4),
    "macarena_hips": (5.4, 6.6),
    "macarena_back": (6.6, 7.8),
}
_DOWN = [0.0, -1.4, 0.25, 0.0]
# Every starter gesture is the upper body's, so it is the same seated, standing or jumping.
_UPPER_BODY = np.array(
    [name.startswith(("trunk", "left_arm", "right_arm", "left_hand", "right_hand")) for name in CHANNELS]
)


def make_starter() -> Library:
    random = np.random.default_rng(0)
    examples: dict[str, list[Features]] = {}
    for _ in range(_PEOPLE):
        for name, movement in _movements(random):
            if example := as_example(_with_human_variation(movement, random)):
                examples.setdefault(name, []).append(example)
    return with_sequences_spelt_out(Library().with_examples(examples), ["macarena", "macarena_left"])


def _movements(random: np.random.Generator) -> Iterator[tuple[str, Features]]:
    dance = _played(*Score.load(MACARENA).cues)
    moves = {name: between(dance, *span) for name, span in _MACARENA_SPANS.items()}
    for name, movement in {"wave": _wave(random), "throw": _throw(random), **moves}.items():
        yield name, movement
        yield f"{name}_left", Features(movement.time, mirrored(movement.values))
    yield "twist", _twist(random)
    yield "arm_raises", _arm_raise_cycles([0.1, 0.05, 0.15, 0.0], 2.0)
    yield "arm_raises_forward", _arm_raise_cycles([1.45, 0.1, 0.15, 0.0], 2.0)
    yield "jumping_jack_arms", _arm_raise_cycles([0.2, random.uniform(0.7, 1.2), 0.1, random.uniform(0.3, 1.0)], 1.05)


def _played(*cues: Cue) -> Features:
    score = Score(max(cue.end for cue in cues), 30, cues)
    return Features(score.times(), play(score, score.times()).values)


def _reach(start: float, end: float, part: str, to: Angles) -> Cue:
    return Cue(start, end, part, "reach", {"to": to})


def _wave(random: np.random.Generator) -> Features:
    elbow = random.uniform(0, 1)  # from beside the ribs to shoulder height
    raised = [0.55 - 0.2 * elbow, -0.9 + 0.75 * elbow, 0.8 - 0.5 * elbow, 1.95 - 0.4 * elbow]
    waving = {"frequency": 1.75, "amplitude": [0, 0.08, 0.05, 0.4]}
    return _played(
        Cue(0, 0.6, "right_arm", "reach", {"to": raised, "via": [[0.5, 0.3, -1.1, 1.5, 0.5]]}),
        Cue(0.6, 2.9, "right_arm", "oscillation", waving),
        Cue(2.9, 3.6, "right_arm", "reach", {"to": _DOWN, "via": [[0.5, 0.3, -1.1, 1.4, 0.5]]}),
    )


def _throw(random: np.random.Generator) -> Features:
    turn = random.uniform(0, 0.45)
    drawn_back = [0.8 - 1.5 * turn, -0.1, -0.2, 2.0]
    return _played(
        Cue(0, 0.75, "right_arm", "reach", {"to": drawn_back, "via": [[0.5, 0.3, -0.9, 1.4, 1.0]]}),
        Cue(
            0.75,
            1.7,
            "right_arm",
            "reach",
            {"to": _DOWN, "via": [[0.28, 1.25, 0.25, 0.2, 0.4], [0.55, 0.9, -1.0, 0.3, 0]]},
        ),
        _reach(0, 0.75, "trunk", [0, -0.05, -turn]),
        _reach(0.75, 1.15, "trunk", [0, 0.3 * turn, 0.7 * turn]),
        _reach(1.15, 1.7, "trunk", [0, 0, 0]),
    )


def _twist(random: np.random.Generator) -> Features:
    bend = random.uniform(0, 1)
    arms = [0.2 * bend, -0.1 - 0.4 * bend, 0.1 + 1.9 * bend, 0.0]
    twisting = {"frequency": 0.45, "amplitude": [0, 0, random.uniform(0.5, 0.9)]}
    return _played(Cue(0, 6.7, "arms", "posture", {"pose": arms}), Cue(0, 6.7, "trunk", "oscillation", twisting))


def _arm_raise_cycles(top: Angles, period: float) -> Features:
    center = np.add(top, _DOWN) / 2
    swing = np.subtract(top, _DOWN) / 2
    rhythm = {
        "frequency": 1 / period,
        "center": center.tolist(),
        "amplitude": swing.tolist(),
        "phase": [-np.pi / 2] * 4,
    }
    return _played(Cue(0, 3 * period, "arms", "oscillation", rhythm))


def _with_human_variation(movement: Features, random: np.random.Generator) -> Features:
    """At another tempo and size, held a little differently, and never quite the same from moment to moment."""
    time = (movement.time - movement.time[0]) * random.uniform(0.85, 1.18)
    values = movement.values
    middle = values.mean(axis=0)
    count = FLOOR_CONTACTS  # the channels that vary
    waves = np.sin(time[:, None, None] * random.uniform(1.5, 6, (1, count, 3)) + random.uniform(0, 7, (count, 3)))
    perturbation = np.zeros_like(values)
    perturbation[:, :count] = random.normal(0, 0.1, count) + 0.04 * waves.sum(axis=2)
    perturbation[:, SLICES["trunk"]] *= 0.3
    return Features(
        time, np.where(_UPPER_BODY, middle + random.uniform(0.85, 1.1) * (values - middle) + perturbation, np.nan)
    )


if __name__ == "__main__":
    starter = make_starter()
    STARTER.unlink(missing_ok=True)  # git has it
    starter.save(STARTER)
