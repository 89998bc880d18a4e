"""Listening, and stopping promptly."""

import asyncio
import logging
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import FrameType
from typing import cast

import uvicorn
from fastapi import FastAPI

from redraft.client import AsyncClient
from redraft.errors import SettingsError, Unavailable
from redraft.settings import Settings, is_loopback
from redraft.web.app import create_app
from redraft.web.guard import log

GRACE_SECONDS = 8
"""For requests under way at SIGTERM. Under the 10 s that Docker allows by default."""
REDIS_THREADS = 16
KEEP_ALIVE_SECONDS = 75  # above the usual proxies' 60, so that they close first


def serve(settings: Settings, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve until SIGTERM or Ctrl-C. Port 0 takes a free one; the address is printed on stderr."""
    if not settings.api_token and not is_loopback(host):
        raise SettingsError(
            f"The host is {host!r}, but REDRAFT_API_TOKEN is not set, so anyone who can reach it "
            "could read runs and spend money. Set a token (openssl rand -hex 32), or use 127.0.0.1."
        )
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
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
