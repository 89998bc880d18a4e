"""Celery's thread pool, made to free a task's slot however the task ends."""

from typing import Any

from celery.concurrency import base, thread
from celery.worker.state import task_ready


class Pool(thread.TaskPool):  # type: ignore[misc]
    def on_apply(self, *task: Any, callback: Any, accept_callback: Any, **_: object) -> Any:
        return thread.ApplyResult(self.executor.submit(_run, *task, callback, accept_callback))


def _run(target: Any, args: Any, kwargs: Any, callback: Any, accept_callback: Any) -> None:
    try:
        base.apply_target(target, args, kwargs, callback, accept_callback)
    except BaseException as error:
        # Celery's own code has tripped on a header or an option. Left alone, the error would
        # vanish into the future, and the message would hold its slot for ever.
        request = callback.__self__
        task_ready(request)
        request.acknowledge()
        cause = f"malformed message ({type(error).__name__})"
        request.app.consumer.dead_letter(cause, request.message._raw)
