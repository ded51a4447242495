"""From a client's `answer` message to the interaction that it asks for. A client names scores by id, never by path."""

from pathlib import Path
from typing import TYPE_CHECKING

from kinemime.common.errors import InputError
from kinemime.service.socket_commands import Answer, StoredScore
from kinemime.service.storage.store import Store

if TYPE_CHECKING:
    from kinemime.pipeline.live.answers.interactions import Interaction

Scores = dict[str, Path]  # each one's file, by its id


def stored_scores(request: Answer, store: Store) -> Scores:
    """The scores that the request plays. This is the server's half."""
    for field, mode in (("rules", "respond"), ("moves", "coach")):
        if getattr(request, field) is not None and request.mode != mode:
            raise InputError(f'"{field}" is for the mode "{mode}". Leave it out, or choose that mode.')
    moves = [*(request.moves or ()), *(rule.play for rule in request.rules or ())]
    records = [store.get("score", move.score) for move in moves if isinstance(move, StoredScore)]
    return {record.id: record.files["score"] for record in records}


def requested_interaction(
    request: Answer, scores: Scores, library_file: Path | None, tolerance_degrees: float
) -> "Interaction":
    """This is the worker's half. It is slow, and so is for a thread."""
    from kinemime.pipeline.live.answers import choice
    from kinemime.pipeline.live.answers.interactions import Interaction
    from kinemime.pipeline.live.answers.rules import WAVE_BACK, Rule
    from kinemime.service.streams.session_setup import load_library

    def playable(move: str | StoredScore) -> str | Path:
        return move if isinstance(move, str) else scores[move.score]

    library = load_library(library_file) if library_file else None
    interaction = Interaction()
    if request.mode == "respond":
        rules = [Rule(rule.when, playable(rule.play), rule.speed, rule.mirror) for rule in request.rules or ()]
        interaction = choice.responding(WAVE_BACK if request.rules is None else rules, library)
    elif request.mode == "take_turns":
        interaction = choice.taking_turns(tolerance_degrees)
    elif request.mode == "coach":
        interaction = choice.coaching([playable(move) for move in request.moves or ()], library)
    interaction.warm_up()
    return interaction
