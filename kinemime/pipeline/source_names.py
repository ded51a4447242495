"""What a source is, by its name: a file, a camera's number or a URL."""

import re


def is_file(source: object) -> bool:
    """And not a camera's number or a URL."""
    return not (str(source).isdecimal() or "://" in str(source))


def source_name(source: object) -> str:
    """For messages: a URL is without its passwords and tokens."""
    return str(source) if is_file(source) else re.sub(r"//[^/]*@", "//", str(source)).partition("?")[0]
