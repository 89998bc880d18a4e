"""Placeholders in checks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from redraft.checks import registry
from redraft.checks.patterns import escape
from redraft.errors import InvalidRequest
from redraft.schemas.checks import Check, CustomCheck, LengthCheck
from redraft.template import fill, placeholders
from redraft.text.markup import leaves

# A spreadsheet may save 40 as 40.0, but 1.000 is one to some and a thousand to others.
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0{1,2})?")
_LOOKED_FOR = ("terms", "text", "pattern")


def check_placeholders(checks: Sequence[Check]) -> dict[str, bool]:
    """Each name that the checks use, with whether it is required."""
    return placeholders("\n".join(text for c in checks for text in _templates(_fillable(c))))


def fill_checks(checks: Sequence[Check], values: Mapping[str, str]) -> list[Check]:
    """A term that fills to nothing is dropped, and so is a check left with nothing to look for."""
    filled = []
    for check in checks:
        fields = _fillable(check)
        if not any(_templates(fields)):
            filled.append(check)
            continue
        fields = _fill(fields, values, str)
        if not isinstance(check, CustomCheck) and "terms" in fields:
            fields["terms"] = [term for term in fields["terms"] if term]
        message = {"message": fields.pop("message") or None} if "message" in fields else {}
        if isinstance(check, LengthCheck):
            fields = {name: _bound(name, getattr(check, name), fields[name]) for name in fields}
            applies = set(fields.values()) != {None}
        else:
            applies = isinstance(check, CustomCheck) or all(fields.get(n, 1) for n in _LOOKED_FOR)
        if applies:
            filled.append(check.model_copy(update=fields | message))
    return filled


def _bound(name: str, template: Any, filled: Any) -> int | None:
    """An optional placeholder that is left empty sets no bound."""
    if not isinstance(filled, str):
        return filled if isinstance(filled, int) else None
    whole = _WHOLE_NUMBER.fullmatch(filled)
    if filled and not whole:
        raise InvalidRequest(
            f"{' and '.join(placeholders(template)) or name} is {filled[:40]!r}, but as a length's "
            f"{name} it must be a whole number in plain digits, such as 40 or 1200."
        )
    return int(whole[1]) if whole else None


def _fillable(check: Check) -> dict[str, Any]:
    if isinstance(check, CustomCheck):
        return check.model_extra or {}
    names = [*registry.traits(check).templated, *(["message"] if check.message else [])]
    return {name: getattr(check, name) for name in names}


def _templates(value: Any) -> Iterator[str]:
    return (leaf for _, leaf in leaves(value) if isinstance(leaf, str) and "{{" in leaf)


def _fill(value: Any, values: Mapping[str, str], quote: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {k: _fill(v, values, escape if k == "pattern" else str) for k, v in value.items()}
    if isinstance(value, list):
        return [_fill(item, values, quote) for item in value]
    if isinstance(value, str) and placeholders(value):
        # A stray space in a spreadsheet's cell is no part of the term.
        filled = fill(value, values, lambda given: quote(given.strip()))
        return filled if filled.strip() else ""
    return value
