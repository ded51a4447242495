"""Tells a source's kind from its name: a file, a camera's number or a URL."""

import re

STANDARD_STREAM = "-"


def is_file(source: object) -> bool:
    """Whether the source is a file, and not a camera's number, a URL or standard input."""
    return not (str(source).isdecimal() or source == STANDARD_STREAM or "://" in str(source))


def source_name(source: object) -> str:
    """The source's name for messages, without a URL's passwords and tokens."""
    return str(source) if is_file(source) else re.sub(r"//[^/]*@", "//", str(source)).partition("?")[0]
