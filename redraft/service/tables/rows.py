"""A table's rows: from the file to each one's inputs."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from redraft.checks.filling import check_placeholders
from redraft.checks.registry import traits
from redraft.errors import InvalidRequest, InvalidRow
from redraft.files.tables.reading import read_table
from redraft.files.tables.table import Table
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchRequest, BatchSettings, TableRequest
from redraft.service.admission.parsing import each_row
from redraft.service.admission.resolving import inputs_of
from redraft.service.tables.deciding import NEW, Decision
from redraft.service.tables.record import EVERY_INPUT, mark_of
from redraft.service.tables.sheets import Line
from redraft.template import Values, placeholders


@dataclass(eq=False, kw_only=True)
class Row(Line):
    """A line that is being submitted."""

    index: int
    """Its place in the table."""
    inputs: dict[str, Any]
    decision: Decision = NEW
    _marks: dict[tuple[str, ...], str] = field(default_factory=dict)

    def mark_by(self, reads: Sequence[str]) -> str:
        if (names := tuple(reads)) not in self._marks:
            self._marks[names] = mark_of(self.inputs, reads, self.files)
        return self._marks[names]


@dataclass
class Rows:
    table: Table
    reads: Sequence[str]
    """The inputs that today's recipe reads."""
    from_file: bool
    to_run: list[Row] = field(default_factory=list)
    """The others are skipped."""

    def add(self, index: int, inputs: dict[str, Any]) -> None:
        cells, number = self.table.rows[index], self.table.numbers[index]
        self.to_run.append(Row(cells, number=number, reads=self.reads, index=index, inputs=inputs))

    def check_each(self, check: Callable[[Row], None], *advice: str) -> None:
        """Every row's fault is reported at once, at its place in the file."""
        try:
            each_row(self.to_run, check)
        except InvalidRow as error:
            if not self.from_file:
                raise
            rows = "1 row" if error.count == 1 else f"{error.count:,} rows"
            lines = [f"{rows} cannot be run, so none was started and nothing was spent."]
            lines += [f"{self.table.place(self.to_run[n].index)}: {e}" for n, e in error.problems]
            if error.count > len(error.problems):
                lines.append(f"And {error.count - len(error.problems):,} more.")
            raise InvalidRequest("\n".join([*lines, *advice])) from None


def collect_seldom() -> None:
    """For a process that is there to handle one table. Its rows are no garbage, and looking
    through them again and again would take a fifth of the time."""
    gc.set_threshold(200_000)


def read_rows(asked: BatchRequest | TableRequest, recipe: Recipe) -> Rows:
    if isinstance(asked, TableRequest):
        return _of_file(asked, recipe)
    columns, numbers = dict.fromkeys(chain(*asked.rows)), range(1, len(asked.rows) + 1)
    table = Table(Path("rows"), list(columns), asked.rows, list(numbers))
    rows = Rows(table, _reads(asked, recipe), from_file=False)
    for index, inputs in enumerate(asked.rows):  # they are taken as they are
        rows.add(index, inputs)
    return rows


def _of_file(asked: TableRequest, recipe: Recipe) -> Rows:
    own = inputs_of(recipe)
    special = [asked.draft_column, asked.checks_column, asked.attach_column]
    wanted = own | dict.fromkeys(filter(None, special), True)
    table = read_table(Path(asked.table.name), asked.encoding, wanted, asked.table.data)
    unasked = {"draft": not asked.draft_column, "checks": not asked.checks_column}
    for column in table.columns:
        if unasked.get(name := column.strip().lower()) and column not in table.names:
            table.notices.append(
                f"The column {column!r} is only an input here. If it holds each row's {name}, "
                f"add --{name}-column {column}."
            )
    columns = {name: column for column, name in reversed(table.names.items())}
    required = [name for name, needed in own.items() if needed and name != asked.checks_column]
    required += filter(None, [asked.draft_column])
    if asked.skip_incomplete and asked.attach_column:
        required.append(asked.attach_column)
    if recipe.writer.prompt is None and "task" not in own:
        if "task" in columns:
            required.append("task")
        elif not own:
            table.notices.append(
                f"{table.path} has no column 'task', so the writer is given only the cells."
            )
    rows = Rows(table, _reads(asked, recipe), from_file=True)
    for index, inputs in enumerate(table.inputs(asked.raw_cells)):
        values = Values(inputs)
        read = values if EVERY_INPUT in rows.reads else rows.reads
        is_complete = all(map(values.get, required)) and any(map(values.get, read))
        if is_complete or not asked.skip_incomplete:
            rows.add(index, inputs)
    # A draft is stripped, but the space in a label such as "Name: " is part of it.
    if asked.raw_cells and (spaced := asked.draft_column or _rewritten(recipe)):
        for row in rows.to_run:
            if (cell := Values(row.inputs).get(spaced, "")).strip():
                row.before, _, row.after = cell.partition(cell.strip())

    def refuse_empty(row: Row) -> None:
        values = Values(row.inputs)
        if empty := dict.fromkeys(repr(columns.get(n, n)) for n in required if not values.get(n)):
            raise InvalidRequest(f"column {' and '.join(empty)} is empty; fill it in.")

    rows.check_each(refuse_empty, "--skip-incomplete keeps such rows without running them.")
    return rows


def _reads(asked: BatchSettings, recipe: Recipe) -> tuple[str, ...]:
    every = recipe.writer.prompt is None or recipe.rewriter.prompt is None or asked.checks_column
    special = (asked.draft_column, asked.checks_column, asked.attach_column)
    names = [EVERY_INPUT] if every else ["task", *inputs_of(recipe)]
    return tuple(dict.fromkeys([*names, *filter(None, special)]))


def _rewritten(recipe: Recipe) -> str | None:
    """The input of which the output is another version, if there plainly is one."""
    preserving = [check for check in recipe.final_checks if traits(check).compares_versions]
    names = list(check_placeholders(preserving) or placeholders(recipe.writer.prompt or ""))
    return names[0] if len(names) == 1 else None
