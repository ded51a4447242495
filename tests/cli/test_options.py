"""Every setting, against every kind of input and output: it changes what is written, or it is refused."""

import dataclasses
import zlib
from functools import cache

import numpy as np
import pytest
from typer.testing import CliRunner

from kinemime import Library, Performer, Score, convert_file, load, perform, show
from kinemime.calibration.stiffness.stiffness_file import ArmStiffness, Stiffness
from kinemime.cli.main import app
from kinemime.common.errors import InputError
from kinemime.common.flags import with_flags
from kinemime.common.outputs import _content
from kinemime.pipeline.convert.batch import convert_batch
from kinemime.pipeline.convert.option_scopes import SCOPES, check_settings
from kinemime.pipeline.convert.output_formats import WRITERS
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.readers.reader_table import READERS
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.conditions import Conditions
from tests.pipeline.formats.recordings import SAVERS, Recording

INPUTS = [*SAVERS, "robot.joints.csv", "robot.npz", "take.score.json", "clip.mp4", "in memory"]
# Each option's value, with what it needs beside it. A name or file that is not there must be noticed.
OPTIONS = {
    "mapping": {"mapping": "mapping.toml"},
    "body": {"body": "no such body"},
    "input_fps": {"input_fps": 40.0},
    "take": {"take": "no such take"},
    "tracker": {"tracker": "mediapipe"},
    "hands": {"hands": True},
    "person": {"person": 2},
    "cameras": {"cameras": "camera.toml"},
    "performer": {"performer": "performer.toml"},
    "tolerance_degrees": {"tolerance_degrees": 0.0},
    "mirror": {"mirror": True},
    "stretch": {"performer": "performer.toml", "stretch": True},
    "library": {"library": "no such library"},
    "stiffness": {"stiffness": "stiffness.toml"},
    "robot": {"robot": "avatar"},
    "fps": {"fps": 20.0},
    "speed": {"speed": 2.0},
    "retime": {"speed": 8.0, "retime": True},
    "simulate": {"simulate": True},
    "driver": {"simulate": True, "driver": "mujoco"},
    "conditions": {"simulate": True, "conditions": Conditions(payload=3)},
    "practice": {"simulate": True, "conditions": Conditions(payload=3), "practice": 1},
}
SLOW = {"simulate", "driver", "conditions", "practice"}
# These say what a library's primitive, a robot's memory, a policy, mending or clips are, and are tested with those.
ELSEWHERE = {"start", "end", "stance", "split", "play_options", "fresh", "save_practice", "policy", "mend"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("options")
    for name, save in SAVERS.items():
        save(Recording(16), folder / name)
    convert_file(folder / "take.bvh", *(folder / name for name in ("robot.joints.csv", "robot.npz", "take.score.json")))
    (folder / "clip.mp4").write_text("only the stand-in below looks at it")
    (folder / "mapping.toml").write_text('up = "x"')
    (folder / "camera.toml").write_text(
        '[cam]\nname = "cam"\nsize = [640, 480]\nmatrix = [[500.0, 0, 320], [0, 500, 240], [0, 0, 1]]\n'
        "distortions = [0.0, 0, 0, 0]\nrotation = [0.0, 0, 0]\ntranslation = [0.0, 0, 3]\n"
    )
    span = {"least": -20, "neutral": 15, "most": 60}
    Performer(bones={"forearm": 0.3}, degrees={"left_elbow": span, "left_arm_out": span, "trunk_pitch": span}).save(
        folder / "performer.toml"
    )
    matrices = dict.fromkeys(
        ("stiffness", "viscosity", "stiffness_deviation", "viscosity_deviation"), [(6, 0, 0, 6)] * 2
    )
    arm = ArmStiffness(side="both", time=[0, 1], determined=[True, True], **matrices)
    Stiffness(format="kinemime-stiffness", version=1, arms=[arm]).save(folder / "stiffness.toml")
    return folder


@pytest.fixture(autouse=True)
def tracker_stand_in(folder, monkeypatch):
    """What it tracks depends on all that it is told. The real one's options are tested with it."""

    def track_video(path, progress, **told):
        motion = load(folder / "take.bvh")
        lean = zlib.crc32(repr(told).encode()) / 2**32
        return dataclasses.replace(motion, positions=motion.positions + lean * motion.positions[..., 2:] * (0.2, 0, 0))

    monkeypatch.setattr("kinemime.pipeline.tracking.video.track_video", track_video)
    monkeypatch.chdir(folder)


@cache
def written(folder, name, ending, settings):
    source = load(folder / "take.bvh") if name == "in memory" else folder / name
    output = folder / f"out {zlib.crc32(repr((name, settings)).encode())}" / f"out{ending}"
    convert_file(source, output, **dict(settings))
    return _content(output)


def is_ignored(folder, name, ending, option):
    settings = OPTIONS[option]
    try:
        result = written(folder, name, ending, tuple(settings.items()))
    except InputError:
        return False
    return result == written(folder, name, ending, tuple(pair for pair in settings.items() if pair[0] != option))


def test_the_table_has_every_setting_and_every_reader():
    assert {field.name for field in dataclasses.fields(Settings)} == set(SCOPES) == {*OPTIONS, *ELSEWHERE}
    assert set(READERS) <= {name[name.rfind(".") :] for name in INPUTS}


@pytest.mark.parametrize("name", INPUTS)
def test_no_option_is_ignored_for_any_input(folder, name):
    cases = [(option, ending) for option in OPTIONS.keys() - SLOW for ending in (".pose.csv", ".joints.csv")]
    ignored = [case for case in cases if is_ignored(folder, name, case[1], case[0])]
    # Here the robot is one that the angles may belong to.
    assert ignored == [("robot", ".pose.csv")] * name.startswith("robot")


@pytest.mark.parametrize("ending", sorted(WRITERS.keys() - {".mp4", ".unitree.csv"}))
def test_no_option_is_ignored_for_any_output(folder, ending):
    options = ["mirror", "fps", "speed", "stiffness"] if ending == ".gif" else OPTIONS
    options = [
        option for option in options if option not in SLOW - {"simulate"} or ending in (".npz", ".bvh", ".score.json")
    ]
    names = ["take.bvh"] if ending in (".gif", ".report.html") else ["take.bvh", "take.score.json"]
    ignored = {option for option in options for name in names if is_ignored(folder, name, ending, option)}
    assert ignored == ({"robot"} if ending == ".score.json" else set())  # a score is right for every robot


@pytest.mark.parametrize(
    ("name", "ending", "settings", "keyword"),
    [
        ("take.score.json", ".report.html", {"mirror": True}, "mirror"),
        ("clip.mp4", ".npz", {"input_fps": 60}, "input_fps"),
        ("take.bvh", ".npz", {"hands": True}, "hands"),
        ("take.bvh", ".bvh", {"robot": "avatar"}, "robot"),
        ("take.bvh", ".npz", {"driver": "mujoco"}, "driver"),
        ("take.bvh", ".npz", {"fresh": True}, "fresh"),
        ("take.bvh", ".npz", {"simulate": True, "conditions": Conditions(balance=BalanceSettings(0.1))}, "robot"),
    ],
)
def test_a_refusal_names_the_option_and_writes_nothing(tmp_path, name, ending, settings, keyword):
    with pytest.raises(InputError, match=f"`{keyword}="):
        convert_file(name, tmp_path / f"out{ending}", **settings)
    assert not list(tmp_path.iterdir())


def test_a_format_that_fixes_its_rate_refuses_another(tmp_path):
    with pytest.raises(InputError, match="`fps=`"):
        check_settings([Take(tmp_path / "take.bvh", Settings(fps=50))], [".unitree.csv"])
    check_settings([Take(tmp_path / "take.bvh", Settings(fps=50))], [".unitree.csv", ".npz"])


@pytest.mark.parametrize("ending", [".bvh", ".pose.csv"])
def test_a_mirrored_performer_does_with_the_right_what_the_left_did(tmp_path, ending):
    convert_file("take.bvh", output := tmp_path / f"out{ending}", mirror=True)
    truth = Recording(16).joints()
    for ours, theirs in (("right_wrist", "left_wrist"), ("left_knee", "right_knee")):
        np.testing.assert_allclose(load(output).path(ours), truth[theirs] * (1, -1, 1), atol=1e-3)


def test_the_python_steps_refuse_too():
    with pytest.raises(InputError, match=r"take\.bvh: `take=` would do nothing"):
        load("take.bvh", take="Ann")
    with pytest.raises(InputError, match="simulate=True"):
        perform(Score.load("take.score.json"), conditions=Conditions(payload=3))
    with pytest.raises(InputError, match="robot"):
        show(Library(), robot="avatar")


def test_in_a_batch_an_option_need_only_act_on_some(folder, tmp_path):
    def batch(*names, **settings):
        return convert_batch(
            [folder / name for name in names], tmp_path, [".pose.csv"], Settings(**settings), workers=1
        )

    assert len(batch("take.bvh", "clip.mp4", hands=True, input_fps=25).converted) == 2
    assert load(tmp_path / "take.pose.csv").fps == pytest.approx(25)
    with pytest.raises(InputError, match="`hands=`"):
        batch("take.bvh", "take.c3d", hands=True)


@pytest.mark.parametrize(
    "command",
    [
        "learn take.bvh -o a.kmlib --tracker mediapipe",
        "learn take.bvh -o a.kmlib --performer {performer}_*",
        "recognize take.bvh --tracker mediapipe",
        "compare take.bvh take.pose.csv --robot avatar",
        "play take.score.json -o a.npz --library starter",
        "play take.score.json -o a.npz --arm",
        "play take.score.json -o a.score.json --speed 2",
        "convert take.bvh -o out --scheduler nowhere --workers 2",
        "calibrate camera clip.mp4 -o a.toml --square 20",
        "calibrate camera clip.mp4 -o a.toml --board 9x6 --height 1.7",
        "calibrate performer take.bvh -o a.toml --cameras camera.toml",
        "calibrate stiffness take.bvh -o a.toml --forearm 0.2",
    ],
)
def test_other_commands_refuse_what_would_do_nothing(command):
    error = CliRunner().invoke(app, command.split()).exception
    assert isinstance(error, InputError)
    assert [word for word in command.split() if word.startswith("--")][-1] in with_flags(str(error))
