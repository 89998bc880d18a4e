"""Noticing that a batch has come to rest, for its `batch.ended` webhook.

The webhook is the one step of a run that is listed nowhere, so it has every run's leases and
retries. That run's id says which rest it is, so of several workers only one creates it.
"""

from collections.abc import Callable

from redraft.schemas.batch import Batch
from redraft.schemas.records import Brief
from redraft.schemas.state import Rules, Run
from redraft.store import keys
from redraft.store.batches import Batches
from redraft.store.connection import Guard, Part
from redraft.store.runs import NewRun, Runs

_KEPT_SECONDS = 60
"""Once it is delivered. Nobody reads it, but a slow sweeper must not create it again."""
_RULES = Rules(
    max_iterations=1,
    max_repeats=1,
    patience=1,
    max_attempts=1,
    max_steps=1,
    wait_seconds=1,
    webhook=True,
)


class Rests(Part):
    def expect(self, batch_id: str, url: str | None, stirred: bool) -> None:
        """Once its rows are sent. `stirred` makes its next rest a new one."""
        key = keys.batch(batch_id)
        if url:
            self._redis.call("HSET", key, "webhook", url)
        commands = [("HINCRBY", key, "stirred", int(stirred)), ("SADD", keys.RESTLESS, batch_id)]
        if self._redis.call("HEXISTS", key, "webhook"):
            self._redis.atomic(*commands)

    def announce(self) -> None:
        for batch_id in self._redis.names("SMEMBERS", keys.RESTLESS):
            if batch := Batches(self._redis).find(batch_id):
                self._announce(batch)
            else:
                self._redis.call("SREM", keys.RESTLESS, batch_id)

    def first_summary(self, run_id: str, make: Callable[[], str]) -> bytes:
        """What the first attempt at the webhook sent, so that every retry sends the same."""
        key = keys.run(run_id)
        if not self._redis.call("HEXISTS", key, keys.SUMMARY_FIELD):
            self._redis.atomic(("NOTE", run_id, "", {keys.SUMMARY_FIELD: make()}))
        return bytes(self._redis.call("HGET", key, keys.SUMMARY_FIELD))

    def _announce(self, batch: Batch) -> None:
        batch_id, key = batch.batch_id, keys.batch(batch.batch_id)
        url, stirred, told = self._redis.call("HMGET", key, "webhook", "stirred", "told")
        paused = batch.stopped == "paused" and "running" not in batch.counts
        if not (url and stirred) or (batch.unfinished and not paused):
            return
        rest = f"{batch_id} {batch.created_at.timestamp()} {int(stirred)} {batch.done}"
        if told != rest.encode():
            run = Run(
                id=rest,  # no caller's run has a space in its id
                announces=batch_id,
                request_hash="",
                recipe_hash="",
                recipe_name=batch.recipe,
                rules=_RULES,
                retention_seconds=_KEPT_SECONDS,
            )
            Runs(self._redis).create([NewRun(run, "", Brief(webhook_url=url.decode()))])
        done = [("SREM", keys.RESTLESS, batch_id)] if batch.done else []
        unstirred = Guard(key, {"stirred": stirred})
        self._redis.atomic(("HSET", key, "told", rest), *done, guard=unstirred)
