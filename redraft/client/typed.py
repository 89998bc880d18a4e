"""`output_type=`: a pydantic class as a `json` check, and as a validator if it asks for more."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import DecimalSchema

from redraft.errors import InvalidRequest, explain
from redraft.schemas.checks import CLIENTS_CLASS, JsonCheck, ValidatorCheck
from redraft.service.admission.parsing import short_hash
from redraft.store import Store
from redraft.store.classes import answering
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


class OutputTypes:
    """From a class's first use until the client is closed, it judges the texts that workers ask."""

    def __init__(self, store: Store, until_closed: ExitStack) -> None:
        self._store, self._open = store, until_closed
        self._classes: dict[str, type[BaseModel]] = {}

    def as_checks(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields as a request has them."""
        if (wanted := fields.pop("output_type", None)) is None:
            return fields
        if not (isinstance(wanted, type) and issubclass(wanted, BaseModel)):
            raise InvalidRequest(
                f"output_type: got {wanted!r:.80}, but it must be a pydantic class."
            )
        try:
            schema = wanted.model_json_schema(schema_generator=_Generator)
        except PydanticUserError as error:
            raise InvalidRequest(f"output_type: {error.message}") from None
        checks = [*fields.get("checks", ()), JsonCheck(type="json", schema=schema, formats=True)]
        parts = ((path[-1], part) for path, part in leaves(wanted.__pydantic_core_schema__))
        if any(key == "post_init" or (key == "type" and part not in _PLAIN) for key, part in parts):
            name = f"{CLIENTS_CLASS}{wanted.__name__}:{short_hash(f'{wanted.__module__} {schema}')}"
            checks.append(ValidatorCheck(type="validator", name=name))
            is_new, self._classes[name] = name not in self._classes, wanted
            if is_new:
                store, judge = self._store, partial(self._fault_in, name)
                self._open.enter_context(answering(store.connection, store.watcher, name, judge))
        return fields | {"checks": checks}

    def _fault_in(self, name: str, text: str) -> str:
        try:
            self._classes[name].model_validate_json(text)
        except Exception as error:  # the class's own code may raise anything
            said = explain(error) if isinstance(error, ValidationError) else repr(error)
            return whole(said)[:4_000]
        return ""
