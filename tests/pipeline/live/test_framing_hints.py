from dataclasses import replace

import numpy as np
import pytest

from kinemime.motion.body import Pose
from kinemime.motion.channels import REST
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.live.framing_hints import LEGS_UNSEEN, NOBODY, TOO_CLOSE, TOO_DARK, TOO_FAR, FramingHints

STANDING = mannequin_motion(np.zeros(1), REST[None]).pose(0)


def filmed(metres_across, brightness=140, hidden=()):
    """The standing figure in a picture that is so wide and is centred on its chest. What lies outside is unseen."""
    offsets = (STANDING.positions - STANDING.positions[STANDING.joints.index("chest")])[:, 1:]
    points = 0.5 + offsets * (1, -4 / 3) / metres_across
    seen = (np.abs(points - 0.5) < 0.5).all(axis=1) & ~np.isin(STANDING.joints, hidden)
    image = np.full((480, 640, 3), brightness, np.uint8)
    image[:60, :80] = 255  # a lamp
    return replace(STANDING, confidence=1.0 * seen), image, np.where(seen[:, None], points, np.nan)


def told(frames):
    hints = FramingHints()
    return [hints.update(replace(pose, time=index / 30), *picture) for index, (pose, *picture) in enumerate(frames)]


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (filmed(4), []),
        (filmed(4, brightness=20), [TOO_DARK]),
        (filmed(12), [TOO_FAR]),
        (filmed(0.8), [TOO_CLOSE, LEGS_UNSEEN]),
        (filmed(4, hidden=["left_wrist"]), ["Your left arm is out of view. Step back, or raise your hands."]),
        ((Pose.nobody(0, STANDING.joints), *filmed(4, brightness=5)[1:]), [TOO_DARK, NOBODY]),
        ((filmed(4, hidden=["left_wrist", "right_elbow"])[0], None, None), ["Your arms are out of view."]),
    ],
)
def test_each_fault_is_named(frame, expected):
    assert told([frame] * 30)[-1] == expected


def test_a_passing_fault_is_not_mentioned_and_a_mended_one_is_taken_back():
    good, dark = filmed(4), filmed(4, brightness=20)
    assert not any(told(([dark] * 10 + [good] * 10) * 5))
    hints = told([dark] * 30 + [good] * 8 + [dark] * 10 + [good] * 40)
    assert all(hints[29:50]) and not hints[-1]
