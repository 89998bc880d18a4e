"""Reading a model's structured reply. ValueError says what was wrong, for the retry to be told."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from redraft.checks import unfence
from redraft.errors import explain
from redraft.schemas.calls import Verdict
from redraft.schemas.result import Plan
from redraft.writing.prompts.roles import MAX_SUBQUERIES


def read_object(text: str) -> dict[str, Any]:
    try:
        value = from_json(unfence(text.strip()), allow_inf_nan=False)
    except ValueError as error:
        raise ValueError(f"the reply is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise ValueError("the reply is not a JSON object")
    return value


def read_verdict(text: str) -> Verdict:
    fields = read_object(text)
    if isinstance(fields.get("score"), bool):
        raise ValueError("score: it must be a whole number from 1 to 10")
    try:
        verdict = Verdict.model_validate(fields)
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    return verdict.model_copy(update={"unmet": [each for each in verdict.unmet if each.strip()]})


def read_plan(text: str, needs_subqueries: bool) -> Plan:
    fields = read_object(text)
    try:
        plan = Plan.model_validate({**fields, "text": fields.get("plan") or ""})
    except ValidationError as error:
        raise ValueError(explain(error)) from None
    subqueries = list(dict.fromkeys(filter(None, map(str.strip, plan.subqueries))))
    if not subqueries and (needs_subqueries or not plan.text.strip()):
        raise ValueError(f"{'subqueries' if needs_subqueries else 'plan'}: it is empty")
    # A suggestion of no passes at all is no suggestion.
    suggested = plan.max_iterations if (plan.max_iterations or 0) > 0 else None
    return Plan(text=plan.text, subqueries=subqueries[:MAX_SUBQUERIES], max_iterations=suggested)
