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


def subschemas(schema: Any) -> list[dict[str, Any]]:
    """Itself, and each one within it."""
    found: list[dict[str, Any]] = []
    _copy(schema, found.append)
    return found


def constraints_in(schema: Any) -> frozenset[str]:
    return frozenset(keyword for part in subschemas(schema) for keyword in part) - _SHAPE


def without(schema: Any, keywords: Collection[str]) -> Any:
    """A property that is merely named like a keyword stays."""
    return _copy(schema, lambda _: keywords)


def fit_for_a_grammar(schema: Any) -> Any:
    """Less what llama.cpp cannot turn into a grammar. It then ignores the whole schema, and
    Ollama, which is built on it, crashes."""

    def is_unfit(keyword: str, value: Any) -> bool:
        if keyword == "pattern":
            return not _PLAIN_PATTERN.fullmatch(str(value))
        return keyword in _COUNTS and isinstance(value, int | float) and value > _MOST_REPEATS

    return _copy(schema, lambda part: [key for key in part if is_unfit(key, part[key])])


def is_strict(schema: Any) -> bool:
    """Strict mode takes only an object, with no open object or optional field in it."""
    return schema.get("type") == "object" and all(
        part.get("additionalProperties") is False
        and set(part.get("required", ())) == set(part.get("properties", ()))
        for part in subschemas(schema)
        if part.get("type") == "object"
    )


def _copy(node: Any, drops: Callable[[dict[str, Any]], Collection[str] | None]) -> Any:
    if isinstance(node, list):
        return [_copy(each, drops) for each in node]
    if not isinstance(node, dict):
        return node
    dropped = drops(node) or ()
    kept = {keyword: value for keyword, value in node.items() if keyword not in dropped}
    for keyword, value in kept.items():
        if keyword in _BY_NAME and isinstance(value, dict):
            kept[keyword] = {name: _copy(each, drops) for name, each in value.items()}
        elif keyword not in _DATA:
            kept[keyword] = _copy(value, drops)
    return kept
