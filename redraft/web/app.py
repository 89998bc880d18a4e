"""Putting the application together, and serving it until it is told to stop."""

import asyncio
import logging
import mimetypes
import socket
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FrameType
from typing import cast
from urllib.parse import parse_qsl

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from redraft.client import AsyncClient
from redraft.errors import SettingsError, Unavailable
from redraft.settings import Settings, is_loopback
from redraft.web import batches, fleet, guard, openapi, problems, runs

_PAGE = Path(__file__).with_name("static")

GRACE_SECONDS = 8
"""For requests under way at SIGTERM. Under the 10 s that Docker allows by default."""
REDIS_THREADS = 16
KEEP_ALIVE_SECONDS = 75  # above the usual proxies' 60, so that they close first


def _is_search(scope: Scope) -> bool:
    names = (name for name, _ in parse_qsl(scope.get("query_string", b"").decode("latin-1")))
    return any(name == "q" or name.startswith("metadata") for name in names)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    state = app.state
    state.stopping = asyncio.Event()
    state.client = state.client or await asyncio.to_thread(AsyncClient, settings=state.settings)
    async with state.client:
        yield
    state.client = None


def create_app(settings: Settings) -> FastAPI:
    """The ASGI application, for a server of your own. Its lifespan opens and closes its client."""
    if settings.teams and not settings.api_token:
        raise SettingsError(
            "There are teams, but REDRAFT_API_TOKEN is not set, so a request with no token would "
            "see them all. Set one (openssl rand -hex 32)."
        )

    app = FastAPI(
        title="Redraft",
        version=version("redraft"),
        description="Turns a request into reviewed LLM text.",
        lifespan=_lifespan,
        dependencies=[Depends(guard.admit)],
        # FastAPI's two documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Its logs would hold exceptions' messages, and a search's span the user's words.
        telemetry={"logs": False, "exclude": _is_search},
    )
    app.state.settings, app.state.client = settings, None
    for module in (runs, batches, fleet):
        app.include_router(module.router)
    # Some systems' own tables give .js a type that browsers refuse for modules.
    mimetypes.add_type("text/javascript", ".js")
    app.add_route("/", lambda _: FileResponse(_PAGE / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_PAGE))
    problems.add_handlers(app)
    app.add_middleware(guard.Guard, settings=settings)
    app.openapi = cache(lambda: openapi.document(app, bool(settings.api_token)))  # type: ignore[method-assign]
    return app


def serve(settings: Settings, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve until SIGTERM or Ctrl-C. Port 0 takes a free one; the address is printed on stderr."""
    if not settings.api_token and not is_loopback(host):
        raise SettingsError(
            f"The host is {host!r}, but REDRAFT_API_TOKEN is not set, so anyone who can reach it "
            "could read runs and spend money. Set a token (openssl rand -hex 32), or use 127.0.0.1."
        )
    guard.log.handlers, guard.log.propagate = [logging.StreamHandler()], False
    guard.log.setLevel(logging.INFO)
    app = create_app(settings)
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,  # it prints paths and queries
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    with _listen(host, port) as listener:
        # Opened before the server starts, so that bad settings are one message, not a traceback.
        app.state.client = AsyncClient(settings=settings)
        with app.state.client._blocking as client:
            with suppress(Unavailable):
                client.catalog()
            _Server(config).run([listener])


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(REDIS_THREADS))
        await super().startup(sockets)
        for listener in sockets or []:
            host, port = listener.getsockname()[:2]
            shown = f"[{host}]" if ":" in host else host
            print(f"Redraft is at http://{shown}:{port}", file=sys.stderr, flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        cast(FastAPI, self.config.app).state.stopping.set()  # long polls answer
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """As uvicorn's, but the signal is not raised again: the embedded stack has yet to stop."""
        self.force_exit, self.should_exit = self.should_exit, True


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).split(" (while")[0].rstrip(".")
        raise SettingsError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another with --host or --port."
        ) from None
    # Connections inherit it. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
