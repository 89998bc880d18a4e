"""Removing ended runs from Redis, with everything else that holds their text."""

import time
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from redraft.schemas.message import StepMessage
from redraft.schemas.records import CALLER
from redraft.schemas.result import DELETED, Result
from redraft.schemas.state import Run
from redraft.store import changes, envelope, keys
from redraft.store.batches import Batches
from redraft.store.connection import Command, Connection
from redraft.store.runs import Runs, Stored

REWRITE_SECONDS = 60
_REWRITTEN = b"aof_last_bgrewrite_status:ok"


class Erasure:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._runs, self._batches = Runs(connection), Batches(connection)

    def erase(self, ended: Sequence[Stored], cancelled: Collection[str]) -> list[str]:
        """Returns the ids of those that have changed since they were read, and so are still there.

        The runs in `cancelled` were open until a moment ago.
        """
        rows = self._batches.marking_deleted([each.run for each in ended])
        requests: list[dict[str, Any]] = [
            {
                "key": keys.run(run.id),
                "version": version,
                "commands": [*self._erasing(run, run.id in cancelled), *rows.get(run.id, ())],
                "reads": (),
            }
            for run, version in ended
        ]
        replies = zip(ended, self._redis.script_all("commit", requests), strict=True)
        return [each.run.id for each, reply in replies if reply[0] != b"done"]

    def note_result(self, run_id: str, task_id: str) -> bool:
        """That Celery task's result now holds the run's text. False if there is no such run."""
        note = (keys.run(run_id), keys.RESULT_FIELD + task_id, 1)
        return bool(self._redis.script("annotate", {"notes": [note]}))

    def note_copy(self, run_id: str, copy_id: str) -> None:
        """That other run is given this one's text, so it goes when this one is deleted."""
        self._redis.script(
            "annotate", {"notes": [(keys.run(run_id), keys.COPY_FIELD + copy_id, 1)]}
        )

    def copies(self, run_ids: Sequence[str], known: Collection[str]) -> list[str]:
        names = self._redis.call_all([("HKEYS", keys.run(run_id)) for run_id in run_ids])
        fields = (name.decode().partition(keys.COPY_FIELD) for each in names for name in each)
        return [copy for _, found, copy in fields if found and copy not in known]

    def drop_result(self, task_id: str) -> None:
        self._redis.call("UNLINK", keys.celery_result(task_id))

    def rewrite_files(self) -> bool:
        """Have Redis write its append-only file anew, if a run was deleted since that was last
        done. False if it could not in good time."""
        erased, rewritten = self._redis.call("HMGET", keys.SWEEP, "erased", "rewritten")
        if erased == rewritten:
            return True
        deadline = time.monotonic() + REWRITE_SECONDS
        # One that is under way already may have begun before the deletion.
        if not self._is_idle_by(deadline):
            return False
        self._redis.call("BGREWRITEAOF")
        if done := self._is_idle_by(deadline) and _REWRITTEN in self._persistence():
            self._redis.call("HSET", keys.SWEEP, "rewritten", erased)
        return done

    def _erasing(self, run: Run, was_open: bool) -> Iterator[Command]:
        # First, because a full Redis lets a script that has begun by freeing memory go on.
        yield "ERASE", keys.run(run.id), keys.RESULT_FIELD, keys.celery_result("")
        yield from (("ZREM", index, run.id) for index in changes.listings(run))
        yield "ZREM", keys.EXPIRY, f"{run.status} {run.id}"
        yield from changes.holding(run, 0)
        for step in run.steps:
            yield "FORGET", *changes.place_of(run, step)
            yield "ZREM", keys.LEASES, envelope.member_of(StepMessage.of(run, step))
        if run.root:
            yield "UNLINK", keys.celery_result(run.root)
        numbers = range(1, len(run.callers) + 1)
        records = self._runs.records(run.id, list(map(CALLER, numbers)))
        untold = {step.index for step in run.steps if step.kind == "respond"}
        for number in numbers:
            if caller := records.find(CALLER, number):
                yield "UNLINK", keys.celery_result(caller.task_id)
                if was_open or number in untold:
                    yield from _bare_result(run, caller.task_id)
        yield "HINCRBY", keys.SWEEP, "erased", 1
        yield "PUBLISH", keys.run(run.id), run.status

    def _is_idle_by(self, deadline: float) -> bool:
        busy = (b"aof_rewrite_in_progress:1", b"aof_rewrite_scheduled:1")
        while any(map(self._persistence().__contains__, busy)):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def _persistence(self) -> bytes:
        return bytes(self._redis.call("INFO", "persistence"))


def _bare_result(run: Run, task_id: str) -> list[Command]:
    """A Celery caller that has not had its Result would wait for ever. This one holds no text."""
    result = Result(run_id=run.id, status=run.status, reason=run.reason, error=DELETED)
    meta = {"status": "SUCCESS", "result": result, "traceback": None, "children": []}
    body = to_json(meta | {"date_done": datetime.now(UTC), "task_id": task_id})
    key, seconds = keys.celery_result(task_id), str(max(60, round(run.retention_seconds)))
    return [("SET", key, body, "EX", seconds), ("PUBLISH", key, body)]
