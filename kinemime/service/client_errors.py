"""Errors as clients see them: an HTTP status, a socket's error code, and a message."""

import errno
import re
from typing import NamedTuple

from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.worker_pool import WorkerTimeoutError
from kinemime.service.logs import LOG

_STORED_FOLDER = r"[/\\]things[/\\][0-9a-f]{32}[/\\]?"
_KEYWORD = re.compile(r"`([a-z_]+)=([^`]*)`")  # as the library's messages name a setting


class RefusedError(InputError):
    status = 400
    code = "bad_input"


class NotFoundError(RefusedError):
    status = 404


class ConflictError(RefusedError):
    status = 409
    code = "busy"


class TooLargeError(RefusedError):
    status = 413


class FullError(RefusedError):
    status = 429
    code = "full"


class ClientError(NamedTuple):
    status: int  # for HTTP
    code: str  # for the socket
    message: str


def describe_error(error: BaseException, data_folder: object) -> ClientError:
    is_disk_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    if is_disk_full or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
        return ClientError(507, "failed", "The server's disk is full. Delete some uploads and jobs.")
    if not isinstance(error, KinemimeError):
        return ClientError(500, "failed", f"kinemime failed ({type(error).__name__}). The server's log has the cause.")
    message = for_clients(str(error), data_folder)
    if isinstance(error, RefusedError):
        return ClientError(error.status, error.code, message)
    if isinstance(error, InputError):
        kind = TooLargeError if isinstance(error, WorkerTimeoutError) else RefusedError
        return ClientError(kind.status, kind.code, message)
    return ClientError(500, "failed", message)


def for_clients(text: str, data_folder: object) -> str:
    """The text, with files named as the client knows them, and settings named in words."""
    return without_keywords(re.sub(re.escape(str(data_folder)) + _STORED_FOLDER, "", text))


def without_keywords(text: str) -> str:
    return _KEYWORD.sub(_setting_in_words, text)


def _setting_in_words(keyword: re.Match[str]) -> str:
    name, value = keyword.groups()
    before = keyword.string[: keyword.start()]
    article = "The" if not before or before.endswith(". ") else "the"
    state = {"": "", "True": "", "False": " (off)"}.get(value, f" ({value})")
    return f'{article} "{name}" setting{state}'


def error_message(error: BaseException, data_folder: object) -> dict[str, str]:
    """The error as a socket message. One that was not raised on purpose is logged."""
    if not isinstance(error, KinemimeError):
        LOG.error("stream failed", exc_info=error)
    described = describe_error(error, data_folder)
    return {"type": "error", "code": described.code, "message": described.message}
