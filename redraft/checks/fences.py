"""The form in which a text is judged, stored and output."""

import re
from collections.abc import Sequence

from redraft.checks.registry import field_of
from redraft.schemas.checks import Check, JsonCheck, LengthCheck

_OPENING = re.compile(r"(`{3,}+|~{3,}+)(?:[ \t]*+[\w+-]*+[ \t]*+\r?\n|(?i:json)?)")


def unfence(text: str) -> str:
    """What is inside a Markdown fence that wraps the whole text; otherwise the text, stripped."""
    text = text.strip()
    opening = _OPENING.match(text)
    if not opening:
        return text
    fence, rest = opening[1], text[opening.end() :]
    if not rest.endswith(fence):
        return text
    inside = rest.rstrip(fence[0])
    several_blocks = f"\n{fence}" in inside
    return text if several_blocks else inside.strip()


def tidy(checks: Sequence[Check], text: str) -> str:
    """Outer white space is stripped, and the fence removed if a check reads the text as JSON."""
    return unfence(text) if any(map(reads_json, checks)) else text.strip()


def reads_json(check: Check) -> bool:
    counts_items = isinstance(check, LengthCheck) and check.unit == "items"
    return isinstance(check, JsonCheck) or counts_items or bool(field_of(check))
