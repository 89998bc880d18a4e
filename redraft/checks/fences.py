"""The form in which a text is judged, stored and output."""

from collections.abc import Sequence

from redraft.checks.registry import common_options
from redraft.schemas.checks import Check, JsonCheck, LengthCheck
from redraft.text.markup import unfence


def tidy(checks: Sequence[Check], text: str) -> str:
    """Outer white space is stripped, and the fence removed if a check reads the text as JSON."""
    return unfence(text) if any(map(reads_json, checks)) else text.strip()


def reads_json(check: Check) -> bool:
    counts_items = isinstance(check, LengthCheck) and check.unit == "items"
    return isinstance(check, JsonCheck) or counts_items or bool(common_options(check).field)
