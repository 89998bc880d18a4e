"""YAML or JSON as plain data, in which text stays as it was typed.

YAML's own rules would turn `no` into false, `007` into 7 and `1.10` into 1.1. Here an unquoted
value becomes a number, a boolean or null only in a field that does not hold text.
"""

import json
import re
from typing import Any

from redraft.errors import InvalidRequest, TooLarge
from redraft.files.recipes.yaml_tree import TOO_DEEP, Bare, parse_yaml
from redraft.files.text import unique_keys
from redraft.schemas.base import MAX_DEPTH, MAX_REQUEST_BYTES

_TEXT_FIELDS = frozenset(
    {"name", "description", "instructions", "prompt", "model", "tools", "criteria"}
    | {"terms", "terms_file", "text", "pattern", "field", "message"}
)
_SCHEMA_TEXT = frozenset({"type", "required", "pattern", "title", "description"})
_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d{1,30})?([eE][-+]?\d{1,2})?")


def parse_document(text: str, is_json: bool = False) -> Any:
    return _Resolver().resolve(_parse(text, is_json), "", "", 0, in_schema=False)


def _parse(text: str, is_json: bool) -> Any:
    # JSON is nearly YAML, but not with tabs for indentation or emoji as surrogate pairs.
    if is_json or text.lstrip().startswith(("{", "[")):
        try:
            return json.loads(
                text, object_pairs_hook=unique_keys, parse_int=Bare, parse_float=Bare, strict=False
            )
        except RecursionError:
            raise TooLarge(TOO_DEEP) from None
        except json.JSONDecodeError as error:
            if is_json and text.strip():
                raise InvalidRequest(
                    f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
                ) from None
    return parse_yaml(text)


class _Resolver:
    """Copies the tree, which expands its aliases, so this is where size and depth are bounded."""

    def __init__(self) -> None:
        self.size = 0

    def resolve(self, value: Any, key: str, path: str, depth: int, in_schema: bool) -> Any:
        self.size += 2 + len(key) + (len(value) if isinstance(value, str) else 0)
        if self.size > 2 * MAX_REQUEST_BYTES:
            raise TooLarge("it is over the limit of 1 MB once its aliases are expanded")
        if depth > MAX_DEPTH:
            raise TooLarge(TOO_DEEP)
        if isinstance(value, list):
            return [
                self.resolve(item, key, f"{path}[{index}]", depth + 1, in_schema)
                for index, item in enumerate(value)
            ]
        if isinstance(value, dict):
            in_schema = in_schema or key == "schema"
            fields = {
                name: self.resolve(item, name, f"{path}.{name}".lstrip("."), depth + 1, in_schema)
                for name, item in value.items()
            }
            # A field left empty has its default.
            return {name: item for name, item in fields.items() if in_schema or item is not None}
        return _scalar(value, key, path, in_schema) if isinstance(value, Bare) else value


def _scalar(value: Bare, key: str, path: str, in_schema: bool) -> Any:
    text = str(value)
    if key in (_SCHEMA_TEXT if in_schema else _TEXT_FIELDS):
        if value.doubt:
            raise InvalidRequest(f"{path}: {value.doubt}")
        may_be_null = not (in_schema or path.endswith("]") or key in ("text", "pattern"))
        return None if may_be_null and text in _NULLS else text
    if text in _NULLS:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not _NUMBER.fullmatch(text):
        return text
    number = json.loads(text)
    # Left as text, 1.10 still serves a field that wants a number, and one that wants "1.10".
    return number if in_schema or str(number) == text else text
