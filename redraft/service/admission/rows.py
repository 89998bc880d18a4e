"""From a batch's row to what its run is made of."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from pydantic import JsonValue

from redraft.errors import InvalidRequest
from redraft.files.recipes import parse_check
from redraft.schemas.attachments import Attachment
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import BatchRequest
from redraft.service.admission import permitted
from redraft.service.admission.attachments import by_row
from redraft.service.admission.resolving import Resolved, resolve
from redraft.template import as_text


class RowPlan(NamedTuple):
    resolved: Resolved
    task: str | None
    inputs: dict[str, JsonValue]
    draft: str | None
    files: Sequence[Attachment]


class RowPlans:
    """Raises InvalidRequest if the batch's own options are not allowed."""

    def __init__(self, request: BatchRequest, catalog: Catalog) -> None:
        self._request, self._catalog = request, catalog
        self.resolved = resolve(request, catalog)
        if request.max_cost_usd:
            permitted.check_priced(self.resolved.recipe, catalog)
        if request.batch_webhook_url is not None:
            permitted.check_webhook(request.batch_webhook_url, catalog.webhook_hosts)
        self.files_of = by_row(request.attachments, request.attach_column)
        self._with_checks = lru_cache(1_024)(self._resolve_with)

    def of(self, row: dict[str, JsonValue]) -> RowPlan:
        request, inputs = self._request, dict(row)
        draft = as_text(inputs.pop(request.draft_column, None)) if request.draft_column else None
        checks = as_text(inputs.pop(request.checks_column, None)) if request.checks_column else ""
        resolved = self._with_checks(checks) if checks.strip() not in ("", "[]") else self.resolved
        task = as_text(inputs.pop("task", None)) or None
        return RowPlan(resolved, task, inputs, draft, self.files_of(row))

    def validate(self, row: dict[str, JsonValue]) -> None:
        if not any(as_text(value).strip() for value in row.values()):
            raise InvalidRequest("every value is empty; give it a task or inputs, or remove it.")
        plan = self.of(row)
        if plan.draft is not None and not plan.draft.strip():
            raise InvalidRequest(
                f"the draft, {self._request.draft_column!r}, is empty; fill it in."
            )
        plan.resolved.check_inputs(plan.task, plan.inputs, plan.files, plan.draft)

    def _resolve_with(self, cell: str) -> Resolved:
        checks = parse_check(cell, self._request.checks_column or "")
        changes = {
            "checks": [*self._request.checks, *checks],
            "attachments": [],
        }  # already admitted
        resolved = resolve(self._request.model_copy(update=changes), self._catalog)
        return replace(resolved, version=self.resolved.version)  # they are the row's own values
