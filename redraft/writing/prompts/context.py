"""What every prompt of a run draws on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from redraft.checks.filling import fill_checks
from redraft.schemas.calls import ModelCall, UserTurn
from redraft.schemas.checks import Check
from redraft.schemas.recipe import Recipe
from redraft.schemas.records import Brief
from redraft.schemas.result import Plan, ReplyView
from redraft.template import Values, as_text, fill, placeholders, values_of

LONG_CHARS = 4_000
"""About the shortest opening of a prompt that any provider caches."""


@dataclass(frozen=True)
class Context:
    recipe: Recipe
    brief: Brief
    plan: Plan | None = None
    guidance: Sequence[ReplyView] = ()
    small: bool = False
    """The model is a weak one, and needs wording that would only distract another."""

    @cached_property
    def values(self) -> Values:
        plan = {"plan": _plan_text(self.plan)} if self.plan else {}
        return values_of(self.brief.task, self.brief.inputs).over(plan)

    @cached_property
    def checks(self) -> list[Check]:
        return fill_checks(self.recipe.checks, self.values)

    @cached_property
    def compose_checks(self) -> list[Check]:
        return fill_checks(self.recipe.compose.checks if self.recipe.compose else [], self.values)

    @property
    def final_checks(self) -> list[Check]:
        """Those on the text that the caller gets."""
        return self.compose_checks if self.recipe.compose else self.checks

    @property
    def researching(self) -> bool:
        return self.recipe.writer.output == "findings"

    @property
    def subqueries(self) -> list[str]:
        """With no plan, the whole request is the one subquery."""
        if self.plan and self.plan.subqueries:
            return self.plan.subqueries
        return [self.brief.task or "\n".join(self._inputs())]

    def fill(self, template: str, extra: Mapping[str, str] | None = None) -> str:
        """An input named `draft` or `feedback` is the user's, and wins over the run's."""
        return fill(template, self.values.over(extra or {})).strip()

    def places(self, template: str | None, name: str) -> bool:
        """Whether the template itself shows the run's draft or feedback."""
        return name in placeholders(template or "") and name not in self.brief.inputs

    def request(self, template: str | None, extra: Mapping[str, str] | None = None) -> str:
        """The task and inputs, by the role's template if it has one, with what has been added."""
        used = placeholders(template or "")
        task = "" if "task" in used else self.brief.task or ""
        given = self._inputs() if template is None else [self.fill(template, extra)]
        # Long material comes first, so that runs which share it share a prefix that is cached.
        long = [text for text in given if len(text) > max(LONG_CHARS, len(task))]
        return paragraphs(
            *long,
            task,
            "\n".join(text for text in given if text not in long),
            f"Plan:\n{_plan_text(self.plan)}" if self.plan and "plan" not in used else "",
            *map(_guidance, self.guidance),
        )

    def _inputs(self) -> list[str]:
        texts = {name: as_text(value) for name, value in self.brief.inputs.items()}
        return [f"{name}: {text}" for name, text in texts.items() if text.strip()]


def paragraphs(*parts: str | Literal[False] | None) -> str:
    return "\n\n".join(part for part in parts if part)


def one_turn(system: str, text: str, schema: dict[str, Any] | None = None) -> ModelCall:
    return ModelCall(system=system, turns=[UserTurn(text=text)], response_schema=schema)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def quoted(tag: str, text: str) -> str:
    """Set text apart in a tag that it does not contain, so that it cannot close the tag itself."""
    name, number = tag, 1
    while f"</{name}>" in text:
        number *= 10
        name = f"{tag}-{len(text) + number}"
    return f"<{name}>\n{text}\n</{name}>"


def _plan_text(plan: Plan) -> str:
    return "\n".join(filter(None, [plan.text, bullets(plan.subqueries)]))


def _guidance(reply: ReplyView) -> str:
    if reply.action == "answer":
        return f"The requester was asked: {reply.question}\nTheir answer: {reply.text}"
    return f"The requester read an earlier version and asks: {reply.text}"
