"""From a table's file to its batch. Nothing is stored or spent until it is started."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from redraft.errors import InvalidRequest, InvalidRow
from redraft.files.tables import Sheet
from redraft.schemas.batch import TableReport
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import BatchRequest, TableRequest
from redraft.service.admission.parsing import as_given, check_size, each_row, parse
from redraft.service.admission.resolving import chosen_recipe
from redraft.service.admission.rows import RowPlans
from redraft.service.tables import batches
from redraft.service.tables.files import fingerprints, read_files
from redraft.service.tables.identity import identify
from redraft.service.tables.previous import Reuse, reuse
from redraft.service.tables.rows import Rows, read_rows, sheet_of
from redraft.store import Store


@dataclass
class Prepared:
    batch_id: str
    request: BatchRequest
    plans: RowPlans
    rows: Rows
    sheet: Sheet
    reuse: Counter[str]

    def start(self, store: Store) -> bool:
        """Whether the batch is new."""
        return batches.start(store, self.batch_id, self.request, self.plans, self.sheet)


def prepare(
    asked: TableRequest,
    catalog: Catalog,
    *,
    folder: Path | None = None,
    previous: Path | None = None,
    source: Path | None = None,
) -> Prepared:
    """Files that cells name are read from `folder`. `source` is the folder that the rows search."""
    recipe = chosen_recipe(asked, catalog)
    recipe = recipe.model_copy(update={"checks": [*recipe.checks, *asked.checks]})
    rows = read_rows(asked, recipe)
    options = {n: v for n, v in as_given(asked).items() if n in BatchRequest.model_fields}
    try:
        if folder and asked.attach_column:
            options["attachments"] = read_files(rows, asked.attach_column, folder)
        request = BatchRequest(**options, rows=[{}])
        plans = RowPlans(request, catalog)
        each_row(rows.to_run, lambda index: check_size(rows.inputs[index], "row"))
        each_row(rows.to_run, lambda index: plans.validate(rows.inputs[index]))
    except InvalidRow as error:
        raise rows.refusal(error) from None
    rows.fingerprints = fingerprints(rows, plans)
    kept = reuse(previous, rows, plans, asked.raw_cells) if previous else Reuse()
    rows.to_run = [index for index in rows.to_run if index not in kept.results]
    to_run = [rows.inputs[index] for index in rows.to_run]
    batch_id = asked.batch_id or identify(to_run, recipe, request, source, kept.redone_runs)
    sheet = sheet_of(rows, asked, plans.resolved.recipe, kept.results)
    request = request.model_copy(update={"rows": to_run})
    return Prepared(batch_id, request, plans, rows, sheet, kept.counts)


def submit_table(store: Store, body: object, catalog: Catalog) -> TableReport:
    asked = parse(TableRequest, body)
    prepared = prepare(asked, catalog)
    rows = prepared.rows
    if not rows.to_run:
        raise InvalidRequest(f"Every row of {asked.table.name} lacks a value; fill some in.")
    return TableReport(
        batch_id=prepared.batch_id,
        created=not asked.check_only and prepared.start(store),
        columns=rows.table.columns,
        rows=len(rows.to_run),
        skipped=len(rows.inputs) - len(rows.to_run),
        notices=rows.table.notices,
    )
