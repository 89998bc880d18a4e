"""Logs as JSON lines on stderr. Keys and users' text stay out of them."""

import json
import logging
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime

from celery.worker.consumer.consumer import CONNECTION_RETRY

_FIELDS = ("run_id", "step", "iteration", "outcome", "cause", "task", "redis", "model", "slots")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: dict[str, object] = {"at": at, "level": record.levelname.lower()}
        if record.name == "redraft":
            line["action"] = record.msg
        else:
            line |= {"action": "library", "logger": record.name, "message": _redacted(record)}
        line |= {name: value for name in _FIELDS if (value := vars(record).get(name)) is not None}
        if record.exc_info and record.exc_info[0]:
            # Where it happened and its type, but not its message, which may quote a user.
            frames = traceback.extract_tb(record.exc_info[2])
            line["exception"] = record.exc_info[0].__name__
            line["frames"] = [f"{each.filename}:{each.lineno} {each.name}" for each in frames]
        return json.dumps(line, default=str)


def _redacted(record: logging.LogRecord) -> str:
    """A library's own words, less the values it puts into them: bodies, URLs, errors' messages."""
    if record.name == "py.warnings":
        return record.getMessage().partition("\n")[0]
    if not isinstance(record.msg, str):
        return str(_placeholder(record.msg))
    try:
        if isinstance(record.args, Mapping):
            return record.msg % {name: _placeholder(each) for name, each in record.args.items()}
        return record.msg % tuple(map(_placeholder, record.args or ()))
    except (TypeError, ValueError, KeyError):
        return record.msg


def _placeholder(value: object) -> object:
    harmless = isinstance(value, int | float) or value is CONNECTION_RETRY
    return value if harmless else f"<{type(value).__name__}>"


def _is_news(record: logging.LogRecord) -> bool:
    """Drops Celery's warning, at each reconnection, about a setting that is already set."""
    return record.name != "py.warnings" or "CPendingDeprecationWarning" not in record.getMessage()


def configure_logging(logfile: str | None = None, **_: object) -> None:
    handler = logging.FileHandler(logfile) if logfile else logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(_is_news)
    # Libraries stay at WARNING whatever --loglevel says: below that they print URLs and bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("redraft").setLevel(logging.INFO)
    logging.captureWarnings(True)
