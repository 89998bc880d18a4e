"""The routes about the service as a whole."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from redraft.errors import Unavailable
from redraft.schemas.fleet import FleetStatus
from redraft.schemas.result import ENDINGS
from redraft.service.admission.resolving import inputs_of
from redraft.web.api_types import Ending, Endings, Health, Recipes, RecipeView
from redraft.web.context import Shared
from redraft.web.metrics import exposition
from redraft.web.problems import refusals

router = APIRouter(tags=["service"], responses=refusals(403))


@router.get("/v1/recipes", responses=refusals(401, 503))
async def list_recipes(context: Shared) -> Recipes:
    """The recipes that a request may name, each with the inputs that it takes."""
    recipes = (await context.client.catalog()).recipes
    return Recipes(
        recipes=[
            RecipeView(name=name, description=each.description, inputs=inputs_of(each), recipe=each)
            for name, each in recipes.items()
        ]
    )


@router.get("/v1/endings", responses=refusals(401))
async def list_endings() -> Endings:
    """Each `reason`, with its status and its meaning in plain words."""
    return Endings(
        endings={
            reason: Ending(status=status, meaning=meaning)
            for reason, (status, meaning) in ENDINGS.items()
        }
    )


@router.get("/v1/status", responses=refusals(401, 503))
async def get_status(context: Shared) -> FleetStatus:
    """Workers, queues, runs by status, dead letters, and warnings about Redis."""
    return await context.client.status()


@router.get("/healthz", responses=refusals(503), openapi_extra={"security": []})
async def get_health(context: Shared) -> Health:
    """200 while Redis answers. Needs no token."""
    try:
        await context.client.workers()
    except Unavailable:  # its message names the address, and anyone may ask here
        raise Unavailable("Redis cannot be reached. /v1/status says why.") from None
    return Health()


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **refusals(401, 503)},
)
async def get_metrics(context: Shared) -> Response:
    """For Prometheus. The figures are the whole fleet's, so scrape one server."""
    text = exposition(await context.client.totals(), await context.client.status())
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
