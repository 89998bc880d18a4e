"""`redraft recipes`."""

from typer import Argument

from redraft.cli import options
from redraft.cli.terminal import emit_either, table
from redraft.files.recipes.loader import available_recipes
from redraft.files.recipes.writing import as_yaml
from redraft.schemas.recipe import Recipe
from redraft.settings import load_settings


def recipes(
    name: str | None = Argument(None, metavar="NAME", help="Print this recipe or file as YAML."),
    as_json: bool = options.JSON,
) -> None:
    """List the recipes, or print one to start your own from."""
    if name is None:
        known = _known()
        emit_either(as_json, known, table((each, r.description) for each, r in known.items()))
    else:
        recipe = options.named_recipe(options.choose_recipe(name), _known)
        emit_either(as_json, recipe, as_yaml(recipe).rstrip())


def _known() -> dict[str, Recipe]:
    settings = load_settings()
    if settings.redis_url is None:
        return available_recipes(settings.recipes_dir)
    from redraft.client import Client

    with Client(settings=settings) as client:  # the workers' recipes are the ones that count
        return client.catalog().recipes
