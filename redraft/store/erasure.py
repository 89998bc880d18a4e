"""Removing ended runs from Redis, with everything else that holds their text."""

import time
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

from pydantic_core import to_json

from redraft.schemas.records import CALLER
from redraft.schemas.result import DELETED, Result
from redraft.schemas.state import Run
from redraft.store import changes, inbox, keys
from redraft.store.batches import Batches
from redraft.store.connection import Command, Guard, Part
from redraft.store.runs import Runs, Stored

REWRITE_SECONDS = 60


class Erasure(Part):
    def erase(self, ended: Sequence[Stored], cancelled: Collection[str]) -> list[str]:
        """Returns the ids of those that have changed since they were read, and so are still there.

        The runs in `cancelled` were open until a moment ago.
        """
        rows = Batches(self._redis).marking_deleted([each.run for each in ended])
        erasures = {}
        for run, version in ended:
            commands = [*self._erasing(run, run.id in cancelled), *rows.get(run.id, ())]
            erasures[run.id] = Guard(keys.run(run.id), {"version": str(version)}), commands
        return self._redis.atomic_all(erasures)

    def note_result(self, result: Result, task_id: str) -> None:
        """That Celery task's result holds the run's text, so it goes when the run is deleted, even
        if that has just happened."""
        [noted] = self._redis.atomic(("NOTE", result.run_id, "", {keys.RESULT_FIELD + task_id: 1}))
        if not noted and result.reason != "invalid_request":  # a refused request never had a run
            self._redis.call("UNLINK", keys.celery_result(task_id))

    def note_copy(self, run_id: str, copy_id: str) -> None:
        """That other run is given this one's text, so it goes when this one is deleted."""
        self._redis.atomic(("NOTE", run_id, "", {keys.COPY_FIELD + copy_id: 1}))

    def copies(self, run_ids: Sequence[str], known: Collection[str]) -> list[str]:
        names = self._redis.call_all([("HKEYS", keys.run(run_id)) for run_id in run_ids])
        fields = (name.decode().partition(keys.COPY_FIELD) for each in names for name in each)
        return [copy for _, found, copy in fields if found and copy not in known]

    def rewrite_files(self) -> bool:
        """Have Redis write its append-only file anew, if a run was deleted since that was last
        done. False if it could not in good time."""
        erased, rewritten = self._redis.call("HMGET", keys.SWEEP, "erased", "rewritten")
        if erased == rewritten:
            return True
        deadline = time.monotonic() + REWRITE_SECONDS
        # One that is under way already may have begun before the deletion.
        if not self._last_rewrite(deadline):
            return False
        self._redis.call("BGREWRITEAOF")
        if done := self._last_rewrite(deadline) == "ok":
            self._redis.call("HSET", keys.SWEEP, "rewritten", erased)
        return done

    def _erasing(self, run: Run, was_open: bool) -> Iterator[Command]:
        # First, because a full Redis lets a script that has begun by freeing memory go on.
        yield "ERASE", run.id
        yield from (("ZREM", index, run.id) for index in changes.listings(run))
        yield "ZREM", keys.EXPIRY, f"{run.status} {run.id}"
        yield from changes.holding(run, 0)
        yield from (("FORGET", inbox.member_of(run, step)) for step in run.steps)
        if run.root:
            yield "UNLINK", keys.celery_result(run.root)
        numbers = range(1, len(run.callers) + 1)
        records = Runs(self._redis).records(run.id, list(map(CALLER, numbers)))
        untold = {step.index for step in run.steps if step.kind == "respond"}
        for number in numbers:
            if caller := records.find(CALLER, number):
                yield "UNLINK", keys.celery_result(caller.task_id)
                if was_open or number in untold:
                    yield from _bare_result(run, caller.task_id)
        yield "HINCRBY", keys.SWEEP, "erased", 1
        yield "PUBLISH", keys.run(run.id), run.status

    def _last_rewrite(self, deadline: float) -> str | None:
        """How it ended, once none is under way."""
        while time.monotonic() < deadline:
            info = self._redis.info()
            if not (info.get("aof_rewrite_in_progress") or info.get("aof_rewrite_scheduled")):
                return info.get("aof_last_bgrewrite_status")
            time.sleep(0.05)
        return None


def _bare_result(run: Run, task_id: str) -> list[Command]:
    """A Celery caller that has not had its Result would wait for ever. This one holds no text."""
    result = Result(run_id=run.id, status=run.status, reason=run.reason, error=DELETED)
    meta = {"status": "SUCCESS", "result": result, "traceback": None, "children": []}
    body = to_json(meta | {"date_done": datetime.now(UTC), "task_id": task_id})
    key, seconds = keys.celery_result(task_id), str(max(60, round(run.retention_seconds)))
    return [("SET", key, body, "EX", seconds), ("PUBLISH", key, body)]
