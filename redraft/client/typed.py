"""`output_type=`: a pydantic class as a `json` check, and as a validator if it asks for more."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema

from redraft.errors import InvalidRequest, explain
from redraft.schemas.checks import CLIENTS_CLASS, JsonCheck, ValidatorCheck
from redraft.service.admission.parsing import short_hash
from redraft.text.markup import leaves
from redraft.unicode import whole

# The parts of a class of which its JSON Schema says everything.
_PLAIN = {
    "model", "model-fields", "model-field", "definitions", "definition-ref", "default", "nullable",
    "union", "list", "literal", "enum", "str", "int", "float", "bool", "none", "any",
}  # fmt: skip


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: DecimalSchema) -> JsonSchemaValue:
        """As a number alone: the pattern for its other form is beyond RE2, and has no bounds."""
        number: JsonSchemaValue = super().decimal_schema(schema)["anyOf"][0]
        return number


def with_output_type(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as a request has them."""
    request = dict(options)
    wanted = request.pop("output_type", None)
    if wanted is None:
        return request
    if not (isinstance(wanted, type) and issubclass(wanted, BaseModel)):
        raise InvalidRequest(f"output_type: got {wanted!r:.80}, but it must be a pydantic class.")
    checks: list[Any] = [JsonCheck(type="json", schema=_schema(wanted), formats=True)]
    if name := validator_name(wanted):
        checks.append(ValidatorCheck(type="validator", name=name))
    return {**request, "checks": [*request.get("checks", ()), *checks]}


def validator_name(wanted: type[BaseModel]) -> str | None:
    """None if the schema is enough."""
    parts = list(leaves(wanted.__pydantic_core_schema__))
    if not any(key == "post_init" or (key == "type" and part not in _PLAIN) for key, part in parts):
        return None
    digest = short_hash(f"{wanted.__module__} {_schema(wanted)}")
    return f"{CLIENTS_CLASS}{wanted.__name__}:{digest}"


def fault_in(wanted: type[BaseModel], text: str) -> str:
    try:
        wanted.model_validate_json(text)
    except Exception as error:  # the class's own code may raise anything
        return whole(explain(error) if isinstance(error, ValidationError) else repr(error))[:4_000]
    return ""


def _schema(wanted: type[BaseModel]) -> JsonSchemaValue:
    try:
        return wanted.model_json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        raise InvalidRequest(f"output_type: {error.message}") from None
