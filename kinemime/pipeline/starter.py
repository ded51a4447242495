"""Makes the starter library, from generated people who are seen through a tracker's kind of error.

`python -m kinemime.pipeline.starter` writes it anew.
"""

from dataclasses import replace

import numpy as np

from kinemime.motion.channels import CHANNELS
from kinemime.motion.features import Features
from kinemime.pipeline.learn.generated_people import TrackerError, with_style
from kinemime.pipeline.learn.starter_movements import movements, moves_of, near_misses
from kinemime.primitives.learned.examples import as_example
from kinemime.primitives.learned.library import STARTER, Library

_PEOPLE = 10
_NEAR_MISS_PEOPLE = 2
_STYLE = 0.8  # how much their styles differ, beside their technique
_TRACKER_ERRORS = np.linspace(0.002, 0.008, _PEOPLE)  # metres
# Every starter gesture is the upper body's, so it is the same seated, standing or jumping.
_UPPER_BODY = np.array([name.startswith(("trunk", "left_arm", "right_arm")) for name in CHANNELS])


def make_starter() -> Library:
    random = np.random.default_rng(0)
    examples: dict[str, list[Features]] = {}
    for error in _TRACKER_ERRORS:
        tracker = TrackerError(error, sees_legs=True)
        for name, movement in movements(random):
            seen = tracker.applied_to(with_style(movement, random, _STYLE), random)
            if example := as_example(Features(seen.time, np.where(_UPPER_BODY, seen.values, np.nan))):
                examples.setdefault(name, []).append(example)
    library = Library().with_examples(examples)
    library = replace(library, gestures=tuple(replace(each, sequence=moves_of(each.name)) for each in library.gestures))
    misses = [as_example(movement) for _ in range(_NEAR_MISS_PEOPLE) for movement in near_misses(random)]
    return library.with_counter_examples([example for example in misses if example])


if __name__ == "__main__":
    starter = make_starter()
    STARTER.unlink(missing_ok=True)  # git has it
    starter.save(STARTER)
