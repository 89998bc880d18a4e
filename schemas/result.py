"""What callers get back: the Result, the full run around it, and its events."""

from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, JsonValue, ValidationError

from redraft.schemas.attachments import Attached
from redraft.schemas.base import Made
from redraft.schemas.request import Action, Priority

Status = Literal[
    "queued", "running", "waiting",
    "success", "budget_exceeded", "stalled", "blocked", "denied", "failed", "cancelled",
]  # fmt: skip
Reason = Literal[
    "approved", "answered",
    "iterations", "steps", "tokens", "cost", "deadline",
    "repeated_draft", "repeated_action", "no_progress",
    "input_needed", "wait_expired", "credentials", "quota",
    "rejected", "policy",
    "invalid_request", "model_error", "tool_error", "retries_exhausted", "compose_failed",
    "cancelled",
]  # fmt: skip
WaitKind = Literal["approval", "tool", "question"]
WhyWaiting = Literal["earning", "spot_check", "held", "sent_back"]
Approver = Literal["judges", "person"]
Model = TypeVar("Model", bound=BaseModel)

OPEN_STATUSES: tuple[Status, ...] = ("queued", "running", "waiting")

DELETED = "The run was deleted."
"""The `error` of a Result that stands in for one."""

ENDINGS: dict[Reason, tuple[Status, str]] = {
    "approved": ("success", "The text passed its review."),
    "answered": ("success", "The writer answered; the recipe asks for no review."),
    "iterations": ("budget_exceeded", "No draft passed within the limit on drafts."),
    "steps": ("budget_exceeded", "The limit on model and tool calls was reached."),
    "tokens": ("budget_exceeded", "The limit on tokens was reached."),
    "cost": ("budget_exceeded", "The limit on cost was reached."),
    "deadline": ("budget_exceeded", "The deadline passed."),
    "repeated_draft": ("stalled", "The writer kept repeating an earlier draft."),
    "repeated_action": ("stalled", "The writer kept making a tool call that gave nothing new."),
    "no_progress": ("stalled", "Rewrites stopped improving on the best draft."),
    "input_needed": ("blocked", "The writer has a question that only a person can answer."),
    "wait_expired": ("blocked", "Nobody replied in time."),
    "credentials": ("blocked", "A key is missing or was refused."),
    "quota": ("blocked", "The provider's quota or credit ran out."),
    "rejected": ("denied", "A person rejected it."),
    "policy": ("denied", "A forbidden tool or the provider's safety filter stopped it."),
    "invalid_request": ("failed", "The request is not valid."),
    "model_error": ("failed", "The model call failed in a way that a retry cannot fix."),
    "tool_error": ("failed", "A tool call failed."),
    "retries_exhausted": ("failed", "A step failed on every attempt."),
    "compose_failed": ("failed", "The final text could not be composed within its checks."),
    "cancelled": ("cancelled", "It was cancelled."),
}
"""Each reason's status, and its meaning in plain words."""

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


class Usage(Made):
    model_calls: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    """Includes thinking."""
    cost_usd: float | None = 0.0
    """Null once any call had no known price."""


class ModelUsage(Made):
    """One model's share of a run's usage."""

    calls: int = 0
    """Those that it answered."""
    cost_usd: float | None = 0.0


def added(usage: Model, **amounts: float | None) -> Model:
    totals = {name: cost_sum(getattr(usage, name), more) for name, more in amounts.items()}
    return usage.model_copy(update=totals)


def cost_sum(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else round(one + other, 10)


class Waiting(Made):
    wait_id: str
    kind: WaitKind
    text: str
    edit: str | None = None
    """A person's edit of `text` that a slow check failed, or could not judge."""
    refused: str | None = None
    """Why."""


class Delayed(Made):
    cause: Literal["worker", "rate_limit", "outage", "batch"]
    detail: str


DELAYS = {
    "worker": "Waiting for a worker",
    "rate_limit": "Waiting for the rate limit",
    "outage": "Waiting for the provider",
    "batch": "Waiting for its batch",
}
"""Each cause of a delay, for a person who is watching."""


class RowPlace(Made):
    batch_id: str
    number: int
    """As a spreadsheet numbers it. Rows that came from no file count from 1."""
    key: str | None = None


class Result(Made):
    run_id: str
    status: Status
    reason: Reason | None = None
    approved_by: Approver | None = None
    """`judges` are the checks and critics alone. Null if nothing approved the output."""
    recipe_version: str | None = None
    """A hash of what decides the text and its verdict. Null if Redraft 0.1 stored the run."""
    team: str | None = None
    output: str | None = None
    data: JsonValue = None
    """The output, parsed, if it is JSON."""
    iteration: int | None = None
    """The output's."""
    model: str | None = None
    """The model that wrote that draft. Null for the caller's own."""
    iterations: int = 0
    score: int | None = None
    """The output's lowest critic score."""
    unmet: list[str] = Field(default_factory=list)
    error: str | None = None
    waiting: Waiting | None = None
    delayed: Delayed | None = None
    """Why it cannot go on, while it cannot."""
    usage: Usage = Field(default_factory=Usage)
    models: dict[str, ModelUsage] = Field(default_factory=dict)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    row: RowPlace | None = None

    @property
    def ended(self) -> bool:
        return self.status not in OPEN_STATUSES

    def parsed(self, output_type: type[Model]) -> Model:
        """The output as an instance of a pydantic class. Raises ValueError if it is not one."""
        if self.output is None:
            raise ValueError(f"Run {self.run_id} has no output to parse; it is {self.status}.")
        try:
            return output_type.model_validate_json(self.output)
        except ValidationError as error:
            why = f"It is {self.status}, so that is only its best draft; check `status` first."
            if self.status == "success":
                why = (
                    "A class's own rules judge a run only while the client that gave it as "
                    "`output_type` is open; otherwise only a schema does. Submit it again, and "
                    "keep that client open until it ends."
                )
            raise ValueError(f"Run {self.run_id}'s output does not fit. {why}\n{error}") from error


class Span(Made):
    """text[start:end], in code points."""

    start: int
    end: int


class Backing(Made):
    """A sentence, and the source's own words that support it."""

    span: Span | None
    """Null for a value in JSON that is not a string."""
    quotes: list[str]


class Review(Made):
    """One verdict on one text."""

    source: str
    """A check's type, a critic's name, "person", "repeat" or "findings"."""
    passed: bool
    score: int | None = None
    feedback: str = ""
    kind: Literal["check", "critic", "person", "repeat", "note"] = "check"
    unmet: list[str] = Field(default_factory=list)
    bar: int | None = None
    gap: float | None = None
    """How far a failed check is from passing, in its own unit; comparable only with itself."""
    check: int | None = None
    """Which of the run's checks made it, from 0. Null for the `clean` that a recipe implies."""
    spans: list[Span] = Field(default_factory=list)
    """The words of the text that it objects to."""
    estimate: bool = False
    """It comes from a check that can be wrong, so a person may overrule it."""
    support: float | None = None
    """From `grounded` by the verifier: the weakest sentence's support, from 0 to 1."""
    evidence: list[Backing] = Field(default_factory=list)
    """From `grounded` by a model: each sentence that it found supported."""

    @property
    def faults(self) -> list[str]:
        """What it found unmet, as the Result words it."""
        if self.passed or self.kind == "repeat":
            return []
        return [f"{self.source}: {fault}" for fault in self.unmet or [self.feedback]]


class Edit(Made):
    """`find` occurred exactly once in the text that was edited."""

    find: str
    replace: str
    field: str | None = Field(default=None, exclude_if=lambda field: not field)
    """In a JSON text, the one value that it was looked for in."""


class Draft(Made):
    iteration: int
    text: str
    reviews: list[Review]
    model: str | None = None
    edits: list[Edit] | None = None
    """Those that made it from the text before. Null if it was written whole."""


class Plan(Made):
    text: str = ""
    subqueries: list[str] = Field(default_factory=list)
    max_iterations: int | None = None
    """As suggested; the dispatcher only ever lowers the cap to it."""


class ToolCallView(Made):
    iteration: int
    name: str
    arguments: JsonValue
    status: Literal["pending", "done", "error", "refused", "abandoned"]
    """`abandoned`: the run moved on or ended first. If the call had started, it may have run."""
    result: str | None


class ReplyView(Made):
    wait_id: str
    kind: WaitKind
    iteration: int
    """Of the draft that was shown, or was being written."""
    question: str | None = None
    action: Action
    text: str | None
    by: str | None
    at: datetime


class Delivery(Made):
    """One webhook and how it has fared."""

    type: Literal["run.ended", "run.waiting"]
    status: Literal["pending", "delivered", "failed"]
    attempts: int = 0
    error: str | None = None


class RunSummary(Result):
    """A Result with what a list of runs shows."""

    recipe: str
    task: str | None
    inputs: dict[str, JsonValue]
    priority: Priority
    batch_id: str | None
    max_iterations: int
    created_at: datetime
    ended_at: datetime | None
    expires_at: datetime | None = None
    """When its wait for a person runs out."""


class Briefing(Made):
    """What a person needs to know to reply to a wait."""

    instructions: str
    prompt: str
    """The writer's, filled in. Empty if it is given the task and the inputs as they are."""
    rules: list[str]
    """The checks on the final text, then the critics' criteria, in words."""
    inputs_seen: list[str]
    """The inputs that the writer was given."""
    cause: Reason | None
    """How the loop came out, if a text waits."""
    why: WhyWaiting | None = None
    """Why a text that passed waits, under `max_wrong` or `spot_check`."""
    why_in_words: str | None = None
    most_drafts: int
    why_no_rewrite: str | None
    """What keeps the text from being sent back, if anything."""
    rewrite_waits: Literal["passed", "unmet", "always"] | None
    """When a rewrite would return to a person."""


class FullRun(RunSummary):
    inferred: list[str] = Field(default_factory=list)
    """Each check that was inferred from the task, in words."""
    rules: list[str] = Field(default_factory=list)
    """Each check on the final text, in words, by a Review's `check`."""
    attachments: list[Attached] = Field(default_factory=list)
    given_draft: bool = False
    """Draft 1 is the caller's own."""
    original: str | None = None
    """The request's `draft`, if the task is a change to make to it."""
    words: int | None = None
    """In the output, as a `length` check counts them."""
    briefing: Briefing | None = None
    """Only while it waits."""
    drafts: list[Draft]
    composed: list[Draft]
    """Each text that `compose` wrote, with its checks."""
    plan: Plan | None
    tool_calls: list[ToolCallView]
    replies: list[ReplyView]
    deliveries: list[Delivery]


class RunPage(Made):
    runs: list[RunSummary]
    cursor: str | None


class Event(Made):
    id: int
    """Counts from 1 within the run."""
    type: str
    """One of EventType; later releases may add more."""
    at: datetime
    run_id: str
    iteration: int
    data: dict[str, Any]
