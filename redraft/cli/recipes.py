"""`redraft recipes`."""

from typing import Annotated, Any

import yaml
from typer import Argument

from redraft.cli import options
from redraft.cli.terminal import emit, emit_json, table
from redraft.files.recipes import available_recipes
from redraft.schemas.recipe import Recipe
from redraft.settings import load_settings


def recipes(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Print this recipe, or this file, as YAML.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the recipes, or print one to start your own from."""
    choice = None if name is None else options.choose_recipe(name)
    if choice is None:
        known = _known()
        if as_json:
            emit_json(known)
        else:
            emit(table((each, recipe.description) for each, recipe in known.items()))
        return
    recipe = choice if isinstance(choice, Recipe) else options.named_recipe(choice, _known())
    if as_json:
        emit_json(recipe)
    else:
        emit(yaml.safe_dump(_brief(recipe), sort_keys=False, allow_unicode=True, width=98).rstrip())


def _known() -> dict[str, Recipe]:
    settings = load_settings()
    if settings.redis_url is None:
        return available_recipes(settings.recipes_dir)
    from redraft.client import Client

    with Client(settings=settings) as client:  # the workers' recipes are the ones that count
        return client.catalog().recipes


def _brief(recipe: Recipe) -> dict[str, Any]:
    """Without the defaults, but for a check's type and the two numbers most often changed."""
    fields = recipe.model_dump(mode="json", exclude_defaults=True)
    parts = [(recipe.checks, fields)]
    if recipe.compose:
        parts.append((recipe.compose.checks, fields["compose"]))
    for checks, holder in parts:
        for number, check in enumerate(checks):
            holder["checks"][number] = {"type": check.type, **holder["checks"][number]}
    for critic, shown in zip(recipe.critics, fields.get("critics", []), strict=True):
        shown["bar"] = critic.bar
    fields["limits"] = {"max_iterations": recipe.limits.max_iterations, **fields.pop("limits", {})}
    return fields
