"""A batch's progress and its paged results."""

from datetime import datetime
from typing import Literal

from redraft.schemas.base import Made
from redraft.schemas.result import Result, Status


class Batch(Made):
    batch_id: str
    recipe: str
    total: int
    counts: dict[Status, int]
    cost_usd: float | None
    """Of every run the batch has made, retried rows included. Null if a price is unknown."""
    max_cost_usd: float | None
    stopped: Literal["cost", "quota", "credentials", "cancelled", "paused"] | None
    """Why it starts no more rows. Submitting it again resumes it."""
    done: bool
    """Every row has ended."""
    created_at: datetime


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


class ResultPage(Made):
    results: list[Result]
    cursor: str | None
