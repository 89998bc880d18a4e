"""Placeholders in checks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from redraft.checks import registry
from redraft.checks.patterns import escape
from redraft.schemas.checks import Check, CustomCheck
from redraft.template import fill, placeholders


def check_placeholders(checks: Sequence[Check]) -> dict[str, bool]:
    """Each name that the checks use, with whether it is required."""
    found: dict[str, bool] = {}
    for check in checks:
        for template in _templates(_fillable(check)):
            for name, required in placeholders(template).items():
                found[name] = found.get(name, False) or required
    return found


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
        if isinstance(check, CustomCheck) or all(fields.values()):
            filled.append(check.model_copy(update=fields))
    return filled


def _fillable(check: Check) -> dict[str, Any]:
    if isinstance(check, CustomCheck):
        return check.model_extra or {}
    kind = registry.class_of(check.type)
    return {name: getattr(check, name) for name in (kind.templated if kind else ())}


def _templates(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if "{{" in value:
            yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _templates(item)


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
