"""Keeping a request's options, so that the same request can be made again."""

from typing import Any

from pydantic_core import from_json, to_json

from redraft.errors import Conflict
from redraft.schemas import records as r
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Options, Request
from redraft.store import Store
from redraft.store.runs import no_such_run

_KEPT = set(Options.model_fields) - set(r.Brief.model_fields) - {"attachments"}  # stored apart


def options_json(options: Options, only: set[str] = _KEPT) -> str:
    """The part of a request that its run's brief lacks."""
    data = options.model_dump(mode="json", include=only)
    # A limit that was left out means something else than one given at its default.
    if options.limits and "limits" in only:
        data["limits"] = options.limits.model_dump(exclude_unset=True)
    if isinstance(options.recipe, Recipe) and "recipe" in only:
        data["recipe"]["limits"] = options.recipe.limits.model_dump(exclude_unset=True)
    return to_json(data).decode()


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
