"""Text files as people save them: the one place that turns their bytes into text."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from redraft.errors import InvalidRequest, TooLarge

Notify = Callable[[str], None]

MAX_TEXT_BYTES = 64_000_000

_warn = logging.getLogger("redraft").warning
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16, codecs.BOM_UTF32)
_NOT_TEXT = (
    (b"PK\x03\x04", "a zip archive or an Office document"),
    (b"\xd0\xcf\x11\xe0", "an old or password-protected Office document"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"%PDF-", "a PDF"),
    (b"{\\rtf", "rich text (RTF)"),
)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return with_newlines(decode(read_bytes(path, limit), str(path)))


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Refuses a file above `limit` without reading it all. A pipe will do as a file."""
    try:
        with path.open("rb") as file:
            data = None if path.stat().st_size > limit else file.read(limit + 1)
    except OSError as error:
        raise InvalidRequest(f"Cannot read {path}: {error.strerror}.") from None
    if data is None or len(data) > limit:
        raise TooLarge(f"{path} is over the limit of {limit / 1e6:g} MB; make it smaller.")
    return data


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines(text: str) -> Iterator[str]:
    """One at a time, with their ends. Unlike `splitlines`, it takes U+2028 for text."""
    return (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))


def decode(data: bytes, name: str, encoding: str | None = None, notify: Notify = _warn) -> str:
    """Text with no BOM, and with its line endings as they are.

    A BOM outranks `encoding`. Windows-1252 is only ever a guess, so it is told to `notify`, or
    logged as a warning. `name` is for messages.
    """
    from bs4 import UnicodeDammit

    for start, kind in _NOT_TEXT:
        if data.startswith(start):
            raise InvalidRequest(f"{name} is {kind}, not plain text; save it as UTF-8 text.")
    if data in _EMPTY:
        return ""
    reading = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, found = reading.unicode_markup or "", reading.original_encoding
    if encoding and not reading.detector.sniffed_encoding:
        text = _decode_as(data, encoding, name)
    elif reading.contains_replacement_characters or found not in (
        reading.detector.sniffed_encoding,
        *reading.detector.user_encodings,
    ):
        raise InvalidRequest(f"{name} is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8.")
    elif found == "windows-1252" and "\0" not in text:
        notify(f"{name} is not valid UTF-8, so all of it was read as Windows-1252.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidRequest(
            f"{name} has a NUL character on line {line}, so it is not plain text, or is UTF-16 "
            "that is damaged or has no byte-order mark; save it as UTF-8 text."
        )
    # Ctrl-Z is the end-of-file mark that DOS tools still append.
    return text.lstrip("\ufeff").removesuffix("\x1a")


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For reading JSON, which would keep the last of two values without a word."""
    if len(fields := dict(pairs)) < len(pairs):
        [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidRequest(f"{twice[:40]!r} is given twice; keep one")
    return fields


def _decode_as(data: bytes, encoding: str, name: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InvalidRequest(
            f"{name} is not valid {encoding}: line {line} has the byte 0x{data[error.start]:02X}. "
            "Save it as UTF-8."
        ) from None
    except (LookupError, ValueError):
        raise InvalidRequest(
            f"{encoding!r} is not a text encoding; give one such as utf-8, cp1250 or shift_jis."
        ) from None
