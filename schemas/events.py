"""A run's history, one event at a time."""

from datetime import datetime
from typing import Any, Literal

from redraft.schemas.base import Made

# Each type, with its data. An event that reports a billed call adds model, input_tokens,
# output_tokens and cost_usd, and `shaped: true` if a grammar shaped the reply.
EventType = Literal[
    "run.created",     # recipe
    "step.started",    # step (its kind), attempt, and critic or tool where it has one
    "step.failed",     # step, attempt, kind, cause, retry (whether it will be tried again)
    "plan.made",       # subqueries, max_iterations (the cap from here on)
    "draft.made",      # text, reviews (its checks), repeat_of, edits
    "draft.reviewed",  # review (one critic's, or that of a check in `redraft.verify`)
    "tools.proposed",  # names
    "tool.called",     # name, status
    "text.composed",   # text, number, reviews
    "text.reviewed",   # number, review (of a check in `redraft.verify`)
    "run.waiting",     # wait_id, kind
    "run.replied",     # wait_id, action, by
    "run.ended",       # status, reason
]  # fmt: skip


class Event(Made):
    id: int
    """Counts from 1 within the run."""
    type: str
    """One of EventType; later releases may add more."""
    at: datetime
    run_id: str
    iteration: int
    data: dict[str, Any]
