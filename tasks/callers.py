"""Finishing a Celery caller's task by hand, as Celery would if the task had returned.

That lets `redraft.submit` answer long after it has freed its slot (`redraft.respond`), and keeps
the Result, which holds the user's text, out of the task's events.
"""

from typing import Any

from celery import signature
from celery.app.task import Context

from redraft.dispatcher.signals import Failed, Notified, Outcome
from redraft.schemas import records as r
from redraft.schemas.calls import Failure
from redraft.schemas.result import Result
from redraft.tasks.job import Job, Work
from redraft.tasks.runtime import persist


def caller_of(request: Any) -> r.Caller:
    """From a task's request, or the headers and options of its message."""
    fields = {name: request.get(name) for name in r.Caller.model_fields}
    return r.Caller.model_validate({**fields, "task_id": request.get("id")})


def answer(app: Any, caller: r.Caller, result: Result, seconds: float = 0) -> None:
    value = result.model_dump(mode="json")
    request = Context(caller.model_dump(), id=caller.task_id)
    app.backend.mark_as_done(caller.task_id, value, request=request)
    lineage = {"parent_id": caller.task_id, "root_id": caller.root_id or caller.task_id}
    for callback in caller.callbacks or ():
        signature(callback, app=app).apply_async((value,), **lineage)
    if caller.chain:
        *later, following = caller.chain
        signature(following, app=app).apply_async((value,), chain=later, **lineage)
    outcome = f"{result.status}: {result.reason}" if result.reason else result.status
    app.send_event("task-succeeded", uuid=caller.task_id, result=repr(outcome), runtime=seconds)


def refuse(app: Any, caller: r.Caller, error: Exception) -> None:
    """With a built-in exception, which a caller that does not import Redraft can raise."""
    kind = LookupError if isinstance(error, LookupError) else ValueError
    request = Context(caller.model_dump(), id=caller.task_id)
    app.backend.mark_as_failure(caller.task_id, kind(str(error)), request=request)
    app.send_event("task-failed", uuid=caller.task_id, exception=type(error).__name__, traceback="")


def _respond(job: Job) -> Outcome:
    run = job.run
    result = persist(lambda: job.runtime.store.views.result_of(run))
    seconds = (run.ended_at or 0) - run.created_at
    try:
        answer(job.app, job.records.get(r.CALLER, job.step.index), result, seconds)
    except Exception as error:  # Celery and Redis raise many kinds; each is worth another try
        return Failed(Failure(kind="transient", cause=type(error).__name__))
    return Notified()


RESPOND = Work(_respond, lambda run, step: [r.CALLER(step.index)])
