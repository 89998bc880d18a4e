"""Putting the application together."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import parse_qsl

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from redraft.client import AsyncClient
from redraft.errors import SettingsError
from redraft.settings import Settings
from redraft.web import access, batches, fleet, openapi, problems, runs
from redraft.web.guard import Guard

_PAGE = Path(__file__).with_name("static")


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
        dependencies=[Depends(access.admit)],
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
    app.add_middleware(Guard, settings=settings)
    app.openapi = cache(lambda: openapi.document(app, bool(settings.api_token)))  # type: ignore[method-assign]
    return app
