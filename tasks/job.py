"""One claimed step, with what it needs to make its call."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, TypeVar

from pydantic import ValidationError

from redraft.checks import Evidence
from redraft.checks.rules import output_schema, shape_of
from redraft.checks.wrappers import without_reasoning
from redraft.dispatcher import ranking
from redraft.errors import CallFailed, explain
from redraft.files.photos import without_metadata
from redraft.models.target import Target
from redraft.schemas import records as r
from redraft.schemas.calls import FailureKind, ModelCall, ModelTurn, Params, Spend, ToolResult
from redraft.schemas.checks import CLIENTS_CLASS, Check
from redraft.schemas.findings import Findings
from redraft.schemas.message import StepMessage
from redraft.schemas.recipe import Critic, Role
from redraft.store import classes
from redraft.store.runs import Claimed
from redraft.tasks.leases import LONG_TEXT_CHARS
from redraft.tasks.routing import Route
from redraft.tasks.runtime import Runtime, persist
from redraft.tasks.witness import Witness
from redraft.tools.validators import validate
from redraft.writing import output_limit
from redraft.writing.evidence import context_of, evidence_of
from redraft.writing.prompts.context import Context
from redraft.writing.prompts.exchange import with_notes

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
        self.spend: Spend | None = None
        """Of its call, which counts whatever goes wrong after it."""
        self.shaped = False
        """A grammar shaped its call."""
        self.cleanup = ExitStack()
        """What it holds until its outcome is known."""

    @cached_property
    def context(self) -> Context:
        small = self.target is not None and self.target.small
        return context_of(self.runtime.recipe(self.run.recipe_hash), self.run, self.records, small)

    @property
    def checks(self) -> list[Check]:
        """Those on the text that the run is working on."""
        return self.context.final_checks if self.run.closing else self.context.checks

    @cached_property
    def tool_results(self) -> list[ToolResult]:
        """All of the run's, which do not come with the claim."""
        return persist(lambda: self.runtime.store.runs.tool_results(self.run))

    def evidence(self, findings: Findings | None = None) -> Evidence:
        if self.run.closing and self.context.researching:
            findings = Findings.read(self.records.find(r.DRAFT, ranking.basis(self.run)[0] or 0))
        support = self.runtime.verifier.support if self.runtime.verifier else None
        run, inputs = self.run, self.context.brief.inputs
        about: dict[str, Any] = {"inputs": inputs, "run_id": run.id, "iteration": run.iteration}

        def ask(name: str, text: str) -> tuple[bool, str]:
            if name.startswith(CLIENTS_CLASS):
                return classes.ask(self.runtime.store.connection, name, text)
            return validate(self.runtime.settings, about, name, text)

        texts = partial(persist, lambda: self.runtime.store.attachments.texts(run.attachments))
        return evidence_of(self.context, lambda: self.tool_results, findings, support, ask, texts)

    def failed_as(self, kind: FailureKind) -> bool:
        """Whether its last attempt did."""
        return self.step.problem is not None and self.step.problem.kind == kind

    def ask(self, call: ModelCall, note: str = "", shaped: bool = False) -> ModelTurn:
        """A reply that will be the text itself is `shaped` by the checks on that."""
        assert self.target is not None and self.role is not None
        changes = self._sampling(call, self.role, self.target)
        changes["turns"] = with_notes(call.turns, self.step.problem, note)
        read = self.runtime.store.attachments.read
        # `ground` is given the files' text instead, since code must find its quotations there.
        files = [] if self.step.judge else self.run.attachments
        changes["attachments"] = persist(lambda: [without_metadata(read(file)) for file in files])
        checks = self.checks if shaped else []
        if checks and self.target.grammar and self.context.recipe.shape:
            shape = shape_of(checks)
            changes |= {"grammar": shape.grammar(), "response_schema": shape.json_schema}
            self.shaped = bool(changes["grammar"] or shape.json_schema)
        elif not self.target.grammar and (schema := output_schema(checks)):
            changes["response_schema"] = schema
        call = call.model_copy(update=changes)
        reply = self.runtime.models.call(self.target, call, self.witness.send)
        self.spend = reply.spend
        self.before_checking(reply.turn.text)
        return reply.turn

    def before_checking(self, text: str) -> None:
        """A long text waits here for its turn at the processor."""
        if len(text) > LONG_TEXT_CHARS:
            message = StepMessage.of(self.run, self.step)
            self.cleanup.callback(self.runtime.leases.await_turn(message))

    def _sampling(self, call: ModelCall, role: Role | Critic, target: Target) -> dict[str, Any]:
        """The call's params, and its output limit and thinking level where nobody states them."""
        params, step = role.params or Params(), self.step
        stated = params.over(target.config.all_params)
        critic, cramped = isinstance(role, Critic), self.failed_as("overthought")
        # A retry is sampled, or it would fail in the same way.
        first_verdict = (critic or step.judge) and step.problem is None
        steady = target.critic_temperature
        if first_verdict and steady is not None and target.params.temperature is None:
            params = params.over(Params(temperature=steady))
        level = "medium" if target.thinks_hard and critic else None
        thinking = None if stated.thinking_level else "low" if cramped else level
        # A ruling on every sentence grows with the text, as a rewrite does.
        checks = [] if step.judge else None if critic or step.kind == "plan" else self.checks
        if stated.max_output_tokens:
            limit = None
        elif target.max_output_tokens:
            limit = output_limit.frugal(target.max_output_tokens, checks)
        else:
            level = stated.thinking_level or level or ("high" if target.thinks_hard else None)
            limit = output_limit.generous(call, checks, level, cramped)
        return {"params": params, "default_limit": limit, "default_thinking": thinking}


def parse_reply(reply: ModelTurn, read: Callable[[str], T], brief: str = "") -> T:
    """A reply that cannot be read is a failed attempt, never a draft or a verdict."""
    try:
        if reply.calls:
            raise ValueError("it called a tool, but has none")
        return read(without_reasoning(reply.text, brief))
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        raise CallFailed("unusable", cause) from None
