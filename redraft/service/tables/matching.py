"""Telling a table's rows apart, and finding each one among the rows of an earlier output."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from redraft.errors import InvalidRequest
from redraft.files.tables.table import listed, loose
from redraft.service.tables.record import Key, key_of, key_text
from redraft.service.tables.rows import Row, Rows
from redraft.service.tables.sheets import Line
from redraft.store.rows import RowView

_MOST_RENAMED = 2
"""A column is no key if more unchanged rows than this have another value in it: it is a count of
the rows, say, or a time."""


@dataclass(eq=False, kw_only=True)
class Earlier(Line):
    """A row of the earlier output."""

    view: RowView
    index: int
    """In its batch."""
    recorded_key: Key | None = None
    """It stands, where `cells` may have been through a spreadsheet."""
    edit: str | None = None
    """The text that a person has since put in the file. Empty if they took it out."""


Found = list[Earlier | None]
"""The earlier self of each row."""


def match(rows: Rows, earlier: Sequence[Earlier], key: str | None) -> tuple[str | None, Found]:
    """With the key's column."""
    columns = rows.table.columns
    if key and loose(key) not in map(loose, columns):
        raise InvalidRequest(
            f"key: {rows.table.path} has no column {key!r}; its columns are {listed(columns)}. "
            "Name one of them."
        )
    if key:
        return key, _by_key(rows, earlier, key)
    alike = by_inputs(rows.to_run, earlier)
    for column in columns:
        with suppress(InvalidRequest):
            found = _by_key(rows, earlier, column)
            if _renamed(found, alike, earlier) <= _MOST_RENAMED:
                return column, found
    return None, alike


def by_inputs(rows: Sequence[Row], earlier: Sequence[Earlier]) -> Found:
    """Rows that are alike are paired in their order."""
    alike: defaultdict[str | None, list[Earlier]] = defaultdict(list)
    for each in reversed(earlier):
        alike[each.mark].append(each)
    ways = dict.fromkeys(tuple(each.reads) for each in earlier)
    return [next((alike[m].pop() for m in map(r.mark_by, ways) if alike[m]), None) for r in rows]


def _by_key(rows: Rows, earlier: Sequence[Earlier], column: str) -> Found:
    today = _keys(rows.to_run, column, rows.table.path)
    known = dict(zip(_keys(earlier, column, "previous"), earlier, strict=True))
    found = [known.pop(key, None) for key in today]
    # A table that went through a spreadsheet has the key 7 where it had 007.
    left = {key_text(each.cells, column).lstrip("0"): each for each in known.values()}
    for index, row in enumerate(rows.to_run):
        if left and not found[index] and (text := key_text(row.cells, column)).isdecimal():
            found[index] = left.pop(text.lstrip("0"), None)
    return found


def _keys(lines: Sequence[Line], column: str, where: object) -> list[Key]:
    found: dict[Key, Line] = {}
    empty = []
    for line in lines:
        key = line.recorded_key if isinstance(line, Earlier) else None
        key = key if key and key[0] == loose(column) else key_of(line.cells, column)
        if key is None:
            empty.append(f"row {line.number}")
        elif found.setdefault(key, line) is not line:
            raise InvalidRequest(
                f"{where}: row {found[key].number} and row {line.number} have the same "
                f"{column!r}, which is the key. Give each row its own, or name another key."
            )
        if empty[5:]:
            empty[5] = "more"
            break
    if empty:
        raise InvalidRequest(
            f"{where}: the key {column!r} is empty in {' and '.join(empty)}. Give each row its "
            "own, or name another key."
        )
    return list(found)


def _renamed(by_key: Found, alike: Found, earlier: Sequence[Earlier]) -> int:
    """How many rows the key would part from the one earlier row that has their inputs."""
    marks, pairs = Counter(each.mark for each in earlier), list(zip(by_key, alike, strict=True))
    kept = {keyed for keyed, same in pairs if same in (None, keyed)}
    return sum(marks[same.mark] == 1 and same not in kept for _, same in pairs if same)
