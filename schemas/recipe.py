"""A recipe: the declarative description of one loop."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from redraft.schemas.base import MAX_ITERATIONS, MAX_STEPS, Given
from redraft.schemas.calls import Params
from redraft.schemas.checks import Check, FromSourceCheck, GroundedCheck, ValueKind

Name = Annotated[str, Field(min_length=1, max_length=200)]
Score = Annotated[int, Field(ge=1, le=10)]
Seconds = Annotated[float, Field(gt=0, le=366 * 86_400)]
Mode = Literal["auto", "edit", "rewrite"]

ALL_TOOLS = "*"
DEFAULT_WAIT_SECONDS = 86_400.0


class Role(Given):
    instructions: str = ""
    prompt: str | None = None
    """A template. Left out, the role is given the task and the inputs."""
    model: Name | None = None
    params: Params | None = None


class Writer(Role):
    tools: list[Name] = Field(default_factory=list)
    """Names from the operator's configuration; "*" stands for all of them."""
    can_ask: bool = False
    output: Literal["text", "findings"] = "text"
    mode: Mode = "auto"
    """How it revises a text. With `edit`, the task is a change to make to the request's `draft`."""


class Refiner(Given):
    """The writer's fields. Each one left out is the writer's."""

    instructions: str | None = None
    prompt: str | None = None
    model: Name | None = None
    params: Params | None = None
    tools: list[Name] | None = None
    can_ask: bool | None = None
    output: Literal["text", "findings"] | None = None
    mode: Mode | None = None


class Composer(Role):
    checks: list[Check] = Field(default_factory=list)


class Critic(Given):
    name: Name = "critic"
    criteria: list[str] = Field(default_factory=list)
    bar: Score = 8
    instructions: str = ""
    model: Name | None = None
    params: Params | None = None


class Approval(Given):
    when: Literal["passed", "unmet", "always"] = "passed"
    timeout_seconds: Seconds = DEFAULT_WAIT_SECONDS
    revisions: int = Field(default=0, ge=0, le=MAX_ITERATIONS)
    """Drafts beyond `max_iterations` that only a send-back can spend. Each returns to a person."""
    max_wrong: float | None = Field(default=None, ge=0.0001, lt=1)
    """Passing texts wait until people's verdicts show that at most this share of them is wrong."""
    spot_check: float | None = Field(default=None, ge=0, le=1)
    """The share of passing texts that waits all the same. 0.05 with `max_wrong`, otherwise 0."""
    max_unanswered: int = Field(default=10, ge=1, le=100)
    """With `max_wrong`: while this many spot checks are unanswered, passing texts wait too."""

    @property
    def spot_check_share(self) -> float:
        usual = 0.05 if self.max_wrong else 0
        return usual if self.spot_check is None else self.spot_check


class Escalation(Given):
    """A stronger model writes the rest, once `after` drafts have fallen short or at a stall."""

    model: Name
    after: int = Field(default=2, ge=1, le=MAX_ITERATIONS)


class Limits(Given):
    max_iterations: int = Field(default=5, ge=1, le=MAX_ITERATIONS)
    max_repeats: int = Field(default=2, ge=1, le=MAX_ITERATIONS)
    patience: int = Field(default=2, ge=1, le=MAX_ITERATIONS)
    max_attempts: int = Field(default=4, ge=1, le=MAX_STEPS)
    max_steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)
    max_tokens: int | None = Field(default=None, ge=1)
    max_cost_usd: float | None = Field(default=None, gt=0)
    deadline_seconds: Seconds | None = None


class Recipe(Given):
    name: Name = "custom"
    description: str = ""
    writer: Writer = Field(default_factory=Writer)
    refiner: Refiner | None = None
    checks: list[Check] = Field(default_factory=list, max_length=200)
    critics: list[Critic] = Field(default_factory=list, max_length=20)
    approval: Approval | None = None
    plan: Role | None = None
    compose: Composer | None = None
    keep: Literal["best", "latest"] = "best"
    limits: Limits = Field(default_factory=Limits)
    escalate: Escalation | None = None
    clean: bool = True
    """Fail a model's reply that is not the text asked for, if anything else judges it."""
    shape: bool = True
    """Hold replies to the checks' rules of form by a grammar, where the model takes one."""
    infer_checks: bool = False
    """Turn a count that the task demands into a `length` check, when the run is created."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [critic.name for critic in self.critics]
        if shared := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two critics are named {shared[0]!r}; give each its own name")
        if self.rewriter.output != self.writer.output:
            raise ValueError(
                f"refiner.output is {self.rewriter.output!r} but writer.output is "
                f"{self.writer.output!r}; they must be the same, so leave the refiner's out"
            )
        if self.writer.output == "findings" and self.always_edits:
            raise ValueError("mode is 'edit', but findings cannot be edited; leave mode out")
        return self

    @property
    def check_lists(self) -> dict[str, list[Check]]:
        """By the field that holds them."""
        of_compose = {"compose.checks": self.compose.checks} if self.compose else {}
        return {"checks": self.checks} | of_compose

    @property
    def final_checks(self) -> list[Check]:
        """Those on the text that the caller gets."""
        return self.compose.checks if self.compose else self.checks

    def with_final_checks(self, more: Sequence[Check]) -> Self:
        checks = {"checks": [*self.final_checks, *more]}
        compose = self.compose and self.compose.model_copy(update=checks)
        return self.model_copy(update={"compose": compose} if compose else checks)

    def grounded(self, by: str, field: str | None = None) -> list[GroundedCheck]:
        """Its `grounded` checks that are judged in that way, in one of `check_lists` or in all."""
        lists = (checks for name, checks in self.check_lists.items() if field in (None, name))
        found = (check for checks in lists for check in checks if isinstance(check, GroundedCheck))
        return [check for check in found if (check.by or "verifier") == by]

    def with_grounded(self, change: Callable[[GroundedCheck], GroundedCheck]) -> Self:
        def changed(checks: list[Check]) -> dict[str, list[Check]]:
            return {"checks": [change(c) if isinstance(c, GroundedCheck) else c for c in checks]}

        compose = self.compose and self.compose.model_copy(update=changed(self.compose.checks))
        return self.model_copy(update={**changed(self.checks), "compose": compose})

    def decided(self, writer: str | None, small: bool) -> Self:
        """With what its checks leave out filled in, for this writer's model."""
        recipe = self.with_grounded(lambda check: check.decided(writer, small))
        if not (small and recipe.grounded("verifier")):
            return recipe
        # A small writer misspells names, and the verifier does not notice.
        every = {"kinds": [*get_args(ValueKind)]}
        checks = [
            c.model_copy(update=every) if isinstance(c, FromSourceCheck) and not c.kinds else c
            for c in recipe.checks
        ]
        return recipe.model_copy(update={"checks": checks})

    @property
    def cleans(self) -> bool:
        """Whether `clean` applies without being named."""
        return self.clean and bool(self.critics or any(self.check_lists.values()))

    @property
    def always_edits(self) -> bool:
        """In its writer or its refiner."""
        return "edit" in (self.writer.mode, self.refiner and self.refiner.mode)

    @property
    def rewriter(self) -> Writer:
        """The refiner, with the writer's value in every field that it leaves out."""
        if self.refiner is None:
            return self.writer
        given = {name: value for name, value in self.refiner if value is not None}
        if self.refiner.params:
            given["params"] = self.refiner.params.over(self.writer.params)
        return self.writer.model_copy(update=given)
