"""What is around every request: who may come in, the answer's headers, and a line in the log."""

import hashlib
import hmac
import ipaddress
import json
import logging
import re
import time
import traceback
from datetime import UTC, datetime
from http import HTTPMethod

from fastapi import Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from redraft.settings import Settings
from redraft.web.problems import problem

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; "  # an <img> cannot send the token, so attachments are fetched
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NEEDS_NO_TOKEN = re.compile(r"/|/healthz|/static/.*")  # none of them holds any data
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.]+))(?::\d{1,5})?")
_FIX = "Set REDRAFT_API_TOKEN to serve others."

log = logging.getLogger("redraft.web")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        token = settings.api_token
        self._digest = _digest(token.get_secret_value().encode()) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, fault = time.monotonic(), 0, None

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = _lacks_token(scope, self._digest) if self._digest else _is_foreign(scope)
        try:
            await (refusal or self._app)(scope, receive, answer)
        except ClientDisconnect:
            return None
        except Exception as error:  # which the server would log with its message
            fault = error
            if not status:
                detail = "Redraft failed unexpectedly. The server's log says where."
                await problem(500, detail)(scope, receive, answer)
        if fault or status >= 400 or scope["method"] in ("POST", "DELETE"):
            _note(scope, status, time.monotonic() - started, fault)
        return None


def _note(scope: Scope, status: int, seconds: float, fault: Exception | None) -> None:
    """With no path, query, header, body or exception's message: each may quote a user."""
    line = {
        "at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "level": "error" if fault else "info",
        "action": "request_error" if fault else "request",
        "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else "other",
        "route": getattr(scope.get("route"), "path", None),
        "status": status,
        "seconds": round(seconds, 3),
    }
    if fault:
        frames = traceback.extract_tb(fault.__traceback__)
        line["exception"] = type(fault).__name__
        line["frames"] = [f"{each.filename}:{each.lineno} {each.name}" for each in frames]
    log.log(logging.ERROR if fault else logging.INFO, json.dumps(line))


def _lacks_token(scope: Scope, digest: bytes) -> Response | None:
    if _NEEDS_NO_TOKEN.fullmatch(scope["path"].removeprefix(scope.get("root_path", ""))):
        return None
    scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return problem(401, "Send the token as a header: Authorization: Bearer TOKEN.")
    if not hmac.compare_digest(_digest(given.encode("latin-1").strip()), digest):
        return problem(401, "The token is wrong. Send the value of REDRAFT_API_TOKEN.")
    return None


def _is_foreign(scope: Scope) -> Response | None:
    """Loopback alone is no defence: any site can aim a visitor's browser, or its DNS, at it."""
    headers = Headers(scope=scope)
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    named = _HOST.fullmatch(host)
    if not named or not is_loopback(named[1] or named[2]):
        return problem(403, f"Host is {host[:100]!r}; with no token it must be loopback. {_FIX}")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return problem(403, f"Origin is {origin[:100]!r}; with no token it must be ours. {_FIX}")
    peer = (scope.get("client") or [""])[0]
    if re.search(r"[.:]", peer) and not is_loopback(peer):  # create_app, bound more widely
        return problem(403, f"With no token, only this machine is served. {_FIX}")
    return None


def _digest(token: bytes) -> bytes:
    """Comparing digests hides the token's length too."""
    return hashlib.sha256(token).digest()
