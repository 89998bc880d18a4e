"""What each team has used, by day, recipe and model. It is written in the commit that counts it
on the run, holds no text, and outlives the run."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import from_json, to_json

from redraft.schemas.calls import Spend
from redraft.schemas.state import Run
from redraft.store import keys
from redraft.store.connection import Command, Part

KEPT_SECONDS = 25 * 31 * 86_400


class Used(NamedTuple):
    team: str | None
    day: str
    recipe: str
    model: str | None
    counts: dict[str, float]
    """runs, model_calls, input_tokens, output_tokens, cost_usd and unpriced, if any."""


def month_at(now: float) -> str:
    return time.strftime("%Y-%m", time.gmtime(now))


def of_transition(before: Run | None, run: Run, spend: Spend | None, now: float) -> list[Command]:
    """A call counts once it is over, and a run under the first model that answers it. So only
    what no model answered has no model."""
    if before is None:
        return []
    is_new = not (before.models or before.ended) and (bool(run.models) or run.ended)
    calls = _calls_over(run) - _calls_over(before)
    return adding(run, spend, now, int(is_new), calls) if spend or calls or is_new else []


def adding(run: Run, spend: Spend | None, now: float, runs: int, calls: int) -> list[Command]:
    month, day = month_at(now), time.gmtime(now).tm_mday
    group = to_json([day, run.recipe_name, (spend.model or None) if spend else None])
    counts: dict[str, float] = {"runs": runs, "model_calls": calls}
    if spend:
        counts |= {"input_tokens": spend.input_tokens, "output_tokens": spend.output_tokens}
        counts |= {"unpriced": 1} if spend.cost_usd is None else {"cost_usd": spend.cost_usd}
    key, teams = keys.usage(month, run.team), keys.usage_teams(month)
    return [("USE", key, teams, run.team or "", KEPT_SECONDS, group, counts)]


def _calls_over(run: Run) -> int:
    in_flight = sum(step.owner is not None and run.call_of(step) == "model" for step in run.steps)
    return run.usage.model_calls - in_flight


class Spending(Part):
    def spent(self, team: str, month: str | None = None) -> float:
        key = keys.usage(month or month_at(self._redis.now()), team)
        return round(float(self._redis.call("HGET", key, "spent") or 0), 10)

    def of(self, month: str, team: str | None) -> Iterator[Used]:
        """With no team, everyone's."""
        for name in [team] if team else self._redis.names("SMEMBERS", keys.usage_teams(month)):
            groups: dict[str, dict[str, float]] = defaultdict(dict)
            for field, value in self._redis.hash(keys.usage(month, name)).items():
                counter, _, group = field.partition(" ")
                groups[group][counter] = float(value)
            groups.pop("", None)  # the total
            for group, counts in groups.items():
                day, recipe, model = from_json(group)
                yield Used(name or None, f"{month}-{day:02}", recipe, model, counts)
