"""The words given to a writer whose output is findings, and to its planner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from redraft.checks.registry import traits
from redraft.schemas.calls import ModelCall, Turn, UserTurn, object_of
from redraft.schemas.findings import Findings
from redraft.schemas.recipe import Role
from redraft.schemas.result import Draft, Plan, Review
from redraft.writing.parsing import MAX_SUBQUERIES
from redraft.writing.prompts import writer
from redraft.writing.prompts.context import Context, bullets, one_turn, paragraphs

_FORMAT = """\
When you have searched enough, reply with a JSON object {"findings": [...]}. Each finding has:
- "subquery": the subquery it answers, word for word.
- "claim": one fact, in your words.
- "source": the URL or file, exactly as a tool gave it.
- "quotation": the words of that source which support the claim, copied exactly.
A finding whose quotation is not in its source is thrown away."""


_PLAN = """\
Do not answer the question. Reply with a JSON object whose "subqueries" are the separate, short \
questions to look up, as few as will do. For "Is tea better for you than coffee?" they could be \
["What are the health effects of tea?", "What are the health effects of coffee?"]."""
_PASSES = '"max_iterations" is how many passes an easy question needs; otherwise null.'


def plan_call(context: Context, role: Role) -> ModelCall:
    """A small model fills whatever room it is given, and cannot tell what is easy."""
    small = context.small
    subquery = {"type": "string", **({"maxLength": 120} if small else {})}
    most = 3 if small else MAX_SUBQUERIES
    subqueries = {"type": "array", "items": subquery, "minItems": 1, "maxItems": most}
    passes = {} if small else {"max_iterations": {"type": ["integer", "null"]}}
    system = paragraphs(context.fill(role.instructions), _PLAN, "" if small else _PASSES)
    # The checks are left out: told to bring facts and sources, a planner invents them.
    return one_turn(
        system, context.request(role.prompt), object_of(subqueries=subqueries, **passes)
    )


def findings_schema(subqueries: Sequence[str]) -> dict[str, Any]:
    choices = {"enum": list(subqueries)} if subqueries else {}
    # In the order of writing: a claim made after its quotation tends to follow from it.
    finding = object_of(
        subquery={"type": "string", "description": "The subquery that it answers.", **choices},
        source={"type": "string", "description": "The URL or file, as the result names it."},
        quotation={"type": "string", "description": "One sentence of it, word for word."},
        claim={"type": "string", "description": "The fact that the quotation shows."},
    )
    return object_of(findings={"type": "array", "items": finding})


def opening(context: Context, role: Role, reviews: list[Review], so_far: Findings) -> list[Turn]:
    """Merged findings stay even on a fresh start, so only new ones are asked for."""
    known = bullets([f"{finding.claim} ({finding.source})" for finding in so_far.findings])
    gaps = writer.faults(reviews)
    planned = context.plan and context.plan.subqueries
    text = paragraphs(
        writer.brief(context, role, {"draft": known, "feedback": gaps}),
        "" if planned else f"Subqueries:\n{bullets(context.subqueries)}",
        known and f"Already found, and kept; do not repeat these:\n{known}",
        gaps and f"Search for what is still missing:\n{gaps}",
        _FORMAT,
    )
    return [UserTurn(text=text)]


def guided_opening(context: Context, role: Role, subquery: str) -> list[Turn]:
    """For a small model, which is shown only this pass's part of the plan."""
    narrowed = replace(context, plan=Plan(subqueries=[subquery]))
    request = narrowed.request(role.prompt, {"draft": "", "feedback": ""})
    ask = "For now, search for this question alone, then give the sentences that answer it:"
    return [UserTurn(text=paragraphs(request, f"{ask}\n{subquery}"))]


def guided_compose_call(
    context: Context, role: Role, findings: Findings, failed: Draft | None
) -> ModelCall:
    """A small model writes the report's opening alone. Shown the sources, it invents addresses."""
    facts = bullets([finding.claim for finding in findings.findings])
    text = paragraphs(
        f"Facts:\n{facts or '- Nothing was found.'}",
        context.request(role.prompt, {"draft": facts, "feedback": ""}),
        "Answer in one short paragraph, from these facts alone.",
        f"An earlier attempt was rejected:\n{writer.faults(failed.reviews)}" if failed else "",
        writer.rules(context, [c for c in context.compose_checks if not traits(c).needs_findings]),
    )
    return one_turn(context.fill(role.instructions), text)
