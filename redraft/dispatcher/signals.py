"""Everything that can happen to a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from redraft.schemas.calls import Failure, ModelTurn, Spend, ToolResult, ToolSpec, Verdict
from redraft.schemas.fleet import Ceilings
from redraft.schemas.recipe import Role
from redraft.schemas.records import Caller
from redraft.schemas.request import Reply
from redraft.schemas.result import Edit, Plan, Reason, Review

Pending = bool | Role
"""The checks that have no review yet. True if code has some to run: slow ones, or one that could
not run. Otherwise the model that the next `grounded` check must ask."""
Refusal = tuple[Reason, str]
"""Why a run must end before its next step, and the cause in words."""


@dataclass(frozen=True)
class Start:
    draft: str | None = None


@dataclass(frozen=True)
class Claim:
    step: int
    ticket: int
    iteration: int
    owner: str
    refusal: Refusal | None = None
    """Why the run must end instead, for what only the worker knows: its settings, the batch."""
    ceilings: Ceilings | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a claimed step came out."""

    step: int = 0
    ticket: int = 0
    owner: str | None = None
    """The claim that it answers. The sweeper, which speaks for any claim, gives none."""
    spend: Spend | None = None
    shaped: bool = False
    trusted_at: int | None = None
    """Set if a text that passes by it may go unread: its place among its recipe's verdicts."""


@dataclass(frozen=True)
class Failed(Outcome):
    failure: Failure
    excused: bool = False
    """The model is failing for everyone, or another can take over, so no attempt is used."""


@dataclass(frozen=True)
class Planned(Outcome):
    plan: Plan


@dataclass(frozen=True)
class Drafted(Outcome):
    text: str
    reviews: Sequence[Review]
    dropped: Sequence[str] = ()
    """Findings that were left out of the text, and why."""
    pending: Pending = False
    edits: list[Edit] | None = None


@dataclass(frozen=True)
class EditJudged(Outcome):
    """The slow checks, on a person's edit."""

    reply: Reply
    reviews: Sequence[Review]


@dataclass(frozen=True)
class Verified(Outcome):
    """More of the checks, on the latest draft or composed text."""

    text: str
    """As it was, unless findings were dropped from it."""
    earlier: Sequence[Review]
    reviews: Sequence[Review]
    dropped: Sequence[str] = ()
    pending: Pending = False


@dataclass(frozen=True)
class Judged(Outcome):
    verdict: Verdict


@dataclass(frozen=True)
class Vetted:
    """What code found out about one call that a model proposes."""

    spec: ToolSpec | None
    """None if the writer has no such tool."""
    fault: str | None = None
    """What is wrong with its arguments."""


@dataclass(frozen=True)
class Proposed(Outcome):
    turn: ModelTurn
    vetted: Sequence[Vetted]


@dataclass(frozen=True)
class Acted(Outcome):
    result: ToolResult


@dataclass(frozen=True)
class Composed(Outcome):
    text: str
    reviews: Sequence[Review]
    pending: Pending = False


@dataclass(frozen=True)
class Notified(Outcome):
    """A webhook was accepted, or a Celery caller has its Result."""


@dataclass(frozen=True)
class Replied:
    reply: Reply
    edit_reviews: Sequence[Review] = ()
    """The checks on the text of an approval with an edit."""
    spent: str | None = None
    """Which limit of its batch's or its team's would let no further call start, in words."""
    edit_pending: bool = False
    """Slow checks have yet to judge the edit."""


@dataclass(frozen=True)
class Release:
    """Its recipe is trusted, so the text that waits needs no verdict."""

    place: int


@dataclass(frozen=True)
class Subscribe:
    caller: Caller


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Tick:
    """Time has passed."""


Signal = Start | Claim | Outcome | Replied | Release | Subscribe | Cancel | Tick
