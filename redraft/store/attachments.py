"""Attachments, each stored once under its hash, for as long as anything holds it.

A run holds its files until it expires (see changes.py), or is deleted.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache

from redraft.errors import NotFound, Unavailable
from redraft.schemas.attachments import Attached, Attachment
from redraft.store import keys
from redraft.store.connection import Connection
from redraft.store.runs import parse_run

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
        stored = self._hold([(digest, holder, ends) for digest in distinct])
        # NX: a copy that a run has come to hold meanwhile must not get this expiry.
        unless_there = ("NX", "EX", SUBMITTER_SECONDS)
        try:
            for (digest, file), there in zip(distinct.items(), stored, strict=True):
                if not there:
                    key = keys.attachment(digest)
                    self._redis.call("SET", key.text, text_of(file), *unless_there)
                    self._redis.call("SET", key.data, file.data, *unless_there)
            yield
        finally:
            with suppress(Unavailable):  # the hold ends by itself
                self._hold([(digest, holder, 0) for digest in distinct])

    def release(self, run_ids: Sequence[str]) -> None:
        """Before these runs are deleted."""
        states = self._redis.call_all([("HGET", keys.run(run_id), "state") for run_id in run_ids])
        runs = [parse_run(state) for state in states if state and b'"attachments":[{' in state]
        self._hold([(file.sha256, run.id, 0) for run in runs for file in run.attachments])

    def read(self, file: Attached) -> Attachment:
        data = self._read(keys.attachment(file.sha256).data)
        return Attachment(name=file.name, media_type=file.media_type, data=data)

    def texts(self, files: Sequence[Attached]) -> list[str]:
        """Of the PDFs among them."""
        pdfs = (keys.attachment(file.sha256).text for file in files if file.kind == "pdf")
        return [self._read_text(key).decode() for key in pdfs]

    def _hold(self, holds: Sequence[tuple[str, str, float]]) -> list[int]:
        terms = [(*keys.attachment(digest), holder, ends) for digest, holder, ends in holds]
        return list(self._redis.script("hold", terms)) if terms else []

    def _get(self, key: str) -> bytes:
        value: bytes | None = self._redis.call("GET", key)
        if value is None:
            raise NotFound("An attachment is no longer in Redis. Submit the request again.")
        return value
