"""What every contract shares: the base classes, the format version and the hard limits."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidatorFunctionWrapHandler, field_validator

FORMAT_VERSION = 3
"""Of all that is stored. `store/migration.py` leads to it."""
MESSAGE_FORMAT = 1
"""Of step messages."""

MAX_REQUEST_BYTES = 1_000_000
MAX_DEPTH = 64
MAX_ITERATIONS = 100
MAX_STEPS = 1_000
MAX_BATCH_ROWS = 200_000
MAX_SAMPLE = 1_000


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
    """Written by Redraft."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, json_schema_serialization_defaults_required=True
    )
