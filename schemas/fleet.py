"""What workers publish about themselves, and what `redraft status` shows."""

from datetime import datetime

from pydantic import Field

from redraft.schemas.base import MAX_ITERATIONS, MAX_STEPS, Given, Made
from redraft.schemas.recipe import Recipe, Seconds
from redraft.schemas.teams import Team


class Ceilings(Given):
    """The most that any one run may be given."""

    max_iterations: int | None = Field(default=None, ge=1, le=MAX_ITERATIONS)
    max_steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)
    max_tokens: int | None = Field(default=None, ge=1)
    max_cost_usd: float | None = Field(default=None, gt=0)
    deadline_seconds: Seconds | None = None


class Catalog(Made):
    """The operator's settings, less the secrets. Every way of submitting validates against it."""

    recipes: dict[str, Recipe]
    default_model: str
    models: dict[str, bool]
    """The aliases and the default model, each with whether its price is known."""
    allowed_models: list[str] | None
    tools: dict[str, str | None]
    """Each tool's name, with what keeps it from working (a missing key), if anything."""
    sources: dict[str, str]
    """The folder behind each tool that searches one."""
    check_types: list[str]
    ceilings: Ceilings
    webhook_hosts: list[str]
    retention_seconds: float
    teams: dict[str, Team] = Field(default_factory=dict)
    slow_checks: list[str] = Field(default_factory=list)
    """The check types that run in `redraft.verify`."""
    verifier: str | None = None
    """The verifier model's name, if the workers have the `verify` extra."""
    validators: dict[str, str | None] = Field(default_factory=dict)
    """Each validator's name, with what keeps it from working, if anything."""
    keyed: list[str] = Field(default_factory=list)
    """The aliases, and the providers, whose key the workers have or that need none."""
    small: list[str] = Field(default_factory=lambda: ["local"])
    """The aliases, and the providers, whose profile is `small`."""
    reads: dict[str, list[str]] = Field(default_factory=dict)
    """For each of `models`, the kinds of attachment that it takes: image, pdf."""

    def budget_of(self, team: str | None) -> float | None:
        return self.teams[team].monthly_budget_usd if team in self.teams else None


class WorkerInfo(Made):
    name: str
    concurrency: int
    busy: int
    model: str
    seen_at: datetime
    started_at: float
    catalog: str
    """A digest of what it offers. Workers that have the same one are interchangeable."""


class DeadLetter(Made):
    at: datetime
    cause: str
    task: str | None = None
    message: str
    """The start of the message as it was received. It may hold users' text."""


class FleetStatus(Made):
    workers: list[WorkerInfo]
    queues: dict[str, int] = Field(default_factory=dict)
    """Steps not yet claimed: interactive, under_way, new_batch, rate_limited, outage, held,
    handed_over and backing_off."""
    oldest_step_seconds: float = 0
    runs: dict[str, int]
    """Stored runs by status."""
    dead_letter_count: int = 0
    dead_letters: list[DeadLetter] = Field(default_factory=list)
    """The newest few."""
    warnings: list[str] = Field(default_factory=list)
    outages: list[str] = Field(default_factory=list)
    """Each model that steps are waiting for, with the cause."""
    differences: list[str] = Field(default_factory=list)
    """What some of the workers have and others lack."""


class Histogram(Made):
    buckets: list[tuple[float, int]]
    """Upper bounds with cumulative counts; the last bound is infinity."""
    sum: float


class Totals(Made):
    """Fleet-wide counters, from the first run that this Redis saw."""

    endings: dict[str, int]
    """Ended runs by reason."""
    iterations: Histogram
    step_seconds: dict[str, Histogram]
    """By kind of step."""
    input_tokens: int
    output_tokens: int
    cost_usd: float
