"""An operator's log, as lines of text or of JSON on standard error."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

from pyclientgo.controller._logging import add_log_fields

_TEXT = "%(asctime)s %(levelname)s %(name)s %(message)s"
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Formats a record as one JSON object on one line, including the fields of `extra=`."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry: dict[str, Any] = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[0]:
            entry["exception"] = self.formatException(record.exc_info)
        if record.stack_info:
            entry["stack"] = record.stack_info
        for name, value in vars(record).items():
            is_outside_a_reconcile = name in ("controller", "key") and not value
            if name not in _STANDARD and not is_outside_a_reconcile:
                entry.setdefault(str(name), _plain(value))
        return json.dumps(entry, default=str)


def _plain(value: object) -> object:
    """Turn a value that JSON cannot hold, such as NaN, into text, so as not to lose the record."""
    try:
        json.dumps(value, default=str, allow_nan=False)
    except (TypeError, ValueError):
        return str(value)
    return value


def configure_logging(level: str | None, form: str | None) -> None:
    """Set up logging. Handlers that the program has added stay, unless a format is asked for."""
    root = logging.getLogger()
    if form or not root.handlers:
        handler = logging.StreamHandler()
        handler.addFilter(add_log_fields)
        handler.setFormatter(JsonFormatter() if form == "json" else logging.Formatter(_TEXT))
        logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    if form == "json":
        logging.captureWarnings(True)
    if level:
        root.setLevel(level.upper())
    if level == "debug":  # the official client would log the bodies of Secrets
        logging.getLogger("kubernetes").setLevel(logging.INFO)
