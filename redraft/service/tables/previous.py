"""Which rows of an earlier output still stand."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from redraft.errors import InvalidRequest
from redraft.files.tables import FILES_COLUMN, Table, as_written, read_table, result_prefix
from redraft.files.tables.table import listed, loose
from redraft.schemas.result import Result, Usage
from redraft.service.admission.rows import RowPlans
from redraft.service.tables.rows import Rows
from redraft.store.results import parsed_output
from redraft.template import Values, as_text

Key = tuple[str, ...]
_NUMBER = re.compile(r"-?\d{1,30}(?:[.,]\d+)?(?:[eE]-\d+)?")
_APPROVERS: dict[str, Any] = {"judges": "judges", "person": "person"}


@dataclass
class Reuse:
    results: dict[int, Result] = field(default_factory=dict)
    """By the index of today's row."""
    counts: Counter[str] = field(default_factory=Counter)
    """Rows that are `reused`, `changed`, `new`, or `redone` though their inputs are the same."""
    redone_runs: list[str] = field(default_factory=list)


def reuse(path: Path, rows: Rows, plans: RowPlans, raw_cells: bool) -> Reuse:
    earlier = _Earlier(path, rows, raw_cells)
    waiting: defaultdict[tuple[Key, str], deque[int]] = defaultdict(deque)
    # Of identical rows, those that succeeded are taken first.
    for index in sorted(range(len(earlier.inputs)), key=lambda index: not earlier.succeeded(index)):
        waiting[earlier.key(earlier.inputs[index]), earlier.cell(index, FILES_COLUMN)].append(index)
    found, unmatched = Reuse(), []
    for index in rows.to_run:
        files = rows.fingerprints.get(index, "")
        if not (same := waiting.get((earlier.key(rows.inputs[index]), files))):
            unmatched.append(index)
            continue
        match = same.popleft()
        result = earlier.result(match) if earlier.succeeded(match) else None
        if result and plans.still_passes(rows.inputs[index], result.output or ""):
            found.results[index] = result
        else:
            found.redone_runs.append(earlier.cell(match, "run_id"))
    left = [earlier.inputs[index] for same in waiting.values() for index in same]
    today = [rows.inputs[index] for index in unmatched]
    if alike := _rewritten_numbers([*map(earlier.key, today)], [*map(earlier.key, left)]):
        rows.table.remarks.append(
            f"{alike:,} of the rows of {path} differ only in how a number is written, as after "
            "saving from a spreadsheet. They count as changed; if they are not, press Ctrl-C."
        )
    changed = _changed(today, left, rows)
    found.counts.update(
        reused=len(found.results),
        changed=changed,
        new=len(unmatched) - changed,
        redone=len(found.redone_runs),
    )
    return found


class _Earlier:
    def __init__(self, path: Path, rows: Rows, raw_cells: bool) -> None:
        self._table = table = _read(path, rows)
        prefix = result_prefix(table.columns)
        if prefix is None:
            raise InvalidRequest(
                f"--previous {path} is no output of `redraft batch`: it needs the columns output "
                f"and status, and has {listed(table.columns)}."
            )
        self._prefix, self._raw, self._names = prefix, raw_cells, rows.names_read
        columns = {loose(column): column for column in reversed(table.columns)}
        for column in rows.table.columns:  # a header may have been typed again in another case
            if (same := columns.get(loose(column))) and same not in table.names:
                table.names[same] = rows.table.names.get(column, column)
        self.inputs = list(table.inputs(raw_cells))

    def key(self, inputs: Mapping[str, Any]) -> Key:
        values = Values(inputs)
        return tuple(_comparable(values.get(name, "")) for name in self._names)

    def cell(self, index: int, name: str) -> str:
        return as_text(self._table.rows[index].get(self._prefix + name))

    def _own(self, index: int, name: str) -> str:
        return as_text(self._table.rows[index].get(f"redraft_{name}"))

    def succeeded(self, index: int) -> bool:
        status = self.cell(index, "status").strip().lower()
        return status == "success" and bool(self.cell(index, "output").strip())

    def result(self, index: int) -> Result:
        text = self.cell(index, "output")
        text = text if self._raw else as_written(text)
        data = parsed_output(text)
        for name, value in data.items() if isinstance(data, dict) else ():
            shown = as_written(self.cell(index, f"output.{name}"))
            if isinstance(value, str) and shown and _differ(shown, value):
                raise InvalidRequest(
                    f"{self._table.place(index)}: the column 'output.{name}' differs from what "
                    "'output' holds, so one was edited. Only 'output' is read: put the edit there, "
                    "and delete the 'output.' columns."
                )
        score, drafts, cost = (
            _number(self.cell(index, n)) for n in ("score", "iterations", "cost_usd")
        )
        return Result(
            run_id=self.cell(index, "run_id"),
            status="success",
            reason="answered" if self.cell(index, "reason") == "answered" else "approved",
            approved_by=_APPROVERS.get(self._own(index, "approved_by")),
            recipe_version=self._own(index, "recipe_version") or None,
            output=text,
            data=data,
            score=None if score is None else int(score),
            iterations=int(drafts or 0),
            usage=Usage(cost_usd=cost),
        )


def _read(path: Path, rows: Rows) -> Table:
    try:
        table = read_table(path, None, dict.fromkeys([*rows.names_read, "output", "status"], False))
    except InvalidRequest as error:
        raise InvalidRequest(f"--previous: {error}") from None
    rows.table.remarks += table.told(quiet=table.absent, recode="save it as UTF-8 or xlsx")
    return table


def _rewritten_numbers(today: list[Key], before: list[Key]) -> int:
    """A spreadsheet saves 007 as 7 and 39.50 as 39,5. That may be a real change, so it is one."""

    def by_value(key: Key) -> Key:
        return tuple(cell if (n := _number(cell)) is None else str(n) for cell in key)

    known, exact = set(map(by_value, before)), set(before)
    return sum(by_value(key) in known and key not in exact for key in today)


def _comparable(cell: str) -> str:
    """The same whichever format held it."""
    cell = as_written(cell).replace("\r\n", "\n")
    return {"TRUE": "true", "FALSE": "false"}.get(cell, cell)


def _differ(shown: str, value: str) -> bool:
    """A spreadsheet rewrites numbers and dates by itself, so only the words are compared."""
    return [c for c in shown if c.isalpha()] != [c for c in value if c.isalpha()]


def _number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def _changed(today: list[dict[str, Any]], left: list[dict[str, Any]], rows: Rows) -> int:
    """How many unmatched rows were there before, going by a column that tells all rows apart."""
    shared = []
    for name in {name for row in today for name in row}:
        values = [as_text(row.get(name)) for row in rows.inputs]
        if len(set(values)) == len(values):
            before = {as_written(as_text(row.get(name))) for row in left}
            shared.append(sum(as_text(row.get(name)) in before for row in today))
    return max(shared, default=0) or (0 if len(shared) > 1 else min(len(today), len(left)))
