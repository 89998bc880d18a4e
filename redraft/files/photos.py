"""Leaving out of a picture where and by whom it was taken. Nothing is decoded, so it is cheap."""

import re
from contextlib import suppress

from redraft.schemas.attachments import Attachment

# Compressed data never holds 0xFF before these bytes, so a match is a segment, in any frame.
_JPEG_SEGMENT = re.compile(rb"\xff[\xe1\xed](..)(?:Exif\0|http://ns\.adobe|Photoshop )", re.DOTALL)
_CHUNKS = (b"eXIf", b"tEXt", b"zTXt", b"iTXt", b"EXIF", b"XMP ")
_ORIENTATION = 0x0112


def without_metadata(file: Attachment) -> Attachment:
    strip = {"image/jpeg": _jpeg, "image/png": _png, "image/webp": _webp}.get(file.media_type or "")
    return file.model_copy(update={"data": bytes(strip(file.data))}) if strip else file


def _jpeg(data: bytes) -> bytearray:
    kept, end, upright = bytearray(data), 0, None
    while found := _JPEG_SEGMENT.search(data, end):
        start, end = found.end(1), max(found.end(), found.start(1) + int.from_bytes(found[1]))
        segment, blank = data[start:end], b""
        if upright is None and segment.startswith(b"Exif"):
            blank = upright = _orientation(segment)
        kept[start:end] = blank.ljust(len(segment), b"\0")[: len(segment)]
    return kept


def _png(data: bytes) -> bytearray:
    kept, at = bytearray(data[:8]), 8
    while at < len(data):
        chunk = data[at : (at := at + 12 + int.from_bytes(data[at : at + 4]))]
        kept += b"" if chunk[4:8] in _CHUNKS else chunk
    return kept


def _webp(data: bytes) -> bytearray:
    kept, at = bytearray(data), 12
    while at < len(data):
        size = min(int.from_bytes(data[at + 4 : at + 8], "little"), len(data))
        if data[at : at + 4] in _CHUNKS:
            kept[at : at + 4], kept[at + 8 : at + 8 + size] = b"JUNK", bytes(size)
        at += 8 + size + size % 2
    return kept


def _orientation(segment: bytes) -> bytes:
    """As an Exif segment of its own, so that a photo still stands upright."""
    from PIL.Image import Exif

    given, kept = Exif(), Exif()
    with suppress(Exception):  # it has none, or is damaged
        given.load(segment)
        kept[_ORIENTATION] = given[_ORIENTATION]
        return kept.tobytes()
    return b""
