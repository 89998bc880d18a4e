"""One JSON line for each change and each refusal. No path, query, header or body is in it."""

import json
import logging
import time
import traceback
from datetime import UTC, datetime

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from redraft.web.problems import problem

_log = logging.getLogger("redraft.web")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def log_to_stderr() -> None:
    _log.handlers, _log.propagate = [logging.StreamHandler()], False
    _log.setLevel(logging.INFO)


def fault(error: BaseException) -> dict[str, object]:
    """Its type and where it happened, but not its message, which may quote a user."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__name__,
        "frames": [f"{each.filename}:{each.lineno} {each.name}" for each in frames],
    }


class Logged:
    """Also answers an unexpected exception, which the server would log with its message."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.monotonic(), 0
        trouble: dict[str, object] = {}

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except ClientDisconnect:
            return None
        except Exception as error:
            trouble = fault(error)
            if not status:
                detail = "Redraft failed unexpectedly. The server's log says where."
                await problem(500, detail)(scope, receive, noting)
        if trouble or status >= 400 or scope["method"] in ("POST", "DELETE"):
            line = {
                "at": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "level": "error" if trouble else "info",
                "action": "request_error" if trouble else "request",
                "method": scope["method"] if scope["method"] in _METHODS else "other",
                "route": getattr(scope.get("route"), "path", None),
                "status": status,
                "seconds": round(time.monotonic() - started, 3),
            }
            _log.log(logging.ERROR if trouble else logging.INFO, json.dumps(line | trouble))
        return None
