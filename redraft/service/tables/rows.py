"""A table's rows: from the file to each one's request, with the checks and files that it names."""

import gc
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any
from unicodedata import normalize

from redraft.checks.filling import check_placeholders
from redraft.checks.registry import traits
from redraft.errors import InvalidRequest, InvalidRow, at
from redraft.files.attachments import from_path, inspect
from redraft.files.recipes.loader import parse_check
from redraft.files.tables.reading import read_table
from redraft.files.tables.table import Table
from redraft.schemas.attachments import Attachment
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchRequest, BatchSettings, Options, Request, TableRequest
from redraft.service.admission import permitted
from redraft.service.admission.parsing import each_row
from redraft.service.admission.resolving import Resolved, inputs_of, resolve
from redraft.service.tables.deciding import NEW, Decision
from redraft.service.tables.record import EVERY_INPUT, mark_of
from redraft.service.tables.sheets import Line
from redraft.template import Values, as_text, placeholders

MOST_BYTES = 1_000_000_000
"""Of a table's different files together. They are all held in memory, here and in Redis."""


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


class Plans:
    """Raises InvalidRequest if the batch's own options are not allowed."""

    def __init__(self, asked: BatchSettings, catalog: Catalog, files: "Files") -> None:
        self._asked, self._catalog, self.files = asked, catalog, files
        self.resolved = resolve(asked, catalog)
        if asked.max_cost_usd:
            permitted.check_priced(self.resolved.recipe, catalog)
        if asked.batch_webhook_url is not None:
            permitted.check_webhook(asked.batch_webhook_url, catalog.webhook_hosts)
        shared = {name: getattr(asked, name) for name in Options.model_fields}
        self._shared = Request.model_construct(**shared, priority="batch")
        self._with_checks = lru_cache(1_024)(self._resolve_with)

    def of(self, row: Row) -> tuple[Resolved, Request]:
        asked, inputs = self._asked, dict(row.inputs)
        draft = as_text(inputs.pop(asked.draft_column, None)) if asked.draft_column else None
        checks = as_text(inputs.pop(asked.checks_column, None)) if asked.checks_column else ""
        resolved = self._with_checks(checks) if checks.strip() not in ("", "[]") else self.resolved
        task, files = as_text(inputs.pop("task", None)) or None, self.files.of(row.inputs)
        own = {"task": task, "inputs": inputs, "draft": draft, "attachments": files}
        return resolved, self._shared.model_copy(update=own)

    def validate(self, row: Row) -> None:
        if not any(as_text(value).strip() for value in row.inputs.values()):
            raise InvalidRequest("every value is empty; give it a task or inputs, or remove it.")
        resolved, request = self.of(row)
        if request.draft is not None and not request.draft.strip():
            raise InvalidRequest(f"the draft, {self._asked.draft_column!r}, is empty; fill it in.")
        resolved.check_inputs(request)

    def _resolve_with(self, cell: str) -> Resolved:
        checks = [*self._asked.checks, *parse_check(cell, self._asked.checks_column or "")]
        own = self._asked.model_copy(update={"checks": checks, "attachments": []})  # admitted
        resolved = resolve(own, self._catalog)
        resolved.version = self.resolved.version  # those checks are the row's own values
        return resolved


class Files:
    """Every row gets all of the batch's files, or else those that its cell names: among the
    batch's, or if it has none, under `folder`."""

    def __init__(self, asked: BatchSettings, folder: Path | None = None) -> None:
        self.all, self._column = list(asked.attachments), asked.attach_column
        self._folder = folder.resolve() if folder and not self.all else None
        self._named: dict[str, Attachment] = {}
        self._size = 0
        for file in self.all if self._column else ():
            if self._named.setdefault(file.name, file).sha256 != file.sha256:
                raise InvalidRequest(
                    f"attachments: two different files are named {file.name!r}, so attach_column "
                    "cannot tell them apart. Rename one."
                )

    def of(self, inputs: Mapping[str, Any]) -> Sequence[Attachment]:
        """A cell holds one name, or several: a list, or parted by semicolons or lines."""
        if self._column is None:
            return self.all
        cell = inputs.get(self._column)
        parts = cell if isinstance(cell, list) else [cell]
        if isinstance(cell, str) and not (cell.strip() in self._named or self._path(cell.strip())):
            parts = re.split(r"[;\r\n]", cell)
        names = dict.fromkeys(filter(None, (as_text(part).strip() for part in parts)))
        with at(f"column {self._column!r}"):
            return [self._named.get(name) or self._read(name) for name in names]

    def _path(self, name: str) -> Path | None:
        """Cells are read with composed accents, and a file that came from a Mac has them apart."""
        forms = (normalize(form, name) for form in ("NFC", "NFD"))
        paths = [self._folder / each for each in forms] if self._folder else []
        return next((path.resolve() for path in paths if os.path.isfile(path)), None)

    def _read(self, name: str) -> Attachment:
        folder, path, shown = self._folder, self._path(name), repr(name[:200])
        if folder is None:
            raise InvalidRequest(f"{shown} is not among the attachments. Attach it.")
        if path is None:
            raise InvalidRequest(f"there is no file {shown} in {folder}. Give its path from there.")
        # A table may come from anyone, and must not send the rest of the disk to a provider.
        if not path.is_relative_to(folder):
            raise InvalidRequest(
                f"{shown} is outside the table's folder, {folder}. Copy it under that folder."
            )
        if self._size + path.stat().st_size > MOST_BYTES:
            raise InvalidRequest(
                "the files up to here are over 1 GB together, the limit for one batch. Split the "
                "table, or make the files smaller."
            )
        file = from_path(path, name)
        self._size += inspect(file).size
        self._named[name] = file
        self.all.append(file)
        return file
