"""What every contract shares: the base classes, the format version and the hard limits."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, field_validator

FORMAT_VERSION = 2
"""The newest format of a stored run (docs/architecture.md)."""
MESSAGE_FORMAT = 1
"""Of step messages, whatever the format of their run."""

ADDED_CHECKS = (
    "clean",
    "from_source",
    "mentions",
    "grounded",
    "preserves",
    "language",
    "validator",
)
"""Built-in check types that format 1 lacks. An installed plugin of the same name comes first."""

MAX_REQUEST_BYTES = 1_000_000
MAX_DEPTH = 64
MAX_ITERATIONS = 100
MAX_STEPS = 1_000
MAX_BATCH_ROWS = 200_000
MAX_SAMPLE = 1_000


def added(default: Any, **rules: Any) -> Any:
    """A recipe field that format 1 lacks. At its default it is not written, so that a recipe
    which does not use it stays readable by the first release."""
    return Field(default=default, exclude_if=lambda value: value == default, **rules)


class Given(BaseModel):
    """Written by a user, so a misspelt field is refused by name."""

    # Building validators on first use keeps short commands quick to start.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        checked = validate(value)
        if isinstance(value, bool) and not isinstance(checked, bool):
            raise ValueError(f"got {value}, but it must be a number")
        return checked


class Made(BaseModel):
    """Written by Redraft. Unknown fields are ignored, so an older client reads newer output."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, json_schema_serialization_defaults_required=True
    )
