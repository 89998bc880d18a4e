"""Text files as people save them: the one place that turns their bytes into text."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path

from redraft.errors import InvalidRequest, TooLarge

Notify = Callable[[str], None]

MAX_TEXT_BYTES = 64_000_000

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, which it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = (
    (b"PK\x03\x04", "a zip archive or an Office document"),
    (b"\xd0\xcf\x11\xe0", "an old or password-protected Office document"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"%PDF-", "a PDF"),
    (b"{\\rtf", "rich text (RTF)"),
)
# Accents, punctuation and emoji as UTF-8 spells them; no Western text has these pairs.
_SURELY_UTF8 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80\x82][\x80-\xbf]|\xf0\x9f")


def read_text(path: Path, encoding: str | None = None, notify: Notify | None = None) -> str:
    """The file's text, as `decode` gives it."""
    return decode(read_bytes(path), str(path), encoding, notify)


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


def decode(
    data: bytes, name: str = "the input", encoding: str | None = None, notify: Notify | None = None
) -> str:
    """Text with "\\n" line endings and no BOM.

    It is read by its BOM, else as `encoding`, else as UTF-8, else as Windows-1252. That last
    is a guess, so it is told to `notify`, or logged as a warning. `name` is for messages.
    """
    for start, kind in _NOT_TEXT:
        if data.startswith(start):
            raise InvalidRequest(f"{name} is {kind}, not plain text; save it as UTF-8 text.")
    marked = next((found for bom, found in _BOMS if data.startswith(bom)), None)
    if known := marked or encoding or _unmarked_utf16(data):
        text = _decode_as(data, known, name)
    else:
        text = _utf8_or_western(data, name, notify or _warn)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidRequest(
            f"{name} has a NUL character on line {line}, so it is not plain text, or mixes "
            "encodings; save it as UTF-8 text."
        )
    # Ctrl-Z is the end-of-file mark that DOS tools still append.
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _unmarked_utf16(data: bytes) -> str | None:
    even, odd = data[:2000:2].count(0), data[1:2000:2].count(0)
    if max(even, odd) * 4 > min(len(data), 2000) and min(even, odd) * 8 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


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


def _utf8_or_western(data: bytes, name: str, notify: Notify) -> str:
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        where = f"line {line} has the byte 0x{data[error.start]:02X}"
    # Reading a damaged UTF-8 file as Windows-1252 would garble every sound character in it.
    salvaged = data.decode("utf-8", "replace")
    damaged = salvaged.count("\ufffd")
    sound = len(salvaged) - len(salvaged.encode("ascii", "ignore")) - damaged
    if sound > 2 * damaged or _SURELY_UTF8.search(data):
        raise InvalidRequest(
            f"{name} is partly UTF-8 and partly not: {where}. Correct that line, or save the "
            "whole file as UTF-8."
        )
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        raise InvalidRequest(
            f"{name} is neither UTF-8 nor Windows-1252: {where}. Save it as UTF-8."
        ) from None
    notify(f"{name} is not UTF-8 ({where}), so it was read as Windows-1252.")
    return text


def _warn(notice: str) -> None:
    import logging

    logging.getLogger("redraft").warning(notice)
