from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from kinemime.common.errors import InputError
from kinemime.motion.channels import REST, SLICES
from kinemime.motion.mannequin import MANNEQUIN_JOINTS, mannequin_motion
from kinemime.motion.metrics import arm_error_degrees, arm_lag
from kinemime.pipeline.learn.from_files import teach
from kinemime.pipeline.live.lesson import Lesson
from kinemime.primitives.cubic_path import Path
from kinemime.primitives.cue import Cue
from kinemime.primitives.learned.library import STARTER, Library
from kinemime.primitives.online.imitator import Imitator
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from tests.movements import RAISED, performed, smooth_step, standing, wandering, waving

ARM = SLICES["right_arm"]


class Run:
    """What a controller would sample: each Target, from when it is published until the next."""

    def __init__(self, motion, delay=0.0, **options):
        imitator = Imitator(**options)
        self.targets = []
        self.cues = []
        pieces = []
        for pose in motion:
            target = imitator.push(pose, delay=delay)
            self.targets.append(target)
            self.cues.append({cue.part: cue for cue in imitator.cues})
            pieces.append(
                Path(target.time, target.values, target.rates).at(target.time[0] + np.arange(4) / 4 / motion.fps)
            )
        self.time, self.values, self.rates = map(np.concatenate, zip(*pieces, strict=True))
        self.motion = mannequin_motion(self.time, self.values)

    def arm_at(self, time):
        return self.values[self.time.searchsorted(time), ARM]


def test_an_unknown_movement_is_followed_closely_by_reaches():
    motion = performed(*wandering(0))
    run = Run(motion, delay=0.03)
    assert arm_error_degrees(motion.between(1, 6), run.motion).mean() < 2.5
    assert np.mean([cues["right_arm"].primitive == "reach" for cues in run.cues]) > 0.7


def test_each_target_takes_over_from_the_last_with_no_jump_even_when_tracking_leaps():
    time, values = wandering(1)
    values[70, ARM] += 1.0
    targets = Run(performed(time, values)).targets
    for last, new in pairwise(targets):
        value, rate = Path(last.time, last.values, last.rates).state(new.time[0])
        np.testing.assert_allclose(new.values[0], value, atol=1e-9)
        np.testing.assert_allclose(new.rates[0], rate, atol=1e-9)


@pytest.mark.parametrize("frequency", [0.6, 1.5, 3.0])
def test_a_wave_locks_an_oscillator_that_plays_ahead_of_a_long_delay(frequency):
    motion = performed(*waving(8, frequency))
    run = Run(motion, delay=0.15)
    assert all(cues["right_arm"].primitive == "oscillation" for cues in run.cues[150:])
    assert run.cues[-1]["right_arm"].parameters["frequency"] == pytest.approx(frequency, rel=0.01)
    assert abs(arm_lag(motion.between(5, 7.5), run.motion, max_lag=0.15)) <= 0.01
    assert arm_error_degrees(motion.between(5, 7.5), run.motion).mean() < 1


def test_two_waving_arms_keep_one_frequency_through_noise():
    time, values = waving(6, parts=("left_arm", "right_arm"))
    values += np.random.default_rng(0).normal(0, 0.02, values.shape)
    for cues in Run(performed(time, values)).cues[120:]:
        assert cues["left_arm"].parameters["frequency"] == cues["right_arm"].parameters["frequency"]


def test_a_performer_who_breaks_off_is_followed_not_the_rhythm():
    time, values = waving(7)
    values[time > 4] = values[120]
    run = Run(performed(time, values), delay=0.05)
    assert np.abs(run.values[run.time > 4.4, ARM] - values[-1, ARM]).max() < 0.1
    assert run.cues[-1]["right_arm"].primitive == "posture"


def test_a_rhythm_carries_a_hidden_arm_through():
    time, values = waving(6)
    run = Run(performed(time, values, ("right_elbow", "right_wrist"), during=(4, 4.45)))
    assert arm_error_degrees(performed(time, values).between(4, 4.6), run.motion).max() < 3


def test_a_still_jittering_performer_gives_a_still_robot():
    time, values = standing(5)
    run = Run(performed(time, values + np.random.default_rng(0).normal(0, 0.005, values.shape)))
    assert np.degrees(np.ptp(run.values[run.time > 2, ARM], axis=0)).max() < 0.1


def test_with_nobody_in_view_it_holds_eases_to_rest_and_eases_back_in():
    time, values = standing(10)
    values[:, ARM] = RAISED
    run = Run(performed(time, values, MANNEQUIN_JOINTS, during=(2, 7)))
    assert run.arm_at(2.9) == pytest.approx(RAISED, abs=1e-3)
    assert run.arm_at(6.5) == pytest.approx(REST[ARM], abs=1e-3)
    assert not run.cues[6 * 30] and run.targets[6 * 30].presence.max() < 1e-3
    assert run.arm_at(8) == pytest.approx(RAISED, abs=1e-2)
    assert np.abs(run.rates[:, ARM]).max() < 4


def test_mirror_alone_changes_the_side():
    time, values = standing(2)
    values[:, ARM] = RAISED
    last = Run(performed(time, values), mirror=True).values[-1]
    assert last[SLICES["left_arm"]] == pytest.approx(RAISED, abs=1e-3) and last[ARM] == pytest.approx(REST[ARM])


def test_poses_out_of_order_are_refused():
    imitator, motion = Imitator(), performed(*standing(1))
    imitator.push(motion.pose(5))
    with pytest.raises(InputError, match="in order of time"):
        imitator.push(motion.pose(5))


def test_an_outlier_is_replaced_by_the_forecast_but_a_lasting_change_is_followed():
    time, values = waving(6)
    spiked, moved = values.copy(), values.copy()
    spiked[150, ARM] += 0.9
    moved[150:, ARM] += 0.9
    assert arm_error_degrees(performed(time, values).between(4.5, 5.5), Run(performed(time, spiked)).motion).max() < 3
    assert Run(performed(time, moved)).arm_at(5.6) == pytest.approx(moved[168, ARM], abs=0.15)


def repeating_a_gesture(times, size=1.0):
    """The right arm goes up, across and down again, with a rest after each."""
    time, values = standing(1 + 3.5 * times)
    for start in 1 + 3.5 * np.arange(times):
        up = smooth_step(time, start, start + 0.7) - smooth_step(time, start + 1.3, start + 2)
        across = smooth_step(time, start + 0.6, start + 1.2) - smooth_step(time, start + 1.3, start + 2)
        values[:, ARM] += size * (np.outer(up, RAISED - REST[ARM]) + np.outer(across, (1.2, 0, 1.2, -1.2)))
    return performed(time, values)


def test_a_learned_gesture_is_named_before_it_ends_and_runs_ahead_of_a_delay():
    library, motion = teach(None, "salute", repeating_a_gesture(3)), repeating_a_gesture(1, size=0.9)
    run = Run(motion, delay=0.2, library=library)
    assert "salute" in [cues["right_arm"].primitive for cues in run.cues[: int(2.6 * 30)]]
    late = motion.between(2.2, 3.2)
    assert (
        arm_error_degrees(late, run.motion).mean() < 0.7 * arm_error_degrees(late, Run(motion, delay=0.2).motion).mean()
    )


def test_a_movement_that_is_repeated_is_predicted_from_its_last_time_with_no_library():
    motion = repeating_a_gesture(2)
    followed = Run(motion, delay=0.2).motion
    first, second = (arm_error_degrees(motion.between(start, start + 1.6), followed).mean() for start in (1.5, 5))
    assert second < 0.5 * first


def test_a_lesson_learns_after_three_showings_and_the_fourth_is_named(tmp_path):
    lesson, imitator, named = Lesson("salute", tmp_path / "mine.kmlib"), Imitator(), []
    for pose in repeating_a_gesture(4):
        imitator.push(pose)
        lesson.add(pose.time, imitator.features)
        lesson.wait()
        imitator.use(lesson.library)
        named += [pose.time] if imitator.gesture else []
    assert Library.load(tmp_path / "mine.kmlib")["salute"].shown == 3
    assert 11.5 < named[0] < 13.5


def test_a_lesson_in_which_nothing_moves_says_so_and_writes_nothing(tmp_path):
    lesson = Lesson("salute", tmp_path / "mine.kmlib")
    for time, values in zip(*standing(2), strict=True):
        lesson.add(time, values)
    with pytest.raises(InputError, match="Nothing moved"):
        lesson.finish()
    assert not list(tmp_path.iterdir())


def test_a_rhythm_of_the_trunk_tells_the_tracker_where_to_look_next():
    time, values = standing(5)
    values[:, SLICES["trunk"].start] = 0.4 * np.sin(2 * np.pi * time)
    motion, imitator = performed(time, values), Imitator()
    for pose in motion.between(0, 4.01):
        imitator.push(pose)
    np.testing.assert_allclose(imitator.predict_stance(0.1).path("neck"), motion.path("neck")[[120, 123]], atol=0.01)


def test_when_overloaded_it_follows_as_closely_and_still_names_the_gesture():
    time, values = waving(5)
    errors, library = {}, Library.load("starter")
    for is_overloaded in (False, True):
        imitator = Imitator(library)
        imitator.is_overloaded = is_overloaded
        ahead = np.array([imitator.push(pose).values[2] for pose in performed(time, values)])  # by 30 ms
        errors[is_overloaded] = np.degrees(np.abs(ahead[30:-1] - values[31:])[:, SLICES["right_arm"]].mean())
        assert imitator.gesture.name == "wave"
    assert errors[True] < errors[False] + 0.2


@pytest.mark.parametrize("library", ["starter", STARTER, str(STARTER)])
def test_a_library_is_taken_by_name_or_path(library):
    imitator = Imitator(library)
    for pose in performed(*waving(3)):
        imitator.push(pose)
    assert imitator.gesture.name == "wave"


def played_alone(cue, primitives, time, entry_rate):
    """What the offline player makes of a live cue, on a part that arrives at the cue's first pose at this velocity."""
    score = Score(3, 30, (cue,), cue.start, primitives)
    pose = play(score, np.array([cue.start])).values[0, SLICES[cue.part]].tolist()
    if "ease" in cue.parameters:
        arrival = Cue(cue.start - 1, cue.start, cue.part, "reach", {"to": pose, "to_rate": entry_rate.tolist()})
        score = replace(score, cues=(arrival, cue), start=arrival.start)
    return play(score, time).values[:, SLICES[cue.part]]


@pytest.mark.parametrize(
    ("take", "library", "expected"),
    [
        (lambda: performed(*waving(4)), None, {"reach", "oscillation", "posture"}),
        (lambda: repeating_a_gesture(2), None, {"reach", "reach with via points", "posture"}),
        (lambda: performed(*waving(4)), lambda: teach(None, "hello", performed(*waving(6))), {"hello"}),
    ],
)
def test_the_path_that_the_robot_follows_live_is_what_its_running_cue_plays(take, library, expected):
    library = library() if library else Library()
    primitives = {gesture.name: gesture.primitive for gesture in library.gestures}
    imitator = Imitator(library)
    checked = set()
    for frame, pose in enumerate(take()):
        target = imitator.push(pose, delay=0.05)
        if frame < 30 or frame % 3:
            continue
        settled = target.time > target.time[0] + 0.2  # by when it has blended in from the last Target
        for cue in (cue for cue in imitator.cues if cue.part in ("right_arm", "trunk")):
            columns = SLICES[cue.part]
            played = played_alone(cue, primitives, target.time[settled], imitator._estimator.state.rate[columns])
            np.testing.assert_allclose(target.values[settled, columns], played, atol=1e-6, err_msg=str(cue))
            checked.add(cue.primitive + " with via points" * ("via" in cue.parameters))
    assert checked >= expected


@pytest.mark.parametrize("leaps", [(-2.6, -2.6, 0.5), (2.5, -2.5, 2.5, -1.0), (0.3, 1.2, 2.6, -2.8, -1.5)])
def test_after_a_channel_leaps_about_the_forecast_does_not_run_away(leaps):
    time, values = waving(4)
    values[60 : 60 + len(leaps), ARM.start] = leaps
    run = Run(performed(time, values), delay=0.03)
    assert np.abs(run.values[:, ARM]).max() < 4.5
    assert arm_error_degrees(performed(time, values).between(2.6, 3.9), run.motion).mean() < 2
