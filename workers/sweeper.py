"""The thread in every worker that acts on time: retries, gates, leases, timers, lost messages."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from redraft.dispatcher import signals
from redraft.errors import NotFound, Unavailable, UnknownFormat
from redraft.schemas.calls import Failure
from redraft.schemas.fleet import WorkerInfo
from redraft.schemas.message import StepMessage, task_id
from redraft.store.due import Unclaimed
from redraft.store.runs import Stored
from redraft.tasks.runtime import Runtime, log

LONGEST_SLEEP = 0.25
SHORTEST_SLEEP = 0.005
ROUND_SECONDS = 1.0
"""Between heartbeats, and between searches for lost messages."""

_CRASHED = Failure(kind="crashed", cause="its worker died or stopped answering")


class Sweeper(threading.Thread):
    def __init__(self, runtime: Runtime, name: str, send_event: Callable[..., None]) -> None:
        super().__init__(name="redraft-sweeper", daemon=True)
        self._send_event = send_event
        self._runtime, self._store, self._worker = runtime, runtime.store, name
        self._stopping, self._woken = threading.Event(), threading.Event()
        self._suspects: set[Unclaimed] = set()
        self._last_round = -float("inf")
        runtime.wake_sweeper = self._woken.set

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
        if self.is_alive():
            self.join(2)
        with suppress(Unavailable):
            self._store.fleet.leave(self._worker)

    def run(self) -> None:
        while not self._stopping.is_set():
            pause = LONGEST_SLEEP
            try:
                is_due = time.monotonic() - self._last_round >= ROUND_SECONDS
                if is_due or self._runtime.redis_is_away:
                    self._round()
                pause = self._sweep()
                self._runtime.note_outage(None)
            except Unavailable as error:
                self._runtime.note_outage(error)
                self._suspects = set()
                self._runtime.make_room(error)
            except Exception:
                log.exception("sweep_error")
            time.sleep(SHORTEST_SLEEP)
            self._woken.wait(pause - SHORTEST_SLEEP)
            self._woken.clear()

    def _round(self) -> None:
        runtime, now = self._runtime, self._store.connection.now()
        info = WorkerInfo(
            name=self._worker,
            concurrency=runtime.slots,
            busy=len(runtime.leases.held),
            model=runtime.catalog.default_model,
            seen_at=datetime.fromtimestamp(now, UTC),
            started_at=runtime.started_at or now,
            catalog=runtime.digest,
        )
        self._store.fleet.beat(info, runtime.catalog)
        if runtime.started_at is None:
            about = {"model": runtime.settings.model, "slots": runtime.slots}
            log.info("ready", extra={"redis": self._store.connection.address.shown, **about})
            for warning in self._store.fleet.warnings():
                log.warning("redis_unsafe", extra={"cause": warning})
        runtime.started_at = info.started_at
        self._last_round = time.monotonic()
        with _skipping_unreadable():
            self._store.trust.settle_due()
        suspects = self._store.due.unclaimed()
        for lost in suspects & self._suspects:
            with _skipping_unreadable():
                if self._awaiting(lost.message) and self._store.due.republish(lost):
                    log.warning("republished", extra=_where(lost.message))
        self._suspects = suspects
        self._store.rests.announce()

    def _sweep(self) -> float:
        store = self._store
        swept = store.due.sweep(LONGEST_SLEEP, self._runtime.settings.lease_seconds)
        for message in swept.expired_leases:
            with _skipping_unreadable():
                if stored := self._awaiting(message):
                    self._take_over(stored, message)
        for run_id in swept.run_timers:
            with _skipping_unreadable():
                if stored := store.runs.find(run_id):
                    store.runs.apply(stored, signals.Tick())
                else:
                    store.due.forget_timer(run_id)
        for batch_id in swept.batch_timers:
            store.batches.expire(batch_id)
        return swept.next_in_seconds

    def _awaiting(self, message: StepMessage) -> Stored | None:
        """Its run, if that still has the step. Otherwise the message is forgotten."""
        stored = self._store.runs.find(message.run_id)
        if stored and stored.run.step(message.step, message.ticket):
            return stored
        self._store.due.forget(message, stored.version if stored else None)
        return None

    def _take_over(self, stored: Stored, message: StepMessage) -> None:
        failed = signals.Outcome(_CRASHED, message.step, message.ticket)
        self._store.runs.apply(stored, failed)
        log.warning("lease_expired", extra=_where(message))
        # Or Flower would show it as started for ever.
        uuid = task_id(message.run_id, message.step, message.ticket)
        self._send_event("task-failed", uuid=uuid, exception=_CRASHED.cause, traceback="")


@contextmanager
def _skipping_unreadable() -> Iterator[None]:
    """One run that cannot be handled must not hold up the others. Its entry comes round again."""
    try:
        yield
    except (UnknownFormat, NotFound):
        pass  # another release's, or just expired
    except Unavailable:
        raise
    except Exception:
        log.exception("sweep_error")


def _where(message: StepMessage) -> dict[str, object]:
    return {"run_id": message.run_id, "step": message.kind, "iteration": message.iteration}
