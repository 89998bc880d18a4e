"""What a person changed in an output file, as opposed to what a spreadsheet did to it."""

import json
from collections.abc import Mapping
from typing import Any

from redraft.errors import InvalidRequest
from redraft.service.tables.output import FIELD, fields
from redraft.service.tables.record import Record, as_saved, digest, field_mark, plain
from redraft.store.results import parsed_output
from redraft.template import as_text


def edit_in(
    text: str, cells: Mapping[str, str], record: Record | None, current: str | None
) -> str | None:
    """The row's text if it is a new one. `cells` are its `output.` columns, by their paths."""
    mark = digest(as_saved(text))
    if record and mark in record.text[1:]:
        raise InvalidRequest(
            "the file was saved in an encoding that has spoilt this text. Use a copy in UTF-8 or "
            f"xlsx, or give the batch's id, {record.batch_id}."
        )
    edited = record is not None and mark != record.text[0]
    data = parsed_output(text) if text.strip() else {}
    values = {".".join(path): (path, value) for path, value in fields(data)}
    changed = {
        name: cell
        for name, cell in cells.items()
        if as_saved(cell) != as_saved(as_text(values.get(name, (None, None))[1]))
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
            path, was = values.get(name, (tuple(name.split(".")), ""))
            _put(data, path, _typed(changed[name], was))
        text = json.dumps(data, ensure_ascii=False)
    is_new = (edited or changed) and (current is None or as_saved(text) != as_saved(current))
    return plain(text) if is_new else None


def _put(data: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        if not isinstance(data.get(name), dict):
            data[name] = {}
        data = data[name]
    data[path[-1]] = value


def _typed(cell: str, was: Any) -> Any:
    """A value keeps its type if it can. If it cannot, it is text, and a check says so."""
    cell = plain(cell)
    if isinstance(was, str) and was:
        return cell
    value = parsed_output(cell.replace(",", ".") if type(was) in (int, float) else cell)
    return value if value is not None or (not cell and was != "") else cell
