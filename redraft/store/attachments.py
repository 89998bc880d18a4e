"""Attachments, each stored once under its hash, for as long as anything holds it.

A run holds its files until it expires (see changes.py), or is deleted.
"""

import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache

from redraft.errors import NotFound, Unavailable
from redraft.schemas.attachments import Attached, Attachment
from redraft.store import keys
from redraft.store.connection import Connection

SUBMITTER_SECONDS = 3_600
"""How long the files of a submitter that died are kept."""
FILES_CACHED = 4


class Attachments:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._read = lru_cache(FILES_CACHED)(self._get)
        self._read_text = lru_cache(FILES_CACHED)(self._get)

    @contextmanager
    def keeping(
        self, files: Sequence[Attachment], text_of: Callable[[Attachment], str]
    ) -> Iterator[None]:
        """Store and hold these while their runs are created. None is sent that is there already."""
        distinct = {file.sha256: file for file in files}
        holder = f"submitter {secrets.token_hex(8)}"  # no run's id has a space
        ends = self._redis.now() + SUBMITTER_SECONDS
        stored = self._hold(distinct, holder, ends)
        # NX: a copy that a run has come to hold meanwhile must not get this expiry.
        unless_there = ("NX", "EX", SUBMITTER_SECONDS)
        try:
            for (digest, file), there in zip(distinct.items(), stored, strict=True):
                if not there:
                    key = keys.attachment(digest)
                    self._redis.call("SET", f"{key}:text", text_of(file), *unless_there)
                    self._redis.call("SET", key, file.data, *unless_there)
            yield
        finally:
            with suppress(Unavailable):  # the hold ends by itself
                self._hold(distinct, holder, 0)

    def read(self, file: Attached) -> Attachment:
        data = self._read(keys.attachment(file.sha256))
        return Attachment(name=file.name, media_type=file.media_type, data=data)

    def texts(self, files: Sequence[Attached]) -> list[str]:
        """Of the PDFs among them."""
        pdfs = (keys.attachment(file.sha256) for file in files if file.kind == "pdf")
        return [self._read_text(f"{key}:text").decode() for key in pdfs]

    def _hold(self, digests: Collection[str], holder: str, ends: float) -> list[int]:
        holds = [("HOLD", digest, holder, ends) for digest in digests]
        return self._redis.atomic(*holds) if holds else []

    def _get(self, key: str) -> bytes:
        value: bytes | None = self._redis.call("GET", key)
        if value is None:
            raise NotFound("An attachment is no longer in Redis. Submit the request again.")
        return value
