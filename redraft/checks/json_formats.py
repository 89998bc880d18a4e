"""JSON Schema's `format`, judged as pydantic will judge it when the output is parsed."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv6Address
from typing import Any
from uuid import UUID

import pydantic
from pydantic_core import SchemaError, SchemaValidator, core_schema

_EMAIL = re.compile(r"[^@\s]++@[^@\s.]++(?:\.[^@\s.]++)++")
_STARTS_WITH_A_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@cache
def format_checker() -> Any:
    """A format that is not named here always passes."""
    from jsonschema import FormatChecker

    types: dict[str, Any] = {
        "date": date, "date-time": datetime, "time": time, "duration": timedelta,
        "uri": pydantic.AnyUrl, "ipv4": IPv4Address, "ipv6": IPv6Address,
        "uuid": UUID, "uuid4": pydantic.UUID4,
    }  # fmt: skip
    checker = FormatChecker(formats=())
    for name, kind in types.items():
        checker.checks(name, raises=ValueError)(_parses_as(kind))
    checker.checks("email")(
        lambda value: not isinstance(value, str) or bool(_EMAIL.fullmatch(value))
    )
    return checker


def fits_as_in_pydantic(pattern: str, text: str) -> bool | None:
    """Its engine is linear too, but `\\w` knows every alphabet. None if it refuses the pattern."""
    try:
        return _matcher(pattern).isinstance_python(text)
    except SchemaError:
        return None


@lru_cache(128)
def _matcher(pattern: str) -> SchemaValidator:
    return SchemaValidator(core_schema.str_schema(pattern=pattern))


def _parses_as(kind: Any) -> Callable[[object], bool]:
    adapter = pydantic.TypeAdapter(kind)

    def parses(value: object) -> bool:
        if not isinstance(value, str):
            return True
        adapter.validate_json(json.dumps(value), strict=True)
        # pydantic would also read "86400" as a day.
        return kind not in (date, datetime) or bool(_STARTS_WITH_A_DAY.match(value))

    return parses
