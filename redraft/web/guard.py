"""Who may come in, and what their token may do. Every request passes through `Guard` and `admit`.

A route that is not named here is the operator's alone, so a new one starts out closed.
"""

import asyncio
import hashlib
import hmac
import json
import logging
import re
import time
import traceback
from collections.abc import Awaitable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPMethod
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from redraft import trace_context
from redraft.client import AsyncClient
from redraft.errors import RedraftError, Unavailable
from redraft.schemas.teams import Token
from redraft.settings import Settings, is_loopback
from redraft.store import Store, tokens
from redraft.web.problems import Forbidden, problem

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
RECHECK_SECONDS = 2.0
"""How soon a stream or a long poll finds that its token was revoked."""
_WRONG = "The token is wrong or revoked, or its team is gone. Send REDRAFT_API_TOKEN or a team's."
_FIX = "Set REDRAFT_API_TOKEN to serve others."

log = logging.getLogger("redraft.web")

_READS = {
    "get_run", "get_attachment", "stream_events", "list_calls",
    "get_batch", "list_batch_results", "project_batch", "download_batch",
    "summarise_batch", "get_batch_options",
    "list_runs", "list_waiting", "list_batches", "get_status", "get_trust", "get_usage",
    "list_recipes", "list_endings", "get_token",
}  # fmt: skip
_WORK = {
    "submit_run", "rerun", "cancel_run", "delete_run",
    "submit_batch", "submit_table", "pause_batch", "resume_batch", "cancel_batch", "delete_batch",
}  # fmt: skip
_MAY = {"service": {*_READS, *_WORK, "reply_to_run"}, "editor": {*_READS, "reply_to_run"}}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, token = app, settings.api_token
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

        try:
            if refusal := await self._refusal(scope):
                await refusal(scope, receive, answer)
            elif not scope.get("auth"):
                await self._app(scope, receive, answer)
            elif not await _while_valid(self._app(scope, receive, answer), scope):
                end = {"type": "http.response.body"}
                await (send(end) if status else problem(401, _WRONG)(scope, receive, answer))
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

    async def _refusal(self, scope: Scope) -> Response | None:
        """If there is none, the scope's `auth` is the team's Token, or None for the operator."""
        scope["auth"], given = None, _bearer(scope)
        if self._digest is None:
            if given.startswith(tokens.PREFIX):  # or it would pass for the operator's
                return problem(401, "Teams' tokens work only once REDRAFT_API_TOKEN is set.")
            return _is_foreign(scope)
        if _NEEDS_NO_TOKEN.fullmatch(scope["path"].removeprefix(scope.get("root_path", ""))):
            return None
        if not given:
            return problem(401, "Send the token as a header: Authorization: Bearer TOKEN.")
        if hmac.compare_digest(_digest(given.encode("latin-1")), self._digest):
            return None
        try:
            scope["auth"] = await asyncio.to_thread(_token, scope)
        except RedraftError:  # its message names the address, and anyone may ask here
            return problem(503, "Redis cannot be reached, so the token cannot be checked.")
        return None if scope["auth"] else problem(401, _WRONG)


def _token(scope: Scope) -> Token | None:
    """A team's, for as long as that team is in the workers' settings."""
    state, given = scope["app"].state, _bearer(scope)
    store: Store = state.client._blocking._store
    token = store.tokens.find(given) if given.startswith(tokens.PREFIX) else None
    known = token and token.team in (store.fleet.catalog() or state.settings).teams
    return token if known else None


async def _while_valid(answering: Awaitable[None], scope: Scope) -> bool:
    """False if the token was revoked before the answer was finished."""
    task = asyncio.ensure_future(answering)
    try:
        while (await asyncio.wait([task], timeout=RECHECK_SECONDS))[1]:
            with suppress(Unavailable):
                if not await asyncio.to_thread(_token, scope) and not task.done():
                    return False
        task.result()
        return True
    finally:
        task.cancel()


def _note(scope: Scope, status: int, seconds: float, fault: Exception | None) -> None:
    """With no path, query, header, body or exception's message: each may quote a user."""
    line = {
        "at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "level": "error" if fault else "info",
        "action": "request_error" if fault else "request",
        "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else "other",
        "route": getattr(scope.get("route"), "path", None),
        "status": status,
        **({"token": scope["auth"].name} if scope.get("auth") else {}),
        "seconds": round(seconds, 3),
    }
    if fault:
        frames = traceback.extract_tb(fault.__traceback__)
        line["exception"] = type(fault).__name__
        line["frames"] = [f"{each.filename}:{each.lineno} {each.name}" for each in frames]
    log.log(logging.ERROR if fault else logging.INFO, json.dumps(line))


def _bearer(scope: Scope) -> str:
    scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
    return given.strip(" \t") if scheme.lower() == "bearer" else ""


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


async def admit(request: Request) -> AsyncClient:
    """With a team's token, the client sees that team alone."""
    trace_context.join(request.headers.get("traceparent"))
    client: AsyncClient = request.app.state.client
    if (token := request.auth) is None:
        return client
    client, ids = client._for_team(token.team), request.path_params
    may = request.scope["route"].name in _MAY[token.role]
    if request.method == "POST" or not may:  # what it cannot see is not found, whatever it asks
        if "run_id" in ids:
            await client.run(ids["run_id"]).wait(0)
        if "batch_id" in ids:
            await client.batch(ids["batch_id"]).status()
    if not may:
        raise Forbidden(f"A token with the role {token.role} may not use this route.")
    return client


Caller = Annotated[AsyncClient, Depends(admit)]


def signed(token: Token | None, reply: Any) -> Any:
    """A team's reply is made in its token's name, and only an editor's decides anything."""
    if token is None or not isinstance(reply, dict):
        return reply
    if token.role != "editor" and reply.get("action") != "answer":
        raise Forbidden(
            f"A token with the role {token.role} may only answer a question. To approve, send "
            "back or reject, use an editor's."
        )
    return reply | {"by": token.name}
