"""From a batch's row to its request, with the checks and the files that its cells name."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

from redraft.errors import InvalidRequest, at
from redraft.files.attachments import from_path, inspect
from redraft.files.recipes.loader import parse_check
from redraft.schemas.attachments import Attachment
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import BatchSettings, Options, Request
from redraft.service.admission import permitted
from redraft.service.admission.resolving import Resolved, resolve
from redraft.service.tables.rows import Row
from redraft.template import as_text

MOST_BYTES = 1_000_000_000
"""Of a table's different files together. They are all held in memory, here and in Redis."""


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
