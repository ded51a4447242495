"""Made-up gestures with known timing, performed a little differently for each seed."""

import numpy as np

from kinemime.motion.channels import CHANNELS, REST, SLICES
from kinemime.motion.features import Features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learning.repetition_finder import repetitions

RIGHT, LEFT = SLICES["right_arm"], SLICES["left_arm"]
DOWN = REST[RIGHT]
# The right arm's poses, between leaving rest and coming back to it.
POSES = {
    "salute": [[0.4, -0.2, 0.9, 2.0]],
    "point": [[1.5, 0.0, 0.1, 0.0]],
    "sweep": [[0.0, 0.0, 0.1, 0.0], [1.6, -0.1, 1.3, 0.0]],
    "sweep_back": [[1.6, -0.1, 1.3, 0.0], [0.0, 0.0, 0.1, 0.0]],
    "stretch": [[0.0, 0.0, 0.1, 0.0], [0.0, 1.4, 0.1, 0.0], [0.0, 0.0, 0.1, 0.0]],
}
NAMES = (*POSES, "wave", "twist")


def smoothstep(x):
    x = np.clip(x, 0, 1)
    return x**3 * (10 - 15 * x + 6 * x * x)


def resting(seconds, fps=30):
    time = np.arange(round(seconds * fps)) / fps
    return Features(time, np.tile(REST, (len(time), 1)))


def gesture(name, seed=None, *, tempo=1.0, fps=30, cycles=4):
    """With a seed, at another size and pace, and with an offset and a wobble in every arm channel."""
    random = np.random.default_rng(seed or 0)
    size, pace = (1, 1) if seed is None else random.uniform(0.88, 1.12, 2)
    seconds = {"wave": cycles / 1.5, "twist": cycles / 0.75}.get(name) or 0.6 * len(POSES[name]) + 1.6
    made = resting(seconds / tempo / pace, fps)
    clock, values = made.time * tempo * pace, made.values
    if name == "wave":
        values[:, RIGHT] = [0.3, -0.3, 0.3, 1.6] + size * np.outer(np.sin(2 * np.pi * 1.5 * clock), [0, 0.1, 0, 0.5])
    elif name == "twist":
        values[:, CHANNELS.index("trunk.yaw")] = 0.6 * size * np.sin(2 * np.pi * 0.75 * clock)
    else:
        for index, step in enumerate(np.diff([DOWN, *POSES[name], DOWN], axis=0)):
            values[:, RIGHT] += size * np.outer(smoothstep((clock - 0.5) / 0.6 - index), step)
    if seed is not None:
        for arm in (LEFT, RIGHT):
            values[:, arm] += random.normal(0, 0.05, 4) + 0.02 * np.sin(clock[:, None] * random.uniform(2, 5, 4))
    return made


def one_after_another(*takes):
    values = np.concatenate([take.values for take in takes])
    return Features(np.arange(len(values)) / 30, values)


def learned(names=NAMES, showings=3):
    return Library().with_examples(
        {name: [each for seed in range(showings) for each in repetitions(gesture(name, seed + 1))] for name in names}
    )


def save(features, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_pose_table(mannequin_motion(features.time, features.values), path)
    return path
