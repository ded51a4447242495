"""Reads a score file, and says in plain words what is wrong with one that was edited badly."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize

from kinemime.common.errors import InputError
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.learned_primitive import LearnedPrimitive
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.overlaps import with_overlaps_lifted, with_written_lifted
from kinemime.primitives.score.section import Section

if TYPE_CHECKING:
    from pydantic import ValidationError

    from kinemime.primitives.score.score_schema import CueModel

FORMAT = "kinemime-score"
VERSION = 1
MAX_BYTES = 500_000_000
MAX_SECONDS = 24 * 3600
MAX_OVERHANG = 20_000  # cycles, in all


class ScoreFields(NamedTuple):
    """The fields of a Score, checked."""

    duration: float
    fps: float
    cues: tuple[Cue, ...]
    start: float
    primitives: dict[str, LearnedPrimitive]
    moves: tuple[Move, ...]
    sections: tuple[Section, ...]


def read_score(path: Path) -> ScoreFields:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a score may be up to {MAX_BYTES // 10**6} MB. Split the take.")
    try:
        content = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "Look for a missing or extra comma, quote or bracket there."
        ) from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: this is not a score, which is JSON text in UTF-8.") from None
    try:
        return check_score(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def check_score(content: Any) -> ScoreFields:
    # pydantic is slow to import, and only reading a score needs it.
    from pydantic import ValidationError

    from kinemime.primitives.score.score_schema import score_file_model

    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f'this is not a score: it lacks "format": "{FORMAT}". `kinemime convert` writes one.')
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise InputError(
            f"this score has version {version}, and this kinemime reads up to {VERSION}. Upgrade kinemime."
        )
    content = _with_unicode_names_matched(content)
    _check_names(content)
    try:
        checked = score_file_model().model_validate(content)
    except ValidationError as error:
        raise InputError(_explain(error, content)) from None
    end = checked.start + checked.duration
    for index, cue in enumerate(checked.cues):
        if cue.start > end + 1e-3:
            raise InputError(
                f"cue {index + 1} ({cue.part}) starts at {cue.start:g} s, after the score's end at {end:g} s. "
                "Raise the duration, or remove the cue."
            )
    _check_overhang(checked.cues, checked.start, end)
    cues = tuple(Cue(**cue) for cue in content["cues"])
    primitives = {name: LearnedPrimitive.from_json(carried) for name, carried in content.get("primitives", {}).items()}
    for index, learned in enumerate(cues):
        if learned.primitive not in INNATE and (fault := primitives[learned.primitive].fault_in(learned.whole)):
            raise InputError(f"cue {index + 1} ({learned.part}, at {learned.start:g} s): {fault}.")
    moves = tuple(Move(**move) for move in content.get("moves", ()))
    _check_moves(moves, checked.start, end)
    sections = tuple(Section(each.start, each.pause, each.bridge, (*each.place,)) for each in checked.sections)  # type: ignore[arg-type]
    _check_sections(sections, checked.start, end)
    if checked.overlay:
        cues = with_overlaps_lifted(cues, checked.start, end, checked.fps, [section.start for section in sections])
        written = {index for index, cue in enumerate(content["cues"]) if "confidence" not in cue}
        if moves and 0 < len(written) < len(cues):
            cues = with_written_lifted(cues, written)
    return ScoreFields(checked.duration, checked.fps, cues, checked.start, primitives, moves, sections)


def _check_sections(sections: Sequence[Section], start: float, end: float) -> None:
    for number, (since, section) in enumerate(
        zip([start, *(each.start for each in sections)], sections, strict=False), 1
    ):
        if not since - 1e-3 <= section.start - section.pause <= section.start <= end + 1e-3:
            raise InputError(
                f"section {number} starts at {section.start:g} s after a pause of {section.pause:g} s, but both must "
                f"lie between {since:g} and {end:g} s. Sections are in order, and stay within the score."
            )


def _check_moves(moves: Sequence[Move], start: float, end: float) -> None:
    for number, (free_from, move) in enumerate(zip([start, *(move.end for move in moves)], moves, strict=False), 1):
        if not free_from - 1e-3 <= move.start < move.end <= end + 1e-3:
            raise InputError(
                f"move {number} ({move.name!r}) runs from {move.start:g} to {move.end:g} s, but must lie between "
                f"{free_from:g} and {end:g} s. Moves are in order, do not overlap, and stay within the score."
            )


def _check_overhang(cues: Sequence["CueModel"], start: float, end: float) -> None:
    """A rhythm is worked out over its whole cue, so a few zeros too many would take gigabytes that nobody sees."""
    waves = 0.0
    for index, cue in enumerate(cues):
        outside = max(start - cue.start, 0) + max(cue.end - end, 0)
        waves += outside * cue.parameters.hertz() * cue.parameters.harmonics()
        if waves > MAX_OVERHANG:
            raise InputError(
                f"cue {index + 1} ({cue.part}) runs from {cue.start:g} to {cue.end:g} s, thousands of cycles outside "
                f"the score, which ends at {end:g} s. Shorten the cue, or raise the duration."
            )


def _with_unicode_names_matched(content: dict[str, Any]) -> dict[str, Any]:
    """macOS stores the accent in a folder's name, and so in a gesture's, apart from its letter. Keyboards do not."""
    cues = content.get("cues")
    carried = content.get("primitives")
    if not (isinstance(cues, list) and isinstance(carried, dict) and carried):
        return content
    spellings = {normalize(form, name): name for name in carried for form in ("NFC", "NFD")} | {n: n for n in carried}

    def respelt(cue: Any) -> Any:
        name = spellings.get(str(cue.get("primitive"))) if isinstance(cue, dict) else None
        return cue | {"primitive": name} if name else cue

    return content | {"cues": list(map(respelt, cues))}


def _check_names(content: dict[str, Any]) -> None:
    """First, since a misspelt innate name would otherwise be judged by a learned cue's parameters."""
    cues = content.get("cues")
    carried = content.get("primitives")
    names = [*INNATE, *(carried if isinstance(carried, dict) else ())]
    for index, cue in enumerate(cues if isinstance(cues, list) else ()):
        if isinstance(cue, dict) and "primitive" in cue and cue["primitive"] not in names:
            raise InputError(
                f"cue {index + 1} ({cue.get('part')!s:.80}, at {cue.get('start')!s:.20} s): there is no primitive "
                f"{cue['primitive']!r:.220}. Choose from: {', '.join(map(repr, names))}."
            )


def _explain(error: "ValidationError", content: dict[str, Any]) -> str:
    # A misspelt name is both unknown and missing; the unknown one shows the typo.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = list(fault["loc"])
    where = ""
    if len(place) > 1 and place[0] == "cues":
        cue = content["cues"][place[1]]
        about = f" ({cue.get('part')!s:.80}, at {cue.get('start')!s:.20} s)" if isinstance(cue, dict) else ""
        where = f"cue {int(place[1]) + 1}{about}: "
        place = place[3:]
    elif len(place) > 1 and place[0] in ("moves", "sections"):
        where = f"{str(place[0])[:-1]} {int(place[1]) + 1}: "
        place = place[2:]
    name = ".".join(map(str, place))
    match fault["type"]:
        case "extra_forbidden":
            cause = f"{name} is not a name that belongs here. The score format's schema lists those that do"
        case "missing":
            cause = f"{name} is missing"
        case "union_tag_not_found":
            cause = "primitive is missing"
        case "value_error":
            cause = str(fault["ctx"]["error"]).rstrip(".")
        case _:
            cause = f"{name or 'it'} is {json.dumps(fault['input'])[:60]}, but {fault['msg'].removeprefix('Input ')}"
    return f"{where}{cause}."
