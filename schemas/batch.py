"""A batch's progress and its paged results."""

from datetime import datetime
from typing import Literal

from redraft.schemas.base import Made
from redraft.schemas.result import Delayed, ModelUsage, Reason, Result, Status

Stop = Literal["cost", "budget", "quota", "credentials", "outage", "cancelled", "paused"]

STOPS: dict[str, tuple[Reason, str]] = {
    "cost": ("cost", "the batch reached its max_cost_usd"),
    "budget": ("cost", "its team's monthly budget is spent"),
    "quota": ("quota", "not started: another row of the batch ran out of quota"),
    "credentials": ("credentials", "not started: another row of the batch had its key refused"),
    "outage": ("retries_exhausted", "not started: another row of the batch gave up on an outage"),
    "cancelled": ("cancelled", "not started: the batch was cancelled"),
}
"""How each stop but a pause ends the rows that it cuts short."""


class Batch(Made):
    batch_id: str
    team: str | None = None
    name: str | None = None
    recipe: str
    total: int
    counts: dict[Status, int]
    unsubmitted: int = 0
    """Of the queued rows, those that have no run: outside a sample, or still being sent."""
    cost_usd: float | None
    """Of every run the batch has made, retried rows included. Null if a price is unknown."""
    max_cost_usd: float | None
    stopped: Stop | None
    """Why it starts no more rows. Submitting it again resumes it."""
    done: bool
    """Every row has ended."""
    created_at: datetime
    delayed: Delayed | None = None
    """The outage that its rows are waiting out, if any."""

    @property
    def unfinished(self) -> int:
        """The rows that a worker has or will take."""
        return self.counts.get("queued", 0) + self.counts.get("running", 0) - self.unsubmitted


class ModelShare(ModelUsage):
    rows: int = 0
    """Those whose text it wrote."""


class Reuse(Made):
    """A table's rows against `previous`. Without one, all are 0."""

    reused: int = 0
    changed: int = 0
    new: int = 0
    redone: int = 0
    """They have the same inputs, but did not succeed or were made under another recipe."""
    reviewed: int = 0
    """Their texts are judged again, or put to a person again."""
    edited: int = 0


class Summary(Reuse):
    """What a batch came to."""

    batch_id: str
    name: str | None
    total: int = 0
    counts: dict[Status, int]
    skipped: int = 0
    stopped: Stop | None
    tried: int = 0
    """The rows that it ran, less those that a stop cut short."""
    passed_first_draft: int = 0
    passed: int = 0
    retriable: int = 0
    unmet: dict[str, int]
    """The commonest checks and criteria, each with how many rows did not meet it."""
    cost_usd: float | None
    cost_per_approved_usd: float | None
    models: dict[str, ModelShare]
    first_error: str | None

    @property
    def ok(self) -> bool:
        """Every row succeeded or was skipped."""
        return self.counts.get("success", 0) + self.skipped == self.total


class TableReport(Reuse):
    """How an uploaded table was read."""

    batch_id: str
    created: bool
    columns: list[str]
    key: str | None
    rows: int
    """Those that are not skipped."""
    skipped: int
    to_pay: int
    """The rows for which a model may be called."""
    estimated_cost_usd: float | None
    """Of those, going by what the rows of `previous` cost."""
    notices: list[str]
    """What was guessed or left out."""


class Estimate(Made):
    """With its 95% interval. One sampled row gives no upper bound."""

    value: float
    low: float
    high: float | None


class Projection(Made):
    """What a whole batch will come to, going by its sampled rows."""

    total: int
    rows: list[int]
    """Those sampled, from 0."""
    results: list[Result]
    pass_rate: Estimate
    cost_usd: Estimate | None
    """Null if a price is unknown."""
    seconds: Estimate
    slots: int
    """The calls at once that `seconds` assumes: those of the workers that are running now."""


class BatchPage(Made):
    batches: list[Batch]
    cursor: str | None


class RowName(Made):
    row: int
    """As a spreadsheet numbers it."""
    name: str
    """The start of its cells."""


class ResultPage(Made):
    results: list[Result]
    rows: list[RowName]
    """One for each result."""
    cursor: str | None
