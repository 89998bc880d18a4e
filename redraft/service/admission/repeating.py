"""Telling that a request or a recipe is the same as an earlier one, and making a request again."""

import json
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from redraft.errors import Conflict
from redraft.schemas import records as r
from redraft.schemas.checks import CustomCheck
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Options, Request
from redraft.service.admission.parsing import M, identity, short_hash
from redraft.store import Store
from redraft.store.runs import no_such_run

Asked = TypeVar("Asked", bound=Options)

_UNTYPED = ("clean", "from_source", "mentions", "grounded", "preserves", "language", "validator")
_KEPT = set(Options.model_fields) - set(r.Brief.model_fields) - {"attachments"}  # stored apart

_UNCOUNTED_WITHIN = {"model", "max_output_tokens"}
_UNCOUNTED = {"name", "description", "limits", "escalate"}


def options_json(options: Options, only: set[str] = _KEPT) -> str:
    """The part of a request that its run's brief lacks."""
    data = options.model_dump(mode="json", include=only)
    # A limit that was left out means something else than one given at its default.
    if options.limits and "limits" in only:
        data["limits"] = options.limits.model_dump(exclude_unset=True)
    if isinstance(options.recipe, Recipe) and "recipe" in only:
        data["recipe"]["limits"] = options.recipe.limits.model_dump(exclude_unset=True)
    return to_json(data).decode()


def hash_as_stored(
    request: Options, ignoring: set[str], stored: str, kept: bytes | None, **more: object
) -> str:
    """Its identity. That is the `stored` one if it repeats the request whose options were kept."""
    own = identity(request, ignoring, **more)
    same = kept and own != stored == identity(as_first_spelt(request, kept), ignoring, **more)
    return stored if same else own


def as_first_spelt(request: Asked, kept: bytes | None) -> Asked:
    """With its checks as Redraft 0.1 hashed them, if it was sent the same ones."""
    with suppress(ValidationError):
        now, then = Options.model_validate_json(kept or ""), as_first_read(Options, kept or "")
        if (now.recipe, now.checks) == (request.recipe, request.checks):
            return request.model_copy(update={"recipe": then.recipe, "checks": then.checks})
    return request


def as_first_read(shape: type[M], stored: str | bytes) -> M:
    """0.1 left some checks' options as written, so `0.50` was not `0.5`, and a null counted."""

    def as_written(fields: dict[str, Any]) -> object:
        return CustomCheck(**fields) if fields.get("type") in _UNTYPED else fields

    return shape.model_validate(json.loads(stored, object_hook=as_written))


def request_of(store: Store, run_id: str) -> Request:
    """The request that made this run, with no id. A batch's row becomes a run by itself."""
    run = store.runs.load(run_id).run
    records = store.runs.records(run_id, [r.BRIEF(), r.DRAFT(1)])
    brief = records.find(r.BRIEF) or no_such_run(run_id)
    fields: dict[str, Any] = {
        **brief.model_dump(include={"task", "inputs", "webhook_url", "metadata"}),
        "draft": records.find(r.DRAFT, 1) if run.rules.given_draft else brief.original,
        "priority": "interactive" if run.row else run.priority,
        "attachments": list(map(store.attachments.read, run.attachments)),
    }
    kept = store.runs.options(run)
    if not kept:
        raise Conflict(
            f"Run {run.id} was stored by a release that did not keep a request's own recipe, "
            "checks or limits, so it cannot be run again as it was. Submit the request again."
        )
    for options in kept:
        fields |= from_json(options)
    return Request.model_validate(fields)


def recipe_version(recipe: Recipe) -> str:
    """Of a recipe with its placeholders unfilled, so that all rows of a table share it.

    It must stay the same in every later release. So defaults are left out, which lets a recipe gain
    fields, and `tests/unit/test_recipe_version.py` pins some versions.
    """
    counted = {name: value for name, value in _stated(recipe).items() if name not in _UNCOUNTED}
    counted["approval"] = recipe.approval and recipe.approval.when
    counted["writer"], refiner = _stated(recipe.writer), _stated(recipe.rewriter)
    counted["refiner"] = None if refiner == counted["writer"] else refiner
    return short_hash(json.dumps(counted, sort_keys=True), size=6)


def _stated(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_stated, value))
    if not isinstance(value, BaseModel):
        return value
    stated = {
        name: _stated(getattr(value, name))
        for name, field in type(value).model_fields.items()
        if name not in _UNCOUNTED_WITHIN
        # A check's type is a default too.
        and (name == "type" or getattr(value, name) != field.get_default(call_default_factory=True))
    }
    if not stated.get("params"):
        stated.pop("params", None)
    return stated | (value.model_extra or {})
