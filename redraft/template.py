"""`{{ name }}` placeholders, filled in one pass so that braces in the values stay text."""

import json
import re
from collections.abc import Callable, Iterator, Mapping

from pydantic import JsonValue

_BRACED = re.compile(r"\{\{ *+([^{}\n]{1,250})\}\}")
# A name can be any column's header, so only what is plainly JSON, code or a pattern is not one.
_NO_NAME = re.compile(r"""["'\[^.]|\(\S*\)\S*$|.*\\|\w+: ?(?:["'\[\d]|true\b|false\b)|\W*$""")


def placeholders(template: str) -> dict[str, bool]:
    """Each name in the template, with whether it is required."""
    found: dict[str, bool] = {}
    for braced in _BRACED.finditer(template):
        if name := _name_in(braced):
            found[name] = found.get(name, False) or not braced[1].rstrip().endswith("?")
    return found


def fill(template: str, values: Mapping[str, str], quote: Callable[[str], str] = str) -> str:
    """Admission has refused missing inputs already, so an absent value is empty here."""

    def filled(braced: re.Match[str]) -> str:
        name = _name_in(braced)
        return quote(values.get(name, "")) if name else braced[0]

    return _BRACED.sub(filled, template)


def _name_in(braced: re.Match[str]) -> str | None:
    name = braced[1].rstrip().removesuffix("?").rstrip()
    return None if _NO_NAME.match(name) else name


def fault_in_name(name: str) -> str | None:
    """For a name that nothing fills: whether it is another template language's."""
    if not re.search(r"\||^[#/>]|\(\)|\w\[", name):
        return None
    return (
        f"{{{{ {name} }}}} names no input. A placeholder is a name or a dotted path, with no "
        "filters, conditions or loops; prepare the value beforehand."
    )


def as_text(value: JsonValue) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def paths_of(name: str) -> list[str]:
    """The keys that may hold a dotted name's value: `a.b.c`, then `a.b`, then `a`."""
    return [name, *(name[:at] for at in range(len(name) - 1, 0, -1) if name[at] == ".")]


def value_at(data: JsonValue, path: str) -> JsonValue:
    """Follow a dotted path, in which a number indexes a list. Raises KeyError."""
    for key in paths_of(path):
        if isinstance(data, dict) and key in data:
            inner = data[key]
        elif isinstance(data, list) and key.isdecimal() and int(key[:9]) < len(data):
            inner = data[int(key[:9])]
        else:
            continue
        return inner if key == path else value_at(inner, path[len(key) + 1 :])
    raise KeyError(path)


class Values(Mapping[str, str]):
    """What templates are filled from. It lists the inputs, and also answers dotted paths."""

    def __init__(self, given: Mapping[str, JsonValue]) -> None:
        self._given = dict(given)

    def __getitem__(self, name: str) -> str:
        # In `{{ In stock? }}` the mark may be the header's own.
        asked = f"{name}?" if name not in self._given and f"{name}?" in self._given else name
        return as_text(value_at(self._given, asked))

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)

    def over(self, defaults: Mapping[str, str]) -> "Values":
        return Values({**defaults, **self._given})


def values_of(task: str | None, inputs: Mapping[str, JsonValue]) -> Values:
    """What a request gives its templates."""
    return Values({**inputs, "task": task} if task else inputs)


def inputs_for(names: Mapping[str, bool], inputs: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """The inputs that these placeholders read."""
    read = {key for name in names for key in (f"{name}?", *paths_of(name))}
    return {name: value for name, value in inputs.items() if name in read}
