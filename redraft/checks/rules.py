"""What checks ask of a writer beforehand: in words, and as a shape."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redraft.checks import registry
from redraft.checks.shaping import Shape
from redraft.checks.wording import quote
from redraft.schemas.checks import Check, JsonCheck


def describe(check: Check, *, small: bool = False) -> str:
    """The rule, as one instruction for the writer's brief."""
    with suppress(Exception):  # running the check reports a broken plugin
        loaded, common = registry.load(check), registry.common_options(check)
        rule = common.message or (loaded.describe_for_small_model() if small else loaded.describe())
        return _of_field(common.field, str(rule))
    options = json.dumps(check.model_extra, ensure_ascii=False, default=str)
    return f'Pass the "{check.type}" check{f" {options}" if check.model_extra else ""}.'


def for_a_person(check: Check) -> str:
    """The rule as a reviewer reads it, who has no use for a schema's own text."""
    if isinstance(check, JsonCheck) and check.json_schema and not check.message:
        fields = check.json_schema.get("properties")
        names = f" ({', '.join(fields)})" if fields and isinstance(fields, dict) else ""
        rule = _of_field(check.field, f"Your response must be JSON that fits its schema{names}.")
    else:
        rule = describe(check)
    return rule.replace("Your response", "The text").replace("your response", "the text")


def _of_field(path: str | None, rule: str) -> str:
    if not path:
        return rule
    if rule.startswith("Your response "):
        return f"The field {quote(path)} {rule.removeprefix('Your response ')}"
    return f"In the field {quote(path)}: {re.sub(r' in your response[.]$', '.', rule)}"


def output_schema(checks: Sequence[Check]) -> dict[str, Any] | None:
    """That of the last `json` check on the whole text: a request's wins over its recipe's."""
    whole = [c for c in checks if isinstance(c, JsonCheck) and c.json_schema and not c.field]
    return whole[-1].json_schema if whole else None


def shape_of(checks: Sequence[Check]) -> Shape:
    shape = Shape()
    for check in checks:
        with suppress(Exception):
            if not registry.common_options(check).field:
                registry.load(check).shape_reply(shape)
    return shape
