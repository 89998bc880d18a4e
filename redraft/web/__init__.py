"""The HTTP API and the page. The web framework is imported on first use."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from redraft.errors import missing_extra
from redraft.settings import Settings

if TYPE_CHECKING:
    from fastapi import FastAPI


def serve(settings: Settings, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve until SIGTERM or Ctrl-C. Port 0 takes a free one; the address is printed on stderr."""
    _need_extra()
    from redraft.web.server import run

    run(settings, host, port)


def create_app(settings: Settings) -> "FastAPI":
    """The ASGI application, for a server of your own. Its lifespan opens and closes its client."""
    _need_extra()
    from redraft.web.app import build

    return build(settings)


def _need_extra() -> None:
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client", "sse_starlette"))):
        raise missing_extra("server", "The HTTP server")
