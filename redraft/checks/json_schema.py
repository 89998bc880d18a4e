"""JSON Schema validation that fetches nothing and cannot hang.

jsonschema-rs would need no patching, but it cannot be stopped at the checks' time limit, and
eighteen nested pairs of `$ref` keep it busy for ten seconds.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv6Address
from itertools import islice
from typing import Annotated, Any
from uuid import UUID

import attrs
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic import UUID4, AnyUrl, Field, StringConstraints, TypeAdapter
from pydantic_core import SchemaError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from redraft.checks.base import CannotRun
from redraft.checks.cpu_budget import TooCostly, bounded, spend
from redraft.checks.patterns import compile_pattern, fault_in_pattern
from redraft.checks.schema_keywords import subschemas
from redraft.errors import shortened

MAX_ERRORS = 10
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_FORMATS: dict[str, Any] = {
    "date": date, "date-time": datetime, "time": time, "duration": timedelta,
    "uri": AnyUrl, "ipv4": IPv4Address, "ipv6": IPv6Address, "uuid": UUID, "uuid4": UUID4,
    "email": Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s.]+(\.[^@\s.]+)+$")],
}  # fmt: skip
_adapter = lru_cache(128)(TypeAdapter[Any])


def schema_errors(schema: Mapping[str, Any], value: Any, *, formats: bool = False) -> list[str]:
    """How `value` breaks `schema`, in words: the first few faults, or none.

    With `formats`, strings are judged as pydantic will judge them when the output is parsed.
    A `pattern` that RE2 lacks the syntax for is taken to match. A recipe with one is refused
    beforehand; a tool's server, whose schema may have one, applies it itself.
    """
    try:
        with bounded():
            safe = _safe(_dialect(schema), formats, _mixes_patterns_with_unevaluated(schema))
            errors = safe(schema, registry=Registry()).iter_errors(value)
            return [_in_words(best_match([error])) for error in islice(errors, MAX_ERRORS)]
    except TooCostly:
        return ["the schema takes too long to apply to this value"]
    except RecursionError:
        return ["the value is nested too deeply, or the schema refers to itself without end"]
    except Unresolvable as error:
        return [f"the schema's reference {shortened(str(error.ref))} leads nowhere"]
    except Exception as error:  # jsonschema raises whatever a malformed schema leads it to
        return [f"the schema cannot be applied ({type(error).__name__})"]


def schema_fault(schema: Mapping[str, Any]) -> str | None:
    """Why a recipe may not use this schema, if so. Raises TooCostly."""
    if faults := schema_errors(_dialect(schema).META_SCHEMA, schema):
        return f"not a valid JSON Schema: {faults[0]}"
    if _mixes_patterns_with_unevaluated(schema):
        return "unevaluatedProperties cannot go with patternProperties; use additionalProperties"
    dialect = specification_with(str(schema.get("$schema")), default=DRAFT202012)
    resolver = Registry().resolver_with_root(dialect.create_resource(schema))
    for part in subschemas(schema):
        spend()
        for reference in (part[key] for key in _REFERENCES if isinstance(part.get(key), str)):
            if not reference.startswith("#"):
                return (
                    f"the reference {shortened(reference)} is remote, and nothing is fetched; "
                    "copy it under $defs and refer to #/$defs/NAME"
                )
            try:
                resolver.lookup(reference)
            except (Unresolvable, ValueError, TypeError):
                return f"the reference {shortened(reference)} leads nowhere; correct it"
        named = part.get("patternProperties")
        for pattern in [part.get("pattern"), *(named if isinstance(named, dict) else ())]:
            if isinstance(pattern, str) and (fault := fault_in_pattern(pattern)):
                return f"the pattern {fault}"
    return None


def _mixes_patterns_with_unevaluated(schema: Mapping[str, Any]) -> bool:
    """For that pair, jsonschema always uses Python's `re`, which can hang."""
    text = json.dumps(schema)
    return '"unevaluatedProperties":' in text and '"patternProperties":' in text


def _in_words(error: Any) -> str:
    message = error.message.replace(repr(error.instance), shortened(repr(error.instance)), 1)
    path = error.json_path.removeprefix("$").removeprefix(".")
    return shortened(f"{path}: {message}" if path else message, 300)


def _dialect(schema: Mapping[str, Any]) -> Any:
    return validators.validator_for({"$schema": str(schema.get("$schema"))}, Draft202012Validator)


@cache
def _safe(dialect: Any, formats: bool, skip_unevaluated: bool) -> Any:
    """The dialect's validator, with linear-time versions of the keywords that could hang."""

    def pattern(validator: Any, expected: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not _matches(expected, value, as_pydantic=formats):
            yield ValidationError(f"{value!r} does not match the pattern {expected}")

    def formatted(validator: Any, name: str, value: Any, schema: Any) -> Iterator[Any]:
        if formats and isinstance(value, str) and not _has_format(name, value):
            yield ValidationError(f"{value!r} is not a {name!r}")

    def by_pattern(validator: Any, parts: Any, value: Any, schema: Any) -> Iterator[Any]:
        for expected, part in parts.items() if isinstance(value, dict) else ():
            for name in value:
                if _matches(expected, name, unknown=False):
                    yield from validator.descend(value[name], part, path=name)

    def additional(validator: Any, part: Any, value: Any, schema: Any) -> Iterator[Any]:
        patterns = schema.get("patternProperties", ())
        for name in value if isinstance(value, dict) else ():
            if name in schema.get("properties", ()) or any(_matches(p, name) for p in patterns):
                continue
            if part is False:
                yield ValidationError(f"{shortened(name)!r} is not an allowed property")
            else:
                yield from validator.descend(value[name], part, path=name)

    def unique(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[Any]:
        if wanted and isinstance(value, list) and len(set(map(_identity, value))) < len(value):
            yield ValidationError(f"{value!r} has repeated items")

    def multiple(validator: Any, step: Any, value: Any, schema: Any) -> Iterator[Any]:
        # As decimals: in binary, 19.99 is no multiple of 0.01.
        if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    def evolve(self: Any, **changes: Any) -> Any:
        # Runs for every subschema. The original swaps in a stock validator at any `$schema`.
        spend()
        return attrs.evolve(self, **changes)

    keywords: dict[str, Any] = {
        "pattern": pattern,
        "format": formatted,
        "patternProperties": by_pattern,
        "additionalProperties": additional,
        "uniqueItems": unique,
        "multipleOf": multiple,
    }
    if skip_unevaluated:
        keywords["unevaluatedProperties"] = lambda *_: ()
    safe = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    safe.evolve = evolve
    return safe


def _matches(pattern: str, text: str, *, unknown: bool = True, as_pydantic: bool = False) -> bool:
    spend()
    if as_pydantic:  # its engine is linear too, but `\w` knows every alphabet
        with suppress(SchemaError):
            constrained = Annotated[str, StringConstraints(pattern=pattern)]
            return _adapter(constrained).validator.isinstance_python(text)
    try:
        return compile_pattern(pattern).search(text) is not None
    except CannotRun:
        return unknown


def _has_format(name: str, text: str) -> bool:
    try:
        _adapter(_FORMATS.get(name, str)).validate_json(json.dumps(text), strict=True)
    except ValueError:
        return False
    # pydantic would also read "86400" as a day.
    return name not in ("date", "date-time") or bool(re.match(r"\d{4}-\d\d-\d\d", text))


def _identity(value: Any) -> Any:
    """Hashable, and equal as JSON Schema has it: 1 is 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((name, _identity(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return repr(value)  # numbers can be chosen to collide in a set; strings cannot
