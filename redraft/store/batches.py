"""A batch: its counts and cost, which run stands for each row, and its pausing and expiry."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, get_args

from redraft.errors import Conflict, NotFound
from redraft.schemas.batch import Batch, BatchPage
from redraft.schemas.result import DELETED, OPEN_STATUSES, Result, Status
from redraft.schemas.state import Run
from redraft.store import changes, keys
from redraft.store.attachments import Attachments
from redraft.store.connection import Command, Connection
from redraft.store.delays import Delays
from redraft.store.paging import entries_after, page_of

CHUNK = 500
"""Rows per round trip: few enough that Redis stays responsive to workers."""


class RowState(NamedTuple):
    tries: int
    status: Status | None
    """None if the row has no run yet."""
    resumable: bool


def row_run_id(batch_id: str, index: int, tries: int) -> str:
    return f"{batch_id}:{index + 1}" + (f":{tries + 1}" if tries else "")


def chunks(total: int) -> Iterator[range]:
    return (range(start, min(start + CHUNK, total)) for start in range(0, total, CHUNK))


class Batches:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    def open(
        self,
        batch_id: str,
        *,
        content_hash: str,
        recipe: str,
        options: str,
        total: int,
        max_cost_usd: float | None,
        retention_seconds: float,
    ) -> bool:
        """Create the batch, or lift whatever stopped it. Says whether it is new."""
        key, now = keys.batch(batch_id), self._redis.now()
        while self._redis.call("HEXISTS", key, "deleted"):  # half expired: it cannot be resumed
            self.expire(batch_id)
        fixed = {"hash": content_hash, "recipe": recipe, "total": total, "created_at": now}
        created, *_, stored_hash = self._redis.script(
            "atomic",
            [
                *(("HSETNX", key, name, value) for name, value in fixed.items()),
                ("ZADD", keys.BATCHES, "NX", now, batch_id),
                ("ZADD", keys.BATCH_EXPIRY, now + retention_seconds, batch_id),
                ("HGET", key, "hash"),
            ],
        )
        if stored_hash.decode() != content_hash:
            raise Conflict(
                f"Batch {batch_id!r} exists with other rows or options. Send the same ones to "
                "resume it, or use another batch_id."
            )
        limit: Command = (
            "HSET",
            key,
            "max_cost_usd",
            max_cost_usd or "",
            keys.OPTIONS_FIELD,
            options,
        )
        self._redis.script(
            "atomic", [limit, ("HDEL", key, "stopped"), ("HINCRBY", key, "opened", 1)]
        )
        self._release(batch_id)
        return bool(created)

    def get(self, batch_id: str) -> Batch:
        batch = _batch(batch_id, self._redis.call("HGETALL", keys.batch(batch_id)))
        if batch is None:
            raise NotFound(f"There is no batch {batch_id!r}. Check the id; batches expire too.")
        delayed = None if batch.done else Delays(self._redis).of_batch(batch_id)
        return batch.model_copy(update={"delayed": delayed})

    def page(self, cursor: str | None, limit: int) -> BatchPage:
        ids, cursor = page_of(entries_after(self._redis, keys.BATCHES, cursor, limit + 1), limit)
        stored = self._redis.call_all([("HGETALL", keys.batch(batch_id)) for batch_id in ids])
        return BatchPage(batches=list(filter(None, map(_batch, ids, stored))), cursor=cursor)

    def has_cost_limit(self, batch_id: str) -> bool:
        return bool(self._redis.call("HGET", keys.batch(batch_id), "max_cost_usd"))

    def run_ids(self, batch_id: str, rows: Sequence[int]) -> list[str]:
        tries = self._tries(batch_id, rows)
        return [row_run_id(batch_id, row, count) for row, count in zip(rows, tries, strict=True)]

    def row_states(self, batch_id: str, rows: range) -> list[RowState]:
        tries = self._tries(batch_id, rows)
        ids = [row_run_id(batch_id, row, count) for row, count in zip(rows, tries, strict=True)]
        found = self._redis.call_all([("HMGET", keys.run(i), "status", "resumable") for i in ids])
        deleted = self.deleted(batch_id, [i for i, f in zip(ids, found, strict=True) if not f[0]])
        return [
            RowState(n, "cancelled" if i in deleted else status and status.decode(), bool(again))
            for n, i, (status, again) in zip(tries, ids, found, strict=True)
        ]

    def rows_with(self, batch: Batch, status: Status, start: int) -> Iterator[int]:
        """The rows from `start` on that have that status, read a chunk at a time."""
        for first in range(start, batch.total if status in batch.counts else 0, CHUNK):
            rows = range(first, min(first + CHUNK, batch.total))
            for row, state in zip(rows, self.row_states(batch.batch_id, rows), strict=True):
                if (state.status or "queued") == status:
                    yield row

    def stand_ins(self, batch_id: str, missing: Sequence[str]) -> dict[str, Result]:
        """The Result of each of these rows, which have no run: deleted, or not submitted yet."""
        deleted = self.deleted(batch_id, missing)
        return {
            run_id: Result(run_id=run_id, status="cancelled", reason="cancelled", error=DELETED)
            if run_id in deleted
            else Result(run_id=run_id, status="queued")
            for run_id in missing
        }

    def marking_deleted(self, runs: Sequence[Run]) -> dict[str, list[Command]]:
        """To commit as each of these runs is deleted. A row then counts as cancelled, so that its
        batch can still be done, and resuming it does not bring the row back."""
        rows = [(run, run.row) for run in runs if run.row]
        reads = [("HGET", keys.batch_tries(row.batch_id), row.index) for _, row in rows]
        return {
            run.id: [
                ("HSET", keys.batch_tries(row.batch_id), f"deleted:{run.id}", 1),
                ("HDEL", keys.batch_sheet(row.batch_id), row.index),
                ("HINCRBY", keys.batch(row.batch_id), run.status, -1),
                ("HINCRBY", keys.batch(row.batch_id), "cancelled", 1),
            ]
            for (run, row), tries in zip(rows, self._redis.call_all(reads), strict=True)
            if run.id == row_run_id(row.batch_id, row.index, int(tries or 0))
        }

    def replacing(self, batch_id: str, row: int, old: RowState) -> list[Command]:
        """To commit with the run that takes an ended row's place."""
        return [
            ("HSET", keys.batch_tries(batch_id), row, old.tries + 1),
            ("HINCRBY", keys.batch(batch_id), old.status, -1),
        ]

    def pause(self, batch_id: str) -> None:
        if not self.get(batch_id).done:
            self._redis.call("HSETNX", keys.batch(batch_id), "stopped", "paused")

    def stop_at_cost(self, batch_id: str) -> None:
        self._redis.call("HSET", keys.batch(batch_id), "stopped", "cost")

    def cancel(self, batch_id: str) -> None:
        """Rows that have not started end as cancelled; those under way finish."""
        if not self.get(batch_id).done:
            self._redis.call("HSET", keys.batch(batch_id), "stopped", "cancelled")
            self._release(batch_id)

    def expire(self, batch_id: str) -> None:
        """Nothing has happened to it for the retention time."""
        flat = self._redis.call("HGETALL", keys.batch(batch_id))
        batch, fields = _batch(batch_id, flat), _fields(flat)
        is_open = any(int(fields.get(status, 0)) for status in OPEN_STATUSES)
        if batch and is_open and "deleted" not in fields:
            if batch.stopped == "paused":
                self.cancel(batch_id)
            self._redis.call("ZADD", keys.BATCH_EXPIRY, "GT", self._redis.now() + 3_600, batch_id)
            return
        # A chunk at a time, so that a huge batch never holds up the sweeper.
        start = int(fields.get("deleted", 0))
        rows = range(start, min(start + CHUNK, batch.total if batch else 0))
        ids = self.every_run(batch_id, rows)
        Attachments(self._redis).release(ids)
        commands = self._deleting(ids)
        if batch and rows.stop < batch.total:
            commands.append(("HSET", keys.batch(batch_id), "deleted", rows.stop))
            commands.append(("ZADD", keys.BATCH_EXPIRY, 0, batch_id))
        else:
            commands += _removing(batch_id)
        self._redis.script("atomic", commands)

    def begin_deleting(self, batch_id: str) -> None:
        key = keys.batch(batch_id)
        # HDEL first, because a full Redis lets a script that has begun with it go on.
        stop = [("HDEL", key, "stopped"), ("HSET", key, "stopped", "cancelled", "deleting", 1)]
        self._redis.script("atomic", stop)

    def is_being_deleted(self, batch_id: str) -> bool:
        total, deleting = self._redis.call("HMGET", keys.batch(batch_id), "total", "deleting")
        return total is None or deleting is not None

    def remove(self, batch_id: str) -> None:
        """Once its rows have gone."""
        self._redis.script("atomic", _removing(batch_id))

    def every_run(self, batch_id: str, rows: range) -> list[str]:
        """The ids of all that these rows have had."""
        return [
            row_run_id(batch_id, row, count)
            for row, tries in zip(rows, self._tries(batch_id, rows), strict=True)
            for count in range(tries + 1)
        ]

    def deleted(self, batch_id: str, ids: Sequence[str]) -> set[str]:
        names = [f"deleted:{run_id}" for run_id in ids]
        marks = self._redis.call("HMGET", keys.batch_tries(batch_id), *names) if ids else []
        return {run_id for run_id, mark in zip(ids, marks, strict=True) if mark}

    def _deleting(self, ids: Sequence[str]) -> list[Command]:
        indexes = [keys.RUNS, *map(keys.runs_with, get_args(Status))]
        commands: list[Command] = []
        for part in chunks(len(ids)):
            some = ids[part.start : part.stop]
            commands.append(("UNLINK", *map(keys.run, some)))
            commands += [("ZREM", index, *some) for index in indexes]
        return commands

    def _tries(self, batch_id: str, rows: Sequence[int]) -> list[int]:
        counts = self._redis.call("HMGET", keys.batch_tries(batch_id), *rows) if rows else []
        return [int(count or 0) for count in counts]

    def _release(self, batch_id: str) -> None:
        self._redis.script("release", changes.offering(batch_id))


def _removing(batch_id: str) -> list[Command]:
    return [
        ("DEL", keys.batch(batch_id), keys.batch_tries(batch_id)),
        ("UNLINK", keys.batch_sheet(batch_id)),
        ("SREM", keys.HOLDING, batch_id),
        *(("ZREM", index, batch_id) for index in (keys.BATCHES, keys.BATCH_EXPIRY)),
    ]


def _fields(flat: Sequence[bytes]) -> dict[str, Any]:
    return {n.decode(): value.decode() for n, value in zip(flat[::2], flat[1::2], strict=True)}


def _batch(batch_id: str, flat: Sequence[bytes]) -> Batch | None:
    fields = _fields(flat)
    if "total" not in fields:
        return None
    total = int(fields["total"])
    counts = {status: int(fields.get(status, 0)) for status in get_args(Status)}
    unsubmitted = total - sum(counts.values())
    counts["queued"] += unsubmitted
    return Batch(
        batch_id=batch_id,
        recipe=fields["recipe"],
        total=total,
        counts={status: count for status, count in counts.items() if count},
        unsubmitted=unsubmitted,
        cost_usd=None if "unpriced" in fields else round(float(fields.get("cost", 0)), 10),
        max_cost_usd=fields.get("max_cost_usd") or None,
        stopped=fields.get("stopped"),
        done=not any(counts[status] for status in OPEN_STATUSES),
        created_at=datetime.fromtimestamp(float(fields["created_at"]), UTC),
    )
