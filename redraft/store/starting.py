"""The one way to say that a step may not start, whoever finds the reason."""

from enum import StrEnum

from redraft.schemas.state import Run


class Why(StrEnum):
    """In the words of the log and of Flower."""

    STALE = "dropped: stale"
    WAITING = "waiting its turn"
    HANDED_OVER = "left to another worker"
    ENDED = "{run.status}: {run.reason}"


class NotStarted(Exception):
    """Whoever raises it has already put the step where it is to wait, if it is to."""

    def __init__(self, why: Why, run: Run | None = None) -> None:
        super().__init__(why.format(run=run))
        self.why = why
