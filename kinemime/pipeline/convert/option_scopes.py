"""Which inputs and outputs each setting acts on. A setting that would act on none is refused."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from kinemime.common.errors import InputError
from kinemime.pipeline.convert.output_formats import WRITERS
from kinemime.pipeline.convert.settings import DEFAULTS, Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.readers.reader_table import READING_OPTIONS


@dataclass(frozen=True)
class Scope:
    purpose: str  # for the refusal
    applies: Callable[[Take, str], bool]  # whether it acts on this input and an output with this ending


def _moves_robot(take: Take, ending: str) -> bool:
    return WRITERS[ending].holds == "robot"


def _is_simulated(take: Take, ending: str) -> bool:
    return take.settings.simulate and _moves_robot(take, ending)


def _uses_controller(take: Take, ending: str) -> bool:
    return _is_simulated(take, ending) and not take.settings.policy


def _is_mended(take: Take, ending: str) -> bool:
    return _moves_robot(take, ending) and not _uses_controller(take, ending) and take.robot.anatomy.floating


def _is_transcribed(take: Take, ending: str) -> bool:
    return not take.is_score and WRITERS[ending].holds != "performer"


def _is_stiffened(take: Take, ending: str) -> bool:
    return WRITERS[ending].holds == "score" or _uses_controller(take, ending)


def _is_mirrored(take: Take, ending: str) -> bool:
    """A score keeps its sides. If it was made mirrored, a stiffness must still go to the other arm."""
    return not take.is_score or (take.settings.stiffness is not None and _is_stiffened(take, ending))


def _needs_robot(take: Take, ending: str) -> bool:
    """A score is the same for every robot, so it accepts any."""
    return WRITERS[ending].holds != "performer" or ("robot" in take.reading_options and not take.settings.body)


def _reading(name: str) -> Scope:
    return Scope(READING_OPTIONS[name], lambda take, ending: name in take.reading_options)


_ROBOT = "a robot's motion, such as a .joints.csv"
_SIMULATED = f"{_ROBOT}, with `simulate=True`"
_CONTROLLED = f"{_SIMULATED} and no policy"
_TRANSCRIBED = "a recording that becomes a score or a robot's motion"

# A field of `Settings` that has no line here cannot be used.
SCOPES = {
    **{name: _reading(name) for name in ("mapping", "body", "take", "tracker", "hands", "person", "cameras")},
    "input_fps": _reading("fps"),
    "performer": Scope(
        f"video, or {_TRANSCRIBED}",
        lambda take, ending: "performer" in take.reading_options or _is_transcribed(take, ending),
    ),
    **dict.fromkeys(("start", "end", "split"), Scope("any input", lambda take, ending: True)),
    "stance": Scope(
        f"a score, or {_ROBOT}", lambda take, ending: take.is_score or WRITERS[ending].holds != "performer"
    ),
    "tolerance_degrees": Scope(_TRANSCRIBED, _is_transcribed),
    "mirror": Scope("recordings, not scores", _is_mirrored),
    "stretch": Scope(_TRANSCRIBED, _is_transcribed),
    "library": Scope(
        f"playing a learned primitive, or {_TRANSCRIBED}",
        lambda take, ending: take.settings.play_options is not None or _is_transcribed(take, ending),
    ),
    "stiffness": Scope(f"a score that is written, or {_CONTROLLED}", _is_stiffened),
    "play_options": Scope("a library's primitive", lambda take, ending: take.settings.library is not None),
    "robot": Scope(_ROBOT, _needs_robot),
    "fps": Scope(
        "formats that do not fix their rate",
        lambda take, ending: WRITERS[ending].fixed_fps in (None, take.settings.fps),
    ),
    "speed": Scope(
        f"{_ROBOT}, or a score played into a .bvh or .pose.csv",
        lambda take, ending: _moves_robot(take, ending) or (take.is_score and WRITERS[ending].holds == "performer"),
    ),
    "retime": Scope(_ROBOT, _moves_robot),
    "policy": Scope(_ROBOT, _moves_robot),
    "mend": Scope("the planned motion of a robot that must balance, or a policy's reference", _is_mended),
    "simulate": Scope(_ROBOT, _moves_robot),
    "driver": Scope(_SIMULATED, _is_simulated),
    "conditions": Scope(_SIMULATED, _is_simulated),
    "practice": Scope(_SIMULATED, _is_simulated),
    "fresh": Scope(_CONTROLLED, _uses_controller),
    "save_practice": Scope(_SIMULATED, _is_simulated),
}


def check_settings(takes: Sequence[Take], endings: Iterable[str]) -> None:
    """The takes share their settings, each of which must act on at least one take and one output."""
    endings = list(endings)
    if unused := _unused(takes, endings):
        scope = SCOPES[unused[0]]
        inputs = "it" if len(takes) == 1 else "this or any other input"
        outputs = f" to {' or '.join(endings)}" if len(endings) < len(WRITERS) else ""
        raise InputError(
            f"{takes[0].source}: `{unused[0]}=` would do nothing in converting {inputs}{outputs}. "
            f"It is for {scope.purpose}. Leave it out."
        )


def settings_for(take: Take, endings: Iterable[str]) -> Settings:
    """The take's settings, with those that act on none of these outputs reset to their defaults."""
    unused = _unused([take], list(endings))
    return replace(take.settings, **{name: DEFAULTS[name] for name in unused}) if unused else take.settings


def _unused(takes: Sequence[Take], endings: list[str]) -> list[str]:
    changed = takes[0].settings.changed
    return [name for name in changed if not any(SCOPES[name].applies(take, end) for take in takes for end in endings)]
