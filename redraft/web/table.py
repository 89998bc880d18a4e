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
        rows += map(_row, ids, store.views.summaries(ids))
    given = list(dict.fromkeys(name for inputs, _ in rows for name in inputs))
    added = result_columns(given, properties_of(result for _, result in rows))
    write_table(path, [*given, *added], (row | result_cells(added, result) for row, result in rows))


def _row(run_id: str, run: RunSummary | None) -> tuple[dict[str, Any], Result]:
    if run is None:  # not submitted yet
        return {}, Result(run_id=run_id, status="queued")
    return ({"task": run.task} if run.task else {}) | run.inputs, run
