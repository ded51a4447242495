"""The side and the words in a bone's or marker's name, however its tool spells them."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SIDE_WORDS = {"l": "left", "left": "left", "lft": "left", "lt": "left"}
_SIDE_WORDS |= {"r": "right", "right": "right", "rgt": "right", "rt": "right"}
_SIDE_AS_PREFIX = re.compile(
    r"(left|right)(.+)|([lr])((?:hip|femur|tibia|foot|toe|clav|humerus|radius|wrist|hand|finger|thumb|thigh|shin|knee"
    r"|ankle|elbow|sh[ol]|collar|forearm|upper|lower|arm|leg|index|mid|pinky|heel|ear|eye).*)"
)


def side_and_words(name: str) -> tuple[str | None, list[str]]:
    """`mixamorig:LeftForeArm`, `forearm.L` and `lforearm` all give the left side, and their other words."""
    side = None
    words = []
    for word in map(str.lower, _WORD.findall(re.split("[:|]", name)[-1])):
        if side is None and word in _SIDE_WORDS:
            side = _SIDE_WORDS[word]
        elif side is None and (prefixed := _SIDE_AS_PREFIX.fullmatch(word)):
            side = _SIDE_WORDS[prefixed[1] or prefixed[3]]
            words.append(prefixed[2] or prefixed[4])
        else:
            words.append(word)
    return side, words


def bare_name(name: str) -> str:
    """The name in lower case, without its side, namespace and separators."""
    return "".join(side_and_words(name)[1])
