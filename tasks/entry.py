"""The tasks that other services send: `redraft.submit`, `.reply` and `.cancel`."""

import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from celery.exceptions import Ignore

from redraft import trace_context
from redraft.dispatcher.notices import fingerprint
from redraft.errors import InvalidRequest, RedraftError
from redraft.schemas.records import Caller
from redraft.schemas.request import Request
from redraft.schemas.result import Result
from redraft.service import runs
from redraft.service.admission.parsing import parse
from redraft.tasks import callers
from redraft.tasks.runtime import Runtime, log, persist

OVERTAKING_SECONDS = 2

_Answer = tuple[Caller, Result | Exception]


def _submit(runtime: Runtime, caller: Caller, /, request: object) -> _Answer | None:
    """None if the run goes on: its ending will answer the caller."""
    store = runtime.store
    if isinstance(request, dict) and request.get("run_id") is None:
        request = {**request, "run_id": caller.task_id}
    catalog = runtime.presence.fleet_catalog()  # another worker may have what this one lacks
    run, _ = runs.submit(store, parse(Request, request), catalog, root=caller.task_id)
    run = store.runs.apply(store.runs.load(run.id), caller).run
    log.info("submitted", extra={"run_id": run.id})
    if not run.ended:
        return None
    # For a copy of a message that the ending answers, the Result is stored again, in case the
    # caller has dropped it, but what follows in its chain is not sent twice.
    told = Caller(task_id=caller.task_id) if fingerprint(caller) in run.callers else caller
    return told, store.views.result_of(run)


def _reply(runtime: Runtime, caller: Caller, /, run_id: object, reply: object) -> _Answer:
    return caller, runtime.store.views.result_of(runs.reply(runtime.store, _id(run_id), reply))


def _cancel(runtime: Runtime, caller: Caller, /, run_id: object) -> _Answer:
    store, wanted = runtime.store, _id(run_id)
    # Sent right after its submit, a cancel can overtake it on another thread or worker.
    deadline = time.monotonic() + OVERTAKING_SECONDS
    while store.runs.find(wanted) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return caller, store.views.result_of(runs.cancel(store, wanted))


BODIES: dict[str, Callable[..., _Answer | None]] = {
    "redraft.submit": _submit,
    "redraft.reply": _reply,
    "redraft.cancel": _cancel,
}


def serve(task: Any, /, *args: object, **kwargs: object) -> NoReturn:
    caller, started = callers.caller_of(task.request), time.monotonic()
    trace_context.join(task.request.get("traceparent"))
    try:
        if answer := _outcome(task, caller, args, kwargs):
            persist(lambda: callers.answer(task.app, *answer, time.monotonic() - started))
    except Exception as error:
        # Caught here because Celery would log and announce its message, which may quote the user.
        log.exception("task_error", extra={"task": task.name})
        fault = RuntimeError(f"An error in the worker ({type(error).__name__}); see its log.")
        persist(lambda: callers.answer(task.app, Caller(task_id=caller.task_id), fault))
    raise Ignore  # the caller's task is finished by hand, now or at the ending


def _outcome(
    task: Any, caller: Caller, args: tuple[object, ...], kwargs: dict[str, Any]
) -> _Answer | None:
    body, given = partial(BODIES[task.name], task.app.runtime, caller), dict[str, object]()
    try:
        try:
            given = inspect.signature(body).bind(*args, **kwargs).arguments
        except TypeError as error:
            wanted = f"{task.name}({', '.join(inspect.signature(body).parameters)})"
            raise InvalidRequest(f"The arguments do not fit {wanted}: {error}.") from None
        return persist(lambda: body(**given))
    except RedraftError as error:
        submits = body.func is _submit
        return caller, _invalid(given.get("request"), caller, error) if submits else error


def _invalid(request: object, caller: Caller, error: Exception) -> Result:
    fields = request if isinstance(request, dict) else {}
    run_id = fields.get("run_id")
    metadata = {}
    with suppress(InvalidRequest):  # callers match results to their own records by it
        metadata = parse(Request, {"task": "-", "metadata": fields.get("metadata")}).metadata
    return Result(
        run_id=run_id if isinstance(run_id, str) and run_id.isprintable() else caller.task_id,
        status="failed",
        reason="invalid_request",
        error=str(error),
        metadata=metadata,
    )


def _id(run_id: object) -> str:
    if not isinstance(run_id, str) or not run_id.isprintable():
        raise InvalidRequest(f"run_id: it must be the run's id, a string; got {run_id!r:.60}.")
    return run_id
