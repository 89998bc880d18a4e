"""The routes about the service as a whole."""

from typing import Literal, cast

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from redraft.client import Client
from redraft.errors import Unavailable
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import ENDINGS, Reason, Status
from redraft.schemas.teams import Token
from redraft.service.admission.resolving import inputs_of
from redraft.web.access import Caller
from redraft.web.metrics import Collector
from redraft.web.openapi import forward, gives
from redraft.web.problems import refusals

router = APIRouter(tags=["service"], responses=refusals(401, 403, 503))


class RecipeView(Made):
    name: str
    description: str
    inputs: dict[str, bool]
    """Each placeholder that a request fills, with whether it is required."""
    recipe: Recipe


class Ending(Made):
    status: Status
    meaning: str


@router.get("/v1/recipes")
async def list_recipes(client: Caller) -> dict[Literal["recipes"], list[RecipeView]]:
    """The recipes that a request may name, each with the inputs that it takes."""
    views = [
        RecipeView(name=name, description=each.description, inputs=inputs_of(each), recipe=each)
        for name, each in (await client.catalog()).recipes.items()
    ]
    return {"recipes": views}


@router.get("/v1/endings")
async def list_endings() -> dict[Literal["endings"], dict[Reason, Ending]]:
    """Each `reason`, with its status and its meaning in plain words."""
    return {"endings": {why: Ending(status=s, meaning=m) for why, (s, m) in ENDINGS.items()}}


forward(router.get("/v1/status", name="get_status"), Caller, Client.status)
forward(router.get("/v1/trust", name="get_trust"), Caller, Client.trust)
forward(router.get("/v1/usage", name="get_usage", responses=refusals(422)), Caller, Client.usage)


@router.get("/v1/token")
async def get_token(request: Request) -> Token | None:
    """The name, team and role of the request's token. Null for the operator."""
    return cast(Token | None, request.auth)


@router.get("/healthz", openapi_extra={"security": []})
async def get_health(client: Caller) -> dict[str, str]:
    """200 while Redis answers. Needs no token."""
    try:
        await client.workers()
    except Unavailable:  # its message names the address, and anyone may ask here
        raise Unavailable("Redis cannot be reached. /v1/status says why.") from None
    return {"status": "ok"}


@router.get("/metrics", **gives("In Prometheus's text format.", "text/plain"))
def get_metrics(client: Caller) -> Response:
    """For Prometheus. The figures are the whole fleet's, so scrape one server."""
    text = generate_latest(Collector(client._blocking))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
