"""Every verb takes an object or its name alike, and shows its keywords to an editor."""

import inspect
from typing import Unpack, get_origin

import numpy as np
import pytest

import kinemime
from kinemime import Library, Performer, Robot, Score, Stiffness
from kinemime.calibration.stiffness.stiffness_file import ArmStiffness
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.convert.settings import DEFAULTS
from tests.gestures import gesture

LOADERS = {
    "take.pose.csv": kinemime.load,
    "take.score.json": Score.load,
    "starter": Library.load,
    "avatar": Robot.load,
    "performer.toml": Performer.load,
    "stiffness.toml": Stiffness.load,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    take = gesture("salute", fps=15)
    outputs = (folder / name for name in ("take.pose.csv", "take.score.json", "take.joints.csv"))
    kinemime.convert_file(mannequin_motion(take.time, take.values), *outputs, robot="avatar")
    (folder / "examples/salute").mkdir(parents=True)
    kinemime.convert_file(folder / "take.pose.csv", folder / "examples/salute/first.pose.csv")
    span = {"least": -20, "neutral": 15, "most": 60}
    Performer(bones={"forearm": 0.3}, degrees={"right_elbow": span}).save(folder / "performer.toml")
    matrices = dict.fromkeys(
        ("stiffness", "viscosity", "stiffness_deviation", "viscosity_deviation"), [(6, 0, 0, 6)] * 2
    )
    arm = ArmStiffness(side="both", time=[0, 1], determined=[True, True], **matrices)
    Stiffness(format="kinemime-stiffness", version=1, arms=[arm]).save(folder / "stiffness.toml")
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def converted(source, **settings):
    kinemime.convert_file(source, "out.npz", **settings)
    return np.load("out.npz")["joint_pos"]


# Each call passes its inputs through `given`, which either leaves the name or loads it.
CALLS = {
    "load body": lambda given: kinemime.load("take.joints.csv", body=given("avatar")).positions,
    "load robot": lambda given: kinemime.load("take.joints.csv", robot=given("avatar")).positions,
    "transcribe": lambda given: kinemime.transcribe(given("take.pose.csv"), library=given("starter")).to_text(),
    "perform": lambda given: kinemime.perform(given("take.score.json"), given("avatar")).joint_pos,
    "convert a motion": lambda given: converted(given("take.pose.csv"), library=given("starter")),
    "convert a score": lambda given: converted(given("take.score.json"), robot=given("avatar")),
    "convert for a performer": lambda given: converted("take.pose.csv", performer=given("performer.toml")),
    "convert with a stiffness": lambda given: (
        kinemime.convert_file("take.score.json", "out.score.json", stiffness=given("stiffness.toml")).frames
    ),
    "stiffen": lambda given: kinemime.stiffen(given("take.score.json"), given("stiffness.toml")).to_text(),
    "recognize": lambda given: kinemime.recognize(given("take.pose.csv"), given("starter")).confidence,
    "teach": lambda given: kinemime.teach(given("starter"), "mine", given("take.pose.csv")).names,
    "learn": lambda given: kinemime.learn("examples", given("starter")).library.names,
    "compare": lambda given: kinemime.compare_motions(given("take.pose.csv"), given("take.pose.csv")).arm_error,
    "show": lambda given: len(kinemime.show(given("starter")).document),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_object_does_what_its_name_does(call):
    np.testing.assert_equal(call(lambda name: LOADERS[name](name)), call(lambda name: name))


def test_a_loaded_robot_serves_again_when_the_output_exists():
    robot = Robot.load("avatar")
    np.testing.assert_equal(converted("take.score.json", robot=robot), converted("take.score.json", robot=robot))


def test_a_learned_primitive_serves_as_a_score():
    wave = Library.load("starter")["wave"]
    by_name = converted("wave", library="starter", play_options=kinemime.PlayOptions())
    np.testing.assert_equal(kinemime.perform(wave).joint_pos, by_name)
    np.testing.assert_equal(converted(wave), by_name)
    assert len(converted(wave, play_options=kinemime.PlayOptions(repeat=9))) > 2 * len(by_name)


def test_an_error_names_the_keyword_of_the_verb_that_was_called(tmp_path):
    untimed = tmp_path / "untimed.csv"
    untimed.write_text("left_wrist_x,left_wrist_y,left_wrist_z\n1,2,3\n")
    with pytest.raises(kinemime.InputError, match="with `fps=`"):
        kinemime.load(untimed)
    with pytest.raises(kinemime.InputError, match="with `input_fps=`"):
        converted(untimed)


@pytest.mark.parametrize("verb", [kinemime.convert_file, kinemime.show])
def test_the_keywords_of_a_conversion_are_its_settings(verb):
    parameters = inspect.signature(verb).parameters.values()
    keywords = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    del keywords["progress"]
    assert keywords | {"save_practice": True} == DEFAULTS


@pytest.mark.parametrize("name", kinemime.__all__)
def test_every_name_loads_and_no_verb_hides_its_keywords(name):
    exported = getattr(kinemime, name)
    if inspect.isfunction(exported):
        rest = [each for each in inspect.signature(exported).parameters.values() if each.kind is each.VAR_KEYWORD]
        assert all(get_origin(each.annotation) is Unpack for each in rest)  # editors list a TypedDict's keys
