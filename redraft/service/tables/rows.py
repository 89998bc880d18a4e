"""A table's rows: from the file to each one's inputs."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from redraft.checks import check_placeholders, traits
from redraft.errors import InvalidRequest, InvalidRow
from redraft.files.tables import Table, read_table
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchRequest, BatchSettings, TableRequest
from redraft.service.admission.parsing import PROBLEMS_SHOWN
from redraft.service.admission.resolving import inputs_of
from redraft.service.tables.record import EVERY_INPUT, mark_of
from redraft.template import Values, placeholders


@dataclass
class Rows:
    table: Table
    inputs: list[dict[str, Any]]
    reads: tuple[str, ...]
    """The inputs on which a row's text depends."""
    to_run: list[int] = field(default_factory=list)
    """The others are skipped."""
    files: dict[int, str | None] = field(default_factory=dict)
    """A fingerprint of each one's files."""
    _marks: dict[tuple[int, tuple[str, ...]], str] = field(default_factory=dict)

    def mark(self, index: int, reads: tuple[str, ...]) -> str:
        if (index, reads) not in self._marks:
            self._marks[index, reads] = mark_of(self.inputs[index], reads, self.files[index])
        return self._marks[index, reads]

    def refusal(self, error: InvalidRow) -> InvalidRequest:
        """The faults found among `to_run`, at their places in the file."""
        rows = "1 row" if error.count == 1 else f"{error.count:,} rows"
        lines = [f"{rows} cannot be run, so none was started and nothing was spent."]
        lines += [f"{self.table.place(self.to_run[n])}: {fault}" for n, fault in error.problems]
        if error.count > len(error.problems):
            lines.append(f"And {error.count - len(error.problems):,} more.")
        return InvalidRequest("\n".join(lines))


def collect_seldom() -> None:
    """For a process that is there to handle one table. Its rows are no garbage, and looking
    through them again and again would take a fifth of the time."""
    gc.set_threshold(200_000)


def read_rows(asked: BatchRequest | TableRequest, recipe: Recipe) -> Rows:
    """Every empty cell that is needed is reported at once."""
    if isinstance(asked, BatchRequest):  # rows that came from no file are taken as they are
        names, indexes = dict.fromkeys(chain(*asked.rows)), range(len(asked.rows))
        table = Table(Path("rows"), list(names), asked.rows, [index + 1 for index in indexes])
        return Rows(table, asked.rows, _reads(asked, recipe), list(indexes))
    own = inputs_of(recipe)
    special = {"draft": asked.draft_column, "checks": asked.checks_column}
    wanted = own | {column: True for column in special.values() if column}
    files = {asked.attach_column: True} if asked.attach_column else {}
    table = read_table(Path(asked.table.name), asked.encoding, wanted | files, asked.table.data)
    for column in table.columns:
        name = column.strip().lower()
        if name in special and not special[name] and column not in table.names:
            table.remarks.append(
                f"The column {column!r} is only an input here. If it holds each row's {name}, "
                f"add --{name}-column {column}."
            )
    columns = {name: column for column, name in reversed(table.names.items())}
    required = [name for name, needed in wanted.items() if needed and name != special["checks"]]
    if asked.skip_incomplete:
        required += files
    if recipe.writer.prompt is None and "task" not in own:
        if "task" in columns:
            required.append("task")
        elif not own:
            table.remarks.append(
                f"{table.path} has no column 'task', so the writer is given only the cells."
            )
    rows = Rows(table, list(table.inputs(asked.raw_cells)), _reads(asked, recipe))
    problems = []
    for index, values in enumerate(map(Values, rows.inputs)):
        empty = [repr(columns.get(name, name)) for name in required if not values.get(name)]
        read = values if EVERY_INPUT in rows.reads else rows.reads
        if not (asked.skip_incomplete and (empty or not any(map(values.get, read)))):
            rows.to_run.append(index)
            if empty:
                problems.append((index, f"column {' and '.join(empty)} is empty; fill it in."))
    if problems:
        error = rows.refusal(InvalidRow(problems[:PROBLEMS_SHOWN], len(problems)))
        raise InvalidRequest(f"{error}\n--skip-incomplete keeps such rows without running them.")
    return rows


def _reads(asked: BatchSettings, recipe: Recipe) -> tuple[str, ...]:
    every = recipe.writer.prompt is None or recipe.rewriter.prompt is None or asked.checks_column
    special = (asked.draft_column, asked.checks_column, asked.attach_column)
    names = [EVERY_INPUT] if every else ["task", *inputs_of(recipe)]
    return tuple(dict.fromkeys([*names, *filter(None, special)]))


def spacing(asked: BatchSettings, recipe: Recipe) -> Callable[[Mapping[str, Any]], tuple[str, str]]:
    """From a row's inputs to the white space that its output gets."""
    raw = isinstance(asked, TableRequest) and asked.raw_cells
    name = (asked.draft_column or _rewritten(recipe)) if raw else None
    return lambda inputs: _edges(Values(inputs).get(name, "") if name else "")


def _rewritten(recipe: Recipe) -> str | None:
    """The input of which the output is another version, if there plainly is one."""
    preserving = [check for check in recipe.final_checks if traits(check).compares_versions]
    names = list(check_placeholders(preserving) or placeholders(recipe.writer.prompt or ""))
    return names[0] if len(names) == 1 else None


def _edges(cell: str) -> tuple[str, str]:
    """A draft is stripped, but the space in a label such as "Name: " is part of it."""
    before, _, after = cell.partition(cell.strip()) if cell.strip() else ("", "", "")
    return before, after
