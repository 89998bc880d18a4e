"""`{{ name }}` placeholders, filled in one pass so that braces in the values stay text."""

import json
import re
from collections.abc import Callable, Mapping

from pydantic import JsonValue

RESERVED = ("task", "plan", "draft", "feedback")
"""Placeholders that the run fills; every other one is an input."""

_PLACEHOLDER = re.compile(r"\{\{ *(\w(?:[\w .-]{0,200}\w)?) *(\?)? *\}\}")


def placeholders(template: str) -> dict[str, bool]:
    """Each name in the template, with whether it is required."""
    found: dict[str, bool] = {}
    for name, optional in _PLACEHOLDER.findall(template):
        found[name] = found.get(name, False) or not optional
    return found


def fill(template: str, values: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    """Admission has refused missing inputs already, so an absent value is empty here."""
    return _PLACEHOLDER.sub(lambda match: quote(values.get(match[1], "")), template)


def as_text(value: JsonValue) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def values_of(task: str | None, inputs: Mapping[str, JsonValue]) -> dict[str, str]:
    """What a request gives its templates."""
    values = {name: as_text(value) for name, value in inputs.items()}
    if task:
        values["task"] = task
    return values
