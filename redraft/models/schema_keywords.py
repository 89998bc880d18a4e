"""A JSON Schema's constraints, as against its shape. Without them it only allows more."""

import re
from collections.abc import Callable, Collection
from typing import Any

# What a server needs to write a value of the right shape.
_SHAPE = {
    "type", "properties", "required", "items", "enum", "anyOf", "description", "title",
    "$ref", "$defs", "definitions", "additionalProperties",
}  # fmt: skip
_BY_NAME = {"properties", "$defs", "definitions", "patternProperties", "dependentSchemas"}
_DATA = {"enum", "const", "default", "examples", "required", "dependentRequired"}
_COUNTS = {"minLength", "maxLength", "minItems", "maxItems"}
_MOST_REPEATS = 999
# Anchored at both ends, with no escape, special group or count in the thousands.
_PLAIN_PATTERN = re.compile(r"\^(?!.*(?:\\|\(\?|\d{4})).*\$")


def constraints_in(schema: Any) -> frozenset[str]:
    seen: set[str] = set()
    _copy(schema, lambda keyword, _: seen.add(keyword))
    return frozenset(seen - _SHAPE)


def without(schema: Any, keywords: Collection[str]) -> Any:
    """A property that is merely named like a keyword stays."""
    return _copy(schema, lambda keyword, _: keyword in keywords)


def fit_for_a_grammar(schema: Any) -> Any:
    """Less what llama.cpp cannot turn into a grammar. It then ignores the whole schema, and
    Ollama, which is built on it, crashes."""

    def is_unfit(keyword: str, value: Any) -> bool:
        if keyword == "pattern":
            return not _PLAIN_PATTERN.fullmatch(str(value))
        return keyword in _COUNTS and isinstance(value, int | float) and value > _MOST_REPEATS

    return _copy(schema, is_unfit)


def is_strict(schema: Any) -> bool:
    """Strict mode takes only an object, with no open object or optional field in it."""

    def is_closed(node: Any) -> bool:
        if not isinstance(node, dict):
            return not isinstance(node, list) or all(map(is_closed, node))
        if node.get("type") == "object" and (
            node.get("additionalProperties") is not False
            or set(node.get("required", ())) != set(node.get("properties", ()))
        ):
            return False
        return all(map(is_closed, node.values()))

    return schema.get("type") == "object" and is_closed(schema)


def _copy(node: Any, drops: Callable[[str, Any], bool | None]) -> Any:
    if isinstance(node, list):
        return [_copy(each, drops) for each in node]
    if not isinstance(node, dict):
        return node
    kept = {keyword: value for keyword, value in node.items() if not drops(keyword, value)}
    for keyword, value in kept.items():
        if keyword in _BY_NAME and isinstance(value, dict):
            kept[keyword] = {name: _copy(each, drops) for name, each in value.items()}
        elif keyword not in _DATA:
            kept[keyword] = _copy(value, drops)
    return kept
