"""Tells a source's kind from its name: a file, a camera's number or a URL. Checks the choice of a person in it."""

import re
from numbers import Integral

from kinemime.common.errors import InputError

STANDARD_STREAM = "-"


def check_person(person: int | None) -> None:
    if person is not None and (not isinstance(person, Integral) or person < 1):
        raise InputError(f"There is no person {person!r}. Give `person=` a whole number: the first person is 1.")


def is_file(source: object) -> bool:
    """Whether the source is a file, and not a camera's number, a URL or standard input."""
    return not (str(source).isdecimal() or source == STANDARD_STREAM or "://" in str(source))


def source_name(source: object) -> str:
    """The source's name for messages, without a URL's passwords and tokens."""
    return str(source) if is_file(source) else re.sub(r"//[^/]*@", "//", str(source)).partition("?")[0]
