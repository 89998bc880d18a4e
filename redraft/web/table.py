"""A batch as a table: each row's inputs, then its result."""

from pathlib import Path
from typing import Any

from redraft.schemas.result import Result, RunSummary
from redraft.store import Store
from redraft.store.batches import chunks
from redraft.tables import write_table

_ADDED = ("output", "status", "reason", "score", "iterations", "cost_usd", "run_id")


def write_results(store: Store, batch_id: str, path: Path) -> None:
    rows: list[tuple[dict[str, Any], list[Any]]] = []
    for part in chunks(store.batches.get(batch_id).total):
        ids = store.batches.run_ids(batch_id, part)
        rows += map(_row, ids, store.views.summaries(ids))
    given = list(dict.fromkeys(name for inputs, _ in rows for name in inputs))
    prefix, taken = "", {name.strip().lower() for name in given}
    while any(prefix + name in taken for name in _ADDED):
        prefix += "redraft_"
    added = [prefix + name for name in _ADDED]
    write_table(
        path,
        given + added,
        (inputs | dict(zip(added, values, strict=True)) for inputs, values in rows),
    )


def _row(run_id: str, run: RunSummary | None) -> tuple[dict[str, Any], list[Any]]:
    if run is None:  # not submitted yet
        return {}, _values(Result(run_id=run_id, status="queued"))
    return ({"task": run.task} if run.task else {}) | run.inputs, _values(run)


def _values(result: Result) -> list[Any]:
    return [getattr(result.usage if name == "cost_usd" else result, name) for name in _ADDED]
