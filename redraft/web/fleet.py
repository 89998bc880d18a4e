"""The routes about the service as a whole."""

from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from redraft.errors import Unavailable
from redraft.schemas.base import Made
from redraft.schemas.fleet import FleetStatus
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import ENDINGS, Reason, Status
from redraft.schemas.teams import Token
from redraft.schemas.trust import Trust
from redraft.schemas.usage import UsageReport
from redraft.service.admission.resolving import inputs_of
from redraft.web.metrics import Reading
from redraft.web.openapi import gives
from redraft.web.problems import refusals
from redraft.web.serving import Shared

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
async def list_recipes(serving: Shared) -> dict[Literal["recipes"], list[RecipeView]]:
    """The recipes that a request may name, each with the inputs that it takes."""
    views = [
        RecipeView(name=name, description=each.description, inputs=inputs_of(each), recipe=each)
        for name, each in (await serving.client.catalog()).recipes.items()
    ]
    return {"recipes": views}


@router.get("/v1/endings")
async def list_endings() -> dict[Literal["endings"], dict[Reason, Ending]]:
    """Each `reason`, with its status and its meaning in plain words."""
    return {"endings": {why: Ending(status=s, meaning=m) for why, (s, m) in ENDINGS.items()}}


@router.get("/v1/status")
async def get_status(serving: Shared) -> FleetStatus:
    """Workers, queues, runs by status, dead letters, and warnings about Redis."""
    return await serving.client.status()


@router.get("/v1/trust")
async def get_trust(serving: Shared, recipe: str | None = None) -> Trust:
    """What people's verdicts show about each version of a recipe, with any texts to recall."""
    return await serving.client.trust(recipe)


@router.get("/v1/usage", responses=refusals(422))
async def get_usage(
    serving: Shared, month: str | None = None, by: str = "team,recipe,model"
) -> UsageReport:
    """Runs, calls, tokens and cost in a month (YYYY-MM), by any of team, recipe, model and day."""
    return await serving.client.usage(month, by)


@router.get("/v1/token")
async def get_token(serving: Shared) -> Token | None:
    """The name, team and role of the request's token. Null for the operator."""
    return serving.token


@router.get("/healthz", openapi_extra={"security": []})
async def get_health(serving: Shared) -> dict[str, str]:
    """200 while Redis answers. Needs no token."""
    try:
        await serving.client.workers()
    except Unavailable:  # its message names the address, and anyone may ask here
        raise Unavailable("Redis cannot be reached. /v1/status says why.") from None
    return {"status": "ok"}


@router.get("/metrics", **gives("In Prometheus's text format.", "text/plain"))
async def get_metrics(serving: Shared) -> Response:
    """For Prometheus. The figures are the whole fleet's, so scrape one server."""
    client = serving.client
    # Only the teams that are configured, which bounds the label's values.
    teams = {name: await client.totals(name) for name in (await client.catalog()).teams}
    budgets = (await client.usage(by="")).budgets if teams else []
    reading = Reading(
        await client.totals(), await client.status(), await client.trust(), teams, budgets
    )
    return Response(generate_latest(reading), media_type=CONTENT_TYPE_PLAIN_0_0_4)
