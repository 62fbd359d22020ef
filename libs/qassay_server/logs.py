"""Logs as one JSON object per line on standard error.

Log a fixed message and put the values in `extra`, where each becomes a key:
`logger.info("job ended", extra={"status": "complete"})`. Never log a token or a request.
"""

import json
import logging
import traceback
from datetime import UTC, datetime

from qassay_wire.request_ids import request_id

SEE_THE_LOG = "The server's log has details; with no server, set QASSAY_LOG_LEVEL=info to see it."

_STANDARD_KEYS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure_logs(level: str) -> None:
    """Sends this process's log records and warnings to standard error as JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # Below these levels the libraries quote what they receive, tokens included.
    for library in ("grpc", "websockets"):
        logging.getLogger(library).setLevel(max(logging.WARNING, logging.root.level))


def describe_stack(error: BaseException) -> str:
    """Returns an exception's type and path. It quotes no source, which may be a user's."""
    places = (
        f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    )
    return "\n".join([*places, type(error).__name__])


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if current := request_id():
            entry["request_id"] = current
        entry |= {key: value for key, value in vars(record).items() if key not in _STANDARD_KEYS}
        if record.exc_info and (error := record.exc_info[1]):
            entry |= {"stack": describe_stack(error), "exception": str(error)[:500]}
        return json.dumps(entry, default=lambda value: f"<{type(value).__name__}>")
