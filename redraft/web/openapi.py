"""How routes are declared, and what FastAPI does not see of them: the bodies."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from pydantic import BaseModel, BeforeValidator
from pydantic.json_schema import models_json_schema

from redraft.client.aio import awaited
from redraft.client.options import LONGEST_PAGE
from redraft.schemas.checks import BUILT_IN_CHECKS
from redraft.schemas.request import BatchRequest, Reply, Request, Resumption, TableRequest
from redraft.schemas.result import Event, Status
from redraft.web.problems import refusals

_REF = "#/components/schemas/{model}"
_EXAMPLES = {
    "Request": {"task": "Announce our new kettle", "recipe": "tweet"},
    "Reply": {"wait_id": "5f2b0c9a7d31e846", "action": "approve", "by": "editor"},
    "BatchRequest": {"recipe": "tweet", "rows": [{"task": "Announce our new kettle"}]},
    "Resumption": {"retry_failed": True, "max_cost_usd": 5},
    "TableRequest": {"table": {"name": "tasks.csv", "data": "dGFzawpPdXIga2V0dGxlCg=="}},
}

Cursor = Annotated[str | None, Query(description="The `cursor` that the page before gave.")]
Limit = Annotated[int, Query(ge=1, le=LONGEST_PAGE, description="The most entries on a page.")]
StatusFilter = Annotated[Status | None, BeforeValidator(lambda value: value or None)]
_QUERY = {"cursor": Cursor, "limit": Limit, "status": StatusFilter, "by": str}


def forward(route: Callable[..., object], to: object, method: Callable[..., Any]) -> None:
    """Answer by a method of the dependency `to`. Its parameters and docstring are the route's."""

    async def endpoint(self: object, **query: object) -> Any:
        return await awaited(method)(self, **query)

    signature, types = inspect.signature(method), {**_QUERY, "self": to}
    parameters = [
        each.replace(annotation=types.get(name, each.annotation))
        for name, each in signature.parameters.items()
    ]
    endpoint.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    endpoint.__doc__ = method.__doc__
    route(endpoint)


def starts(model: type[BaseModel]) -> dict[str, Any]:
    """The options of a route that answers with `submitted`."""
    again = {"model": model, "description": "A repeat, which finds it and pays for nothing twice."}
    return {
        "status_code": 202,
        "response_model": model,
        "response_description": "It was created. This is how it stands so far.",
        "responses": {200: again, **refusals(402, 409, 413)},
    }


def submitted(body: BaseModel, created: bool, location: str) -> Response:
    status, headers = 202 if created else 200, {"Location": location}
    return Response(body.model_dump_json(), status, headers, "application/json")


def gives(description: str, *media_types: str) -> dict[str, Any]:
    """The options of a route whose answer is not JSON."""
    answer = {"description": description, "content": {each: {} for each in media_types}}
    return {"response_class": Response, "responses": {200: answer}}


def takes(model: str, required: bool = True) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    content = {"schema": {"$ref": _REF.format(model=model)}, "example": _EXAMPLES[model]}
    return {"requestBody": {"required": required, "content": {"application/json": content}}}


def document(app: FastAPI, needs_token: bool) -> dict[str, Any]:
    made = FastAPI.openapi(app)
    bodies = (Request, Reply, BatchRequest, TableRequest, Resumption)
    _, added = models_json_schema(
        [*((body, "validation") for body in bodies), (Event, "serialization")], ref_template=_REF
    )
    schemas = made["components"]["schemas"] | added["$defs"]
    _state_rules(schemas)
    token = {"type": "http", "scheme": "bearer", "description": "The operator's or a team's."}
    made["components"] = {"schemas": schemas, "securitySchemes": {"token": token}}
    made["security"] = [{"token": []}] if needs_token else []
    return made


def _state_rules(schemas: dict[str, Any]) -> None:
    """The rules that validators hold, which a generated schema leaves out."""
    for name, schema in schemas.items():
        if name.endswith("Check"):
            schema["required"] = list(dict.fromkeys(["type", *schema.get("required", [])]))
    schemas["CustomCheck"]["properties"]["type"]["not"] = {"enum": list(BUILT_IN_CHECKS)}
    request, reply = schemas["Request"], schemas["Reply"]
    request["description"] = "Needs a `task` that is not blank, `inputs` or `attachments`."
    request["properties"]["draft"]["anyOf"][0] = {"type": "string", "pattern": r"\S"}
    reply["description"] = "`revise` and `answer` need `text`; to `approve` it is an edit."
    schemas["LengthCheck"]["description"] = "Needs `min`, `max` or both."
