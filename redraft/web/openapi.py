"""Completing the OpenAPI document. Routes read their own bodies, so FastAPI cannot see them."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from redraft.schemas.checks import BUILT_IN_CHECKS
from redraft.schemas.events import Event
from redraft.schemas.request import BatchRequest, Reply, Request, TableRequest

_REF = "#/components/schemas/{model}"
_NOT_BLANK = {"type": "string", "pattern": r"\S"}
_EXAMPLES = {
    "Request": {"task": "Announce our new kettle", "recipe": "tweet"},
    "Reply": {"wait_id": "5f2b0c9a7d31e846", "action": "approve", "by": "editor"},
    "BatchRequest": {"recipe": "tweet", "rows": [{"task": "Announce our new kettle"}]},
    "TableRequest": {"table": {"name": "tasks.csv", "data": "dGFzawpPdXIga2V0dGxlCg=="}},
}

EVENT_STREAM = {
    "description": "Each message has an event's `id`, its type as `event`, and an Event as `data`.",
    "content": {"text/event-stream": {}},
}


def takes(model: str) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    content = {"schema": {"$ref": _REF.format(model=model)}, "example": _EXAMPLES[model]}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def document(app: FastAPI, needs_token: bool) -> dict[str, Any]:
    made = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    _, added = models_json_schema(
        [
            (Request, "validation"),
            (Reply, "validation"),
            (BatchRequest, "validation"),
            (TableRequest, "validation"),
            (Event, "serialization"),
        ],
        ref_template=_REF,
    )
    schemas = made["components"]["schemas"] | added["$defs"]
    _state_rules(schemas)
    made["components"] = {
        "schemas": dict(sorted(schemas.items())),
        "securitySchemes": {
            "token": {"type": "http", "scheme": "bearer", "description": "REDRAFT_API_TOKEN"}
        },
    }
    made["security"] = [{"token": []}] if needs_token else []
    return made


def _state_rules(schemas: dict[str, Any]) -> None:
    """The rules that validators hold, which a generated schema leaves out."""
    for name, schema in schemas.items():
        if name.endswith("Check"):
            schema["required"] = list(dict.fromkeys(["type", *schema.get("required", [])]))
    schemas["CustomCheck"]["properties"]["type"]["not"] = {"enum": list(BUILT_IN_CHECKS)}
    schemas["Request"]["description"] = (
        "Needs a `task` that is not blank, `inputs` or `attachments`."
    )
    schemas["Request"]["properties"]["draft"]["anyOf"][0] = _NOT_BLANK
    schemas["Reply"]["description"] = (
        "`revise` and `answer` need `text`; to `approve` it is an edit."
    )
    schemas["LengthCheck"]["description"] = "Needs `min`, `max` or both."
