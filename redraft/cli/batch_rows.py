"""A batch's rows: from the file to validated inputs, and back with their results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from redraft.checks import output_schema
from redraft.checks.fences import reads_json
from redraft.cli.terminal import count, say
from redraft.errors import InvalidRequest
from redraft.files.tables import (
    Table,
    properties_of,
    read_table,
    result_cells,
    result_columns,
    write_table,
)
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Result
from redraft.service.admission.resolving import inputs_of
from redraft.template import Values

_PROBLEMS_SHOWN = 20


def read_rows(
    file: Path, encoding: str | None, recipe: Recipe
) -> tuple[Table, list[dict[str, Any]]]:
    """The table, and each row's inputs. Every empty cell that is needed is reported at once."""
    wanted = inputs_of(recipe)
    table = read_table(file, encoding, wanted)
    for notice in table.notices:
        say(notice, "warn")
    columns = {name: column for column, name in reversed(table.names.items())}
    required = [name for name, needed in wanted.items() if needed]
    if recipe.writer.prompt is None and "task" not in wanted:
        if "task" in columns:
            required.append("task")
        elif not wanted:
            say(f"{file} has no column 'task', so the writer is given only the cells.", "warn")
    rows = list(table.inputs())
    problems = []
    for index, row in enumerate(rows):
        values = Values(row)
        if empty := [repr(columns.get(name, name)) for name in required if not values.get(name)]:
            problems.append((index, f"column {' and '.join(empty)} is empty; fill it in."))
    if problems:
        raise refusal(table, problems[:_PROBLEMS_SHOWN], len(problems))
    return table, rows


def refusal(table: Table, problems: list[tuple[int, str]], total: int) -> InvalidRequest:
    lines = [f"{count(total, 'row')} cannot be run, so none was started and nothing was spent."]
    lines += [f"{table.place(index)}: {problem}" for index, problem in problems]
    if total > len(problems):
        lines.append(f"And {total - len(problems):,} more.")
    return InvalidRequest("\n".join(lines))


def write_results(out: Path, table: Table, recipe: Recipe, results: Iterable[Result]) -> None:
    properties: list[str] = []
    if any(map(reads_json, recipe.final_checks)):
        results = list(results)
        declared = (output_schema(recipe.final_checks) or {}).get("properties", {})
        properties = list(declared) or properties_of(results)
    added = result_columns(table.columns, properties)
    pairs = zip(table.rows, results, strict=True)
    rows = ({**row, **result_cells(added, result)} for row, result in pairs)
    try:
        write_table(out, [*table.columns, *added], rows)
    except InvalidRequest as error:
        raise InvalidRequest(
            f"{error} The results are kept: the same command with another --out writes them free."
        ) from None
