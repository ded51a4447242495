"""Logs as a line of JSON each, on standard error."""

import json
import logging
from datetime import UTC, datetime

LOG = logging.getLogger("kinemime.service")


def log(event: str, **fields: object) -> None:
    LOG.info(event, extra={"fields": fields})


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}), default=str)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    # Others only warn: below that, uvicorn logs each socket's address with its token.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("kinemime").handlers.clear()
    logging.getLogger("kinemime").setLevel(logging.INFO)
