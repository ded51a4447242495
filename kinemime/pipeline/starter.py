"""Makes the starter library, from generated people who are seen through a tracker's kind of error.

`python -m kinemime.pipeline.starter` writes it anew.
"""

from dataclasses import replace

import numpy as np

from kinemime.motion.channels import CHANNELS
from kinemime.motion.features import Features
from kinemime.pipeline.learn.generated_people import TrackerError, with_style, with_trunk_following
from kinemime.pipeline.learn.starter_movements import VARIANT_OF, movements, moves_of, near_misses
from kinemime.primitives.codebook.learned_codebook import Codebook
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.examples import as_example
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import STARTER, Library, thinned

_PEOPLE = 20
_NEAR_MISS_PEOPLE = 2
_STYLE = 0.65  # how much their styles differ, beside their technique
_TRACKER_ERRORS = np.linspace(0.002, 0.008, _PEOPLE)  # metres
# These keep the file small.
_KEPT_EXAMPLES = 8
_KEPT_MODES = 4
_STEP = 1 / 64  # radians, that examples are rounded to
# Every starter gesture is the upper body's, so it is the same seated, standing or jumping.
_UPPER_BODY = np.array([name.startswith(("trunk", "left_arm", "right_arm")) for name in CHANNELS])


def make_starter() -> Library:
    random = np.random.default_rng(0)
    examples: dict[str, list[Features]] = {}
    for error in _TRACKER_ERRORS:
        tracker = TrackerError(error, sees_legs=True)
        for name, movement in movements(random):
            seen = tracker.applied_to(with_style(with_trunk_following(movement, random), random, _STYLE), random)
            examples.setdefault(name, []).extend(_as_examples(seen))
    library = Library().with_examples(examples, variant_of=VARIANT_OF)
    library = replace(library, gestures=tuple(_as_shipped(each, library.codebook) for each in library.gestures))
    misses = [movement for _ in range(_NEAR_MISS_PEOPLE) for movement in near_misses(random)]
    return library.with_counter_examples(
        [example for miss in misses for example in _as_examples(miss, whole_body=True)]
    )


def _as_examples(movement: Features, whole_body: bool = False) -> list[Features]:
    """One, or none if it does not move."""
    example = as_example(Features(movement.time, np.where(_UPPER_BODY | whole_body, movement.values, np.nan)))
    return [Features(example.time, np.round(example.values / _STEP) * _STEP)] if example else []


def _as_shipped(gesture: Gesture, codebook: Codebook) -> Gesture:
    """The examples that are kept are as far from the codeword as all were, since recognition goes by their spread."""
    alone = replace(codebook, words=(gesture.codeword,))
    ranked = sorted(gesture.examples, key=lambda example: alone.least_distance(Window.of(example)))
    return replace(
        gesture,
        sequence=moves_of(gesture.name),
        examples=tuple(thinned(ranked[1:-1], _KEPT_EXAMPLES)),
        primitive=replace(gesture.primitive, modes=gesture.primitive.modes[:_KEPT_MODES]),
        mode_shares=gesture.mode_shares[:_KEPT_MODES],
    )


if __name__ == "__main__":
    starter = make_starter()
    STARTER.unlink(missing_ok=True)  # git has it
    starter.save(STARTER)
