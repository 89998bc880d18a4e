"""What a person changed in an output file, as opposed to what a spreadsheet did to it."""

import json
from collections.abc import Mapping
from typing import Any

from redraft.errors import InvalidRequest
from redraft.files.tables.table import SPREADSHEET_ERROR, loose
from redraft.service.tables.output import FIELD, fields
from redraft.service.tables.record import Record, digest, field_mark, plain, readings, was
from redraft.store.results import parsed_output


def edit_in(
    text: str, cells: Mapping[str, str], record: Record | None, current: str | None
) -> str | None:
    """The row's text if it is a new one. `cells` are its `output.` columns, by their paths."""
    for cell in filter(SPREADSHEET_ERROR.fullmatch, (text, *cells.values())):
        raise InvalidRequest(f"{cell} is a spreadsheet's error, not a text. Correct the cell.")
    marks = set(map(digest, readings(text)))
    edited = record is not None and record.text[0] not in marks
    if record and edited and marks.intersection(record.text):
        raise InvalidRequest(
            "the file was saved in an encoding that has spoilt this text. Use a copy in UTF-8 or "
            f"xlsx, or give the batch's id, {record.batch_id}."
        )
    data = parsed_output(text) if text.strip() else {}
    values = {".".join(path): (path, value) for path, value in fields(data)}
    spelt = {loose(name): name for name in values}  # a header may have been typed again
    cells = {n if n in values else spelt.get(loose(n), n): cell for n, cell in cells.items()}
    changed = {
        name: cell
        for name, cell in cells.items()
        if not was(cell, values.get(name, (None, None))[1])
        # Beside an edit of the whole text, a field may merely be as it was written.
        and not (edited and record and (not cell or field_mark(name, cell) in record.fields))
    }
    if changed and not (record and isinstance(data, dict)):
        raise InvalidRequest(
            f"the column {FIELD + next(iter(changed))!r} differs from what 'output' holds, and "
            f"the two cannot be joined. Put the edit in 'output', and delete the {FIELD!r} columns."
        )
    if changed:
        for name in sorted(changed, key=len):  # an object before its own fields
            path, old = values.get(name, (tuple(name.split(".")), ""))
            _put(data, path, _typed(changed[name], old))
        text = json.dumps(data, ensure_ascii=False)
    is_new = (edited or changed) and (current is None or not was(text, current))
    return plain(text) if is_new else None


def _put(data: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        if not isinstance(data.get(name), dict):
            data[name] = {}
        data = data[name]
    data[path[-1]] = value


def _typed(cell: str, old: Any) -> Any:
    """A value keeps its type if it can. If it cannot, it is text, and a check says so."""
    cell = plain(cell)
    if isinstance(old, str) and old:
        return cell
    value = parsed_output(cell)
    if value is None and type(old) in (int, float):
        value = parsed_output(next(readings(cell)))
    return value if value is not None or (not cell and old != "") else cell
