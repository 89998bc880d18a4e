"""Everything that can happen to a run."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from redraft.schemas.calls import Failure, ModelTurn, Spend, ToolResult, ToolSpec, Verdict
from redraft.schemas.fleet import Ceilings
from redraft.schemas.recipe import Role
from redraft.schemas.records import Caller
from redraft.schemas.request import Reply
from redraft.schemas.result import Edit, Plan, Reason, Review

Refusal = tuple[Reason, str]
"""Why a run must end before its next step, and the cause in words."""


class Start(NamedTuple):
    draft: str | None = None


class Claim(NamedTuple):
    step: int
    ticket: int
    iteration: int
    owner: str
    refusal: Refusal | None = None
    """Why the run must end instead, for what only the worker knows: its settings, the batch."""
    ceilings: Ceilings | None = None


class Replied(NamedTuple):
    reply: Reply
    edit_reviews: Sequence[Review] = ()
    """The checks on the text of an approval with an edit."""
    spent: str | None = None
    """Which limit of its batch's or its team's would let no further call start, in words."""
    edit_pending: bool = False
    """Slow checks have yet to judge the edit."""


class Checked(NamedTuple):
    """A draft or a composed text, with the reviews that this step's checks made of it."""

    text: str
    reviews: Sequence[Review]
    pending: bool | Role = False
    """The checks that have no review yet. True if code has some to run: slow ones, or one that
    could not run. Otherwise the model that the next `grounded` check must ask."""
    dropped: Sequence[str] = ()
    """Findings that were left out of the text, and why."""
    edits: list[Edit] | None = None
    earlier: Sequence[Review] = ()
    """Those of the steps before."""


class Proposal(NamedTuple):
    """A writer's turn that calls tools."""

    turn: ModelTurn
    tools: Mapping[str, ToolSpec]
    """Those that the writer has, by name."""
    faults: Sequence[str]
    """For each call, what is wrong with its arguments, if anything."""


Product = Failure | Plan | Checked | Verdict | Proposal | ToolResult | Replied | None
"""What a step made. Replied is an edit that the slow checks have judged; None, a notice sent."""


class Outcome(NamedTuple):
    """How a claimed step came out."""

    product: Product
    step: int
    ticket: int
    owner: str | None = None
    """The claim that it answers. The sweeper, which speaks for any claim, gives none."""
    spend: Spend | None = None
    shaped: bool = False
    excused: bool = False
    """The model is failing for everyone, or another can take over, so no attempt is used."""
    trusted_at: int | None = None
    """Set if a text that passes by it may go unread: its place among its recipe's verdicts."""

    @property
    def failure(self) -> Failure | None:
        return self.product if isinstance(self.product, Failure) else None


class Release(NamedTuple):
    """Its recipe is trusted, so the text that waits needs no verdict."""

    place: int


class Cancel:
    """Its caller wants it ended."""


class Tick:
    """Time has passed."""


Signal = Start | Claim | Outcome | Replied | Release | Caller | Cancel | Tick
"""A Caller is a Celery task that asks for the Result."""
