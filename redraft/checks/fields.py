"""Checks that read a text as JSON, or one field of it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from redraft.checks.base import CheckType, Inquiry, Met, Unmet
from redraft.checks.registry import common_options
from redraft.checks.wording import quote, several
from redraft.schemas.checks import Check, JsonCheck, LengthCheck
from redraft.template import as_text, paths_of, value_at
from redraft.text.characters import normalise
from redraft.text.markup import leaves, unfence

# Further from passing than any text that has the field.
_ABSENT_GAP = 1e9


def tidy(checks: Sequence[Check], text: str) -> str:
    """Outer white space is stripped, and the fence removed if a check reads the text as JSON."""
    return unfence(text) if any(map(reads_json, checks)) else text.strip()


def reads_json(check: Check) -> bool:
    return isinstance(check, JsonCheck) or _counts_items(check) or bool(common_options(check).field)


def _counts_items(check: Check | CheckType) -> bool:
    return isinstance(check, LengthCheck) and check.unit == "items"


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
) -> Unmet | Met | Inquiry | None:
    """Feedback names the field, and the item of a list."""
    if isinstance(values := values_at(text, path), Unmet):
        return values
    faults, gap, spans = [], 0.0, []
    for place, own in _texts(check, values):
        outcome = check.run(own := normalise(own))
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
    path = common_options(check).field
    if not path or isinstance(values := values_at(text, path), Unmet):
        return False
    return not (_counts_items(check) and any(isinstance(v, dict | list) for v in values.values()))


def _places(data: Any, path: str, before: str) -> Iterator[tuple[str, Any]]:
    """A path goes through a list by way of each item. Raises KeyError; null counts as missing."""
    first = path.partition(".")[0]
    if isinstance(data, list) and not first.isdecimal():
        for index, item in enumerate(data):
            yield from _places(item, path, f"{before}{index}.")
        return
    key = next((key for key in paths_of(path) if isinstance(data, dict) and key in data), first)
    if (value := value_at(data, key)) is None:
        raise KeyError(path)
    if key == path:
        yield before + path, value
    else:
        yield from _places(value, path[len(key) + 1 :], f"{before}{key}.")


def _texts(check: CheckType, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A list is judged item by item, and an object is read as its values, a paragraph each."""
    for path, value in values.items():
        by_item = isinstance(value, list) and not _counts_items(check)
        items = {f"{path}.{n}": item for n, item in enumerate(value)} if by_item else {path: value}
        for place, item in items.items():
            if isinstance(check, JsonCheck) or _counts_items(check):
                yield place, json.dumps(item, ensure_ascii=False)
            else:
                yield place, "\n\n".join(filter(None, (as_text(leaf) for _, leaf in leaves(item))))
