"""A batch: its counts and cost, which run stands for each row, and its pausing and expiry."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar, get_args

from redraft.errors import Conflict, NotFound
from redraft.schemas.batch import Batch, BatchPage
from redraft.schemas.request import BatchSettings
from redraft.schemas.result import OPEN_STATUSES, Status
from redraft.schemas.state import Run
from redraft.schemas.teams import team_of
from redraft.store import changes, keys
from redraft.store.connection import Command, Json, Part, pairs, setting
from redraft.store.delays import Delays
from redraft.store.runs import parse_run
from redraft.store.search import entries, page_of, terms_of

T = TypeVar("T")
CHUNK = 500
"""Rows per round trip: few enough that Redis stays responsive to workers."""
_SETS = (keys.HOLDING, keys.KEEPING, keys.RESTLESS, keys.MIGRATED)


class RowState(NamedTuple):
    tries: int
    status: Status | None
    """None if the row has no run yet."""
    run_id: str
    live: bool
    """Its Result is to be read from that run, which is its own or one that it follows."""
    resumable: bool = False


def row_run_id(batch_id: str, index: int, tries: int) -> str:
    return f"{batch_id}:{index + 1}" + (f":{tries + 1}" if tries else "")


def pieces(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + CHUNK] for start in range(0, len(items), CHUNK))


class Batches(Part):
    def open(
        self,
        batch_id: str,
        *,
        content_hash: str,
        recipe: str,
        options: str,
        total: int,
        retention_seconds: float,
        request: BatchSettings,
    ) -> bool:
        """Create the batch, or lift whatever stopped it. Says whether it is new."""
        key, now = keys.batch(batch_id), self._redis.now()
        while self._redis.call("HEXISTS", key, "deleted"):  # half expired: it cannot be resumed
            self.expire(batch_id)
        fixed = {"hash": content_hash, "recipe": recipe, "total": total, "created_at": now}
        created, *_, stored_hash = self._redis.atomic(
            *(("HSETNX", key, name, value) for name, value in fixed.items()),
            *(("ZADD", i, "NX", now, batch_id) for i in keys.listing(batch_id, keys.BATCHES)),
            ("ZADD", keys.BATCH_EXPIRY, now + retention_seconds, batch_id),
            ("HGET", key, "hash"),
        )
        if stored_hash.decode() != content_hash:
            raise Conflict(
                f"Batch {batch_id!r} exists with other rows or options. Send the same ones to "
                "resume it, or use another batch_id."
            )
        self._redis.call("HSETNX", key, keys.OPTIONS_FIELD, options)
        own = {keys.TERMS_FIELD: terms_of(None, {}, request.metadata)}
        self._redis.call(*setting(key, own | ({"name": request.name} if request.name else {})))
        self.reopen(batch_id, request.max_cost_usd)
        return bool(created)

    def reopen(self, batch_id: str, max_cost_usd: float | None) -> None:
        key = keys.batch(batch_id)
        limit = ("HSET", key, "max_cost_usd", max_cost_usd or "")
        opened = ("HDEL", key, "stopped"), ("HINCRBY", key, "opened", 1)
        self._redis.atomic(limit, *opened, ("OFFER", batch_id))

    def find(self, batch_id: str) -> Batch | None:
        """None too for one that has begun to expire."""
        return _batch(batch_id, self._redis.call("HGETALL", keys.batch(batch_id)))

    def get(self, batch_id: str) -> Batch:
        if (batch := self.find(batch_id)) is None:
            raise NotFound(f"There is no batch {batch_id!r}. Check the id; batches expire too.")
        delayed = None if batch.done else Delays(self._redis).of_batch(batch_id)
        return batch.model_copy(update={"delayed": delayed})

    def migrated(self) -> tuple[list[str], dict[str, Any]]:
        """The batches to which Redraft 0.1 gave an id, and its named recipes as it wrote them."""
        recipes = json.loads(self._redis.call("GET", keys.MIGRATED_RECIPES) or "{}")
        return sorted(self._redis.names("SMEMBERS", keys.MIGRATED)), recipes

    def submitted_as(self, batch_id: str) -> tuple[str, bytes | None]:
        """Its content hash, and the options that it was first sent with."""
        digest, options = self._redis.fields(keys.batch(batch_id), ["hash", keys.OPTIONS_FIELD])
        return (digest or b"").decode(), options

    def page(self, cursor: str | None, limit: int, team: str | None = None) -> BatchPage:
        index = keys.of_team(keys.BATCHES, team)
        ids, cursor = page_of(entries(self._redis, index, cursor, newest_first=True), limit)
        stored = self._redis.call_all([("HGETALL", keys.batch(batch_id)) for batch_id in ids])
        return BatchPage(batches=list(filter(None, map(_batch, ids, stored))), cursor=cursor)

    def has_cost_limit(self, batch_id: str) -> bool:
        return bool(self._redis.call("HGET", keys.batch(batch_id), "max_cost_usd"))

    def run_ids(self, batch_id: str, rows: Sequence[int]) -> list[str]:
        tries = self._tries(batch_id, rows)
        return [row_run_id(batch_id, row, count) for row, count in zip(rows, tries, strict=True)]

    def not_kept(self, batch_id: str, total: int) -> list[int]:
        return [row for row, place in enumerate(self._kept(batch_id, range(total))) if not place]

    def row_states(self, batch_id: str, rows: Sequence[int]) -> list[RowState]:
        known = zip(rows, self._tries(batch_id, rows), self._kept(batch_id, rows), strict=True)
        states = [
            RowState(tries, kept[0], kept[1], live="follows" in kept[2:])
            if kept
            else RowState(tries, None, row_run_id(batch_id, row, tries), live=True)
            for row, tries, kept in known
        ]
        ids = [state.run_id for state in states if state.live]
        reads = [("HMGET", keys.run(run_id), "status", "resumable") for run_id in ids]
        found = dict(zip(ids, self._redis.call_all(reads), strict=True))
        deleted = self.deleted(batch_id, [run_id for run_id in ids if not found[run_id][0]])
        for at, state in enumerate(states):
            own, resumable = found.get(state.run_id, (None, None))
            status: Any = "cancelled" if state.run_id in deleted else own and own.decode()
            states[at] = state._replace(status=state.status or status, resumable=bool(resumable))
        return states

    def rows_with(self, batch: Batch, status: Status, start: int) -> Iterator[int]:
        """The rows from `start` on that have that status, read a chunk at a time."""
        for rows in pieces(range(start, batch.total if status in batch.counts else 0)):
            for row, state in zip(rows, self.row_states(batch.batch_id, rows), strict=True):
                if (state.status or "queued") == status:
                    yield row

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

    def replacing(self, batch_id: str, row: int, old: RowState, line: str) -> list[Command]:
        """To commit with the run that takes the place of an ended, kept or deleted row."""
        tries, sheet = keys.batch_tries(batch_id), keys.batch_sheet(batch_id)
        return [
            ("HSET", tries, row, old.tries + 1),
            ("HINCRBY", keys.batch(batch_id), old.status, -1),
            ("HDEL", tries, f"kept:{row}", f"run:{old.run_id}"),
            ("HDEL", sheet, f"kept:{row}"),
            ("HSET", sheet, row, line),
        ]

    def pause(self, batch_id: str) -> None:
        if not self.get(batch_id).done:
            self._redis.call("HSETNX", keys.batch(batch_id), "stopped", "paused")

    def stop_at_cost(self, batch_id: str) -> None:
        self._redis.call("HSET", keys.batch(batch_id), "stopped", "cost")

    def cancel(self, batch_id: str) -> None:
        """Rows that have not started end as cancelled; those under way finish."""
        if not self.get(batch_id).done:
            stop = ("HSET", keys.batch(batch_id), "stopped", "cancelled")
            self._redis.atomic(stop, ("OFFER", batch_id))

    def expire(self, batch_id: str) -> None:
        """Nothing has happened to it for the retention time."""
        fields = self._redis.hash(keys.batch(batch_id))
        start, total = int(fields.get("deleted", 0)), int(fields.get("total", 0))
        is_open = any(int(fields.get(status, 0)) for status in OPEN_STATUSES)
        followers = self._redis.names("SMEMBERS", keys.batch_followers(batch_id))
        if total and not start and (is_open or any(map(self.find, followers))):
            if fields.get("stopped") == "paused":
                self.cancel(batch_id)
            self._redis.call("ZADD", keys.BATCH_EXPIRY, "GT", self._redis.now() + 3_600, batch_id)
            return
        # A chunk at a time, so that a huge batch never holds up the sweeper.
        rows = range(start, min(start + CHUNK, total))
        ids = self.every_run(batch_id, rows)
        indexes = keys.listing(batch_id, keys.RUNS, *map(keys.runs_with, get_args(Status)))
        states = self._redis.call_all([("HGET", keys.run(run_id), "state") for run_id in ids])
        runs = (parse_run(state) for state in states if state and b'"attachments":[{' in state)
        commands = [release for run in runs for release in changes.holding(run, 0)]
        for some in pieces(ids):
            commands += [("UNLINK", *map(keys.run, some)), *(("ZREM", i, *some) for i in indexes)]
        if rows.stop < total:
            commands.append(("HSET", keys.batch(batch_id), "deleted", rows.stop))
            commands.append(("ZADD", keys.BATCH_EXPIRY, 0, batch_id))
        else:
            commands += _removing(batch_id)
        self._redis.atomic(*commands)

    def begin_deleting(self, batch_id: str) -> None:
        key = keys.batch(batch_id)
        # HDEL first, because a full Redis lets a script that has begun with it go on.
        stop = [("HDEL", key, "stopped"), ("HSET", key, "stopped", "cancelled", "deleting", 1)]
        self._redis.atomic(*stop)

    def is_being_deleted(self, batch_id: str) -> bool:
        total, deleting = self._redis.call("HMGET", keys.batch(batch_id), "total", "deleting")
        return total is None or deleting is not None

    def remove(self, batch_id: str) -> None:
        """Once its rows have gone."""
        self._redis.atomic(*_removing(batch_id))

    def every_run(self, batch_id: str, rows: Sequence[int]) -> list[str]:
        """The ids of all that these rows have had."""
        return [
            row_run_id(batch_id, row, count)
            for row, tries in zip(rows, self._tries(batch_id, rows), strict=True)
            for count in range(tries + 1)
        ]

    def deleted(self, batch_id: str, ids: Sequence[str]) -> set[str]:
        marks = self._redis.fields(keys.batch_tries(batch_id), [f"deleted:{i}" for i in ids])
        return {run_id for run_id, mark in zip(ids, marks, strict=True) if mark}

    def _tries(self, batch_id: str, rows: Sequence[int]) -> list[int]:
        return [int(count or 0) for count in self._redis.fields(keys.batch_tries(batch_id), rows)]

    def _kept(self, batch_id: str, rows: Sequence[int]) -> list[list[Any]]:
        """For each row, the words of its `kept:` field, if it has one."""
        places = self._redis.fields(keys.batch_tries(batch_id), [f"kept:{row}" for row in rows])
        return [(place or b"").decode().split() for place in places]


def _batch(batch_id: str, flat: Sequence[bytes]) -> Batch | None:
    fields: Json = {name: value.decode() for name, value in pairs(flat)}
    if "total" not in fields or "deleted" in fields:
        return None
    total = int(fields["total"])
    counts = {status: int(fields.get(status, 0)) for status in get_args(Status)}
    unsubmitted = total - sum(counts.values())
    counts["queued"] += unsubmitted
    return Batch(
        batch_id=batch_id,
        team=team_of(batch_id),
        name=fields.get("name"),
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


def _removing(batch_id: str) -> Iterator[Command]:
    yield "DEL", keys.batch(batch_id), keys.batch_followers(batch_id), keys.batch_calls(batch_id)
    yield "UNLINK", keys.batch_sheet(batch_id), keys.batch_tries(batch_id)
    yield from (("SREM", each, batch_id) for each in keys.listing(batch_id, *_SETS))
    yield from (("ZREM", index, batch_id) for index in keys.listing(batch_id, keys.BATCHES))
    yield "ZREM", keys.BATCH_EXPIRY, batch_id
