"""The routes about the service as a whole."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from redraft.errors import Unavailable
from redraft.schemas.fleet import FleetStatus
from redraft.schemas.result import ENDINGS
from redraft.service.admission.resolving import inputs_of
from redraft.web.api_types import Ending, Endings, Health, Recipes, RecipeView
from redraft.web.metrics import exposition
from redraft.web.problems import refusals
from redraft.web.serving import Shared

router = APIRouter(tags=["service"], responses=refusals(403))


@router.get("/v1/recipes", responses=refusals(401, 503))
async def list_recipes(serving: Shared) -> Recipes:
    """The recipes that a request may name, each with the inputs that it takes."""
    recipes = (await serving.client.catalog()).recipes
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
async def get_status(serving: Shared) -> FleetStatus:
    """Workers, queues, runs by status, dead letters, and warnings about Redis."""
    return await serving.client.status()


@router.get("/healthz", responses=refusals(503), openapi_extra={"security": []})
async def get_health(serving: Shared) -> Health:
    """200 while Redis answers. Needs no token."""
    try:
        await serving.client.workers()
    except Unavailable:  # its message names the address, and anyone may ask here
        raise Unavailable("Redis cannot be reached. /v1/status says why.") from None
    return Health()


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **refusals(401, 503)},
)
async def get_metrics(serving: Shared) -> Response:
    """For Prometheus. The figures are the whole fleet's, so scrape one server."""
    text = exposition(await serving.client.totals(), await serving.client.status())
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
