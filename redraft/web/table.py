"""A batch as a table: each row's inputs, then its result."""

from pathlib import Path
from typing import Any

from redraft.files.tables import properties_of, result_cells, result_columns, write_table
from redraft.schemas.result import Result, RunSummary
from redraft.store import Store
from redraft.store.batches import chunks


def write_results(store: Store, batch_id: str, path: Path) -> None:
    rows: list[tuple[dict[str, Any], Result]] = []
    for part in chunks(store.batches.get(batch_id).total):
        ids = store.batches.run_ids(batch_id, part)
        found: dict[str, Result] = {run.run_id: run for run in store.views.summaries(ids) if run}
        found |= store.batches.stand_ins(batch_id, [each for each in ids if each not in found])
        rows += (_row(found[run_id]) for run_id in ids)
    given = list(dict.fromkeys(name for inputs, _ in rows for name in inputs))
    added = result_columns(given, properties_of(result for _, result in rows))
    write_table(path, [*given, *added], (row | result_cells(added, result) for row, result in rows))


def _row(run: Result) -> tuple[dict[str, Any], Result]:
    if not isinstance(run, RunSummary):
        return {}, run
    return ({"task": run.task} if run.task else {}) | run.inputs, run
