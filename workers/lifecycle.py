"""What a worker starts beside Celery's own parts, and when it stops them."""

import gc
import os
import sys
from collections.abc import Mapping
from typing import Any

from celery import bootsteps, signals
from celery.concurrency.thread import TaskPool
from redis import AuthenticationError

from redraft.errors import SettingsError, Unavailable, missing_extra
from redraft.schemas.message import QUEUE
from redraft.store import Store
from redraft.tasks.runtime import Runtime, log
from redraft.trace_context import is_asked_for
from redraft.workers import exiting_on_bad_settings
from redraft.workers.consumer import Pool
from redraft.workers.sweeper import Sweeper


class Lifecycle(bootsteps.Step):  # type: ignore[misc]
    def __init__(self, worker: Any, **options: object) -> None:
        super().__init__(worker, **options)
        app = worker.app
        with exiting_on_bad_settings():
            app.runtime = self._runtime = _prepared(worker)
        worker.pool_cls, self._tracer = Pool, app.tracer
        app.amqp.queues.select([QUEUE])
        # Named by process too: Celery's default name is the same for two workers on one host.
        pid = str(os.getpid())
        name = worker.hostname if pid in worker.hostname else f"{worker.hostname}:{pid}"
        self._sweeper = Sweeper(self._runtime, name, app.send_event)
        signals.worker_ready.connect(self._when_consuming, weak=False)
        # Not in a bootstep's stop(): calls are still in flight then, and need their leases.
        signals.worker_shutdown.connect(self._after_last_task, weak=False)

    def _when_consuming(self, **_: object) -> None:
        self._runtime.leases.start()
        self._sweeper.start()

    def _after_last_task(self, **_: object) -> None:
        self._sweeper.stop()
        if self._tracer:
            self._tracer.close()
        self._runtime.close()
        log.info("stopped")


def _prepared(worker: Any) -> Runtime:
    settings = worker.app.settings
    if not issubclass(worker.pool_cls, TaskPool):
        raise SettingsError(
            f"The pool is {worker.pool_cls.__module__}, but Redraft needs threads. Leave --pool "
            "out, and start more workers to use more cores."
        )
    runtime = Runtime(settings, worker.app.redis_url, worker.concurrency)
    target = runtime.target(None)
    if problem := target.missing_credentials:
        raise SettingsError(f"{problem} Or set REDRAFT_MODEL=local to use a model on this machine.")
    try:
        runtime.store.requirements.check(worker=True)
    except Unavailable as error:
        # A Redis that is away may come back, but a wrong password stays wrong.
        if isinstance(error.__context__, AuthenticationError):
            raise SettingsError(str(error)) from None
    runtime.models.prepare(target)
    worker.app.tracer = tracer_for(settings.env, runtime.store)
    gc.freeze()  # what has been imported is never garbage, so collections need not walk it
    gc.set_threshold(5_000)  # one call makes more objects than the default of 700, and frees them
    # At Python's default of 5 ms, a hundred threads waste CPU waking to ask for the interpreter.
    sys.setswitchinterval(0.02)
    return runtime


def tracer_for(env: Mapping[str, str], store: Store) -> Any:
    """A platform may set these variables for every process, so a fault in them stops no work."""
    if not is_asked_for(env):
        return None
    try:
        from redraft.tasks.tracing import Tracer  # only now, since OpenTelemetry is an extra

        return Tracer(env, store)
    except ImportError:
        cause = str(missing_extra("otel", "Tracing"))
    except SettingsError as error:
        cause = str(error)
    except Exception as error:  # with no message, which may quote a header's key
        cause = f"OpenTelemetry refused its settings ({type(error).__name__}). Check OTEL_*."
    log.warning("tracing_off", extra={"cause": cause})
    return None
