"""A run as it is stored: the small head that every step reads and writes.

Texts stay out of it (see records.py), so that a step's cost does not grow with the run's history.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from redraft.schemas import result
from redraft.schemas.attachments import Attached
from redraft.schemas.base import FORMAT_VERSION, Made
from redraft.schemas.calls import Failure
from redraft.schemas.recipe import Role
from redraft.schemas.request import Priority
from redraft.schemas.teams import team_of

StepKind = Literal[
    "plan",
    "draft",
    "verify",
    "ground",
    "critique",
    "refine",
    "act",
    "compose",
    "deliver",
    "respond",
]


class Traits(NamedTuple):
    """What the engine needs to know about one kind of step."""

    calls: Literal["model", "tool"] | None
    """What it calls, which is charged against `max_steps`. None for a step that is free."""
    doing: str = ""
    """For a person who is watching."""
    writes: bool = False
    notice: bool = False
    """It tells the outside about a run, and so outlives the run's ending."""
    background: bool = False
    """Nobody waits for it, so however many there are, they never queue ahead of a run."""


STEPS: dict[StepKind, Traits] = {
    "plan": Traits("model", "Planning"),
    "draft": Traits("model", "Writing draft {iteration}", writes=True),
    "verify": Traits(None, "Verifying draft {iteration}"),
    "ground": Traits("model", "Holding draft {iteration} to its source"),
    "critique": Traits("model", "Reviewing draft {iteration}"),
    "refine": Traits("model", "Writing draft {iteration}", writes=True),
    "act": Traits("tool", "Calling {tool}"),
    "compose": Traits("model", "Composing the final text"),
    "deliver": Traits(None, notice=True, background=True),
    "respond": Traits(None, notice=True),
}
WRITING = tuple(kind for kind, traits in STEPS.items() if traits.writes)

# Lanes are Celery priorities: the lowest number goes first.
INTERACTIVE, UNDER_WAY, NEW_BATCH = 0, 3, 6
LANES = {INTERACTIVE: "interactive", UNDER_WAY: "under_way", NEW_BATCH: "new_batch"}


Carried = Literal["draft", "person", "edit"]
"""How a text comes to a row's run from an earlier output: as a `draft` to review and repair, as a
`person`'s text to review, or as a person's `edit`, which is approved if it passes the checks."""


class Rules(Made):
    """What the dispatcher needs of the recipe and the request, fixed at creation."""

    max_iterations: int
    max_repeats: int
    patience: int
    max_attempts: int
    max_steps: int
    max_tokens: int | None = None
    max_cost_usd: float | None = None
    deadline_seconds: float | None = None
    critics: list[tuple[str, int]] = Field(default_factory=list)
    """Each one's name and bar."""
    escalate_after: int | None = None
    checked: bool = False
    plan: bool = False
    compose: bool = False
    compose_checked: bool = False
    grounded: int = 0
    """The calls that `grounded` makes on a draft."""
    compose_grounded: int = 0
    approval: Literal["passed", "unmet", "always"] | None = None
    revisions: int | None = None
    """None unless the recipe grants some. 0 if the operator's ceiling leaves room for none."""
    max_wrong: float | None = None
    spot_check: float = 0
    max_unanswered: int = 10
    wait_seconds: float
    keep: Literal["best", "latest"] = "best"
    on_question: Literal["wait", "stop"] = "wait"
    given_draft: bool = False
    carried: Carried | None = None
    held: bool = False
    """Its text goes to a person, whatever the recipe says."""
    webhook: bool = False

    @property
    def most_drafts(self) -> int:
        """With those that only a person's send-back can spend."""
        return self.max_iterations + (self.revisions or 0)


class Step(BaseModel, defer_build=True):
    """Work that is due or under way. It leaves the run when its outcome is committed."""

    id: int
    kind: StepKind
    iteration: int
    index: int = 0
    """Which critic, tool call, webhook, caller or composed text."""
    judge: Role | None = None
    """The model that a `ground` step asks."""
    lane: int
    parent: str | None = None
    """The Celery task that led to this one."""
    ticket: int = 0
    """Goes up with every retry. A message or outcome with another ticket is stale."""
    owner: str | None = None
    """The token of the claim that holds it."""
    attempts: int = 0
    problem: Failure | None = None
    """What went wrong with the last attempt."""
    throttled_since: float | None = None
    since: float = 0
    """When it was first enqueued."""
    tried_at: float | None = None
    """When it was first claimed."""

    @property
    def traits(self) -> Traits:
        return STEPS[self.kind]


class Standing(NamedTuple):
    """Where one draft stands. A tuple, because there is one for every draft."""

    fingerprint: str
    failed_checks: int
    judged: bool = False
    unmet: int = 0
    margin: int = 0
    """The weakest critic's score less its bar."""
    mean_score: float = 0.0
    gaps: Mapping[str, float] = {}
    """How far it is from passing each check that it failed, by the check's type and number."""
    estimates: int = 0
    """How many of those a person may overrule."""
    non_answer: bool = False
    """`clean` is one of them."""

    @property
    def firm_failures(self) -> int:
        """The checks that it fails and that no person may overrule."""
        return self.failed_checks - self.estimates

    @property
    def rank(self) -> tuple[float, ...]:
        """A refusal or an echo comes last, however few checks it fails."""
        by_checks = not self.non_answer, -self.firm_failures, -self.failed_checks
        return *by_checks, self.judged, -self.unmet, self.margin, self.mean_score


class PendingCall(Made):
    number: int
    name: str
    action: str
    """A fingerprint of the tool and its canonical arguments."""
    read_only: bool = False
    wait: Literal["tool", "question"] | None = None
    """What it needs from a person first."""
    question: str | None = None


class Wait(Made):
    id: str
    kind: result.WaitKind
    since: float
    expires_at: float
    call: int | None = None
    refused: str | None = None
    """Why the edit in the record PROPOSED was not taken."""


class Output(Made):
    """Which stored text is the run's output."""

    record: Literal["draft", "composed", "edit"]
    number: int = 0
    iteration: int | None = None
    reviewed: int | None = None
    """The iteration whose reviews apply: for a repeat, the original's."""
    fingerprint: str


Fate = Literal["open", "right", "wrong", "unread", "released"]


class Sample(Made):
    """A run's first passing text, as evidence of its recipe's error rate."""

    at: float
    spot_check: bool
    writer: str | None
    models: tuple[str, ...]
    """Those that had answered by then."""
    fate: Fate = "open"
    place: int | None = None
    """If it was released on trust: how many verdicts come before it."""


class Row(Made):
    batch_id: str
    index: int


class Run(BaseModel, defer_build=True):
    format: int = FORMAT_VERSION
    id: str
    request_hash: str
    recipe_hash: str
    recipe_name: str
    recipe_version: str | None = None
    rules: Rules
    priority: Priority = "interactive"
    row: Row | None = None
    announces: str | None = None
    """The batch whose `batch.ended` webhook is all that this run is for."""
    root: str | None = None
    """The `redraft.submit` task that created it."""
    traceparent: str | None = None
    """Its submitter's place in an OpenTelemetry trace."""
    attachments: list[Attached] = Field(default_factory=list)
    retention_seconds: float
    created_at: float = 0
    ended_at: float | None = None

    status: result.Status = "queued"
    reason: result.Reason | None = None
    approved_by: result.Approver | None = None
    error: str | None = None
    output: Output | None = None
    usage: result.Usage = Field(default_factory=result.Usage)
    models: dict[str, result.ModelUsage] = Field(default_factory=dict)
    events: int = 0

    steps: list[Step] = Field(default_factory=list)
    steps_made: int = 0
    steps_used: int = 0
    abandoned: list[tuple[int, int]] = Field(default_factory=list)
    """Model calls (step, ticket) given up on in flight. A late reply still adds its cost."""

    iteration: int = 1
    drafts: list[Standing] = Field(default_factory=list)
    reviews: list[result.Review] = Field(default_factory=list)
    """Of the latest draft."""
    base: int | None = None
    """The draft whose faults the next rewrite is told."""
    fresh: bool = False
    """The next rewrite is not shown that draft."""
    edited: bool = False
    """The latest draft was made by edits."""
    repeats: int = 0
    no_progress: int = 0
    escalated: bool = False
    authors: dict[int, str] = Field(default_factory=dict)
    """The model that wrote each draft."""

    turns: int = 0
    first_turn: int = 1
    """Where this iteration's exchange with tools begins."""
    calls: int = 0
    first_call: int = 1
    pending: list[PendingCall] = Field(default_factory=list)
    results_seen: list[str] = Field(default_factory=list)
    actions: list[str] = Field(default_factory=list)
    """Every action, with its result, since the last new result."""
    forbidden_calls: int = 0
    refused_turns: int = 0

    closing: result.Reason | None = None
    """How the loop came out, while compose and approval are still to come."""
    composed: int = 0
    recomposing: bool = False
    """The composed text being verified is the one rewrite that it gets."""
    wait: Wait | None = None
    vetting: Wait | None = None
    """The wait that a person has answered with an edit, while the slow checks judge that."""
    sample: Sample | None = None
    replies: int = 0
    guidance: list[int] = Field(default_factory=list)
    """The replies whose words join the brief: answers, and feedback on a draft."""
    refused_texts: list[str] = Field(default_factory=list)
    """Fingerprints of what a person rejected or sent back."""
    owed_after: int = 0
    """Under `revisions`: how many drafts there were at the last send-back."""

    deliveries: int = 0
    callers: list[str] = Field(default_factory=list)
    """Fingerprints of the `redraft.submit` tasks that await the Result."""

    @property
    def team(self) -> str | None:
        return team_of(self.id)

    @property
    def ended(self) -> bool:
        return self.status not in result.OPEN_STATUSES

    @property
    def settled(self) -> bool:
        """It has ended, and its webhooks and callers have been told."""
        return self.ended and not self.steps

    @property
    def deadline(self) -> float | None:
        seconds = self.rules.deadline_seconds
        return None if seconds is None else self.created_at + seconds

    @property
    def wakes_at(self) -> float | None:
        """When time alone will next change the run."""
        if self.ended:
            return None
        times = (self.deadline, self.wait.expires_at if self.wait else None)
        return min((time for time in times if time is not None), default=None)

    def step(self, step_id: int, ticket: int) -> Step | None:
        return next((s for s in self.steps if s.id == step_id and s.ticket == ticket), None)

    def draft(self, iteration: int) -> Standing:
        return self.drafts[iteration - 1]

    def call(self, number: int) -> PendingCall:
        return next(call for call in self.pending if call.number == number)

    def call_of(self, step: Step) -> Literal["model", "tool"] | None:
        """What the step calls. Judging a caller's own draft calls nothing."""
        return None if step.kind == "draft" and self.rules.given_draft else step.traits.calls

    def label(self, step: Step) -> dict[str, int | str]:
        """The attempt, as events, calls and traces name it."""
        label: dict[str, int | str] = {"attempt": step.attempts, "step": step.kind}
        if step.kind == "critique":
            label["critic"] = self.rules.critics[step.index][0]
        elif step.traits.calls == "tool":
            label["tool"] = self.call(step.index).name
        return label
