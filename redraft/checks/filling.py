"""Placeholders in checks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from redraft.checks import registry
from redraft.checks.patterns import escape
from redraft.errors import InvalidRequest
from redraft.schemas.checks import Check, CustomCheck, LanguageCheck, LengthCheck, RegexCheck
from redraft.template import fill, placeholders
from redraft.text.markup import leaves

SPOILABLE = (RegexCheck, LengthCheck, LanguageCheck, CustomCheck)
"""A value can spoil them: a pattern, a bound or an option."""
# A spreadsheet may save 40 as 40.0, but 1.000 is one to some and a thousand to others.
_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0{1,2})?")


def check_placeholders(checks: Sequence[Check]) -> dict[str, bool]:
    """Each name that the checks use, with whether it is required."""
    return placeholders("\n".join(text for c in checks for text in _texts(_templated(c))))


def fill_checks(checks: Sequence[Check], values: Mapping[str, str]) -> list[Check]:
    """A term that fills to nothing is dropped, and so is a check left with nothing to look for."""
    return [filled for check in checks if (filled := _filled(check, values))]


def _filled(check: Check, values: Mapping[str, str]) -> Check | None:
    if not (templates := _templated(check)):
        return check
    options = _fill(templates, values, str)
    if "message" in options:
        options["message"] = options["message"] or None
    if isinstance(check, LengthCheck):
        options |= {n: _bound(n, templates[n], options[n]) for n in options.keys() - {"message"}}
        check = check.model_copy(update=options)
        return None if check.min is None and check.max is None else check
    if not isinstance(check, CustomCheck):
        if "terms" in options:
            options["terms"] = list(filter(None, options["terms"]))
        if not all(options.get(name, True) for name in ("terms", "text", "pattern")):
            return None
    return check.model_copy(update=options)


def _bound(name: str, template: str, filled: str) -> int | None:
    """An optional placeholder that is left empty sets no bound."""
    whole = _WHOLE_NUMBER.fullmatch(filled)
    if filled and not whole:
        raise InvalidRequest(
            f"{' and '.join(placeholders(template)) or name} is {filled[:40]!r}, but as a length's "
            f"{name} it must be a whole number in plain digits, such as 40 or 1200."
        )
    return int(whole[1]) if whole else None


def _templated(check: Check) -> dict[str, Any]:
    """The options that may have placeholders, and do."""
    names = check.model_extra or (*registry.traits(check).templated, "message")
    return {name: value for name, value in check if name in names and any(_texts(value))}


def _texts(value: Any) -> Iterator[str]:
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
