"""What was spent in one month."""

from typing import Literal, NotRequired

from pydantic import ConfigDict
from typing_extensions import TypedDict

from redraft.schemas.base import Made

Grouping = Literal["team", "recipe", "model", "day"]


class UsageRow(TypedDict):
    """With the keys that it was grouped by."""

    team: NotRequired[str | None]
    recipe: NotRequired[str]
    model: NotRequired[str | None]
    day: NotRequired[str]
    runs: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class Budget(Made):
    team: str
    monthly_budget_usd: float
    spent_usd: float


class UsageReport(Made):
    # Or OpenAPI would promise every key of a row, whatever it was grouped by.
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    month: str
    """YYYY-MM, by UTC."""
    rows: list[UsageRow]
    budgets: list[Budget]
    """Today's budgets, beside what was spent in that month."""
