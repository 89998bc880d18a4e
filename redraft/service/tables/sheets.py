"""Keeping a batch's table, so that a download is the file that `redraft batch` writes."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from redraft.checks import output_schema
from redraft.checks.fences import reads_json
from redraft.files.tables import Line, Sheet, write_sheet
from redraft.files.tables.table import Shown
from redraft.schemas.batch import STOPS, Batch
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import ENDINGS, Result
from redraft.store import Store
from redraft.store.batches import chunks

_LAYOUT = "layout"


def properties_of(recipe: Recipe) -> list[str] | None:
    """For a Sheet."""
    if not any(map(reads_json, recipe.final_checks)):
        return None
    return list((output_schema(recipe.final_checks) or {}).get("properties", {}))


def plain_sheet(rows: Sequence[dict[str, Any]], properties: list[str] | None) -> Sheet:
    """Of rows that came from no file."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return Sheet(columns, list(map(Line, rows)), properties)


def keep_layout(store: Store, batch_id: str, sheet: Sheet) -> None:
    """With the lines that get no run."""
    fields = {
        f"settled:{index}": json.dumps(
            [_stored(sheet.lines[index]), result and result.model_dump_json(exclude_defaults=True)]
        )
        for index, result in sheet.settled.items()
    }
    layout = [sheet.columns, sheet.properties, sheet.has_files, sorted(sheet.settled)]
    store.sheets.put(batch_id, fields | {_LAYOUT: json.dumps(layout)})


def keep_lines(store: Store, batch_id: str, lines: Sequence[Line], rows: range) -> None:
    """Those of these rows, but for any that has been deleted."""
    ids = store.batches.run_ids(batch_id, rows)
    deleted = store.batches.deleted(batch_id, ids)
    kept = (row for row, run_id in zip(rows, ids, strict=True) if run_id not in deleted)
    store.sheets.put(batch_id, {str(row): json.dumps(_stored(lines[row])) for row in kept})


def write_batch(store: Store, batch_id: str, path: Path) -> None:
    """Its table with the results so far. No cell can run as a formula, whoever submitted it."""
    batch = store.batches.get(batch_id)
    runs = _runs(store, batch)
    sheet = _kept_sheet(store, batch) or plain_sheet([{}] * batch.total, [])  # being submitted
    write_sheet(path, sheet, (as_it_will_end(run, batch) for run in runs))


def as_it_will_end(result: Result, batch: Batch) -> Result:
    """Workers end a stopped batch's rows one by one, with no call; there is no need to wait."""
    if result.status != "queued" or batch.stopped is None or batch.stopped == "paused":
        return result
    reason = STOPS[batch.stopped][0]
    return result.model_copy(update={"status": ENDINGS[reason][0], "reason": reason})


def _runs(store: Store, batch: Batch) -> Iterator[Result]:
    for part in chunks(batch.total):
        ids = store.batches.run_ids(batch.batch_id, part)
        found: dict[str, Result] = {run.run_id: run for run in store.views.summaries(ids) if run}
        found |= store.batches.stand_ins(batch.batch_id, [i for i in ids if i not in found])
        yield from (found[run_id] for run_id in ids)


def _kept_sheet(store: Store, batch: Batch) -> Sheet | None:
    def read(names: Sequence[str]) -> list[Any]:
        return [each and json.loads(each) for each in store.sheets.get(batch.batch_id, names)]

    [layout] = read([_LAYOUT])
    if layout is None:
        return None
    columns, properties, has_files, places = layout
    settled = dict(zip(places, read([f"settled:{place}" for place in places]), strict=True))
    ran = iter(read([str(row) for row in range(batch.total)]))
    lines = (settled[n][0] if n in settled else next(ran) for n in range(batch.total + len(places)))
    results = {n: body and Result.model_validate_json(body) for n, (_, body) in settled.items()}
    return Sheet(columns, list(map(_line, lines)), properties, has_files, results)


def _stored(line: Line) -> list[Any]:
    """JSON would keep only the text of a number that is shown in its file's own way."""
    shown = {c: [v.number, v.format] for c, v in line.cells.items() if isinstance(v, Shown)}
    return [shown, *line]


def _line(stored: list[Any] | None) -> Line:
    """None for a row that was deleted, or is still being submitted."""
    shown, cells, *rest = stored or [{}, {}]
    return Line(cells | {c: Shown(cells[c], *number) for c, number in shown.items()}, *rest)
