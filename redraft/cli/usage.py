"""`redraft usage`."""

from typing import Annotated, Any

import typer

from redraft.cli.options import JsonOption
from redraft.cli.session import open_session
from redraft.cli.terminal import emit, emit_json, money, say, table


def usage(
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="By UTC. This month, if left out.")
    ] = None,
    by: Annotated[
        str, typer.Option(metavar="KEYS", help="Any of team, recipe, model and day, with commas.")
    ] = "team,recipe,model",
    as_json: JsonOption = False,
) -> None:
    """Show a month's runs, calls, tokens and cost, and what is left of each team's budget."""
    with open_session() as session:
        report = session.client.usage(month, by)
    if as_json:
        emit_json(report)
        return
    if report.rows:
        heads = [name.removesuffix("_usd").replace("_", " ") for name in report.rows[0]]
        emit(table([heads, *([_cell(*pair) for pair in row.items()] for row in report.rows)]))
    else:
        say(f"Nothing was used in {report.month}.")
    for each in report.budgets:
        spent, budget = each.spent_usd, each.monthly_budget_usd
        said = f"{each.team} has spent {money(spent)} of {money(budget)} in {report.month}."
        emit(said, "warn" if spent >= budget else "")


def _cell(name: str, value: Any) -> str:
    if name == "cost_usd":
        return money(value)
    return f"{value:,}" if isinstance(value, int) else value or "-"
