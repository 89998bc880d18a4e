"""Writing to the terminal. Whatever a model or a user wrote stays text."""

import json
import os
import re
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TextIO

from pydantic_core import to_jsonable_python

Style = Literal["", "dim", "bold", "good", "bad", "warn"]

_CODES = {"dim": "2", "bold": "1", "good": "32", "bad": "31", "warn": "33"}
# Control characters, and the two that reverse the text after them.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")
_NOT_ESCAPED_BY_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202d\u202e]")
_WIDEST = 110

_writing = threading.RLock()
_activity: tuple[str, float] | None = None


def plain(text: str) -> str:
    """With each character that a terminal would obey spelt out instead."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


@dataclass
class Out:
    stream: Literal["stdout", "stderr"]
    wraps: bool

    def __call__(
        self, text: str = "", style: Style = "", *, indent: str = "", wrap: bool | None = None
    ) -> None:
        """`indent` starts every line. Lines are wrapped only on a terminal."""
        stream, lines = getattr(sys, self.stream), plain(text).split("\n")
        if (self.wraps if wrap is None else wrap) and _is_terminal(stream):
            room = max(10, min(width(stream), _WIDEST) - len(indent) - 1)
            lines = [part for line in lines for part in _wrapped(line, room)]
        margin = _styled(stream, indent, "dim") if indent.strip() else indent
        with _writing:
            _clear_activity()
            stream.write("".join(f"{margin}{_styled(stream, line, style)}\n" for line in lines))
            stream.flush()


emit, say = Out("stdout", wraps=False), Out("stderr", wraps=True)
tell = Out("stdout", wraps=True)
"""For a report in prose, as `emit` is for what must stay as it is."""


def emit_edited(text: str, original: str) -> None:
    """To a file or a pipe, byte for byte, unless the edits brought in a control character."""
    if _is_terminal(sys.stdout) or not set(_CONTROL.findall(text)) <= set(original):
        emit(text)
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()


def emit_json(value: object, indent: int | None = 2) -> None:
    unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    text = json.dumps(to_jsonable_python(value), indent=indent, ensure_ascii=not unicode)
    emit(_NOT_ESCAPED_BY_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def emit_either(as_json: bool, value: object, in_words: str, out: Out = emit) -> None:
    if as_json:
        emit_json(value)
    else:
        out(in_words)


def activity(label: str | None) -> None:
    """Show what is under way, and for how long, on a line that the next output replaces."""
    global _activity
    if not _is_terminal(sys.stderr):
        return
    with _writing:
        since = _activity[1] if _activity and _activity[0] == label else time.monotonic()
        _clear_activity()
        _activity = (label, since) if label else None
        if label:
            seconds = int(time.monotonic() - since)
            line = shorten(f"{label}...{f' {seconds} s' if seconds else ''}", width() - 1)
            print(_styled(sys.stderr, line, "dim"), end="", file=sys.stderr, flush=True)


def width(stream: TextIO | None = None) -> int:
    try:
        return max(20, os.get_terminal_size((stream or sys.stderr).fileno()).columns or _WIDEST)
    except (OSError, ValueError):
        return _WIDEST


def shorten(text: str, columns: int) -> str:
    """One line that takes no more than that many columns."""
    text = " ".join(plain(text.strip()[: 4 * columns + 200]).split())
    if text.isascii() and len(text) <= columns:  # which spares a quick command loading rich
        return text
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= columns else set_cell_size(text, columns - 3).rstrip() + "..."


def table(rows: Iterable[Sequence[object]]) -> str:
    from rich.cells import cell_len, set_cell_size

    cells = [[" ".join(plain(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(set_cell_size, row, widths)) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:,.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def counted(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number) or "none"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _wrapped(line: str, room: int) -> list[str]:
    marker = re.match(r" *([-+*✓✗] )?", line)
    hanging = " " * min(marker.end() if marker else 0, room // 2)
    parts = textwrap.wrap(
        line, room, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )
    return parts or [""]


def _clear_activity() -> None:
    if _activity:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _styled(stream: TextIO, text: str, style: Style) -> str:
    coloured = style and text and _is_terminal(stream) and not os.environ.get("NO_COLOR")
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if coloured else text


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
