"""The rules by which the robot responds, and their file."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pydantic import Field

from kinemime.common.errors import InputError
from kinemime.common.toml_files import Table, read_toml
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.score.score import Score

Playable: TypeAlias = Gesture | Score | Path | str  # a string is a gesture's name, or a score's file
Rules: TypeAlias = Mapping[str, Playable] | Path | str  # what to play for each gesture's name, or a file of rules

SCORE_ENDING = ".json"
_REMEDY = 'Write a [[rule]] for each gesture, with lines like when = "wave" and play = "bow".'


class Rule(NamedTuple):
    when: str
    play: Playable
    speed: float = 1.0
    mirror: bool = False


WAVE_BACK = (Rule("wave", "wave"),)


class _RuleTable(Table):
    when: str
    play: str
    speed: float = Field(default=1.0, ge=0.1, le=4)
    mirror: bool = False


class _RulesFile(Table):
    rule: list[_RuleTable] = Field(min_length=1)


def read_rules(rules: Rules) -> list[Rule]:
    """The scores that a file names are looked for beside it."""
    if isinstance(rules, Mapping):
        return [Rule(*item) for item in rules.items()]
    path = Path(rules)
    if not path.is_file():
        raise InputError(f"{path}: There is no such file of rules. {_REMEDY}")
    return [
        Rule(rule.when, path.parent / rule.play if is_score_file(rule.play) else rule.play, rule.speed, rule.mirror)
        for rule in read_toml(path, _RulesFile, _REMEDY).rule
    ]


def is_score_file(name: str) -> bool:
    return name.lower().endswith(SCORE_ENDING)
