"""Full-text search over a folder, with SQLite's FTS5. The index is a cache: losing it is safe."""

import contextlib
import hashlib
import os
import re
import sqlite3
import stat
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from filelock import FileLock

from redraft.errors import CallFailed, InvalidRequest
from redraft.files.text import decode, with_newlines
from redraft.schemas.calls import ToolResult, ToolSpec
from redraft.settings import Settings
from redraft.tools import documents
from redraft.tools.results import Part, assemble

HITS = 5
HITS_PER_FILE = 2
MAX_FILE_BYTES = 20_000_000

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS passages
    USING fts5(heading, text, path UNINDEXED, tokenize = 'porter unicode61 remove_diacritics 2');
"""
_SEARCH = """
SELECT path, heading, text FROM passages WHERE passages MATCH ?
ORDER BY bm25(passages), path, rowid LIMIT 100
"""
_STOP_WORDS = re.compile(
    "a|about|an|and|are|as|at|be|between|by|can|do|does|for|from|how|i|in|is|it|its|of|on|or|"
    "that|the|their|this|to|was|what|when|where|which|who|why|with"
)
# Scripts with no spaces are indexed by character, parted by a separator that is never shown.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_GAP = "\u200b"


class FolderTools:
    def __init__(self, name: str, folder: Path, limit: int, settings: Settings) -> None:
        self._name, self._limit, self._seconds = name, limit, settings.call_timeout_seconds
        self._root = folder.expanduser().resolve()
        digest = hashlib.sha256(os.fsencode(self._root)).hexdigest()[:16]
        self._index = settings.cache_dir / "folders" / f"{digest}-1.sqlite"
        self._fresh_until = 0.0

    def specs(self) -> list[ToolSpec]:
        query = {"type": "string", "description": "A few keywords."}
        parameters = {"type": "object", "properties": {"query": query}, "required": ["query"]}
        about = "Searches the local documents, and returns the best passages with their sources."
        return [ToolSpec(name=self._name, description=about, parameters=parameters)]

    def call(self, remote_name: str, arguments: dict[str, Any]) -> ToolResult:
        expression = _expression(str(arguments.get("query", "")))
        if not expression:
            return ToolResult(text="The query has no words to search for.", is_error=True)
        parts, taken = list[Part](), Counter[str]()
        for path, heading, text in self._search(expression):
            taken[path] += 1
            if taken[path] <= HITS_PER_FILE and len(parts) < HITS:
                passage = f"{heading}\n{text}".replace(_GAP, "").strip()
                parts.append(Part(passage, path, labelled=True))
        return assemble(parts or [Part("Nothing matches. Try other words.")], self._limit)

    def _search(self, expression: str) -> list[tuple[str, str, str]]:
        deadline = time.monotonic() + self._seconds
        self._index.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            # One searcher at a time, across workers too, so that files are indexed once.
            with FileLock(f"{self._index}.lock", timeout=self._seconds, poll_interval=0.01):
                try:
                    return self._refreshed_search(expression, deadline)
                except sqlite3.DatabaseError:  # A damaged index is made again.
                    for suffix in ("", "-wal", "-shm"):
                        Path(f"{self._index}{suffix}").unlink(missing_ok=True)
                    return self._refreshed_search(expression, deadline)
        except TimeoutError:
            late = f"after {self._seconds:g} s; the next attempt carries on"
            cause = f"the tool {self._name!r} is still indexing its folder {late}"
            raise CallFailed("transient", cause) from None

    def _refreshed_search(self, expression: str, deadline: float) -> list[tuple[str, str, str]]:
        stale = time.monotonic() >= self._fresh_until or not self._index.exists()
        with contextlib.closing(sqlite3.connect(self._index)) as database:
            if stale:
                database.executescript(_SCHEMA)
                self._refresh(database, deadline)
            return database.execute(_SEARCH, [expression]).fetchall()

    def _refresh(self, database: sqlite3.Connection, deadline: float) -> None:
        started = time.thread_time()
        files = set(self._files())
        scan = time.thread_time() - started
        known = set(database.execute("SELECT path, stamp FROM files"))
        if known - files:
            database.executemany("DELETE FROM files WHERE path = ? AND stamp = ?", known - files)
            database.execute("DELETE FROM passages WHERE path NOT IN (SELECT path FROM files)")
        for path, stamp in files - known:
            rows = [(_parted(heading), _parted(text), path) for heading, text in self._read(path)]
            database.executemany("INSERT INTO passages VALUES (?, ?, ?)", rows)
            database.execute("INSERT INTO files (path, stamp) VALUES (?, ?)", [path, stamp])
            if time.monotonic() > deadline:
                database.commit()
                raise TimeoutError
        database.commit()
        if scan > 0.2:  # A very large folder is not walked for every search.
            self._fresh_until = time.monotonic() + 20 * scan

    def _files(self) -> Iterator[tuple[str, str]]:
        """Each document's relative path, and a stamp that changes when it does."""
        for folder, folders, names in os.walk(self._root):  # Follows no link to a folder.
            folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
            for name in names:
                if name[0] == "." or not name.lower().endswith(documents.SUFFIXES):
                    continue
                path = Path(folder, name)
                with contextlib.suppress(OSError, RuntimeError, UnicodeError):
                    if path.is_symlink() and not path.resolve().is_relative_to(self._root):
                        continue
                    status = path.stat()
                    if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                        yield path.relative_to(self._root).as_posix().encode().decode(), stamp

    def _read(self, path: str) -> list[tuple[str, str]]:
        try:
            data = (self._root / path).read_bytes()
            text = with_newlines(decode(data, path, notify=lambda _: None))
            return list(documents.passages(text, path.lower().endswith(documents.HTML_SUFFIXES)))
        except (OSError, InvalidRequest):
            return []


def _parted(text: str) -> str:
    return text if text.isascii() else re.sub(f"[{_UNSPACED}]", rf"{_GAP}\g<0>{_GAP}", text)


def _expression(query: str) -> str:
    """Any of the query's words, each quoted so that none is read as FTS5 syntax."""
    words = []
    for run, word in re.findall(rf'([{_UNSPACED}]+)|([^\s"\0{_UNSPACED}]+)', query[:2_000]):
        if run:
            words += [" ".join(run[at : at + 2]) for at in range(max(len(run) - 1, 1))]
        elif pieces := re.findall(r"[^\W_]+", word.lower()):
            words += [word.lower(), *pieces] if len(pieces) > 1 else pieces
    kept = [word for word in words if not _STOP_WORDS.fullmatch(word)] or words
    # Neighbours count again as a phrase, so "hot standby" ranks above "hot" and "standby" apart.
    words = kept + [f"{a} {b}" for a, b in pairwise(words) if a in kept and b in kept]
    terms = [f'"{word}"' for word in list(dict.fromkeys(words))[:50]]
    # Heading and text are scored apart, or a word that is common in the text would drown out the
    # same word in the heading.
    return " OR ".join(f"{column}: {term}" for term in terms for column in ("heading", "text"))
