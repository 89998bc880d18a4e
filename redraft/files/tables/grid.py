"""From rows of cells to a table: finding the header, and what is not data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from redraft.errors import InvalidRequest
from redraft.files.tables.table import MAX_COLUMNS, Table, Wanted, listed, loose, too_many_cells

Record = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""

SAMPLE = 100
_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?\d[\d.,'\s]{0,30}(?:[$€£¥%)]| [A-Z]{3})?")
_TOTAL = re.compile(r"(?:grand |sub)?totals?:?|sum:?|summe:?|gesamt:?|totale:?|合計|合计", re.I)
_UNIT = re.compile(
    r"[(\[].{1,20}[)\]]|[-–$€£¥%]|[kmc]?[gml]|lbs?|oz|in|pcs|units?|EUR|USD|GBP|°[CF]|k?Wh?"
)
_RULE = re.compile(r":?-{3,}:?")


def filled(cells: list[str]) -> list[str]:
    return [stripped for cell in cells if (stripped := cell.strip())]


def sample_of(records: Iterable[Record]) -> list[Record]:
    return list(islice((record for record in records if filled(record[1])), SAMPLE))


def find_header(sample: list[Record], wanted: Wanted) -> tuple[int, int]:
    """The header's index in the sample, and how many wanted names it has."""
    rows = [filled(cells) for _, cells in sample]
    keys = {loose(name) for name in wanted}
    required = {loose(name) for name, needed in wanted.items() if needed}
    found = [keys.intersection(map(loose, row[:MAX_COLUMNS])) for row in rows]
    widths = Counter(map(len, rows))
    usual = max(widths, key=lambda width: (widths[width], width))
    titles = next((i for i, row in enumerate(rows) if not _is_title(row, usual, max(widths))), 0)
    best = max(range(len(rows)), key=lambda i: (len(found[i]), i >= titles, -i))
    # One optional name alone may be a mere value, unless nothing like a header comes before.
    sure = len(found[best]) > 1 or (required and required <= found[best])
    if found[best] and (sure or all(len(row) < max(2, len(rows[best])) for row in rows[:best])):
        return best, len(found[best])
    return titles, 0


def _is_title(row: list[str], usual: int, widest: int) -> bool:
    remark = row[0].startswith("#") or row[0].endswith(":")
    return 2 * len(row) <= usual or (remark and len(row) < widest)


def build_table(path: Path, records: Iterator[Record], wanted: Wanted, padded: bool) -> Table:
    """`padded` says that a short row only has empty cells at its end, as in a workbook."""
    table = Table(path)
    sample = sample_of(records)
    if not sample:
        return table
    at, matched = find_header(sample, wanted)
    number, header = sample[at][0], [" ".join(cell.split()) for cell in sample[at][1]]
    if len(filled(header)) > MAX_COLUMNS:
        raise too_many_cells(path)
    if not matched:
        _refuse_doubtful_header(path, sample, at, padded)
    if at:
        title = listed([" ".join(filled(cells)) for _, cells in sample[:at]], 3)
        table.notices.append(f"{path}: the header is row {number}; left out above it: {title}.")
    places = _name_columns(table, header, number, sample[at + 1 :], matched > 0)
    end = max(places) + 1
    unnamed = [index for index in range(end) if index not in places]
    short, repeats = [], []
    for row_number, cells in chain(sample[at + 1 :], records):
        if not any(map(str.strip, cells)):
            continue
        if cells == sample[at][1] and len(places) > 1:
            repeats.append(row_number)
            continue
        if len(cells) < end:
            short += [] if padded else [row_number]
            cells += [""] * (end - len(cells))
        for index in chain(unnamed, range(end, len(cells))):
            if cells[index].strip():
                quote = "" if padded else ", or put any cell that has the separator in it in quotes"
                raise InvalidRequest(
                    f"{path}, row {row_number}, column {index + 1}: {cells[index][:40]!r} is under "
                    f"no name in the header (row {number}). Name that column{quote}."
                )
        table.add(row_number, {name: cells[index] for index, name in places.items()})
    if short:
        table.notices.append(
            f"{path}: fewer cells than the header in {_rows(short)}; the last ones are taken as "
            "empty. If a cell has a line break in it, put it in quotes."
        )
    if repeats:
        table.notices.append(f"{path}: left out {_rows(repeats)}, where the header is repeated.")
    _refuse_units_and_totals(table)
    return table


def _refuse_doubtful_header(path: Path, sample: list[Record], at: int, padded: bool) -> None:
    number, header = sample[at]
    numeric = [cell for cell in filled(header) if _NUMBER.fullmatch(cell)]
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numeric)
    ragged = not padded and any(len(cells) != len(header) for _, cells in sample[at:])
    if not years or (at and ragged):
        raise InvalidRequest(
            f"{path}: cannot tell which row is the header; row {number} "
            f"({listed(filled(header), 4)}) may be data. Put the column names in the first row, "
            "and any cell that has the separator in it in quotes."
        )


def _name_columns(
    table: Table, header: list[str], number: int, body: list[Record], certain: bool
) -> dict[int, str]:
    places: dict[int, str] = {}
    for index, name in enumerate(header[: max(i for i, cell in enumerate(header) if cell) + 1]):
        if not name:
            # Data frames are exported with an unnamed first column.
            used = any(filled(cells[index : index + 1]) for _, cells in body)
            if not (used and (certain or index == 0)):
                continue
            name = f"column_{index + 1}"
            table.notices.append(f"{table.path}: column {index + 1} has no name; it is {name!r}.")
        if name in table.columns:
            raise InvalidRequest(
                f"{table.path}, row {number}: two columns are named {name!r}; rename one."
            )
        places[index] = name
        table.columns.append(name)
    return places


def _refuse_units_and_totals(table: Table) -> None:
    """A row of units or totals would be paid for as data. It might be data, so the user decides."""
    if len(table.rows) < 2:
        return
    first, second = table.rows[:2]
    given = {column: cell.strip() for column, cell in first.items() if cell.strip()}
    over_numbers = any(_NUMBER.fullmatch(second[column].strip()) for column in given)
    rule = all(map(_RULE.fullmatch, given.values()))
    if rule or (over_numbers and all(map(_UNIT.fullmatch, given.values()))):
        raise InvalidRequest(
            f"{table.place(0)} looks like {'a rule' if rule else 'units'} "
            f"({listed(list(given.values()), 4)}), not data. Delete it; or, if it is data, "
            "move it down."
        )
    label, *rest = filled(list(table.rows[-1].values()))
    if rest and _TOTAL.fullmatch(label) and all(map(_NUMBER.fullmatch, rest)):
        raise InvalidRequest(
            f"{table.place(-1)} looks like a total ({label!r}), not data. Delete it; or, if it "
            "is data, move it up."
        )


def _rows(numbers: list[int]) -> str:
    return f"row {numbers[0]}" + (f" and {len(numbers) - 1:,} more" if numbers[1:] else "")
