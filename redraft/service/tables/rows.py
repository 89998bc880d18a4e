"""A table's rows: from the file to validated inputs, and the sheet that their results go in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from redraft.checks import check_placeholders, traits
from redraft.errors import InvalidRequest, InvalidRow
from redraft.files.tables import Line, Sheet, Table, read_table
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import TableRequest
from redraft.schemas.result import Result
from redraft.service.admission.parsing import PROBLEMS_SHOWN
from redraft.service.admission.resolving import inputs_of
from redraft.service.tables.sheets import properties_of
from redraft.template import Values, placeholders


@dataclass
class Rows:
    table: Table
    inputs: list[dict[str, Any]]
    names_read: list[str]
    """The inputs on which a row's text depends."""
    to_run: list[int] = field(default_factory=list)
    """The others are skipped."""
    fingerprints: dict[int, str] = field(default_factory=dict)
    """Of the files of each row that has some."""

    def refusal(self, error: InvalidRow) -> InvalidRequest:
        """The faults found among `to_run`, at their places in the file."""
        rows = "1 row" if error.count == 1 else f"{error.count:,} rows"
        lines = [f"{rows} cannot be run, so none was started and nothing was spent."]
        lines += [f"{self.table.place(self.to_run[n])}: {fault}" for n, fault in error.problems]
        if error.count > len(error.problems):
            lines.append(f"And {error.count - len(error.problems):,} more.")
        return InvalidRequest("\n".join(lines))


def read_rows(asked: TableRequest, recipe: Recipe) -> Rows:
    """Every empty cell that is needed is reported at once."""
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
    read = ["task", *wanted, *files]
    if recipe.writer.prompt is None or recipe.rewriter.prompt is None or asked.checks_column:
        read += [table.names.get(column, column) for column in table.columns]

    rows = Rows(table, list(table.inputs(asked.raw_cells)), list(dict.fromkeys(read)))
    problems = []
    for index, values in enumerate(map(Values, rows.inputs)):
        empty = [repr(columns.get(name, name)) for name in required if not values.get(name)]
        if not (asked.skip_incomplete and (empty or not any(map(values.get, read)))):
            rows.to_run.append(index)
            if empty:
                problems.append((index, f"column {' and '.join(empty)} is empty; fill it in."))
    if problems:
        error = rows.refusal(InvalidRow(problems[:PROBLEMS_SHOWN], len(problems)))
        raise InvalidRequest(f"{error}\n--skip-incomplete keeps such rows without running them.")
    return rows


def sheet_of(
    rows: Rows, asked: TableRequest, recipe: Recipe, reused: Mapping[int, Result]
) -> Sheet:
    """A row that is neither to be run nor reused is skipped."""
    rewritten = (asked.draft_column or _rewritten(recipe)) if asked.raw_cells else None
    lines = []
    for index, (cells, inputs) in enumerate(zip(rows.table.rows, rows.inputs, strict=True)):
        before, after = _edges(Values(inputs).get(rewritten, "") if rewritten else "")
        lines.append(Line(cells, before, after, rows.fingerprints.get(index)))
    settled = {n: reused.get(n) for n in set(range(len(lines))) - set(rows.to_run)}
    has_files = asked.attach_column is not None
    return Sheet(rows.table.columns, lines, properties_of(recipe), has_files, settled)


def _rewritten(recipe: Recipe) -> str | None:
    """The input of which the output is another version, if there plainly is one."""
    preserving = [check for check in recipe.final_checks if traits(check).compares_versions]
    names = list(check_placeholders(preserving) or placeholders(recipe.writer.prompt or ""))
    return names[0] if len(names) == 1 else None


def _edges(cell: str) -> tuple[str, str]:
    """A draft is stripped, but the space in a label such as "Name: " is part of it."""
    before, _, after = cell.partition(cell.strip()) if cell.strip() else ("", "", "")
    return before, after
