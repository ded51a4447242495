"""Which sources and robots each live setting acts on. One that would do nothing is refused."""

from collections.abc import Callable
from dataclasses import fields
from typing import NamedTuple

from kinemime.common.errors import InputError
from kinemime.pipeline.live.settings import LiveSettings


class Run(NamedTuple):
    settings: LiveSettings
    has_pictures: bool  # its source is a camera or a video, and not mocap


class Scope(NamedTuple):
    is_for: str  # in words
    applies: Callable[[Run], bool]


_ANY_RUN = Scope("any run", lambda run: True)
_PICTURES = Scope("a camera or a video, and not for mocap", lambda run: run.has_pictures)
_REAL = Scope("a real robot, whose driver is named with `driver=`", lambda run: run.settings.is_real)
_SIMULATED = Scope("a simulated robot", lambda run: not run.settings.is_real)
_RESPONDING = Scope(
    "a run that does not take turns, coach or teach",
    lambda run: not (run.settings.take_turns or run.settings.coach is not None or run.settings.lesson),
)

# A field of `LiveSettings` that has no line here cannot be used.
SCOPES = {
    "robot": _ANY_RUN,
    "driver": _ANY_RUN,
    "conditions": _SIMULATED,
    "dry_run": _REAL,
    "countdown": _REAL,
    "tracker": _PICTURES,
    "hands": _PICTURES,
    "person": _PICTURES,
    "cameras": _PICTURES,
    "performer": _ANY_RUN,
    "stretch": _ANY_RUN,
    "library": Scope("a run without a lesson, which brings its own library", lambda run: not run.settings.lesson),
    "lesson": _ANY_RUN,
    "mirror": _ANY_RUN,
    "camera_delay": _ANY_RUN,
    "tolerance_degrees": _ANY_RUN,
    "record": _ANY_RUN,
    "emit": _ANY_RUN,
    "arm": _REAL,
    "respond": _RESPONDING,
    "rules": _RESPONDING,
    "take_turns": Scope("a run that does not coach", lambda run: run.settings.coach is None),
    "coach": Scope("a run that does not teach", lambda run: not run.settings.lesson),
    "learn": Scope("a simulated robot with no policy", lambda run: not (run.settings.is_real or run.settings.policy)),
    "policy": _SIMULATED,
}


def check_settings(settings: LiveSettings, has_pictures: bool) -> None:
    run = Run(settings, has_pictures)
    for field in fields(settings):
        value = getattr(settings, field.name)
        scope = SCOPES[field.name]
        if value != field.default and not scope.applies(run):
            keyword = f"`{field.name}={value if isinstance(value, bool) else ''}`"
            raise InputError(f"{keyword} would do nothing in this run. It is for {scope.is_for}. Leave it out.")
