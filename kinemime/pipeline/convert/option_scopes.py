"""Which inputs and outputs each setting acts on. One that would act on none is refused."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace

from kinemime.common.errors import InputError
from kinemime.pipeline.convert.output_formats import WRITERS
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.readers.reader_table import READING_OPTIONS


@dataclass(frozen=True)
class Scope:
    flag: str
    is_for: str  # in words
    applies: Callable[[Take, str], bool]  # to this input, and an output with this ending


def _is_robots(take: Take, ending: str) -> bool:
    return WRITERS[ending].holds == "robot"


def _is_simulated(take: Take, ending: str) -> bool:
    return take.settings.simulate and _is_robots(take, ending)


def _is_transcribed(take: Take, ending: str) -> bool:
    return not take.is_score and WRITERS[ending].holds != "performer"


def _is_stiffened(take: Take, ending: str) -> bool:
    return WRITERS[ending].holds == "score" or _is_simulated(take, ending)


def _is_mirrored(take: Take, ending: str) -> bool:
    """A score keeps its sides. If it was made mirrored, a stiffness must still go to the other arm."""
    return not take.is_score or (take.settings.stiffness is not None and _is_stiffened(take, ending))


def _needs_robot(take: Take, ending: str) -> bool:
    """A score is the same for every robot, so it is right for this one too."""
    return WRITERS[ending].holds != "performer" or ("robot" in take.reading_options and not take.settings.body)


def _reading(name: str) -> Scope:
    flag, is_for = READING_OPTIONS[name]
    return Scope(flag, is_for, lambda take, ending: name in take.reading_options)


_ROBOT = "a robot's motion, such as a .joints.csv"
_SIMULATED = f"{_ROBOT}, with --simulate"
_TRANSCRIBED = "a recording that becomes a score or a robot's motion"

# A field of `Settings` that has no line here cannot be used.
SCOPES = {
    **{name: _reading(name) for name in ("mapping", "body", "take", "tracker", "hands", "cameras")},
    "input_fps": _reading("fps"),
    "performer": Scope(
        "--performer",
        f"video, or {_TRANSCRIBED}",
        lambda take, ending: "performer" in take.reading_options or _is_transcribed(take, ending),
    ),
    "tolerance_degrees": Scope("--tolerance", _TRANSCRIBED, _is_transcribed),
    "mirror": Scope("--mirror", "recordings, not scores", _is_mirrored),
    "stretch": Scope("--stretch", _TRANSCRIBED, _is_transcribed),
    "library": Scope(
        "--library",
        f"playing a learned primitive, or {_TRANSCRIBED}",
        lambda take, ending: take.settings.manner is not None or _is_transcribed(take, ending),
    ),
    "stiffness": Scope("--stiffness", f"a score that is written, or {_SIMULATED}", _is_stiffened),
    "manner": Scope("A manner", "a library's primitive", lambda take, ending: bool(take.settings.library)),
    "robot": Scope("--robot", _ROBOT, _needs_robot),
    "fps": Scope(
        "--fps",
        "formats that do not fix their rate",
        lambda take, ending: WRITERS[ending].fixed_fps in (None, take.settings.fps),
    ),
    "speed": Scope(
        "--speed",
        f"{_ROBOT}, or a score played into a .bvh or .pose.csv",
        lambda take, ending: _is_robots(take, ending) or (take.is_score and WRITERS[ending].holds == "performer"),
    ),
    "retime": Scope("--retime", _ROBOT, _is_robots),
    "simulate": Scope("--simulate", _ROBOT, _is_robots),
    "driver": Scope("--driver", _SIMULATED, _is_simulated),
    "conditions": Scope("--push, --tilt, --payload, --delay or --balance", _SIMULATED, _is_simulated),
    "practice": Scope("--practice", _SIMULATED, _is_simulated),
    "fresh": Scope("--fresh", _SIMULATED, _is_simulated),
    "remember": Scope("remember", _SIMULATED, _is_simulated),
}
_USUAL = {field.name: field.default for field in fields(Settings)}


def check_settings(takes: Sequence[Take], endings: Iterable[str]) -> None:
    """The takes share their settings, each of which must act on at least one take and one output."""
    endings = list(endings)
    if unused := _unused(takes, endings):
        scope = SCOPES[unused[0]]
        inputs = "it" if len(takes) == 1 else "this or any other input"
        outputs = f" to {' or '.join(endings)}" if len(endings) < len(WRITERS) else ""
        raise InputError(
            f"{takes[0].source}: {scope.flag} would do nothing in converting {inputs}{outputs}. "
            f"It is for {scope.is_for}. Leave it out."
        )


def settings_for(take: Take, endings: Iterable[str]) -> Settings:
    """Its settings, without those that act on none of these outputs."""
    unused = _unused([take], list(endings))
    return replace(take.settings, **{name: _USUAL[name] for name in unused}) if unused else take.settings  # type: ignore[arg-type]


def _unused(takes: Sequence[Take], endings: list[str]) -> list[str]:
    given = [name for name, usual in _USUAL.items() if getattr(takes[0].settings, name) != usual]
    return [name for name in given if not any(SCOPES[name].applies(take, end) for take in takes for end in endings)]
