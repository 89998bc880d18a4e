"""The tasks that other services send: `redraft.submit`, `.reply` and `.cancel`."""

import inspect
import time
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from celery.exceptions import Ignore

from redraft import trace_context
from redraft.dispatcher.notices import is_subscribed
from redraft.dispatcher.signals import Subscribe
from redraft.errors import Conflict, InvalidRequest, RedraftError, Unavailable
from redraft.schemas.records import Caller
from redraft.schemas.request import Request
from redraft.schemas.result import Result
from redraft.service import runs
from redraft.service.admission.parsing import parse
from redraft.tasks import callers
from redraft.tasks.runtime import Runtime, log, persist

OVERTAKING_SECONDS = 2


class _Known(NamedTuple):
    """For a copy of a message that the ending answers. The Result is stored again, in case the
    caller has dropped it, but what follows in its chain is not sent twice."""

    result: Result


_Body = Callable[..., Result | _Known | None]


def submit(task: Any, /, *args: object, **kwargs: object) -> NoReturn:
    _serve(task, _submit, args, kwargs)


def reply(task: Any, /, *args: object, **kwargs: object) -> NoReturn:
    _serve(task, _reply, args, kwargs)


def cancel(task: Any, /, *args: object, **kwargs: object) -> NoReturn:
    _serve(task, _cancel, args, kwargs)


def _submit(runtime: Runtime, caller: Caller, /, request: object) -> Result | _Known | None:
    """None if the run goes on: its ending will answer the caller."""
    store = runtime.store
    if isinstance(request, dict) and request.get("run_id") is None:
        request = {**request, "run_id": caller.task_id}
    catalog = runtime.presence.fleet_catalog()  # another worker may have what this one lacks
    try:
        run, _ = runs.submit(store, parse(Request, request), catalog, root=caller.task_id)
    except (InvalidRequest, Conflict) as error:
        return _invalid(request, caller, error)
    run = store.runs.apply(store.runs.load(run.id), Subscribe(caller)).run
    log.info("submitted", extra={"run_id": run.id})
    if not run.ended:
        return None
    result = store.views.result_of(run)
    return _Known(result) if is_subscribed(run, caller) else result


def _reply(runtime: Runtime, caller: Caller, /, run_id: object, reply: object) -> Result:
    return runtime.store.views.result_of(runs.reply(runtime.store, _id(run_id), reply))


def _cancel(runtime: Runtime, caller: Caller, /, run_id: object) -> Result:
    store, wanted = runtime.store, _id(run_id)
    # Sent right after its submit, a cancel can overtake it on another thread or worker.
    deadline = time.monotonic() + OVERTAKING_SECONDS
    while store.runs.find(wanted) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return store.views.result_of(runs.cancel(store, wanted))


def _serve(task: Any, body: _Body, args: tuple[object, ...], kwargs: dict[str, Any]) -> NoReturn:
    app, caller, started = task.app, callers.caller_of(task.request), time.monotonic()
    trace_context.join(task.request.get("traceparent"))
    try:
        match _outcome(task, body, caller, args, kwargs):
            case Result() as result:
                seconds = time.monotonic() - started
                _insist(lambda: callers.answer(app, caller, result, seconds))
            case _Known(known):
                _insist(lambda: callers.answer(app, Caller(task_id=caller.task_id), known))
            case Exception() as refusal:
                _insist(lambda: callers.refuse(app, caller, refusal))
    except Exception as error:
        # Caught here because Celery would log and announce its message, which may quote the user.
        log.exception("task_error", extra={"task": task.name})
        fault = RuntimeError(f"An error in the worker ({type(error).__name__}); see its log.")
        _insist(lambda: callers.refuse(app, Caller(task_id=caller.task_id), fault))
    raise Ignore  # the caller's task is finished by hand, now or at the ending


def _outcome(
    task: Any, body: _Body, caller: Caller, args: tuple[object, ...], kwargs: dict[str, Any]
) -> Result | _Known | Exception | None:
    runtime: Runtime = task.app.runtime
    try:
        try:
            inspect.signature(body).bind(runtime, caller, *args, **kwargs)
        except TypeError as error:
            wanted = ", ".join(list(inspect.signature(body).parameters)[2:])
            raise InvalidRequest(
                f"The arguments do not fit {task.name}({wanted}): {error}."
            ) from None
        return persist(lambda: body(runtime, caller, *args, **kwargs))
    except RedraftError as error:
        return _invalid(None, caller, error) if body is _submit else error


def _insist(send: Callable[[], None]) -> None:
    def attempt() -> None:
        try:
            send()
        except callers.OUTAGES as error:
            raise Unavailable(type(error).__name__) from None

    persist(attempt)


def _invalid(request: object, caller: Caller, error: Exception) -> Result:
    fields = request if isinstance(request, dict) else {}
    run_id = fields.get("run_id")
    result = Result(
        run_id=run_id if isinstance(run_id, str) and run_id.isprintable() else caller.task_id,
        status="failed",
        reason="invalid_request",
        error=str(error),
    )
    try:  # callers match results to their own records by it
        metadata = parse(Request, {"task": "-", "metadata": fields.get("metadata")}).metadata
    except InvalidRequest:
        return result
    return result.model_copy(update={"metadata": metadata})


def _id(run_id: object) -> str:
    if not isinstance(run_id, str) or not run_id.isprintable():
        raise InvalidRequest(f"run_id: it must be the run's id, a string; got {run_id!r:.60}.")
    return run_id
