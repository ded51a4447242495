"""The robot answers. A planned robot runs on the poses' clock, and is judged by its own joint angles."""

import numpy as np
import pytest

from kinemime import InputError, Robot, run_live, transcribe
from kinemime.motion.channels import CHANNELS, HEADING, ROOT, SLICES, mirrored
from kinemime.motion.features import Features
from kinemime.motion.target import Target
from kinemime.pipeline.live.answers.grading import grade_attempt
from kinemime.pipeline.live.answers.prepared_move import PreparedMove
from kinemime.pipeline.live.answers.switchover import Switchover
from kinemime.pipeline.live.planned_backend import PlannedBackend
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.session import LiveSession
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.primitives.online.blending import AHEAD
from tests.gestures import gesture, learned, one_after_another, resting
from tests.movements import performed, standing, waving

ARMS = ("left_arm", "right_arm")


@pytest.fixture(scope="module")
def library():
    return learned(("salute", "wave"))


def motion_of(*takes):
    take = one_after_another(*takes)
    return performed(take.time, take.values)


def left_stretch():
    take = gesture("stretch")
    return Features(take.time, mirrored(take.values))


class Run:
    def __init__(self, motion, at=None, **settings):
        """`at` has what is done to the robot's switches, by the time at which it is."""
        self.robot = Robot.load("adonis")
        self.events = []
        self.time = motion.time
        at = dict(at or {})
        joints = []
        with LiveSession(LiveSettings(**settings), backend=PlannedBackend(self.robot)) as session:
            session.subscribe(self.events.append)
            for pose in motion:
                if at and pose.time >= min(at):
                    for action in at.pop(min(at)).split():
                        getattr(session.backend.switches, action)()
                session.push(Observation(pose, pose.time))
                if worker := getattr(session.answerer.interaction, "_worker", None):
                    worker.submit(int).result()  # a real source would leave it the time
                joints.append(session.status().joint_pos)
        self.joints = np.array(joints)

    def told(self, kind):
        return [event for event in self.events if event.event == kind]

    def swing(self, side, start, end):
        """How far the arm's busiest joint turns, in radians."""
        names = self.robot.joint_names
        columns = [at for at, name in enumerate(names) if name.startswith((f"{side}_shoulder", f"{side}_elbow"))]
        return np.ptp(self.joints[(self.time >= start) & (self.time <= end)][:, columns], axis=0).max()


def test_a_gesture_starts_and_ends_once(library):
    run = Run(motion_of(resting(1), gesture("salute", 7), resting(2), gesture("wave", 8)), library=library)
    assert [(event.event, event.name) for event in run.events] == [
        (kind, name) for name in ("salute", "wave") for kind in ("gesture_start", "gesture_end")
    ]
    start, end = run.events[:2]
    assert 1 < start.start == end.start < start.time <= end.end <= end.time < 6


def test_it_responds_by_a_file_of_rules_and_then_imitates_again(library, tmp_path):
    transcribe(motion_of(left_stretch())).save(tmp_path / "stretch.score.json")
    (rules := tmp_path / "rules.toml").write_text('[[rule]]\nwhen = "salute"\nplay = "stretch.score.json"\nspeed = 1.5')
    motion = motion_of(resting(1), gesture("salute", 7), resting(4), gesture("wave", 8))
    run = Run(motion, library=library, rules=rules)
    imitated = Run(motion, library=library)
    ((start,), (end,)) = run.told("answer_start"), run.told("answer_end")
    assert (start.name, start.time, end.outcome) == ("stretch", run.told("gesture_start")[0].time, "finished")
    assert run.swing("left", start.time, end.time) > 2 and imitated.swing("left", 0, end.time) < 0.3
    assert np.abs(run.joints - imitated.joints)[run.time > end.time + 1.5].max() < 0.03


@pytest.mark.parametrize("arm", ARMS)
def test_by_default_one_long_wave_is_waved_back_once(arm):
    run = Run(performed(*waving(9, parts=(arm,))), respond=True)
    assert [event.name for event in run.told("answer_start")] == ["wave"]


@pytest.mark.parametrize("mirror", [False, True])
def test_it_waits_and_then_repeats_a_movement_with_a_pause_in_it(mirror):
    raised = gesture("stretch")
    top = int(raised.values[:, CHANNELS.index("right_arm.upper_up")].argmax())
    rows = np.concatenate([np.arange(top), np.full(35, top), np.arange(top, len(raised.time))])
    motion = motion_of(resting(1), Features(rows / 30, raised.values[rows]), resting(8))
    run = Run(motion, take_turns=True, mirror=mirror)
    ((start,), (end,)) = run.told("answer_start"), run.told("answer_end")
    assert 5 < start.time < 7 and run.swing("left", 1, start.time) + run.swing("right", 1, start.time) < 0.05
    imitated = Run(motion, mirror=mirror).joints[45:165]
    errors = [np.abs(run.joints[first : first + 120] - imitated).mean() for first in range(150, len(motion) - 120)]
    assert np.degrees(min(errors)) < 1.5 and np.degrees(errors[0]) > 4 and end.outcome == "finished"


def test_a_noisy_performer_who_stands_still_is_not_repeated():
    motion = performed(*standing(8))
    motion.positions[:] += np.random.default_rng(0).normal(0, 0.012, motion.positions.shape)
    assert Run(motion, take_turns=True).events == []


@pytest.mark.parametrize("at", [{7: "halt", 8: "arm"}, {7: "halt arm"}])
def test_a_stop_ends_an_answer_for_good(at):
    motion = motion_of(resting(1), gesture("wave", cycles=6), resting(8))
    assert Run(motion, take_turns=True).swing("right", 9.5, 11) > 0.5
    run = Run(motion, at, take_turns=True)
    assert [(event.time, event.outcome) for event in run.told("answer_end")] == [(7, "interrupted")]
    assert run.swing("right", 9.5, 13) < 0.05 and run.swing("right", 6.95, max(at) - 0.01) < 1e-9


@pytest.mark.parametrize("settings", [{"take_turns": True}, {"rules": {"salute": "wave"}}])
def test_what_a_stopped_robot_saw_is_never_answered(library, settings):
    motion = motion_of(resting(1), gesture("salute", 7), resting(4))
    run = Run(motion, {0: "halt", 4.6: "arm"}, library=library, **settings)
    assert run.told("answer_start") == [] and run.swing("right", 0, 4.5) == 0


def test_the_coach_repeats_a_move_until_an_attempt_is_close(library):
    motion = motion_of(resting(5), gesture("wave", cycles=5), resting(7.5), gesture("salute", 7, tempo=0.7), resting(4))
    run = Run(motion, library=library, coach=["salute", "wave"])
    assert [event.name for event in run.told("answer_start")] == ["salute", "salute", "wave"]
    wrong, right = (event.grade for event in run.told("attempt"))
    assert (wrong.verdict, right.verdict) == ("far", "close") and 0.55 < right.tempo < 0.9


def graded(values):
    time, shown = waving(3, parts=ARMS)
    return grade_attempt(PreparedMove.of("wave", transcribe(performed(time, shown))), Features(time, values))


def test_a_grade_finds_the_limb_that_is_off():
    _, values = waving(3, parts=ARMS)
    values[:, CHANNELS.index("left_arm.upper_up")] -= 0.7
    values[:, SLICES["right_leg"]] = np.nan
    limbs = graded(values).limbs
    assert limbs["right_arm"].degrees < 5 and limbs["right_leg"].verdict == "unseen"
    assert 33 < limbs["left_arm"].degrees < 42 and limbs["left_arm"].verdict == "far"


def test_arms_that_are_only_raised_or_are_unseen_are_no_wave():
    _, values = waving(3, parts=ARMS)
    grade = graded(np.tile(values[0], (len(values), 1)))
    assert (grade.verdict, grade.limbs["left_arm"].advice) == ("far", "larger")
    for arm in ARMS:
        values[:, SLICES[arm]] = np.nan
    assert graded(values).verdict == "unseen"


def test_fewer_cycles_of_a_rhythm_are_close_and_a_still_attempt_has_no_tempo():
    move = PreparedMove.of("wave", transcribe(performed(*waving(6))))
    assert grade_attempt(move, Features(*waving(1.4))).verdict == "close"
    assert grade_attempt(move, Features(*standing(2))).tempo is None


def test_half_a_move_is_not_close():
    salute = gesture("salute")
    raised = salute.values[np.minimum(np.arange(len(salute.time)), 33)]
    move = PreparedMove.of("salute", transcribe(motion_of(salute)))
    assert grade_attempt(move, salute).verdict == "close"
    assert grade_attempt(move, Features(salute.time, raised)).verdict == "far"


def test_a_mirror_image_is_graded_as_that():
    grade = grade_attempt(PreparedMove.of("stretch", transcribe(motion_of(gesture("stretch")))), left_stretch())
    assert (grade.verdict, grade.mirrored) == ("close", True)


def test_a_move_starts_where_the_robot_stands_and_nothing_jumps():
    time, values = waving(2)
    values[:, ROOT] = 0.5 * time
    move = PreparedMove("walk", 2.0, Target.from_features(time, values))
    _, there = standing(0.5)
    there[:, [ROOT, ROOT + 1, HEADING]] = 3.0, 1.0, np.pi / 2
    switchover = Switchover(imitates=True)
    followed = []
    for frame in range(600):
        imitation = Target.from_features(frame / 100 + AHEAD, there)
        if frame == 50:
            switchover.play(move, imitation)
        elif frame == 400:
            switchover.imitate(imitation)
        followed.append(switchover.target(imitation).values[0])
    assert np.abs(np.diff(followed, axis=0)).max() < 0.06
    there[:, ROOT + 1] += 1.0
    assert np.allclose(followed[-1], there[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rules": '[[rule]]\nwhen = "wav"\nplay = "wave"'}, r"rules.toml: .*'wav', but the library has .*wave"),
        ({"rules": '[[rule]]\nwhen = "wave"\nplay = "wav"'}, r"rules.toml: There is no gesture 'wav'"),
        ({"rules": '[[rule]]\nwhen = "wave"\nplay = "wave"\n' * 2}, "Two rules"),
        ({"rules": '[[rule]]\nwhen = "wave"\nplay = "gone.score.json"'}, "gone.score.json"),
        ({"rules": "wave: bow"}, r"rules.toml: .*Write a \[\[rule\]\]"),
        ({"coach": []}, "no move"),
        ({"coach": "wave", "take_turns": True}, "`take_turns=True` would do nothing"),
        ({"respond": True, "take_turns": True}, "`respond=True` would do nothing"),
    ],
)
def test_a_bad_choice_is_refused_before_the_robot_starts(tmp_path, settings, message):
    if "rules" in settings:
        (tmp_path / "rules.toml").write_text(settings["rules"])
        settings = {"rules": tmp_path / "rules.toml"}
    with pytest.raises(InputError, match=message):
        run_live(performed(*waving(1)), **settings)


def test_a_file_that_ends_is_held_until_the_simulated_robot_has_repeated_it():
    statuses = []
    events = []
    result = run_live(performed(*waving(1.5)), take_turns=True, show=statuses.append, on_event=events.append)
    assert [event.outcome for event in events] == [None, "finished"] and result.answers == events
    playing = [status.joint_pos for status in statuses if status.answer.playing]
    assert np.ptp(playing, axis=0).max() > 0.8
