"""What the fleet can tell of itself: `redraft status`, `usage` and `trust`."""

import os
from typing import Any

from typer import Argument

from redraft.cli.options import JSON, RECIPE_ENDINGS, choose_recipe, option
from redraft.cli.session import notice, open_session
from redraft.cli.terminal import Style, count, counted, emit, emit_json, money, say, table, when
from redraft.schemas.recipe import Recipe
from redraft.schemas.trust import VersionTrust

RECALLS_SHOWN = 20


def status(as_json: bool = JSON) -> None:
    """Show the workers, the queues, the runs and the dead letters."""
    with open_session() as session:
        fleet = session.client.status()
        where = session.store.connection.address.shown
        if session.stack:
            where = f"embedded, in {session.settings.data_dir}"
    if as_json:
        emit_json(fleet)
        return
    queued = counted(fleet.queues)
    if fleet.oldest_step_seconds >= 1:
        queued += f" (the oldest has waited {fleet.oldest_step_seconds:,.0f} s)"
    emit(f"Redis:         {where}")
    emit(f"Runs:          {counted(fleet.runs)}")
    emit(f"Queued steps:  {queued}")
    emit(f"Workers:       {len(fleet.workers) or 'none'}")
    if fleet.workers:
        rows = [(w.name, w.model, f"{w.busy} of {w.concurrency} busy") for w in fleet.workers]
        emit(table(rows), indent="  ")
    if fleet.differences:
        emit("They differ:")
        emit("\n".join(fleet.differences), indent="  ")
    emit(f"Dead letters:  {fleet.dead_letter_count or 'none'}")
    for letter in fleet.dead_letters:
        task = f" ({letter.task})" if letter.task else ""
        emit(f"  {when(letter.at)}  {letter.cause}{task}")
    if fleet.runs["waiting"]:
        emit("To see the runs that need a person: redraft list --status waiting", "dim")
    for warning in (*fleet.warnings, *fleet.outages):
        notice(f"Warning: {warning}")
    if not fleet.workers and (fleet.runs["queued"] or fleet.runs["running"]):
        notice("Warning: runs are open but no worker is running. Start one with: redraft worker")


def usage(
    month: str | None = option("YYYY-MM", "By UTC. This month, if left out."),
    by: str = option("KEYS", "Some of team,recipe,model,day.", "team,recipe,model"),
    as_json: bool = JSON,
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


def trust(
    recipe: str | None = Argument(None, help="A recipe's name or file."),
    as_json: bool = JSON,
) -> None:
    """Show what people's verdicts say of each recipe's error rate, and any texts to recall."""
    is_file = recipe and (os.path.isfile(recipe) or recipe.lower().endswith(RECIPE_ENDINGS))
    if is_file and isinstance(chosen := choose_recipe(recipe), Recipe):  # a name may hold a slash
        recipe = chosen.name
    with open_session() as session:
        report = session.client.trust(recipe)
    if as_json:
        emit_json(report)
        return
    for version in report.versions:
        _show(version)
    if not report.versions:
        say(
            f"No text{f' of {recipe}' if recipe else ''} has passed under a recipe with "
            "`approval`. To earn trust, give it `approval: {max_wrong: 0.05}` and review its texts."
        )


def _show(version: VersionTrust) -> None:
    tone: Style = "good" if version.state == "trusted" else "warn" if version.recall else ""
    whose = f" ({version.team})" if version.team else ""
    emit(f"{version.recipe} {version.recipe_version}{whose}: {version.state}", tone)
    emit(version.summary, indent="  ", wrap=True)
    lines = [
        f"Models    {', '.join(version.models) or 'none'} (by {version.writer or 'callers'})",
        f"Passed    {version.passed:,}: {version.released:,} released, {version.waiting:,} waiting",
        f"Reviewed  {version.reviewed:,}: {version.wrong:,} wrong",
    ]
    emit("\n".join(lines), indent="  ")
    if recall := version.recall:
        ids = recall.run_ids
        ended = f"Trust ended on {recall.at.astimezone():%Y-%m-%d at %H:%M}"
        emit(f"{ended}, with {count(len(ids), 'text')} to recall.", "warn", indent="  ")
        more = ["... and more: --json lists them all."] if ids[RECALLS_SHOWN:] else []
        emit("\n".join([*ids[:RECALLS_SHOWN], *more]), indent="    ")
    emit()
