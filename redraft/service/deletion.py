"""Deleting runs and batches. What is open is cancelled first."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from redraft.dispatcher import signals
from redraft.errors import InvalidRequest, NotFound
from redraft.service.history import query_of
from redraft.store import Store
from redraft.store.batches import pieces
from redraft.store.runs import Stored

NOTICE_SECONDS = 2
"""How long workers get to tell a cancelled run's callers and webhook, before it is gone."""


class Selection(NamedTuple):
    run_ids: Sequence[str] = ()
    batch_ids: Sequence[str] = ()
    runs: int = 0
    """How many, with the rows of those batches."""


def with_metadata(store: Store, metadata: Mapping[str, Any]) -> Selection:
    """A batch's rows all have its metadata, so one that matches takes its batch with it."""
    query = query_of(metadata=metadata)
    if not query.metadata:
        raise InvalidRequest("metadata is empty, which would match every run. Give a key's value.")
    ids = [run_id for _, run_id in store.search.matches(query)]
    rows = (each.run.row for part in pieces(ids) for each in store.runs.find_all(part))
    batches = [*(row.batch_id for row in rows if row), *store.search.batches(query.metadata)]
    return Selection(ids, list(dict.fromkeys(batches)), len(ids))


def of_batch(store: Store, batch_id: str) -> Selection:
    rows = pieces(range(store.batches.get(batch_id).total))
    runs = sum(store.runs.count(store.batches.every_run(batch_id, part)) for part in rows)
    return Selection(batch_ids=[batch_id], runs=runs)


def of_ids(store: Store, run_ids: Sequence[str]) -> Selection:
    """Raises NotFound, so that a mistyped id stops all of it."""
    ids = list(dict.fromkeys(run_ids))
    for run_id in ids:
        if not store.rows.is_kept(run_id):  # a kept row outlives its run
            store.runs.load(run_id)
    return Selection(ids, runs=len(ids))


def delete(store: Store, selection: Selection) -> int:
    """Returns how many runs there were."""
    eraser = Eraser(store)
    for batch_id in selection.batch_ids:
        with suppress(NotFound):  # it has just expired
            eraser.erase_batch(batch_id, store.batches.get(batch_id).total)
    eraser.erase(selection.run_ids)
    return eraser.count


class Eraser:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._patience = float(NOTICE_SECONDS)
        self._followed: set[str] = set()
        self.count = 0

    def erase_batch(self, batch_id: str, total: int) -> None:
        batches = self._store.batches
        batches.begin_deleting(batch_id)
        for rows in pieces(range(total)):
            self.erase(batches.every_run(batch_id, rows), batch_id)
        batches.remove(batch_id)

    def erase(self, run_ids: Sequence[str], batch_id: str | None = None) -> None:
        """With every copy: runs that started from their texts, and rows that were kept."""
        for part in pieces(run_ids):
            copies = self._store.erasure.copies(part, self._followed)
            self._followed.update(copies)
            self.erase(copies)
            self._erase(part, batch_id)
            self._store.rows.forget(part)

    def _erase(self, run_ids: Sequence[str], batch_id: str | None) -> None:
        runs = self._store.runs
        cancelled: set[str] = set()
        while found := runs.find_all(run_ids):
            if batch_id is not None:  # a run of its own may have an id like a row's
                found = [s for s in found if s.run.row and s.run.row.batch_id == batch_id]
            for stored in (each for each in found if not each.run.ended):
                cancelled.add(stored.run.id)
                with suppress(NotFound):
                    runs.apply(stored, signals.Cancel())
            ended = [each for each in found if each.run.ended]
            if len(ended) < len(found) or self._waits_for_notices(ended, cancelled):
                continue
            run_ids = self._store.erasure.erase(ended, cancelled)
            self.count += len(ended) - len(run_ids)

    def _waits_for_notices(self, ended: Sequence[Stored], cancelled: set[str]) -> bool:
        steps = (step for each in ended if each.run.id in cancelled for step in each.run.steps)
        untried = any(step.ticket == 0 for step in steps)
        if not (untried and self._patience > 0 and self._store.fleet.workers()):
            return False
        time.sleep(0.05)
        self._patience -= 0.05
        return True
