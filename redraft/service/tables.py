"""Checking or starting a batch from an uploaded table, as `redraft batch` does from a file."""

from pathlib import Path

from pydantic import ValidationError

from redraft.errors import InvalidRequest, InvalidRow, explain
from redraft.schemas.batch import TableReport
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import BatchRequest, TableRequest
from redraft.service import batches
from redraft.service.admission.parsing import as_given, check_size, parse
from redraft.service.admission.resolving import chosen_recipe, resolve
from redraft.service.batch_identity import identify
from redraft.service.batch_rows import Reading, read_rows, sheet_of
from redraft.store import Store


def submit_table(store: Store, body: object, catalog: Catalog) -> TableReport:
    asked = parse_table(body)
    options = {n: v for n, v in as_given(asked).items() if n in BatchRequest.model_fields}
    recipe = chosen_recipe(asked, catalog)
    recipe = recipe.model_copy(update={"checks": [*recipe.checks, *asked.checks]})
    reading = Reading(
        asked.encoding, asked.draft_column, asked.checks_column, asked.skip_incomplete
    )
    notices: list[str] = []
    rows = read_rows(Path(asked.table.name), reading, recipe, notices.append, asked.table.data)
    to_run = [rows.inputs[index] for index in rows.to_run]
    if not to_run:
        raise InvalidRequest(f"Every row of {asked.table.name} lacks a value; fill some in.")
    without_rows = parse(BatchRequest, {**options, "rows": [{}]})
    batch_id = asked.batch_id or identify(to_run, recipe, without_rows, None)
    created = False
    try:
        request = batches.parse_batch({**options, "rows": to_run, "batch_id": batch_id})
        if asked.check_only:
            batches.validated(request, catalog)
        else:
            sheet = sheet_of(rows, reading, resolve(request, catalog).recipe, {})
            _, created = batches.submit_batch(store, request, catalog, sheet)
    except InvalidRow as error:
        raise rows.refusal(error) from None
    return TableReport(
        batch_id=batch_id,
        created=created,
        columns=rows.table.columns,
        rows=len(to_run),
        skipped=len(rows.inputs) - len(to_run),
        notices=notices,
    )


def parse_table(body: object) -> TableRequest:
    """The limit of 1 MB holds for all but the file."""
    if isinstance(body, dict):
        check_size({**body, "table": None}, "request")
    try:
        return TableRequest.model_validate(body)
    except ValidationError as error:
        raise InvalidRequest(explain(error)) from None
