"""Edits as people make them: by hand in the file, by command, and by dragging a robot."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import kinemime
from kinemime import Cue, InputError, Move, Robot, Score
from kinemime.cli.main import app
from kinemime.motion.channels import FOOT_CONTACTS, SLICES
from kinemime.motion.mannequin import mannequin_motion
from kinemime.primitives.player import play
from tests.movements import performed, wandering, waving
from tests.primitives.editing.subjects import AHEAD, EXACT, assert_same, difference, saved, walk, with_moves

ARM = SLICES["right_arm"]


@pytest.fixture(scope="module")
def dance():
    return with_moves(kinemime.transcribe(performed(*wandering(2, 5))))


@pytest.fixture(scope="module")
def wave():
    return kinemime.transcribe(performed(*waving(5)))


def on_right_arm(score, time):
    return next(i for i, cue in enumerate(score.cues) if cue.part == "right_arm" and cue.start <= time < cue.end)


def test_a_rhythm_comes_back_in_phase_after_an_added_cue(wave):
    edited = wave.add_cue(Cue(0.8, 1.8, "right_arm", "reach", {"to": AHEAD}))
    assert difference(edited, wave, 2.5, 5) < 1e-9


@pytest.mark.parametrize("edit", ["stiffen", "nudge", "trim"])
def test_an_added_cue_survives_an_edit_of_the_cue_beneath(dance, edit):
    beneath = dance.cues[on_right_arm(dance, 2.5)]
    end = round(beneath.start + 0.7 * beneath.duration, 3)
    score = dance.add_cue(Cue(round(end - 0.4 * beneath.duration, 3), end, "right_arm", "reach", {"to": AHEAD}))
    index = score.cues.index(beneath)
    edited = {
        "stiffen": lambda: score.set_stiffness(index, 2),
        "nudge": lambda: score.move_cue(index, beneath.start + 0.1),
        "trim": lambda: score.trim_cue(index, end=end - 0.5 * beneath.duration),
    }[edit]()
    assert len(edited.cues) == len(score.cues)
    assert play(saved(edited), [end]).values[0, ARM] == pytest.approx(AHEAD)


def test_a_cue_that_goes_fourteen_steps_and_back_leaves_the_very_same_score(dance):
    index = on_right_arm(dance, 1.5)
    edited = dance
    for step in [0.05] * 14 + [-0.05] * 14:
        edited = saved(edited.move_cue(index, edited.cues[index].start + step))
    assert_same(edited, dance)


@pytest.mark.parametrize("place", [0, 20, None])
@pytest.mark.parametrize("fields", [{}, {"confidence": 1.0}])
def test_a_cue_written_into_the_file_plays_to_its_end(dance, wave, place, fields):
    for score in (dance, wave):
        own = score.cues[on_right_arm(score, 2)]
        for start, end in ((2.0, 2.8), (0, 1), (4.2, 5), (own.start, own.start + 1)):
            content = json.loads(score.to_text())
            cue = {"start": start, "end": end, "part": "right_arm", "primitive": "reach", "parameters": {"to": AHEAD}}
            content["cues"].insert(len(score.cues) if place is None else place, cue | fields)
            edited = Score.from_json(content)
            assert play(edited, [end]).values[0, ARM] == pytest.approx(AHEAD)
            assert max(difference(edited, score, 0, start), difference(edited, score, end + 1, 5)) < 1e-9


def test_a_cue_that_carries_a_score_on_holds_its_pose_and_a_placed_one_lets_go():
    raised = Score(1, 30, ()).add_cue(Cue(0, 1, "right_arm", "reach", {"to": AHEAD})).with_duration(4)
    assert play(raised, [4]).values[0, ARM] == pytest.approx(AHEAD)
    assert difference(raised.place(raised.trim(0, 1).mirror(), 1.5), raised, 3.2, 4) == 0


def test_cues_that_share_a_frame_of_a_slow_recording_still_take_a_written_one():
    cues = (Cue(0, 1.1, "head", "posture", {"pose": [0, 0, 0]}), Cue(1, 3, "head", "posture", {"pose": [0, 0, 0]}))
    assert json.loads(Score(3, 10, cues).to_text())["overlay"]


def test_cues_that_were_written_to_replace_each_other_still_do():
    cues = (Cue(0, 4, "head", "posture", {"pose": [0, 0, 0]}), Cue(1, 2, "head", "reach", {"to": [0, 0, 1]}))
    assert play(saved(Score(4, 30, cues)), [4]).values[0, SLICES["head"]] == pytest.approx([0, 0, 1])


@pytest.mark.parametrize("seconds", [2, 2.2, 2.35, 2.5])
def test_a_looped_rhythm_stays_in_phase(wave, seconds):
    looped = wave.trim(0.3, 0.3 + seconds).loop(3)
    time = looped.times()
    assert 3 * seconds <= looped.duration + 1e-6 < 3 * seconds + 2 / 1.5
    steady = 1.5 + 0.5 * np.sin(2 * np.pi * 1.5 * (time + 0.3))
    assert np.abs(play(looped, time).values[:, ARM][:, 3] - steady).max() < 0.08


def test_a_foot_that_must_stand_elsewhere_takes_a_step():
    def standing(spread):
        poses = {"root": [0, 0, np.cos(spread), 0, 0, 0], "legs": [0, spread, 0, 0], "foot_contacts": [1, 1]}
        return Score(2, 30, tuple(Cue(0, 2, part, "posture", {"pose": pose}) for part, pose in poses.items()))

    joined = standing(0.0).join(standing(0.25))
    time = joined.times(100)
    target = play(joined, time)
    figure = mannequin_motion(time, target.values)
    ankles = np.stack([figure.path(f"{side}_ankle") for side in ("left", "right")], axis=1)
    down = target.values[:, FOOT_CONTACTS : FOOT_CONTACTS + 2] > 0.5
    slides = np.linalg.norm(np.diff(ankles[..., :2], axis=0), axis=-1)
    assert joined.duration == 4 and down.any(axis=1).all()
    assert slides.sum() > 0.4 and slides[ankles[1:, :, 2] < ankles[0, 0, 2] + 0.01].sum() < 0.005


@pytest.mark.parametrize("edit", ["loop", "join", "arrange", "stance"])
def test_the_g1_neither_jumps_nor_slides_at_a_join(data, edit):
    robot = Robot.load(data / "robots/unitree_g1/g1_29dof_rev_1_0.urdf")
    dance = kinemime.transcribe(data / "mocap/cmu/143_35.amc").trim(0, 5.4)
    walking = kinemime.transcribe(kinemime.load(data / "mocap/lafan1/walk.bvh").between(6, 10))
    edited = {
        "loop": lambda: walking.loop(2),
        "join": lambda: dance.join(walking, dance),
        "arrange": lambda: dance.arrange([1, 2, 2, 4]),
        "stance": walking.with_stance,
    }[edit]()

    def slide_and_speed(score):
        motion = kinemime.perform(score, robot, fps=30)
        links = robot.link_poses(motion.joint_pos, motion.root_pos, motion.root_wxyz)
        corners = np.array([(x, y, 0) for x in (-0.5, 0.5) for y in (-0.5, 0.5)])
        slides = []
        for side, leg in enumerate(robot.anatomy.legs):
            points = leg.tip.place(links)[:, None] + (corners * leg.tip_size) @ leg.tip.rotation(links).swapaxes(1, 2)
            down = play(score, motion.time).values[:, FOOT_CONTACTS + side] > 0.9
            slides += list(np.linalg.norm(np.diff(points[..., :2], axis=0), axis=-1).min(axis=1)[down[1:] & down[:-1]])
        return 30 * np.mean(slides), 30 * max(slides), 30 * np.abs(np.diff(motion.joint_pos, axis=0)).max()

    mean, most, speed = slide_and_speed(edited)
    unedited = np.max([slide_and_speed(dance), slide_and_speed(walking)], axis=0)
    assert mean < 0.02 and most < max(0.3, 1.2 * unedited[1]) and speed < 1.1 * unedited[2]


@pytest.mark.parametrize(
    ("handle", "link", "shift"),
    [("right_hand", "right_hand", (0.25, 0.1, -0.1)), ("left_elbow", "left_forearm", (0.15, 0.1, 0.08))],
)
def test_a_dragged_hand_or_elbow_gets_there_and_the_rest_is_as_it_was(wave, handle, link, shift):
    robot = Robot.load("adonis")

    def place(score, name):
        motion = kinemime.perform(score, robot)
        links = robot.link_poses(motion.joint_pos[60], motion.root_pos[60], motion.root_wxyz[60])
        return links[robot.link_names.index(name), :3, 3]

    goal = place(wave, link) + shift
    if "elbow" in handle:
        shoulder = place(wave, "left_upper_arm")
        goal = shoulder + (goal - shoulder) * np.linalg.norm(goal - shift - shoulder) / np.linalg.norm(goal - shoulder)
    edited = kinemime.drag(kinemime.drag(wave, 2, handle, goal + 0.05), 2, handle, goal)
    assert np.linalg.norm(place(edited, link) - goal) < 0.015
    assert len(edited.cues) == len(wave.cues) + 1
    assert max(difference(edited, wave, 0, 1), difference(edited, wave, 3, 5)) < EXACT


def test_a_dragged_head_leans_that_way(wave):
    edited = kinemime.drag(wave, 2, "head", (0.3, 0, 1.6), grabbed=(0, 0, 1.7))
    pose = play(edited, [2]).values[0]
    assert pose[SLICES["trunk"]][1] > 0.1 and pose[SLICES["head"]][1] > 0.2


def test_key_poses_in_any_order_are_all_met(wave):
    keys = {2.3: [0, 1, 0, 0], 0: [1, 0, 1, 0], 2.0: AHEAD, 2.5: [0, -1, 0, 0], 0.3: [0, 0, 0, 0]}
    edited = wave
    for time, pose in keys.items():
        edited = edited.set_pose(time, "right_arm", pose)
    np.testing.assert_allclose(play(saved(edited), list(keys)).values[:, ARM], list(keys.values()), atol=2e-3)


def test_a_saved_move_is_recognized(wave):
    library = kinemime.teach_move(None, replace(wave, moves=(Move(0, 5, "hello"),)), 1)
    assert kinemime.recognize(performed(*waving(4, 1.3)), library).label == "hello"


def test_learned_primitives_of_one_name_stay_apart(library):
    one = kinemime.score_of(library.gestures[0])
    other = replace(
        one, primitives={name: replace(each, mean=each.mean + 0.2) for name, each in one.primitives.items()}
    )
    joined = saved(one.join(other))
    assert len(joined.primitives) == 2
    assert difference(other, joined, 0.9, other.end, later=joined.sections[-1].start) < EXACT


def test_each_command_writes_what_its_method_returns(dance, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dance.save("a.score.json")
    walk(2).save("b.score.json")
    for words, expected in {
        "trim a.score.json --start 1 --end 3": dance.trim(1, 3),
        "join a.score.json b.score.json": dance.join(walk(2)),
        "loop a.score.json --times 2": dance.loop(2),
        "place a.score.json b.score.json --at 1": dance.place(walk(2), 1),
        "arrange a.score.json --moves 3,1-2,2": dance.arrange([3, 1, 2, 2]),
        "mirror a.score.json": dance.mirror(),
        "retime a.score.json --speed 2": dance.retime(2),
    }.items():
        result = CliRunner().invoke(app, ["edit", *words.split(), "-o", "out.score.json", "--json"])
        assert json.loads(result.stdout)["duration"] == expected.duration
        assert_same(Score.load("out.score.json"), expected)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trim a.score.json --start 3 --end 9", "a.score.json: .* runs from 0 to 5 s"),
        ("trim a.score.json --start 3 --end 2", "is empty"),
        ("trim a.score.json --start nan", "not within"),
        ("arrange a.score.json --moves 1,4", "no move 4.* 1 to 3"),
        ("arrange a.score.json --moves wave", "numbers of moves"),
        ("join a.score.json", "two scores or more"),
        ("loop a.score.json --times 0", "from 1 to"),
        ("retime a.score.json --speed 0", "from 0.01"),
        ("place a.score.json a.score.json --at 7", "from 0 to 5 s"),
        ("mirror take.bvh", "not a score.*`kinemime convert"),
        ("mirror a.score.json -o a.score.json", "overwrite an input"),
        ("mirror a.score.json -o a.npz", "writes a score"),
    ],
)
def test_a_wrong_command_says_why_and_writes_nothing(dance, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    dance.save("a.score.json")
    with pytest.raises(InputError, match=message):
        output = [] if "-o" in words.split() else ["-o", "out.score.json"]
        CliRunner().invoke(app, ["edit", *words.split(), *output], catch_exceptions=False)
    assert [file.name for file in tmp_path.iterdir()] == ["a.score.json"]
