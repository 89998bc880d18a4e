"""A month's usage, added up as it is asked for, and whether a team has any budget left."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, get_args

from redraft.errors import BudgetSpent, InvalidRequest
from redraft.schemas.fleet import Catalog
from redraft.schemas.teams import Budget, Grouping, UsageReport
from redraft.store import Store
from redraft.store.usage import month_at

_WHOLE = ("runs", "model_calls", "input_tokens", "output_tokens")


def over_budget(store: Store, catalog: Catalog, team: str | None) -> BudgetSpent | None:
    """The refusal of new work, if the team may start none."""
    budget = catalog.budget_of(team)
    if team is None or budget is None or (spent := store.usage.spent(team)) < budget:
        return None
    return BudgetSpent(
        f"The team {team} has spent ${spent:g} of its monthly budget of ${budget:g}, so it can "
        f"start nothing before next month (UTC). Or raise teams.{team}.monthly_budget_usd."
    )


def report(
    store: Store, catalog: Catalog, team: str | None, month: str | None, by: str | Sequence[str]
) -> UsageReport:
    """With no team, everyone's."""
    month = month or month_at(store.connection.now())
    if not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", month):
        raise InvalidRequest(f"month: {month[:40]!r} is not a month; write it as 2026-03.")
    names = list(dict.fromkeys(by.replace(",", " ").split() if isinstance(by, str) else by))
    for name in set(names).difference(get_args(Grouping)):
        known = ", ".join(get_args(Grouping))
        raise InvalidRequest(f"by: usage is not kept by {name[:40]!r}; use any of {known}.")
    groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for used in store.usage.of(month, team):
        groups[tuple(getattr(used, name) or "" for name in names)].update(used.counts)
    rows: list[Any] = [
        {name: value or None for name, value in zip(names, group, strict=True)}
        | {name: round(counts[name]) for name in _WHOLE}
        | {"cost_usd": None if counts["unpriced"] else round(counts["cost_usd"], 10)}
        for group, counts in sorted(groups.items())
    ]
    budgets = [
        Budget(team=name, monthly_budget_usd=limit, spent_usd=store.usage.spent(name, month))
        for name, each in catalog.teams.items()
        if team in (None, name) and (limit := each.monthly_budget_usd) is not None
    ]
    return UsageReport(month=month, rows=rows, budgets=budgets)
