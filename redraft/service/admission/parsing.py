"""Reading what a caller sent, within the limits on size and depth."""

import hashlib
import json
from collections.abc import Callable, Iterable
from itertools import accumulate, chain
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from redraft.errors import InvalidRequest, InvalidRow, TooLarge, explain
from redraft.schemas.attachments import Attachment
from redraft.schemas.base import MAX_BATCH_ROWS, MAX_DEPTH, MAX_REQUEST_BYTES
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchSettings, Options

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

_PROBLEMS_SHOWN = 20
_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_IRRELEVANT = bytes(set(range(256)) - set(b'[]{}"'))


def decode(body: bytes) -> Any:
    if not body.strip():
        raise InvalidRequest("The body is empty; send a JSON object.")
    try:
        return json.loads(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InvalidRequest(
            f"The body is not UTF-8: see byte {error.start:,}. Send JSON as UTF-8, uncompressed."
        ) from None
    except json.JSONDecodeError as error:
        raise InvalidRequest(f"The body is not valid JSON: {error}.") from None
    except ValueError:
        raise InvalidRequest("The body holds a number too long to read; send it as text.") from None


def parse(shape: type[M], data: object, what: str = "request") -> M:
    if isinstance(data, BaseModel):
        data = as_given(data)
    if not isinstance(data, dict):
        raise InvalidRequest(
            f"The {what} is of type {type(data).__name__}; it must be an object of named fields."
        )
    # The limit of 1 MB is not for files, and in a batch it is for each row and for the rest.
    files = data.get("attachments")
    files = list(map(_without_data, files)) if isinstance(files, list | tuple) else []
    if issubclass(shape, BatchSettings):
        rows = data["rows"] if isinstance(data.get("rows"), list) else []
        if len(rows) > MAX_BATCH_ROWS:
            raise TooLarge(f"rows: {len(rows):,} rows; the limit is {MAX_BATCH_ROWS:,}. Split it.")
        rest: object = {**data, "rows": [], "attachments": [], "table": None, "previous": None}
        check_size(rest, "batch")
        for file in files:
            check_size(file, "attachment")
        each_row(rows, lambda row: check_size(row, "row"))
    else:
        check_size({**data, "attachments": files} if files else data, what)
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise InvalidRequest(explain(error)) from None


def check_size(data: object, what: str) -> None:
    try:
        body = _COMPACT.encode(data).encode()
    except RecursionError:  # so too if it contains itself
        raise too_deep(what) from None
    except UnicodeEncodeError as error:
        raise InvalidRequest(
            f"The {what} holds U+{ord(error.object[error.start]):04X}, half of a surrogate pair; "
            "text must be valid Unicode. Look for where it was cut or decoded wrongly."
        ) from None
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"The {what} must hold only JSON values: {error}.") from None
    if (size := len(body)) > MAX_REQUEST_BYTES:
        raise TooLarge(
            f"The {what} is {size:,} bytes; the limit is 1 MB ({MAX_REQUEST_BYTES:,}). Shorten it."
        )
    if Nesting().deepest(body) > MAX_DEPTH:
        raise too_deep(what)


def too_deep(what: str) -> InvalidRequest:
    return InvalidRequest(f"The {what} is nested over {MAX_DEPTH} deep, the limit. Flatten it.")


class Nesting:
    """How deep a JSON text goes, fed in pieces that may be cut anywhere."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False
        self._escape = b""

    def deepest(self, piece: bytes) -> int:
        piece = (self._escape + piece).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.translate(None, _IRRELEVANT).split(b'"')
        brackets = b"".join(parts[self._in_string :: 2])
        self._in_string ^= len(parts) % 2 == 0
        depths = list(accumulate(map(_STEP.__getitem__, brackets), initial=self._depth))
        self._depth = depths[-1]
        return max(depths)


def _without_data(file: object) -> object:
    fields = as_given(file) if isinstance(file, Attachment) else file
    return {**fields, "data": None} if isinstance(fields, dict) else file


def as_given(model: BaseModel) -> dict[str, Any]:
    """Its fields as they were set, with nested models kept so that their own unset fields are."""
    return {name: getattr(model, name) for name in model.model_fields_set}


def identity(options: Options, ignoring: set[str], **more: object) -> str:
    """Equal for equal requests. Defaults are left out, so a later release's new field is too."""
    left_out = {*ignoring, "attachments"}
    data = options.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
    if options.attachments:
        data["attachments"] = [(file.name, file.sha256) for file in options.attachments]
    data["limits"] = options.limits.model_dump(exclude_unset=True) if options.limits else {}
    own = options.recipe.check_lists.values() if isinstance(options.recipe, Recipe) else ()
    checks = chain(options.checks, *own)
    data["check types"] = [check.type for check in checks]  # a check's type is a default too
    return short_hash(json.dumps(data | more, sort_keys=True))


def short_hash(text: str, size: int = 12) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return as_given(value)
    raise TypeError(f"a {type(value).__name__} is not one")


_COMPACT = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":"), default=_plain
)


def each_row(rows: Iterable[T], check: Callable[[T], None]) -> None:
    """Raises InvalidRow, with the faults of all of them."""
    problems: list[tuple[int, str]] = []
    total = 0
    for index, row in enumerate(rows):
        try:
            check(row)
        except InvalidRequest as error:
            total += 1
            if total <= _PROBLEMS_SHOWN:
                problems.append((index, str(error)))
    if problems:
        raise InvalidRow(problems, total)
