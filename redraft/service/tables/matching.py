"""Telling a table's rows apart, and finding each one among the rows of an earlier output."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from redraft.errors import InvalidRequest
from redraft.files.tables import as_written
from redraft.files.tables.table import listed, loose
from redraft.service.tables.record import digest, plain
from redraft.service.tables.rows import Rows
from redraft.store.rows import RowView
from redraft.template import as_text

_MOST_RENAMED = 2
"""A column is no key if more unchanged rows than this have another value in it: it is a count of
the rows, say, or a time."""


@dataclass
class Earlier:
    """A row of the earlier output."""

    view: RowView
    cells: Mapping[str, Any]
    number: int
    reads: Sequence[str]
    mark: str
    key: tuple[str, str] | None = None
    """As recorded, where `cells` may have been through a spreadsheet."""
    edit: str | None = None
    """The text that a person has since put in the file. Empty if they took it out."""


def key_of(cells: Mapping[str, Any], column: str | None) -> tuple[str, str] | None:
    text = key_text(cells, column)
    return (loose(column), digest(text)) if column and text else None


def key_text(cells: Mapping[str, Any], column: str | None) -> str | None:
    if column is not None and column not in cells:
        column = next((each for each in cells if loose(each) == loose(column or "")), None)
    return None if column is None else plain(as_written(as_text(cells.get(column)))) or None


def match(
    rows: Rows, earlier: Sequence[Earlier], key: str | None
) -> tuple[str | None, list[Earlier | None]]:
    """The key's column, and the earlier self of each row that is not skipped."""
    today = [rows.table.rows[index] for index in rows.to_run]
    numbers = [rows.table.numbers[index] for index in rows.to_run]
    if key and not (key in rows.table.columns or loose(key) in map(loose, rows.table.columns)):
        raise InvalidRequest(
            f"key: {rows.table.path} has no column {key!r}; its columns are "
            f"{listed(rows.table.columns)}. Name one of them."
        )
    by_inputs = None if key else _by_inputs(rows, earlier)
    for column in [key] if key else rows.table.columns:
        try:
            keys = _unique(
                (key_of(c, column) for c in today), numbers, str(rows.table.path), column
            )
            before = (_earlier_key(each, column) for each in earlier)
            known = _unique(before, [each.number for each in earlier], "previous", column)
        except InvalidRequest:
            if key:
                raise
            continue
        found = [earlier[known[each]] if each in known else None for each in keys]
        _by_number(found, today, earlier, column)
        if key or _renamed(found, by_inputs or [], earlier) <= _MOST_RENAMED:
            return column, found
    return None, by_inputs or []


def _by_number(
    found: list[Earlier | None],
    today: Sequence[Mapping[str, Any]],
    earlier: Sequence[Earlier],
    column: str,
) -> None:
    """A table that went through a spreadsheet has the key 7 where it had 007."""
    taken = set(map(id, found))
    left = {(key_text(e.cells, column) or "").lstrip("0"): e for e in earlier if id(e) not in taken}
    for index, cells in enumerate(today if left else ()):
        if found[index] is None and (text := key_text(cells, column) or "").isdecimal():
            found[index] = left.pop(text.lstrip("0"), None)


def _earlier_key(earlier: Earlier, column: str) -> tuple[str, str] | None:
    recorded = earlier.key and earlier.key[0] == loose(column)
    return earlier.key if recorded else key_of(earlier.cells, column)


def _unique(
    keys: Iterable[object], numbers: Sequence[int], where: str, column: str
) -> dict[object, int]:
    """Each key's index."""
    found: dict[object, int] = {}
    empty: list[int] = []
    for index, key in enumerate(keys):
        if key is None:
            empty.append(numbers[index])
        elif found.setdefault(key, index) != index:
            raise InvalidRequest(
                f"{where}: row {numbers[found[key]]} and row {numbers[index]} have the same "
                f"{column!r}, which is the key. Give each row its own, or name another key."
            )
        if empty[5:]:
            break
    if empty:
        which = " and ".join(f"row {number}" for number in empty[:5])
        raise InvalidRequest(
            f"{where}: the key {column!r} is empty in {which}{' and more' if empty[5:] else ''}. "
            "Give each row its own, or name another key."
        )
    return found


def _by_inputs(rows: Rows, earlier: Sequence[Earlier]) -> list[Earlier | None]:
    """Rows that are alike are paired in their order."""
    alike: defaultdict[str, list[Earlier]] = defaultdict(list)
    for each in reversed(earlier):
        alike[each.mark].append(each)
    ways = dict.fromkeys(tuple(each.reads) for each in earlier)
    return [
        next((alike[m].pop() for way in ways if alike.get(m := rows.mark(index, way))), None)
        for index in rows.to_run
    ]


def _renamed(
    by_key: Sequence[Earlier | None],
    by_inputs: Sequence[Earlier | None],
    earlier: Sequence[Earlier],
) -> int:
    """How many rows the key would part from the one earlier row that has their inputs."""
    marks = Counter(each.mark for each in earlier)
    kept = {id(k) for k, i in zip(by_key, by_inputs, strict=True) if k and (not i or i is k)}
    pairs = zip(by_key, by_inputs, strict=True)
    return sum(i is not k and marks[i.mark] == 1 and id(i) not in kept for k, i in pairs if i)
