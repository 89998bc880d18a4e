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

from redraft.dispatcher.signals import Failed, Notified, Outcome
from redraft.errors import RedraftError
from redraft.schemas import records as r
from redraft.schemas.calls import Failure
from redraft.schemas.result import Result
from redraft.store import Store
from redraft.tasks.job import Job, Work
from redraft.tasks.runtime import log, persist

OUTAGES = (RedisError, OperationalError)


def caller_of(request: Any) -> r.Caller:
    """From a task's request, or the headers and options of its message."""
    fields = {name: request.get(name) for name in r.Caller.model_fields}
    # Stored in kombu's JSON, so that a date or UUID among a later link's arguments stays one.
    plain = json.loads(kombu_json.dumps({**fields, "task_id": request.get("id")}))
    return r.Caller.model_validate(plain)


def answer(app: Any, caller: r.Caller, result: Result, seconds: float = 0) -> None:
    value, request = result.model_dump(mode="json"), _request_of(caller)
    app.backend.mark_as_done(caller.task_id, value, request=request)
    _note(app.runtime.store, result, caller.task_id)
    outcome = f"{result.status}: {result.reason}" if result.reason else result.status
    app.send_event("task-succeeded", uuid=caller.task_id, result=repr(outcome), runtime=seconds)
    lineage = {"parent_id": caller.task_id, "root_id": caller.root_id or caller.task_id}
    for callback in request.callbacks or ():
        signature(callback, app=app).apply_async((value,), **lineage)
    if request.chain:
        *later, following = request.chain
        signature(following, app=app).apply_async((value,), chain=later, **lineage)


def refuse(app: Any, caller: r.Caller, error: Exception) -> None:
    """With a built-in exception, which a caller that does not import Redraft can raise."""
    plain = error
    if isinstance(error, RedraftError):
        plain = (LookupError if isinstance(error, LookupError) else ValueError)(str(error))
    app.backend.mark_as_failure(caller.task_id, plain, request=_request_of(caller))
    app.send_event("task-failed", uuid=caller.task_id, exception=type(error).__name__, traceback="")


def _note(store: Store, result: Result, task_id: str) -> None:
    """So that deleting the run finds this copy of its text, even if that has just happened."""
    noted = persist(lambda: store.erasure.note_result(result.run_id, task_id))
    if not noted and result.reason != "invalid_request":  # a refused request never had a run
        persist(lambda: store.erasure.drop_result(task_id))


def _request_of(caller: r.Caller) -> Any:
    fields = kombu_json.loads(json.dumps(caller.model_dump()))
    return Context(fields, id=caller.task_id, delivery_info={})


def _respond(job: Job) -> Outcome:
    run = job.run
    result = persist(lambda: job.runtime.store.views.result_of(run))
    seconds = (run.ended_at or 0) - run.created_at
    try:
        answer(job.app, job.records.get(r.CALLER, job.step.index), result, seconds)
    except OUTAGES as error:
        return Failed(Failure(kind="transient", cause=type(error).__name__))
    except Exception as error:  # a link that cannot be sent; another try would repeat the others
        log.exception("caller_error", extra={"run_id": run.id})
        return Failed(Failure(kind="fatal", cause=type(error).__name__))
    return Notified()


RESPOND = Work(_respond, lambda run, step: [r.CALLER(step.index)], hand_over=None)
