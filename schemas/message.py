"""A step's Celery message. It names the work and holds none of the user's text."""

from typing import NamedTuple

from redraft.schemas.state import Run, Step, StepKind

QUEUE = "redraft"


class StepMessage(NamedTuple):
    kind: StepKind
    run_id: str
    iteration: int
    step: int
    ticket: int
    lane: int
    parent: str | None
    root: str | None

    @classmethod
    def of(cls, run: Run, step: Step) -> "StepMessage":
        return cls(
            step.kind, run.id, step.iteration, step.id, step.ticket, step.lane, step.parent,
            run.root,
        )  # fmt: skip


def task_id(run_id: str, step: int, ticket: int) -> str:
    """Readable in Flower, and the same for every copy of one message."""
    return f"{run_id}.{step}.{ticket}"
