"""The parameters and answers that only HTTP has."""

from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import BaseModel, BeforeValidator

from redraft.client.core import LONGEST_PAGE
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Reason, Status

Cursor = Annotated[str | None, Query(description="The `cursor` that the page before gave.")]
Limit = Annotated[int, Query(ge=1, le=LONGEST_PAGE, description="The most entries on a page.")]
StatusFilter = Annotated[Status | None, BeforeValidator(lambda value: value or None)]


class RecipeView(Made):
    name: str
    description: str
    inputs: dict[str, bool]
    """Each placeholder that a request fills, with whether it is required."""
    recipe: Recipe


class Recipes(Made):
    recipes: list[RecipeView]


class Ending(Made):
    status: Status
    meaning: str


class Endings(Made):
    endings: dict[Reason, Ending]


class Health(Made):
    status: Literal["ok"] = "ok"


def submitted(body: BaseModel, created: bool, location: str) -> Response:
    status, headers = 202 if created else 200, {"Location": location}
    return Response(body.model_dump_json(), status, headers, "application/json")
