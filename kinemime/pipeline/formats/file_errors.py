"""How a reader reports a bad file."""

import struct
import zlib

from kinemime.common.errors import InputError

# What a parser that trusts a file's structure raises when the file is damaged.
PARSE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    struct.error,
    zlib.error,
)


class BadFileError(InputError):
    """The message gives the cause and the way out. `load` puts the file's name in front of it."""


class NoMotionError(BadFileError):
    """The file is sound, and holds something else. In a folder, it is skipped."""


def cut_off(detail: str) -> BadFileError:
    return BadFileError(f"The file is cut off: {detail}. Copy or export it again.")
