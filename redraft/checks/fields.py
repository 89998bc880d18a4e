"""Applying a check to one field of a JSON text."""

import json
from collections.abc import Iterator
from typing import Any

from redraft.checks import registry
from redraft.checks.base import CheckType, Met, Question, Unmet
from redraft.checks.wording import quote, several
from redraft.schemas.checks import Check
from redraft.template import paths_of, value_at
from redraft.text.characters import normalise

# Further from passing than any text that has the field.
_ABSENT_GAP = 1e9


def values_at(text: str, path: str) -> dict[str, Any] | Unmet:
    """By their full paths."""
    try:
        return dict(_places(json.loads(text), path, ""))
    except KeyError:
        return Unmet(f"the field {quote(path)} is missing; add it", _ABSENT_GAP)
    except (ValueError, RecursionError):
        return Unmet(f"it is not valid JSON, so it has no field {quote(path)}", _ABSENT_GAP)


def run_on_field(
    check: CheckType, text: str, path: str, message: str | None
) -> Unmet | Met | Question | None:
    """Feedback names the field, and the item of a list."""
    if isinstance(values := values_at(text, path), Unmet):
        return values
    places, faults, gap, spans = list(values.items()), [], 0.0, []
    for place, value in places if check.reads_whole_lists() else _items(places):
        own = normalise(check.text_of_value(value))
        outcome = check.run(own)
        if outcome is not None and not isinstance(outcome, Unmet | Met):
            return outcome  # a broken plugin, which the caller reports
        if isinstance(outcome, Unmet):
            faults.append(f"in the field {quote(place)}: {message or outcome.feedback}")
            gap += outcome.gap
            # A value with escapes is not in the text as it reads, and goes unmarked.
            if (at := text.find(f'"{own}"') + 1) > 0:
                spans += [(at + start, at + end) for start, end in outcome.spans]
    return Unmet(several(faults), gap, spans) if faults else None


def reads_a_field(check: Check, text: str) -> bool:
    """Whether it judges values that this text has, so that changing those could satisfy it."""
    path = registry.common_options(check).field
    if not path or not (loaded := registry.load(check)):
        return False
    try:
        places = list(_places(json.loads(text), path, ""))
    except (KeyError, ValueError, RecursionError):
        return False
    return not (loaded.reads_whole_lists() and any(isinstance(v, dict | list) for _, v in places))


def _places(data: Any, path: str, before: str) -> Iterator[tuple[str, Any]]:
    """A path goes through a list by way of each item. Raises KeyError; null counts as missing."""
    try:
        if (value := value_at(data, path)) is not None:
            yield before + path, value
            return
    except KeyError:
        if isinstance(data, list) and not path.partition(".")[0].isdecimal():
            for index, item in enumerate(data):
                yield from _places(item, path, f"{before}{index}.")
            return
        for key in paths_of(path)[1:] if isinstance(data, dict) else ():
            if key in data:
                yield from _places(data[key], path[len(key) + 1 :], f"{before}{key}.")
                return
    raise KeyError(path)


def _items(places: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for place, value in places:
        if isinstance(value, list):
            yield from ((f"{place}.{index}", item) for index, item in enumerate(value))
        else:
            yield place, value
