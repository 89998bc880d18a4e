"""The tasks that other services send: `redraft.submit`, `.reply` and `.cancel`."""

import inspect
from collections.abc import Callable
from typing import Any, NoReturn

from celery.exceptions import Ignore
from kombu.exceptions import OperationalError
from redis import RedisError

from redraft.admission.parsing import parse
from redraft.dispatcher.signals import Subscribe
from redraft.errors import Conflict, InvalidRequest, NotFound, Unavailable, UnknownFormat
from redraft.schemas.records import Caller
from redraft.schemas.request import Request
from redraft.schemas.result import Result
from redraft.service import runs
from redraft.tasks import callers
from redraft.tasks.runtime import Runtime, log, persist


def submit(task: Any, /, *args: object, **kwargs: object) -> NoReturn:
    _serve(task, _submit, args, kwargs)


def reply(task: Any, /, *args: object, **kwargs: object) -> NoReturn:
    _serve(task, _reply, args, kwargs)


def cancel(task: Any, /, *args: object, **kwargs: object) -> NoReturn:
    _serve(task, _cancel, args, kwargs)


def _submit(runtime: Runtime, caller: Caller, /, request: object) -> Result | None:
    """None if the run goes on: its ending will answer the caller."""
    store = runtime.store
    if isinstance(request, dict) and request.get("run_id") is None:
        request = {**request, "run_id": caller.task_id}
    try:
        run, _ = runs.submit(store, parse(Request, request), runtime.catalog, root=caller.task_id)
    except (InvalidRequest, Conflict) as error:
        return _invalid(request, caller, error)
    run = store.runs.apply(store.runs.load(run.id), Subscribe(caller)).run
    log.info("submitted", extra={"run_id": run.id})
    # A redelivered message whose caller is subscribed is answered once, by the ending.
    return store.views.result_of(run) if run.ended and caller.task_id not in run.callers else None


def _reply(runtime: Runtime, caller: Caller, /, run_id: object, reply: object) -> Result:
    return runtime.store.views.result_of(runs.reply(runtime.store, _id(run_id), reply))


def _cancel(runtime: Runtime, caller: Caller, /, run_id: object) -> Result:
    return runtime.store.views.result_of(runs.cancel(runtime.store, _id(run_id)))


def _serve(
    task: Any, body: Callable[..., Result | None], args: tuple[object, ...], kwargs: dict[str, Any]
) -> NoReturn:
    app = task.app
    runtime: Runtime = app.runtime
    caller = callers.caller_of(task.request)
    try:
        try:
            inspect.signature(body).bind(runtime, caller, *args, **kwargs)
        except TypeError as error:
            raise InvalidRequest(f"The arguments do not fit {task.name}: {error}.") from None
        result = persist(lambda: body(runtime, caller, *args, **kwargs))
    except (InvalidRequest, Conflict, NotFound, UnknownFormat) as error:
        refusal = error
        if body is not _submit:
            _insist(lambda: callers.refuse(app, caller, refusal))
            raise Ignore from None
        result = _invalid(None, caller, error)
    if (answer := result) is not None:
        _insist(lambda: callers.answer(app, caller, answer))
    raise Ignore  # the caller's task is finished by hand, now or at the ending


def _insist(send: Callable[[], None]) -> None:
    def attempt() -> None:
        try:
            send()
        except (RedisError, OperationalError) as error:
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
