"""A host's log: one line for each event, as `key=value` pairs or as JSON."""

import json
import logging
import re
from datetime import UTC, datetime

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _Lines(logging.Formatter):
    """What a call passes as `extra` becomes fields. Control characters are escaped, so no text can forge a line."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        fields |= {key: value for key, value in vars(record).items() if key not in _STANDARD_ATTRIBUTES}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields, default=str)
        return " ".join(f"{key}={_quoted(str(value))}" for key, value in fields.items() if value is not None)


def log_to(handler: logging.Handler, *, as_json: bool = True) -> None:
    handler.setFormatter(_Lines(as_json))
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w.:/+-]+", text) else json.dumps(text)
