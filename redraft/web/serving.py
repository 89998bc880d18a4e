"""What every route shares: the settings, the client, and word that the server is stopping."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Annotated

from fastapi import Depends, Request

from redraft import trace_context
from redraft.client import AsyncClient
from redraft.client.core import Core
from redraft.schemas.teams import Token
from redraft.settings import Settings


@dataclass
class Serving:
    settings: Settings
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    """Once set, long polls answer."""
    subprocess_slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    opened: AsyncClient | None = None
    token: Token | None = None
    """The request's, if it is a team's. `client` then sees that team alone."""

    @property
    def client(self) -> AsyncClient:
        assert self.opened is not None, "the server must run the application's lifespan"
        return self.opened._for_team(self.token.team) if self.token else self.opened

    @property
    def core(self) -> Core:
        """For the jobs that no client offers."""
        return self.client._core


async def _serving(request: Request) -> Serving:
    trace_context.join(request.headers.get("traceparent"))
    serving: Serving = request.app.state.serving
    return replace(serving, token=request.scope.get("auth"))


Shared = Annotated[Serving, Depends(_serving)]
