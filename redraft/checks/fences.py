"""The form in which a text is judged, stored and output."""

import re
from collections.abc import Sequence

from redraft.schemas.checks import Check, JsonCheck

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
    """Outer white space is stripped, and the fence removed if a check asks for JSON."""
    return unfence(text) if any(isinstance(c, JsonCheck) for c in checks) else text.strip()
