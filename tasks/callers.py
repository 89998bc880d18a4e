"""Celery callers: `redraft.submit`, `.reply` and `.cancel`, and their answers.

Each task is finished by hand, as Celery would if it had returned. That lets `redraft.submit` answer
long after it has freed its slot (`redraft.respond`), and keeps the Result, which holds the user's
text, out of the task's events.
"""

import inspect
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from celery import signature
from celery.app.task import Context
from celery.exceptions import Ignore
from kombu.exceptions import OperationalError
from kombu.utils import json as kombu_json
from redis import RedisError

from redraft import trace_context
from redraft.dispatcher.notices import fingerprint
from redraft.errors import InvalidRequest, RedraftError, Unavailable
from redraft.schemas.calls import Failure
from redraft.schemas.records import CALLER, Caller
from redraft.schemas.request import Request
from redraft.schemas.result import Result
from redraft.service import runs
from redraft.service.admission.parsing import parse
from redraft.tasks.handover import fleet_catalog
from redraft.tasks.job import Job
from redraft.tasks.runtime import Runtime, log, persist

OVERTAKING_SECONDS = 2

_Answer = tuple[Caller, Result | Exception]


def _submit(runtime: Runtime, caller: Caller, /, request: object) -> _Answer | None:
    """None if the run goes on: its ending will answer the caller."""
    store = runtime.store
    if isinstance(request, dict) and request.get("run_id") is None:
        request = {**request, "run_id": caller.task_id}
    catalog = fleet_catalog(runtime)  # another worker may have what this one lacks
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
    caller, started = caller_of(task.request), time.monotonic()
    trace_context.join(task.request.get("traceparent"))
    try:
        if ready := _outcome(task, caller, args, kwargs):
            persist(lambda: answer(task.app, *ready, time.monotonic() - started))
    except Exception as error:
        # Caught here because Celery would log and announce its message, which may quote the user.
        log.exception("task_error", extra={"task": task.name})
        fault = RuntimeError(f"An error in the worker ({type(error).__name__}); see its log.")
        persist(lambda: answer(task.app, Caller(task_id=caller.task_id), fault))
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


def caller_of(request: Any) -> Caller:
    """From a task's request, or the headers and options of its message."""
    fields = {name: request.get(name) for name in Caller.model_fields}
    # Stored in kombu's JSON, so that a date or UUID among a later link's arguments stays one.
    plain = json.loads(kombu_json.dumps({**fields, "task_id": request.get("id")}))
    return Caller.model_validate(plain)


def answer(app: Any, caller: Caller, outcome: Result | Exception, seconds: float = 0) -> None:
    fields = kombu_json.loads(json.dumps(caller.model_dump()))
    request = Context(fields, id=caller.task_id, delivery_info={})
    try:
        if isinstance(outcome, Result):
            _succeed(app, request, outcome, seconds)
        else:
            _fail(app, request, outcome)
    except (RedisError, OperationalError) as error:
        raise Unavailable(type(error).__name__) from None


def _succeed(app: Any, request: Any, result: Result, seconds: float) -> None:
    value = result.model_dump(mode="json")
    app.backend.mark_as_done(request.id, value, request=request)
    persist(lambda: app.runtime.store.erasure.note_result(result, request.id))
    outcome = f"{result.status}: {result.reason}" if result.reason else result.status
    app.send_event("task-succeeded", uuid=request.id, result=repr(outcome), runtime=seconds)
    lineage = {"parent_id": request.id, "root_id": request.root_id or request.id}
    for callback in request.callbacks or ():
        signature(callback, app=app).apply_async((value,), **lineage)
    if request.chain:
        *later, following = request.chain
        signature(following, app=app).apply_async((value,), chain=later, **lineage)


def _fail(app: Any, request: Any, error: Exception) -> None:
    """With a built-in exception, which a caller that does not import Redraft can raise."""
    plain = error
    if isinstance(error, RedraftError):
        plain = (LookupError if isinstance(error, LookupError) else ValueError)(str(error))
    app.backend.mark_as_failure(request.id, plain, request=request)
    app.send_event("task-failed", uuid=request.id, exception=type(error).__name__, traceback="")


def respond(job: Job) -> Failure | None:
    run = job.run
    result = persist(lambda: job.runtime.store.views.result_of(run))
    seconds = (run.ended_at or 0) - run.created_at
    try:
        answer(job.app, job.records.get(CALLER, job.step.index), result, seconds)
    except Unavailable as error:
        return Failure(kind="transient", cause=str(error))
    except Exception as error:  # a link that cannot be sent; another try would repeat the others
        log.exception("caller_error", extra={"run_id": run.id})
        return Failure(kind="fatal", cause=type(error).__name__)
    return None
