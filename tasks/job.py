"""One claimed step, with what it needs to make its call."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from redraft.checks import Evidence, output_schema, shape_of
from redraft.checks.wrappers import without_reasoning
from redraft.dispatcher.signals import Outcome, Refusal
from redraft.errors import CallFailed
from redraft.files.photos import without_metadata
from redraft.models.target import Target
from redraft.schemas import records as r
from redraft.schemas.calls import Failure, ModelCall, ModelReply, Params, ToolResult
from redraft.schemas.checks import CLIENTS_CLASS, Check
from redraft.schemas.findings import Findings
from redraft.schemas.message import StepMessage
from redraft.schemas.recipe import Critic, Recipe, Role
from redraft.schemas.state import Run, Step
from redraft.store import classes
from redraft.store.runs import Claimed, Stored
from redraft.tasks import handover
from redraft.tasks.processor import LONG_TEXT_CHARS
from redraft.tasks.routing import Route
from redraft.tasks.runtime import Runtime, persist
from redraft.tasks.slots import Limit
from redraft.tasks.witness import Witness
from redraft.tools.validators import validate
from redraft.writing import output_limit
from redraft.writing.evidence import context_of, evidence_of, tool_results
from redraft.writing.prompts.context import Context

T = TypeVar("T")


class Job:
    def __init__(
        self, app: Any, claimed: Claimed, role: Role | Critic | None, route: Route | None
    ) -> None:
        self.app, self.claimed, self.role, self.route = app, claimed, role, route
        self.runtime: Runtime = app.runtime
        self.run, self.step, self.records = claimed.stored.run, claimed.step, claimed.records
        self.target = route.target if route else None
        self.witness = Witness(self.runtime, claimed)
        self.shaped = False
        """A grammar shaped its call."""
        self.cleanup = ExitStack()
        """What it holds until its outcome is known."""

    @cached_property
    def context(self) -> Context:
        recipe = self.runtime.recipe(self.run.recipe_hash).recipe
        small = self.target is not None and self.target.profile.small
        return context_of(recipe, self.run, self.records, small)

    @cached_property
    def tool_results(self) -> list[ToolResult]:
        """All of the run's, which do not come with the claim."""
        names = [r.RESULT(number) for number in range(1, self.run.calls + 1)]
        records = persist(lambda: self.runtime.store.runs.records(self.run.id, names))
        return tool_results(self.run, records)

    def evidence(self, findings: Findings | None = None) -> Evidence:
        verifier = self.runtime.verifier
        support = verifier.support if verifier else None
        run, inputs = self.run, self.context.brief.inputs
        about: dict[str, Any] = {"inputs": inputs, "run_id": run.id, "iteration": run.iteration}

        def ask(name: str, text: str) -> tuple[bool, str]:
            if name.startswith(CLIENTS_CLASS):
                return classes.ask(self.runtime.store.connection, name, text)
            return validate(self.runtime.settings, about, name, text)

        texts = partial(persist, lambda: self.runtime.store.attachments.texts(run.attachments))
        return evidence_of(self.context, lambda: self.tool_results, findings, support, ask, texts)

    def ask(self, call: ModelCall, shape_by: Sequence[Check] = ()) -> ModelReply:
        """`shape_by` are the checks on a reply that will be the text itself."""
        assert self.target is not None and self.role is not None
        changes: dict[str, Any] = {"params": self._params(self.role, self.target)}
        limit, thinking = self._defaults(call, self.role, self.target)
        changes |= {"default_limit": limit, "default_thinking": thinking}
        read = self.runtime.store.attachments.read
        # `ground` is given the files' text instead, since code must find its quotations there.
        files = [] if self.step.judge else self.run.attachments
        changes["attachments"] = persist(lambda: [without_metadata(read(file)) for file in files])
        if shape_by and self.target.profile.grammar and self.context.recipe.shape:
            shape = shape_of(shape_by)
            changes |= {"grammar": shape.grammar(), "response_schema": shape.json_schema}
            self.shaped = bool(changes["grammar"] or shape.json_schema)
        elif not self.target.profile.grammar and (schema := output_schema(shape_by)):
            changes["response_schema"] = schema
        reply = self.runtime.models.call(
            self.target, call.model_copy(update=changes), self.witness.send
        )
        self.before_checking(reply.turn.text)
        return reply

    def before_checking(self, text: str) -> None:
        """A long text waits here for its turn at the processor."""
        if len(text) > LONG_TEXT_CHARS:
            message = StepMessage.of(self.run, self.step)
            self.runtime.leases.hold(message, math.inf)  # a step that waits in line is not hung
            self.cleanup.enter_context(self.runtime.processor.turn())
            self.runtime.leases.hold(message)

    def _defaults(
        self, call: ModelCall, role: Role | Critic, target: Target
    ) -> tuple[int | None, str | None]:
        """The limit on output tokens and the thinking level, each where nobody has stated one."""
        stated = (role.params or Params()).over(target.config.all_params)
        hard = target.profile.thinks_hard
        cramped = self.step.problem is not None and self.step.problem.kind == "overthought"
        level = "medium" if hard and isinstance(role, Critic) else None
        thinking = None if stated.thinking_level else "low" if cramped else level
        if stated.max_output_tokens:
            return None, thinking
        # A ruling on every sentence grows with the text, as a rewrite does.
        checks: list[Check] | None = [] if self.step.judge else None
        if self.step.traits.writes:
            checks = self.context.checks
        elif self.step.kind == "compose":
            checks = self.context.compose_checks
        if usual := target.profile.max_output_tokens:
            return output_limit.frugal(usual, checks), thinking
        level = stated.thinking_level or level or ("high" if hard else None)
        return output_limit.generous(call, checks, level, cramped), thinking

    def _params(self, role: Role | Critic, target: Target) -> Params | None:
        steady = target.profile.critic_temperature
        # A retry is sampled, or it would fail in the same way.
        first_verdict = (isinstance(role, Critic) or self.step.judge) and self.step.problem is None
        if steady is None or not first_verdict or target.params.temperature is not None:
            return role.params
        return (role.params or Params()).over(Params(temperature=steady))


class Work(NamedTuple):
    """How a worker does one kind of step."""

    perform: Callable[[Job], Outcome]
    reads: Callable[[Run, Step], list[str]]
    """The records that it needs, which are read in the same round trip as its claim."""
    role: Callable[[Recipe, Run, Step], Role | Critic | None] | None = None
    """Whose model it calls, if any."""
    limit: Callable[[Runtime, Run], Sequence[Limit]] = lambda runtime, run: ()
    """How many a worker runs at once, for a step that calls no model."""
    hand_over: Callable[[Runtime, Stored, Step], Refusal | None] | None = handover.of_work
    """Leaves it to another worker, if this one lacks what it needs."""


def parse_reply(reply: ModelReply, read: Callable[[str], T], brief: str = "") -> T:
    """A reply that cannot be read is a failed attempt, never a draft or a verdict."""
    try:
        if reply.turn.calls:
            raise ValueError("it called a tool, but has none")
        return read(without_reasoning(reply.turn.text, brief))
    except ValueError as error:
        raise CallFailed(Failure(kind="unusable", cause=str(error), spend=reply.spend)) from None
