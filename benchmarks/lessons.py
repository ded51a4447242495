"""What a live lesson counts, when people seen by a Kinect show one gesture three times, or three gestures."""

from collections.abc import Iterator

import numpy as np

from benchmarks.figure import Figure
from benchmarks.gesture_clips import SETS, Clips
from kinemime.motion.features import Features
from kinemime.primitives.learning.showings import Activity, Showings

_FPS = 10
_JITTER = 0.015  # radians
_ONE_WAY = ("sit_to_stand", "stand_to_sit")  # joining these would make up the way back


def _showings(clips: list[Features], random: np.random.Generator) -> Showings:
    """The clips follow each other, with a second's rest in the first one's starting pose."""
    rest = clips[0].values[0]
    times = [0.0]
    rows = [rest]
    for clip in clips:
        start = times[-1] + 1.3
        times += [start - 0.3, *(start + clip.time - clip.time[0]), start + clip.time[-1] - clip.time[0] + 0.4]
        rows += [rest, *clip.values, rest]
    time = np.arange(0, times[-1] + 2, 1 / _FPS)
    values = np.column_stack([np.interp(time, times, channel) for channel in np.transpose(rows)])
    return Activity(Features(time, values + random.normal(0, _JITTER, values.shape))).showings()


def run() -> Iterator[Figure]:
    for title in SETS:
        clips = Clips.read(title)
        random = np.random.default_rng(0)
        same = []
        mixed = []
        for person in np.unique(clips.people):
            own = [
                [clips.features[index] for index in np.flatnonzero((clips.people == person) & (clips.names == name))]
                for name in np.setdiff1d(clips.names[clips.people == person], _ONE_WAY)
            ]
            same += [_showings(trials[:3], random) for trials in own if len(trials) >= 3]
            mixed += [_showings([own[at][0] for at in random.choice(len(own), 3, replace=False)], random) for _ in own]
        for what, outcomes in (
            ("one gesture three times is learned at once", [each.count >= 3 for each in same]),
            ("the same, all three said to differ", [each.all_differ for each in same]),
            ("three gestures are learned as one", [each.count >= 3 for each in mixed]),
            ("the same, at least one said to differ", [each.unlike > 0 for each in mixed]),
            ("the same, all three said to differ", [each.all_differ for each in mixed]),
        ):
            yield Figure(f"{title}: {what}", f"{np.mean(outcomes):.0%} of {len(outcomes)}")
