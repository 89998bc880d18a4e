"""A batch's rows: from the file to validated inputs, and the sheet that their results go in."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from redraft.checks import check_placeholders
from redraft.errors import InvalidRequest, InvalidRow
from redraft.files.tables import Line, Sheet, Table, read_table
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Result
from redraft.service.admission.resolving import inputs_of
from redraft.service.batches import PROBLEMS_SHOWN
from redraft.service.sheets import properties_of
from redraft.template import Values, placeholders


@dataclass(frozen=True)
class Reading:
    """How the file is to be read."""

    encoding: str | None = None
    draft_column: str | None = None
    checks_column: str | None = None
    skip_incomplete: bool = False
    raw_cells: bool = False
    attach_column: str | None = None


@dataclass
class Rows:
    table: Table
    inputs: list[dict[str, Any]]
    names_read: list[str]
    """The inputs on which a row's text depends."""
    to_run: list[int]
    """The others are skipped."""
    fingerprints: dict[int, str] = field(default_factory=dict)
    """Of the files of each row that has some."""

    def refusal(self, error: InvalidRow) -> InvalidRequest:
        """The faults that submitting `to_run` found, at their places in the file."""
        problems = [(self.to_run[index], problem) for index, problem in error.problems]
        return refusal(self.table, problems, error.count)


def read_rows(
    file: Path,
    reading: Reading,
    recipe: Recipe,
    warn: Callable[[str], None],
    data: bytes | None = None,
) -> Rows:
    """Every empty cell that is needed is reported at once. Given `data`, `file` is only a name."""
    own = inputs_of(recipe)
    special = {"draft": reading.draft_column, "checks": reading.checks_column}
    wanted = own | {column: True for column in special.values() if column}
    files = {reading.attach_column: True} if reading.attach_column else {}
    table = read_table(file, reading.encoding, wanted | files, data)
    for notice in [*table.notices, *_unused_flags(table, special)]:
        warn(notice)
    columns = {name: column for column, name in reversed(table.names.items())}
    required = [name for name, needed in wanted.items() if needed and name != special["checks"]]
    if reading.skip_incomplete:
        required += files
    if recipe.writer.prompt is None and "task" not in own:
        if "task" in columns:
            required.append("task")
        elif not own:
            warn(f"{file} has no column 'task', so the writer is given only the cells.")
    read = ["task", *wanted, *files]
    if recipe.writer.prompt is None or recipe.rewriter.prompt is None or reading.checks_column:
        read += [table.names.get(column, column) for column in table.columns]

    rows = Rows(table, list(table.inputs(reading.raw_cells)), list(dict.fromkeys(read)), [])
    problems = []
    for index, values in enumerate(map(Values, rows.inputs)):
        empty = [repr(columns.get(name, name)) for name in required if not values.get(name)]
        if not (reading.skip_incomplete and (empty or not any(map(values.get, read)))):
            rows.to_run.append(index)
            if empty:
                problems.append((index, f"column {' and '.join(empty)} is empty; fill it in."))
    if problems:
        error = refusal(table, problems[:PROBLEMS_SHOWN], len(problems))
        raise InvalidRequest(f"{error}\n--skip-incomplete keeps such rows without running them.")
    return rows


def _unused_flags(table: Table, special: Mapping[str, str | None]) -> Iterator[str]:
    for column in table.columns:
        name = column.strip().lower()
        if name in special and not special[name] and column not in table.names:
            yield (
                f"The column {column!r} is only an input here. If it holds each row's {name}, "
                f"add --{name}-column {column}."
            )


def refusal(table: Table, problems: list[tuple[int, str]], total: int) -> InvalidRequest:
    rows = "1 row" if total == 1 else f"{total:,} rows"
    lines = [f"{rows} cannot be run, so none was started and nothing was spent."]
    lines += [f"{table.place(index)}: {problem}" for index, problem in problems]
    if total > len(problems):
        lines.append(f"And {total - len(problems):,} more.")
    return InvalidRequest("\n".join(lines))


def sheet_of(rows: Rows, reading: Reading, recipe: Recipe, reused: Mapping[int, Result]) -> Sheet:
    """A row that is neither to be run nor reused is skipped."""
    rewritten = _rewritten(reading, recipe) if reading.raw_cells else None
    lines = []
    for index, (cells, inputs) in enumerate(zip(rows.table.rows, rows.inputs, strict=True)):
        before, after = _edges(Values(inputs).get(rewritten, "") if rewritten else "")
        lines.append(Line(cells, before, after, rows.fingerprints.get(index)))
    settled = {n: reused.get(n) for n in set(range(len(lines))) - set(rows.to_run)}
    has_files = reading.attach_column is not None
    return Sheet(rows.table.columns, lines, properties_of(recipe), has_files, settled)


def _rewritten(reading: Reading, recipe: Recipe) -> str | None:
    """The input of which the output is another version, if there plainly is one."""
    preserving = [check for check in recipe.final_checks if check.type == "preserves"]
    names = list(check_placeholders(preserving) or placeholders(recipe.writer.prompt or ""))
    return reading.draft_column or (names[0] if len(names) == 1 else None)


def _edges(cell: str) -> tuple[str, str]:
    """A draft is stripped, but the space in a label such as "Name: " is part of it."""
    before, _, after = cell.partition(cell.strip()) if cell.strip() else ("", "", "")
    return before, after
