"""`redraft recipes`."""

from typing import Annotated

from typer import Argument

from redraft.cli import options
from redraft.cli.terminal import emit, emit_json, table
from redraft.files.recipes import available_recipes
from redraft.files.recipes.writing import as_yaml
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
        emit(as_yaml(recipe).rstrip())


def _known() -> dict[str, Recipe]:
    settings = load_settings()
    if settings.redis_url is None:
        return available_recipes(settings.recipes_dir)
    from redraft.client import Client

    with Client(settings=settings) as client:  # the workers' recipes are the ones that count
        return client.catalog().recipes
