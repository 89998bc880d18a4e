"""One claimed step, with what it needs to make its call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from redraft.checks import tidy
from redraft.dispatcher.signals import Outcome
from redraft.errors import CallFailed
from redraft.models.names import Target
from redraft.schemas import records as r
from redraft.schemas.calls import Failure, ModelCall, ModelReply
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Critic, Recipe, Role
from redraft.schemas.state import Run, Step
from redraft.tasks.runtime import Runtime, persist
from redraft.writing.prompts.context import Context

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    runtime: Runtime
    app: Any
    run: Run
    step: Step
    records: r.Records
    target: Target | None

    @cached_property
    def context(self) -> Context:
        return Context(
            recipe=self.runtime.recipe(self.run.recipe_hash).recipe,
            brief=self.records.get(r.BRIEF),
            plan=self.records.find(r.PLAN),
            guidance=[self.records.get(r.REPLY, number) for number in self.run.guidance],
        )

    @property
    def small_model(self) -> bool:
        """The local one: its replies are short, and its server enforces any schema."""
        return self.target is not None and self.target.provider == "local"

    def read(self, names: Sequence[str]) -> r.Records:
        """Records beyond those that came with the claim."""
        return persist(lambda: self.runtime.store.runs.records(self.run.id, names))

    def ask(self, call: ModelCall) -> ModelReply:
        assert self.target is not None
        return self.runtime.models.call(self.target, call)


class Work(NamedTuple):
    """One kind of step."""

    perform: Callable[[Job], Outcome]
    reads: Callable[[Run, Step], list[str]]
    """The records that it needs, which are read in the same round trip as its claim."""
    role: Callable[[Recipe, Run, Step], Role | Critic | None] | None = None
    """Whose model it calls, if any."""


def context_records(run: Run) -> list[str]:
    return [r.BRIEF(), *([r.PLAN()] if run.rules.plan else []), *map(r.REPLY, run.guidance)]


def parse_reply(reply: ModelReply, read: Callable[[str], T]) -> T:
    """A reply that cannot be read is a failed attempt, never a draft or a verdict."""
    try:
        if reply.turn.calls:
            raise ValueError("it called a tool, but has none")
        return read(reply.turn.text)
    except ValueError as error:
        raise CallFailed(Failure(kind="unusable", cause=str(error), spend=reply.spend)) from None


def text_of(reply: ModelReply, checks: Sequence[Check]) -> str:
    """The reply as it is stored. Nothing may be left of it, if it was an empty fence."""

    def read(text: str) -> str:
        if not (text := tidy(checks, text)):
            raise ValueError("the reply is empty")
        return text

    return parse_reply(reply, read)
