"""Logs as JSON lines on stderr. Keys and users' text stay out of them."""

import json
import logging
import traceback
from datetime import UTC, datetime

_FIELDS = ("run_id", "step", "iteration", "outcome", "cause", "task", "redis", "model", "slots")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: dict[str, object] = {"at": at, "level": record.levelname.lower()}
        if record.name == "redraft":
            line["action"] = record.msg
        else:
            line |= {"action": "library", "logger": record.name, "message": record.getMessage()}
        line |= {name: value for name in _FIELDS if (value := vars(record).get(name)) is not None}
        if record.exc_info and record.exc_info[0]:
            # Where it happened and its type, but not its message, which may quote a user.
            frames = traceback.extract_tb(record.exc_info[2])
            line["exception"] = record.exc_info[0].__name__
            line["frames"] = [f"{each.filename}:{each.lineno} {each.name}" for each in frames]
        return json.dumps(line, default=str)


def configure_logging(**_: object) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries stay at WARNING whatever --loglevel says: below that they print URLs and bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("redraft").setLevel(logging.INFO)
