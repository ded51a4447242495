"""Why the service says no, as an HTTP status and as a socket's error code."""

import errno
import re

from kinemime.common.errors import InputError, KinemimeError
from kinemime.service.logs import LOG

_STORED_FOLDER = r"[/\\]things[/\\][0-9a-f]{32}[/\\]?"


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


def explain(error: BaseException, data_folder: object) -> tuple[int, str, str]:
    """The status, the code and a sentence that names files as the client knows them."""
    is_disk_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    if is_disk_full or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
        return 507, "failed", "The server's disk is full. Delete some uploads and jobs."
    if not isinstance(error, KinemimeError):
        return 500, "failed", f"kinemime failed ({type(error).__name__}). The server's log has the cause."
    kind = error if isinstance(error, RefusedError) else RefusedError
    status, code = (kind.status, kind.code) if isinstance(error, InputError) else (500, "failed")
    return status, code, without_paths(str(error), data_folder)


def without_paths(text: str, data_folder: object) -> str:
    return re.sub(re.escape(str(data_folder)) + _STORED_FOLDER, "", text)


def error_message(error: BaseException, data_folder: object) -> dict[str, str]:
    """For the socket. What was not raised on purpose is logged."""
    if not isinstance(error, KinemimeError):
        LOG.error("stream failed", exc_info=error)
    _, code, sentence = explain(error, data_folder)
    return {"type": "error", "code": code, "message": sentence}
