"""The client's arguments: the request's fields as typed keywords, files, and a page's size."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from redraft.errors import InvalidRequest
from redraft.files.attachments import from_path
from redraft.files.tables.table import MAX_TABLE_BYTES
from redraft.files.text import read_bytes
from redraft.schemas.attachments import Attachment
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Approval, Limits, Recipe
from redraft.schemas.request import IfRecipeChanged, Priority
from redraft.store.batches import CHUNK

LONGEST_PAGE = CHUNK
_PATH_LIKE = re.compile(r"[/\\]|\.(csv|tsv|jsonl?|ndjson|xlsx)$", re.IGNORECASE)


class SharedOptions(TypedDict, total=False):
    recipe: str | Recipe | Mapping[str, Any]
    checks: Sequence[Check | Mapping[str, Any]]
    limits: Limits | Mapping[str, Any] | None
    model: str | None
    bar: int | None
    approval: Approval | Mapping[str, Any] | None
    on_question: Literal["wait", "stop"]
    webhook_url: str | None
    metadata: Mapping[str, Any]
    team: str | None
    attachments: Sequence[str | os.PathLike[str] | Attachment | Mapping[str, Any]] | None
    output_type: type[BaseModel] | None


class RunOptions(SharedOptions, total=False):
    inputs: Mapping[str, Any]
    draft: str | None
    run_id: str | None
    priority: Priority


class BatchOptions(SharedOptions, total=False):
    batch_id: str | None
    name: str | None
    key: str | None
    previous: str | os.PathLike[str] | None
    """A batch's id or, for a table, its output file."""
    if_recipe_changed: IfRecipeChanged
    batch_webhook_url: str | None
    max_cost_usd: float | None
    retry_failed: bool
    sample: int | None
    draft_column: str | None
    checks_column: str | None
    attach_column: str | None


class TableOptions(BatchOptions, total=False):
    encoding: str | None
    skip_incomplete: bool
    raw_cells: bool


def with_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """Only as a keyword can text be a path: a request may have come over HTTP."""
    fields = dict(options)
    if (given := fields.pop("attachments", None)) is not None:
        several = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
        fields["attachments"] = [
            Path(each) if isinstance(each, str | os.PathLike) else each
            for each in (given if several else [given])
        ]
    return fields


def as_json(given: object) -> object:
    """The signatures take any Mapping, also as a field's value, and a Path as an attachment."""
    if not isinstance(given, Mapping):
        return given
    fields = {key: dict(each) if isinstance(each, Mapping) else each for key, each in given.items()}
    if isinstance(files := fields.get("attachments"), list):
        fields["attachments"] = [from_path(f) if isinstance(f, Path) else f for f in files]
    return fields


def page_size(limit: int) -> int:
    if not 1 <= limit <= LONGEST_PAGE:
        raise InvalidRequest(f"limit: {limit} is out of range; use 1 to {LONGEST_PAGE}.")
    return limit


def table_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    return {"name": os.fspath(path), "data": read_bytes(Path(path).expanduser(), MAX_TABLE_BYTES)}


def previous_of(given: str | os.PathLike[str] | None) -> str | dict[str, Any] | None:
    """A batch's id, unless it is a file or has the look of one."""
    if isinstance(given, str) and not (os.path.exists(given) or _PATH_LIKE.search(given)):
        return given
    return None if given is None else table_file(given)
