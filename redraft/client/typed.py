"""`output_type=`: a pydantic class as a `json` check."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema

from redraft.errors import InvalidRequest
from redraft.schemas.checks import JsonCheck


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
    try:
        schema = wanted.model_json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        raise InvalidRequest(f"output_type: {error.message}") from None
    check = JsonCheck(type="json", schema=schema, formats=True)
    return {**request, "checks": [*request.get("checks", ()), check]}
