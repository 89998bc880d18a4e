"""Finishing a Celery caller's task by hand, as Celery would if the task had returned.

That lets `redraft.submit` answer long after it has freed its slot (`redraft.respond`), and keeps
the Result, which holds the user's text, out of the task's events.
"""

import json
from typing import Any

from celery import signature
from celery.app.task import Context
from kombu.exceptions import OperationalError
from kombu.utils import json as kombu_json
from redis import RedisError

from redraft.errors import RedraftError, Unavailable
from redraft.schemas import records as r
from redraft.schemas.calls import Failure
from redraft.schemas.result import Result
from redraft.tasks.job import Job
from redraft.tasks.runtime import log, persist


def caller_of(request: Any) -> r.Caller:
    """From a task's request, or the headers and options of its message."""
    fields = {name: request.get(name) for name in r.Caller.model_fields}
    # Stored in kombu's JSON, so that a date or UUID among a later link's arguments stays one.
    plain = json.loads(kombu_json.dumps({**fields, "task_id": request.get("id")}))
    return r.Caller.model_validate(plain)


def answer(app: Any, caller: r.Caller, outcome: Result | Exception, seconds: float = 0) -> None:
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
    value, erasure = result.model_dump(mode="json"), app.runtime.store.erasure
    app.backend.mark_as_done(request.id, value, request=request)
    # So that deleting the run finds this copy of its text, even if that has just happened.
    noted = persist(lambda: erasure.note_result(result.run_id, request.id))
    if not noted and result.reason != "invalid_request":  # a refused request never had a run
        persist(lambda: erasure.drop_result(request.id))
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
        answer(job.app, job.records.get(r.CALLER, job.step.index), result, seconds)
    except Unavailable as error:
        return Failure(kind="transient", cause=str(error))
    except Exception as error:  # a link that cannot be sent; another try would repeat the others
        log.exception("caller_error", extra={"run_id": run.id})
        return Failure(kind="fatal", cause=type(error).__name__)
    return None
