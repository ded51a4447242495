"""Every option of `live` works or is refused, for each kind of source and robot. None is silently ignored."""

import inspect
from dataclasses import fields
from pathlib import Path

import pytest

from kinemime import DriverChoice, InputError, run_live
from kinemime.cli.live import live
from kinemime.common.flags import with_flags
from kinemime.pipeline.live import loop
from kinemime.pipeline.live.lesson import Lesson
from kinemime.pipeline.live.settings import ControlKeywords, ControlSettings, LiveKeywords, LiveSettings
from tests.movements import performed, waving

SOURCES = {
    "camera": ["97"],
    "video": ["take.mp4"],
    "views": ["left.mp4", "right.mp4"],
    "mocap": ["take.bvh"],
    "suit": ["vmc://"],
}
DRIVERS = {"simulated": {}, "real": {"driver": "feetech", "address": "nowhere"}}
PICTURES = {"camera", "video", "views"}
# Each option of the command: a value that is not its default, and the sources or the robot that it needs.
OPTIONS = {
    "robot": ("avatar", None),
    "arm": (True, {"real"}),
    "countdown": (2.0, {"real"}),
    "dry_run": (True, {"real"}),
    "driver_options": (["release=true"], {"real"}),
    "address": ("elsewhere", {"real"}),
    "library": ("none", None),
    "teach": ("salute", None),
    "repetitions": (2, set()),  # without --teach
    "respond": (True, None),
    "rules": (Path("rules.toml"), None),
    "take_turns": (True, None),
    "coach": (["wave"], None),
    "mirror": (True, None),
    "record": (Path("take"), None),
    "emit": ("-", None),
    "camera_delay": (50.0, None),
    "tolerance": (1.0, None),
    "tracker": ("mediapipe", PICTURES),
    "hands": (True, PICTURES),
    "person": (2, PICTURES),
    "cameras": (Path("rig.toml"), PICTURES),
    "performer": (Path("me.toml"), None),
    "stretch": (True, None),
    "push": (["1,50,0,0.2"], {"simulated"}),
    "tilt": (3.0, {"simulated"}),
    "payload": (1.0, {"simulated"}),
    "delay": (50.0, {"simulated"}),
    "no_predictor": (True, {"simulated"}),
    "policy": (Path("policy.onnx"), {"simulated"}),
    "no_learning": (True, {"simulated"}),
}
# These choose the case, or how the run is shown. `--balance` needs a file, and goes the way of `--delay`.
OTHERS = {"sources", "driver", "no_view", "as_json", "balance"}


class StartedError(Exception):
    pass


@pytest.fixture
def settings_of(monkeypatch, tmp_path):
    """Runs the command as far as the making of its session, and gives the settings of that."""

    def start(settings, sources):
        raise StartedError(settings)

    def run(**options):
        with pytest.raises(StartedError) as started:
            live(**options)
        return started.value.args[0]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loop, "LiveSession", start)
    monkeypatch.setattr("kinemime.cli.live._open_view", lambda robot, stack: None)
    monkeypatch.setattr("signal.signal", lambda number, handler: None)
    monkeypatch.setattr("atexit.register", lambda *arguments: None)
    return run


def test_the_table_has_every_option():
    assert set(inspect.signature(live).parameters) == {*OPTIONS, *OTHERS}


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("source", SOURCES)
def test_each_option_reaches_the_session_or_is_refused(settings_of, source, driver):
    case = {"sources": SOURCES[source], "library": "mine.kmlib", **DRIVERS[driver]}
    for option, (value, needs) in OPTIONS.items():
        if needs is None or needs & {source, driver}:
            assert settings_of(**case | {option: value}) != settings_of(**case), option
        else:
            with pytest.raises(InputError, match=r"is for|are for|reads a real robot"):
                settings_of(**case | {option: value})


@pytest.mark.parametrize(
    ("keywords", "flag"),
    [
        ({"hands": True}, "--hands"),
        ({"arm": True}, "--arm"),
        ({"countdown": 2}, "--countdown"),
        ({"learn": False, "driver": DriverChoice("feetech", "nowhere")}, "--no-learning"),
    ],
)
def test_a_refusal_names_the_keyword_and_the_command_shows_its_flag(keywords, flag):
    with pytest.raises(InputError, match=f"`{next(iter(keywords))}=") as refusal:
        run_live(performed(*waving(1)), **keywords)
    assert "--" not in str(refusal.value) and with_flags(str(refusal.value)).startswith(f"{flag} would do nothing")


def test_a_lesson_and_a_library_exclude_each_other(tmp_path):
    with pytest.raises(InputError, match="brings its own library"):
        run_live(performed(*waving(1)), library="starter", lesson=Lesson("salute", tmp_path / "mine.kmlib"))


def test_editors_see_every_setting():
    assert set(LiveKeywords.__annotations__) == {field.name for field in fields(LiveSettings)}
    assert {*ControlKeywords.__annotations__, "robot", "driver"} == {field.name for field in fields(ControlSettings)}
    assert all(f"`{name}`" in run_live.__doc__ for name in LiveKeywords.__annotations__)
