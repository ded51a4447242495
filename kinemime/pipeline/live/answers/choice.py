"""Makes the interaction that a run's settings or a client ask for. Everything is checked before the robot moves."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kinemime.common.errors import InputError, UnknownNameError
from kinemime.pipeline.live.answers.interactions import Coach, Interaction, Respond, TakeTurns
from kinemime.pipeline.live.answers.prepared_move import PreparedMove
from kinemime.pipeline.live.answers.rules import WAVE_BACK, Playable, Rule, is_score_file, read_rules
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.performing import score_of
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.transcribe import transcribe_features


def interaction_of(settings: LiveSettings, library: Library | None) -> Interaction:
    if settings.take_turns:
        return taking_turns(settings.tolerance_degrees)
    if (moves := settings.coach) is not None:
        several = [moves] if isinstance(moves, Playable) else moves
        return coaching([_file_or_name(move) for move in several], library)
    if (given := settings.rules) is None:
        return responding(WAVE_BACK, library) if settings.respond else Interaction()
    rules = [rule._replace(play=_file_or_name(rule.play)) for rule in read_rules(given)]
    try:
        return responding(rules, library)
    except InputError as error:
        raise InputError(f"{given}: {error}") if isinstance(given, str | Path) else error from None


def responding(rules: Sequence[Rule], library: Library | None) -> Respond:
    """A string in a rule is always a gesture's name here, and never a path."""
    if not rules:
        raise InputError("There is no rule to respond by. Give at least one.")
    known = dict.fromkeys(gesture.label for gesture in (library.gestures if library else ()))
    moves: dict[str, PreparedMove] = {}
    for rule in rules:
        if rule.when not in known:
            raise InputError(
                f"The robot is to respond to {rule.when!r}, but the library has {', '.join(known) or 'no gestures'}. "
                "Choose a library that has it, or give a rule for another gesture."
            )
        if rule.when in moves:
            raise InputError(f"Two rules respond to {rule.when!r}. Keep one.")
        move = _move(rule.play, library, rule.speed)
        moves[rule.when] = move.mirrored() if rule.mirror else move
    left_handed = {left: move.mirrored() for name, move in moves.items() if (left := f"{name}_left") in known}
    return Respond(left_handed | moves)


def taking_turns(tolerance_degrees: float) -> TakeTurns:
    return TakeTurns(partial(transcribe_features, tolerance_degrees=tolerance_degrees))


def coaching(moves: Sequence[Playable], library: Library | None) -> Coach:
    """A string is always a gesture's name here, and never a path."""
    if not moves:
        raise InputError("There is no move to coach. Give a gesture or a score.")
    return Coach([_move(playable, library) for playable in moves])


def _file_or_name(playable: Playable) -> Playable:
    return Path(playable) if isinstance(playable, str) and is_score_file(playable) else playable


def _move(playable: Playable, library: Library | None, speed: float = 1.0) -> PreparedMove:
    if isinstance(playable, Score):
        return PreparedMove.of("the score", playable, speed)
    if isinstance(playable, Path):
        if not playable.is_file():
            raise InputError(f"{playable}: There is no such score. Give a score's file, or a gesture's name.")
        return PreparedMove.of(playable.stem.removesuffix(".score"), Score.load(playable), speed)
    gesture = _gesture(playable, library) if isinstance(playable, str) else playable
    return PreparedMove.of(gesture.name, score_of(gesture), speed)


def _gesture(name: str, library: Library | None) -> Gesture:
    """From the run's library, or else from the starter."""
    if library and name in library:
        return library[name]
    if name in (starter := Library.load("starter")):
        return starter[name]
    known = dict.fromkeys((*(library.names if library else ()), *starter.names))
    raise UnknownNameError("gesture", name, (*known, "or a score's file"))
