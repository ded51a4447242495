"""What a lesson counts as a showing, from features alone."""

import numpy as np
import pytest

from kinemime import InputError
from kinemime.motion.channels import CHANNELS, REST
from kinemime.motion.features import Features
from kinemime.pipeline.live.lesson import Lesson
from tests.gestures import POSES, RIGHT, gesture, one_after_another, resting, smoothstep


def tracked(*takes, fps=10):
    """With jitter, a slow wander, and the first frames of a tracker that is still settling."""
    take = one_after_another(*takes)
    time, values = take.time[:: 30 // fps], take.values[:: 30 // fps].copy()
    random = np.random.default_rng(0)
    wander = 0.04 * np.sin(np.outer(time, random.uniform(0.3, 1.5, 4)))
    values[:, RIGHT] += wander + random.normal(0, 0.03, (len(time), 4))
    values[:2, RIGHT] += [[0.6], [0.2]]
    return Features(time, values)


def taught(folder, recording):
    """The lesson after this recording, and every advice that it gave."""
    lesson, advice = Lesson("it", folder / "mine.kmlib"), set()
    for time, values in zip(recording.time, recording.values, strict=True):
        lesson.add(time, values)
        lesson.wait()
        advice.add(lesson.advice)
    return lesson, advice - {""}


def salutes(*seeds):
    return [each for seed in seeds for each in (gesture("salute", seed), resting(0.5))]


def held(seconds):
    take = resting(seconds + 2.6)
    share = smoothstep((take.time - 0.5) / 0.6) - smoothstep((take.time - seconds - 1.1) / 0.6)
    take.values[:, RIGHT] += np.outer(share, POSES["salute"][0] - REST[RIGHT])
    return take


@pytest.mark.parametrize("fps", [5, 30])
def test_standing_still_is_no_showing(tmp_path, fps):
    lesson, advice = taught(tmp_path, tracked(resting(11), fps=fps))
    assert lesson.shown == 0 and lesson.idle_seconds > 10
    assert advice == {"No movement is seen. Make it larger, with the moving limbs in view."}
    with pytest.raises(InputError, match="Nothing moved"):
        lesson.finish()
    assert not list(tmp_path.iterdir())


def test_three_unlike_movements_are_said_to_differ_and_are_not_learned(tmp_path):
    lesson, _ = taught(tmp_path, tracked(*map(gesture, ("salute", "point", "stretch")), resting(1)))
    assert lesson.shown == 1 and "The 3 movements differ" in lesson.prompt
    with pytest.raises(InputError, match="The 3 movements differ"):
        lesson.finish()
    assert not list(tmp_path.iterdir())


def test_an_odd_movement_and_a_long_wait_are_left_out(tmp_path):
    recording = tracked(resting(25), *salutes(1, 2), gesture("stretch"), resting(1), *salutes(3), resting(1), fps=5)
    lesson, advice = taught(tmp_path, recording)
    assert "The last movement differs from the others, and is left out." in advice
    examples = lesson.library["it"].examples
    assert len(examples) == 3 and all(0.8 < example.time[-1] < 2.5 for example in examples)


def test_a_pose_that_is_held_is_learned_with_its_way_back(tmp_path):
    lesson, _ = taught(tmp_path, tracked(held(2), held(2), held(2), resting(1)))
    ends = [example.values[-1, RIGHT] for example in lesson.library["it"].examples]
    assert np.array(ends) == pytest.approx(np.tile(REST[RIGHT], (3, 1)), abs=0.3)


def test_learning_early_leaves_out_the_reach_for_the_keyboard(tmp_path):
    reach = gesture("point")
    lesson, _ = taught(tmp_path, tracked(*salutes(1), resting(1), Features(reach.time[:33], reach.values[:33])))
    lesson.finish()
    (example,) = lesson.library["it"].examples
    assert example.time[-1] < 2.5 and example.values[:, RIGHT][:, 3].max() > 1.5


def test_a_nod_is_small_and_yet_a_gesture(tmp_path):
    nod = resting(2.5)
    nod.values[:, CHANNELS.index("head.pitch")] = 0.45 * np.sin(np.pi * (nod.time - 0.5).clip(0, 1))
    lesson, _ = taught(tmp_path, tracked(nod, nod, nod, resting(1)))
    assert lesson.library["it"].shown == 3


def test_a_rhythm_needs_no_pauses_but_a_rest_at_its_end(tmp_path):
    lesson, advice = taught(tmp_path, tracked(resting(1), gesture("wave", cycles=15), resting(2)))
    assert advice == {"Stand still for a second, so that it can be counted."}
    assert lesson.library["it"].primitive.rhythmic
