"""Why runs cannot go on, told from where their steps are waiting."""

from collections.abc import Sequence
from functools import cache, cached_property

from redraft.schemas.result import Delayed
from redraft.schemas.state import Run, Step
from redraft.store import inbox, keys
from redraft.store.connection import Connection
from redraft.store.fleet import Fleet
from redraft.store.gates import Gates

MOMENT_SECONDS = 1
"""A step that has been in the queue for less is only on its way to a worker."""


class Delays:
    """For one reading: what it learns of a model, a batch or the workers, it does not ask again."""

    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._outage = cache(self._read_outage)
        self._held = cache(self._why_held)

    def of(self, runs: Sequence[Run]) -> dict[str, Delayed]:
        stuck = [(run, step) for run in runs if (step := _next_step(run))]
        if not stuck:
            return {}
        members = [inbox.member_of(run, step) for run, step in stuck]
        reads = [("HMGET", keys.PARKED, *members), ("ZMSCORE", keys.DUE, *members)]
        places, dues = self._redis.call_all(reads)
        return {
            run.id: delayed
            for (run, step), place, due in zip(stuck, places, dues, strict=True)
            if (delayed := self._why(run, step, place.decode() if place else "", due is not None))
        }

    def _why(self, run: Run, step: Step, place: str, is_due: bool) -> Delayed | None:
        if run.row and place == keys.batch_held(run.row.batch_id):
            return self._held(run.row.batch_id)
        if not self._has_workers:
            return Delayed(cause="worker", detail="no worker is running")
        if place == keys.HANDED_OVER:
            lacks = (self._redis.call("HGET", keys.run(run.id), "lacks") or b"").decode()
            detail = f"it needs a worker that has what another lacked: {lacks}"
            return Delayed(cause="worker", detail=detail)
        if place:
            model = place.removeprefix(keys.gate).rpartition(":")[0]
            limited = Delayed(cause="rate_limit", detail=f"it is waiting its turn to call {model}")
            return self._outage(model) or limited
        if is_due and step.ticket:  # a retry, which its `step.failed` event has announced
            return None
        if self._redis.now() - step.since < MOMENT_SECONDS:
            return None
        return Delayed(cause="worker", detail="every worker that can take it is busy")

    def of_batch(self, batch_id: str) -> Delayed | None:
        """The outage, if any, for which its rows are waiting."""
        gate = self._redis.call("HGET", keys.batch(batch_id), "gate")
        return self._outage(gate.decode().removeprefix(keys.gate)) if gate else None

    def _why_held(self, batch_id: str) -> Delayed:
        stopped, limit = self._redis.call("HMGET", keys.batch(batch_id), "stopped", "max_cost_usd")
        if stopped:
            return Delayed(cause="batch", detail="its batch is paused or has stopped")
        if not self._has_workers:
            return Delayed(cause="worker", detail="no worker is running")
        detail = "earlier rows of its batch go first"
        detail += ", as many at once as its cost limit allows" if limit else ""
        return self.of_batch(batch_id) or Delayed(cause="batch", detail=detail)

    def _read_outage(self, model: str) -> Delayed | None:
        [outage] = Gates(self._redis).outages([model])
        if outage is None or outage.kind != "outage":
            return None
        return Delayed(cause="outage", detail=f"{model} is failing: {outage.cause}")

    @cached_property
    def _has_workers(self) -> bool:
        return bool(Fleet(self._redis).workers())


def _next_step(run: Run) -> Step | None:
    """None if it has no work to do, or some is under way."""
    steps = [step for step in run.steps if not step.traits.notice]
    return steps[0] if steps and all(step.owner is None for step in steps) else None
