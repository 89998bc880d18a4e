"""Teams: their rules, tokens and usage, and the ids that say whose a run or batch is.

A team's id is stored as `TEAM~GENERATED`, or as `TEAM~~CHOSEN` if the caller chose it, so no two
teams can share one. The team itself knows a chosen id without its prefix. An id with no `~` is the
operator's.
"""

from datetime import datetime
from typing import Annotated, Literal, NotRequired, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from redraft.schemas.base import Given, Made

T = TypeVar("T")

TEAM_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,39}"
TeamName = Annotated[str, Field(pattern=f"^{TEAM_NAME}$")]
TokenRole = Literal["service", "editor"]

Grouping = Literal["team", "recipe", "model", "day"]


class Team(Given):
    recipes: list[str] | None = Field(default=None, min_length=1)
    """It is held to these. Left out, it may use any, and its own."""
    models: list[str] | None = Field(default=None, min_length=1)
    monthly_budget_usd: float | None = Field(default=None, ge=0)


class Token(Made):
    """All but the secret, which is stored only as a hash."""

    name: str
    team: str
    role: TokenRole
    created_at: datetime


def team_of(stored_id: str) -> str | None:
    team, mark, _ = stored_id.partition("~")
    return team if mark else None


def stored_id(team: str | None, given: str) -> str:
    """Whatever a team gives, the id is its own."""
    return given if team in (None, team_of(given)) else f"{team}~~{given}"


def id_seen_by(team: str | None, stored: str) -> str:
    return stored.removeprefix(f"{team}~~") if team else stored


def as_seen_by(team: str | None, value: T) -> T:
    """An answer with the team's ids as it chose them. Users' own values are never looked into."""
    if team and isinstance(value, list):
        return cast(T, [as_seen_by(team, item) for item in value])
    if not (team and isinstance(value, BaseModel)):
        return value
    fields = {name: as_seen_by(team, given) for name, given in value}
    for name in filter(fields.get, ("run_id", "batch_id")):
        fields[name] = id_seen_by(team, fields[name])
    if "run_ids" in fields:
        fields["run_ids"] = [id_seen_by(team, each) for each in fields["run_ids"]]
    return value.model_copy(update=fields)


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
