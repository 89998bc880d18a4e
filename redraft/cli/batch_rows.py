"""A batch's rows: from the file to validated inputs, and back with their results."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from redraft.checks import check_placeholders, output_schema
from redraft.checks.fences import reads_json
from redraft.cli.terminal import count, say
from redraft.errors import InvalidRequest
from redraft.files.tables import (
    Table,
    properties_of,
    read_table,
    result_cells,
    result_columns,
    result_prefix,
    write_table,
)
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Result
from redraft.service.admission.resolving import inputs_of
from redraft.template import Values, placeholders

PROBLEMS_SHOWN = 20
FILES_COLUMN = "redraft_attachments"
"""In the output, after the results' prefix: a fingerprint of the row's files, for --previous."""


@dataclass(frozen=True)
class Reading:
    """How the command's options say that the file is to be read."""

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


def read_rows(file: Path, reading: Reading, recipe: Recipe) -> Rows:
    """Every empty cell that is needed is reported at once."""
    own = inputs_of(recipe)
    special = {"draft": reading.draft_column, "checks": reading.checks_column}
    wanted = own | {column: True for column in special.values() if column}
    files = {reading.attach_column: True} if reading.attach_column else {}
    table = read_table(file, reading.encoding, wanted | files)
    for notice in [*table.notices, *_unused_flags(table, special)]:
        say(notice, "warn")
    columns = {name: column for column, name in reversed(table.names.items())}
    required = [name for name, needed in wanted.items() if needed and name != special["checks"]]
    if reading.skip_incomplete:
        required += files
    if recipe.writer.prompt is None and "task" not in own:
        if "task" in columns:
            required.append("task")
        elif not own:
            say(f"{file} has no column 'task', so the writer is given only the cells.", "warn")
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
    lines = [f"{count(total, 'row')} cannot be run, so none was started and nothing was spent."]
    lines += [f"{table.place(index)}: {problem}" for index, problem in problems]
    if total > len(problems):
        lines.append(f"And {total - len(problems):,} more.")
    return InvalidRequest("\n".join(lines))


def write_results(
    out: Path, rows: Rows, reading: Reading, recipe: Recipe, results: Iterable[Result | None]
) -> None:
    """`results` has one for each row of the table; None for one that was skipped."""
    properties: list[str] = []
    if any(map(reads_json, recipe.final_checks)):
        results = list(results)
        declared = (output_schema(recipe.final_checks) or {}).get("properties", {})
        properties = list(declared) or properties_of(filter(None, results))
    if reading.raw_cells and (name := _rewritten(reading, recipe)):
        results = map(_with_edges, results, (Values(row).get(name, "") for row in rows.inputs))
    added = result_columns(rows.table.columns, properties)
    pairs = zip(rows.table.rows, results, strict=True)
    cells = ({**row, **result_cells(added, result)} for row, result in pairs)
    columns = [*rows.table.columns, *added]
    if reading.attach_column:
        last = f"{result_prefix(columns)}{FILES_COLUMN}"
        cells = ({**row, last: rows.fingerprints.get(index)} for index, row in enumerate(cells))
        columns = list(dict.fromkeys([*columns, last]))
    try:
        write_table(out, columns, cells, raw=reading.raw_cells)
    except InvalidRequest as error:
        raise InvalidRequest(
            f"{error} The results are kept: the same command with another --out writes them free."
        ) from None


def _rewritten(reading: Reading, recipe: Recipe) -> str | None:
    """The input of which the output is another version, if there plainly is one."""
    preserving = [check for check in recipe.final_checks if check.type == "preserves"]
    names = list(check_placeholders(preserving) or placeholders(recipe.writer.prompt or ""))
    return reading.draft_column or (names[0] if len(names) == 1 else None)


def _with_edges(result: Result | None, cell: str) -> Result | None:
    """A draft is stripped, but the space in a label such as "Name: " is part of it."""
    if result is None or not result.output or cell == cell.strip():
        return result
    before, _, after = cell.partition(cell.strip())
    return result.model_copy(update={"output": before + result.output.strip() + after})
