"""The `json` check."""

import json
from typing import Any, NoReturn

from redraft.checks.base import CheckType, Unmet
from redraft.checks.json_schema import schema_errors, schema_fault
from redraft.checks.shaping import Shape
from redraft.checks.wording import several
from redraft.schemas.checks import JsonCheck
from redraft.unicode import whole_json

# Text that does not parse is further from passing than any that merely breaks the schema.
_UNPARSED_GAP = 100
_MOST_ITEMS_SHAPED = 50


class Json(JsonCheck, CheckType):
    templated = ("json_schema",)

    def describe(self) -> str:
        if not self.json_schema:
            return "Reply with valid JSON and nothing else."
        schema = json.dumps(self.json_schema, ensure_ascii=False)
        return f"Reply with nothing but valid JSON that fits this JSON Schema: {schema}"

    def fault_in_options(self) -> str | None:
        fault = schema_fault(self.json_schema or {})
        return fault and f".schema: {fault}"

    def shape_reply(self, shape: Shape) -> None:
        either = {"anyOf": [{"type": "object"}, {"type": "array"}]}
        shape.json_schema = _outline(self.json_schema, self.json_schema or {}) or either

    def run(self, text: str) -> Unmet | None:
        def refuse(constant: str) -> NoReturn:
            raise json.JSONDecodeError(f"{constant} is not allowed", text, text.find(constant))

        try:
            value = json.loads(whole_json(text), parse_constant=refuse)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        except (RecursionError, ValueError):
            cause = "it is nested too deeply, or a number is too long"
        else:
            errors = schema_errors(self.json_schema or {}, value, formats=self.formats)
            fault = f"the JSON does not fit the schema: {several(errors)}"
            return Unmet(fault, len(errors)) if errors else None
        return Unmet(f"not valid JSON ({cause}); reply with JSON and nothing else", _UNPARSED_GAP)


def _outline(schema: Any, root: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """The schema's structure alone. A server refuses some other keywords, and one that bounds a
    string cuts it off in the middle of a word."""
    if not isinstance(schema, dict) or depth > 4:
        return {}
    if (name := str(schema.get("$ref", "")).removeprefix("#/$defs/")) in root.get("$defs", ()):
        return _outline(root["$defs"][name], root, depth + 1)
    outline = {key: schema[key] for key in ("type", "enum", "const") if key in schema}
    for key in ("minItems", "maxItems"):
        if isinstance(schema.get(key), int) and schema[key] <= _MOST_ITEMS_SHAPED:
            outline[key] = schema[key]
    if "items" in schema:
        outline["items"] = _outline(schema["items"], root, depth + 1)
    if isinstance(schema.get("properties"), dict):
        required = schema.get("required", [])
        parts = {n: schema["properties"].get(n) for n in [*schema["properties"], *required]}
        outline["properties"] = {n: _outline(part, root, depth + 1) for n, part in parts.items()}
        outline |= {"type": schema.get("type", "object"), "required": required}
    return outline
