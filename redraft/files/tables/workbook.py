"""The parts of an xlsx file, streamed.

openpyxl would lose documented behaviour. Its streaming mode shows neither hidden rows nor merged
cells, nor tells an uncalculated formula from an empty cell; its full mode loads every sheet.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, XMLPullParser

from redraft.errors import InvalidRequest, TooLarge
from redraft.files.tables.grid import SAMPLE, Record
from redraft.files.tables.number_formats import BUILT_IN, GENERAL, show
from redraft.files.tables.table import MAX_CELLS, MAX_TABLE_BYTES, too_many_cells, too_many_rows
from redraft.files.text import with_newlines
from redraft.schemas.base import MAX_BATCH_ROWS

_MAX_RATIO = 200
_CHUNK = 1 << 16
_MAX_ELEMENT_BYTES = 20_000_000
_ESCAPE = re.compile(r"_x((?![dD][89a-fA-F])[0-9A-Fa-f]{4})_")
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)["']""")
_FILLED_ROW = re.compile(rb"[^>]</(?:v|t></is)></c>(?:<c [^<>]*/>)*+</row>")


class Workbook:
    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.archive = zipfile.ZipFile(io.BytesIO(data))
        self.room = min(MAX_TABLE_BYTES, max(20_000_000, _MAX_RATIO * len(data)))
        self.sizes: dict[str, int] = {}
        """Of the parts that have been opened."""
        main = self._relations("")["officeDocument"]
        parts = self._relations(main)
        self.sheets: dict[str, str] = {}
        """The part of each visible worksheet, by name."""
        self.from_1904 = False
        for element in self._elements(main, "sheet", "workbookPr"):
            self.from_1904 |= element.get("date1904") in ("1", "true")
            for key, value in element.items():
                if key.endswith("}id") and element.get("state", "visible") == "visible":
                    self.sheets[element.get("name", "")] = parts[value]
        self.strings = [_text(item) for item in self._elements(parts.get("sharedStrings"), "si")]
        self.formats = self._formats(parts.get("styles"))
        self.hidden_rows = 0

    def records(self, sheet: str, any_length: bool = False) -> Iterator[Record]:
        """A cell that is merged over several rows is in each of them that has a cell of its own."""
        number = cell_count = characters = self.hidden_rows = 0
        merged, spans = self._merged(sheet, any_length), dict[int, tuple[int, str]]()
        for row in self._elements(self.sheets[sheet], "row"):
            number = int(row.get("r", number + 1))
            spans = {index: span for index, span in spans.items() if span[0] >= number}
            filled, index = {}, -1
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")
                index = _column(letters) if letters else index + 1
                if len(cell) and (value := self._value(cell, number, index)):
                    filled[index] = value
                    if (number, index) in merged:
                        spans[index] = merged[number, index], value
            filled |= {index: value for index, (_, value) in spans.items() if filled}
            cells = [filled.get(index, "") for index in range(max(filled, default=-1) + 1)]
            characters += sum(map(len, cells))
            cell_count += max(len(cells), len(row))
            if cell_count > 2 * MAX_CELLS:
                raise too_many_cells(self.path)
            if characters > MAX_TABLE_BYTES:  # one stored string can serve every cell
                raise self._too_large(MAX_TABLE_BYTES)
            if cells:
                self.hidden_rows += row.get("hidden") in ("1", "true")
                yield number, cells

    def _merged(self, sheet: str, any_length: bool) -> dict[tuple[int, int], int]:
        """By its first row and column, each range's last row. They stand after all the rows."""
        merged, tail, rows = {}, b"", 0
        for chunk in self._chunks(self.sheets[sheet]):
            # A count that is never too high, and many times quicker than reading the rows.
            rows += 0 if any_length else len(_FILLED_ROW.findall(chunk))
            if rows > MAX_BATCH_ROWS + SAMPLE:
                raise too_many_rows(self.path)
            for letters, first, last in _MERGED.findall(tail + chunk):
                merged[int(first), _column(letters.decode())] = int(last)
            tail = chunk[-200:]
        return merged

    def _value(self, cell: Element, number: int, index: int) -> str:
        kind = cell.get("t", "n")
        parts = {_name(part.tag): part for part in cell}
        if "is" in parts:
            return _text(parts["is"])
        stored = parts["v"].text if "v" in parts else None
        if not stored:
            if "f" in parts and not (kind == "str" and "v" in parts):
                raise InvalidRequest(
                    f"{self.path}, row {number}, column {index + 1}: the formula has no stored "
                    "value. Open the file in a spreadsheet program and save it again."
                )
            return ""
        if kind == "s":
            return self.strings[int(stored)]
        if kind == "b":
            return "TRUE" if stored in ("1", "true") else "FALSE"
        if kind == "d":
            return stored.removesuffix("Z").removesuffix("T00:00:00")
        if kind != "n":
            return _unescape(stored)
        return show(float(stored), self.formats.get(cell.get("s", "0"), GENERAL), self.from_1904)

    def _formats(self, part: str | None) -> dict[str, str]:
        """Each cell style's number format."""
        codes, styles = dict(BUILT_IN), []
        for element in self._elements(part, "numFmts", "cellXfs"):
            if _name(element.tag) == "cellXfs":
                styles = [int(style.get("numFmtId", 0)) for style in element]
            else:
                codes |= {int(f.get("numFmtId", 0)): f.get("formatCode", "") for f in element}
        return {str(index): codes.get(style) or GENERAL for index, style in enumerate(styles)}

    def _relations(self, part: str) -> dict[str, str]:
        """The parts that a part refers to, by id and by kind."""
        folder, name = posixpath.split(part)
        found = {}
        for item in self._elements(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship"):
            target = posixpath.normpath(posixpath.join(folder, item.get("Target", ""))).lstrip("/")
            found[item.get("Id", "")] = found[item.get("Type", "").rpartition("/")[2]] = target
        return found

    def _elements(self, part: str | None, *names: str) -> Iterator[Element]:
        """Each is emptied once used, so memory does not grow with the part."""
        if part is None:
            return
        parser: XMLPullParser[Element] = XMLPullParser()
        unused, tail = 0, b""
        for chunk in self._chunks(part):
            if b"<!DOCTYPE" in (tail + chunk).replace(b"\0", b""):
                raise ValueError("it declares XML entities")
            unused, tail = unused + len(chunk), chunk[-20:]
            if unused > _MAX_ELEMENT_BYTES:
                raise too_many_cells(self.path)
            parser.feed(chunk)
            for event in parser.read_events():
                element = event[-1]
                if isinstance(element, Element) and _name(element.tag) in names:
                    yield element
                    element.clear()
                    unused = 0
        parser.close()

    def _chunks(self, part: str) -> Iterator[bytes]:
        # zipfile never unpacks more than an entry declares, so the declared sizes can be trusted.
        self.sizes[part] = self.archive.getinfo(part).file_size
        if sum(self.sizes.values()) > self.room:
            raise self._too_large(self.room)
        with self.archive.open(part) as file:
            while chunk := file.read(_CHUNK):
                yield chunk

    def _too_large(self, limit: int) -> TooLarge:
        return TooLarge(
            f"{self.path} unpacks to more than the limit of {limit / 1e6:.0f} MB "
            "for a workbook of its size; split it, or save the sheet as CSV."
        )


@lru_cache(maxsize=1_000)
def _name(tag: str) -> str:
    return tag.rpartition("}")[2]


@lru_cache(maxsize=20_000)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("a cell's address is wrong")
    return sum((ord(letter) - 64) * int(26**n) for n, letter in enumerate(reversed(letters))) - 1


def _text(item: Element) -> str:
    """Its runs of text, without the pronunciation guides of Japanese workbooks."""
    runs = (run for part in item if _name(part.tag) != "rPh" for run in part.iter())
    return _unescape("".join(run.text or "" for run in runs if _name(run.tag) == "t"))


def _unescape(text: str) -> str:
    return with_newlines(_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text))
