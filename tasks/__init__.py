"""The Celery tasks. They are thin: the dispatcher decides, and the store commits."""

from typing import Any, get_args

from redraft.schemas.state import StepKind
from redraft.tasks import entry, step


def register(app: Any, request_class: type) -> None:
    """Add every task to a Celery app, whose `runtime` they use once its worker has started."""
    steps = {f"redraft.{kind}": step.run_step for kind in get_args(StepKind)}
    for name in (*entry.BODIES, *steps):
        app.task(
            steps.get(name, entry.serve),
            name=name,
            bind=True,
            shared=False,
            lazy=False,
            Request=request_class,
            # So that a caller whose message expired in the queue is told.
            store_errors_even_if_ignored=name in entry.BODIES,
        )
