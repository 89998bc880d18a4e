"""Listing by time, and finding runs by their words and metadata.

A cursor is the last entry, so new ones shift nothing. A search has no index to keep in step with
runs that expire: each run holds its own terms, which are read a few at a time, newest first.
"""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, starmap

from pydantic import Field, JsonValue

from redraft.errors import InvalidRequest
from redraft.schemas.base import Given
from redraft.schemas.result import Status
from redraft.store import keys
from redraft.store.connection import Connection, Part, pairs

Entry = tuple[float, str]
"""Its time, and its id."""
ENTRIES_AT_ONCE = 500

RUNS_AT_ONCE = 500
BYTES_AT_ONCE = 1_000_000
"""With RUNS_AT_ONCE, it bounds how long one script keeps Redis from its other clients."""

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana, Han. And emoji.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\U00020000-\U0003ffff\u2600-\u27bf\U0001f300-\U0001faff"
)
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # of India's scripts; they are not letters to `\w`
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]")


def page_of(found: Iterator[Entry], limit: int) -> tuple[list[str], str | None]:
    """The first ids, and a cursor if there are more."""
    first = list(islice(found, limit))
    cursor = "{!r}_{}".format(*first[-1]) if next(found, None) else None
    return [name for _, name in first], cursor


def entries(
    redis: Connection, index: str, cursor: str | None, *, newest_first: bool
) -> Iterator[Entry]:
    """Those after the cursor, read only as far as the caller goes."""
    last = entry_of(cursor, math.inf if newest_first else 0)
    way = ("-inf", "BYSCORE", "REV") if newest_first else ("+inf", "BYSCORE")
    while True:
        count = ENTRIES_AT_ONCE + redis.call("ZCOUNT", index, last[0], last[0])
        flat = redis.call("ZRANGE", index, last[0], *way, "LIMIT", 0, count, "WITHSCORES")
        for entry in ((float(at), name) for name, at in pairs(flat)):
            if entry < last if newest_first else entry > last:
                yield (last := entry)
        if len(flat) < 2 * count:
            return


def entry_of(cursor: str | None, start: float) -> Entry:
    if not cursor:
        return start, ""
    score, _, name = cursor.partition("_")
    with suppress(ValueError):
        if math.isfinite(float(score)):
            return float(score), name
    raise InvalidRequest(
        f"cursor: {cursor[:60]!r} is not a cursor; pass the one that the last page gave."
    )


class Query(Given):
    status: Status | None = None
    search: str = Field(default="", max_length=500)
    metadata: dict[str, JsonValue] = Field(default_factory=dict, max_length=20)
    since: float = 0
    team: str | None = None


class Search(Part):
    def matches(self, query: Query, cursor: str | None = None) -> Iterator[Entry]:
        """Newest first, and read only as far as the caller goes."""
        last, needles = entry_of(cursor, math.inf), _needles(query.search, query.metadata)
        if query.search.strip() and not _words(query.search):
            return
        request = {
            "index": keys.of_team(keys.runs_with(query.status), query.team),
            "since": repr(query.since),
            "needles": needles,
            "bytes": BYTES_AT_ONCE,
        }
        start, count = repr(last[0]), RUNS_AT_ONCE
        while start:
            reply = self._redis.script("search", request | {"from": start, "count": count})
            if reply is None:  # these runs are long, so take fewer at a time
                count = max(1, count // 4)
                continue
            floor, read, found = reply
            hits = ((float(created), run_id.decode()) for created, run_id in found)
            yield from sorted((entry for entry in hits if entry < last), reverse=True)
            start = f"({floor.decode()}" if floor else ""
            if read < BYTES_AT_ONCE / 2:
                count = min(2 * count, RUNS_AT_ONCE)

    def batches(self, metadata: Mapping[str, JsonValue]) -> list[str]:
        """Of those with kept rows, which no run stands for."""
        ids = self._redis.names("SMEMBERS", keys.KEEPING)
        terms = self._redis.call_all([("HGET", keys.batch(i), keys.TERMS_FIELD) for i in ids])
        needles = [needle.encode() for needle in _needles("", metadata)]
        return [i for i, t in zip(ids, terms, strict=True) if t and all(n in t for n in needles)]


def terms_of(task: str | None, inputs: JsonValue, metadata: Mapping[str, JsonValue]) -> str:
    """Each term once, with a space on both sides."""
    words = _words(" ".join(_texts([task, inputs])))
    return " ".join(["", *words, *starmap(_pair, metadata.items()), ""])


def _needles(search: str, metadata: Mapping[str, JsonValue]) -> list[str]:
    """A run matches if its terms hold all of these."""
    return [*(f" {_pair(*item)} " for item in metadata.items()), *map(_needle, _words(search))]


def _needle(word: str) -> str:
    """`kettle` finds `kettles`, but `12` must not find `120`."""
    if _IS_UNSPACED.match(word):
        return word
    return f" {word} " if word[-1].isdigit() else f" {word}"


def _words(text: str) -> list[str]:
    if text.isascii():
        return list(dict.fromkeys(_ASCII_WORD.findall(text.lower())))
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return list(dict.fromkeys(_WORD.findall(unicodedata.normalize("NFC", bare))))


def _texts(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)


def _pair(key: str, value: JsonValue) -> str:
    """By the value's text, since a URL or a command line cannot tell 5 from "5"."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return "=" + hashlib.blake2b(json.dumps([key, value]).encode(), digest_size=12).hexdigest()
