"""`redraft trust`."""

import os
from typing import Annotated

import typer

from redraft.cli.options import RECIPE_ENDINGS, JsonOption, choose_recipe
from redraft.cli.session import open_session
from redraft.cli.terminal import Style, count, emit, emit_json, say
from redraft.schemas.recipe import Recipe
from redraft.schemas.trust import VersionTrust

RECALLS_SHOWN = 20


def trust(
    recipe: Annotated[str | None, typer.Argument(help="A recipe's name or file.")] = None,
    as_json: JsonOption = False,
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
