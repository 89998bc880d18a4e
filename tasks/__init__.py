"""The Celery tasks. They are thin: the dispatcher decides, and the store commits."""

from typing import Any, get_args

from redraft.schemas.state import StepKind
from redraft.tasks import entry, step


def register(app: Any, request_class: type) -> None:
    """Add every task to a Celery app, whose `runtime` they use once its worker has started."""
    bodies = {"submit": entry.submit, "reply": entry.reply, "cancel": entry.cancel}
    for name, body in {**bodies, **dict.fromkeys(get_args(StepKind), step.run_step)}.items():
        app.task(
            body,
            name=f"redraft.{name}",
            bind=True,
            shared=False,
            lazy=False,
            Request=request_class,
            # So that a caller whose message expired in the queue is told.
            store_errors_even_if_ignored=name in bodies,
        )
