"""The catalog as it is published: one JSON object that clients of every release can read.

`recipes` and `check_types` hold only what the first release takes. Where the truth differs, it is
under `current`, a field that release ignores.
"""

from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from redraft.schemas.checks import BUILT_IN_CHECKS, CustomCheck
from redraft.schemas.fleet import Catalog, Ceilings
from redraft.schemas.recipe import Recipe
from redraft.store.formats import is_added_check, recipe_format

NEEDS_UPGRADE = "this recipe needs a newer Redraft: upgrade this client"


def dump_catalog(catalog: Catalog) -> bytes:
    plugins = catalog.plugins
    recipes = {name: _for_first_release(each, plugins) for name, each in catalog.recipes.items()}
    check_types = [name for name in catalog.check_types if not is_added_check(name, plugins)]
    readable = catalog.model_copy(update={"recipes": recipes, "check_types": check_types})
    current = {
        "recipes": {
            name: recipe.model_dump(mode="json")
            for name, recipe in catalog.recipes.items()
            if recipe != recipes[name]
        },
        "check_types": catalog.check_types,
    }
    return to_json({**readable.model_dump(mode="json"), "current": current})


def parse_catalog(body: bytes) -> Catalog:
    """Whichever release published it. What this one does not know never spoils the rest."""
    data = from_json(body)
    current = data.pop("current", {})
    recipes = data["recipes"] | current.get("recipes", {})
    data["recipes"] = {name: _recipe_or_stand_in(name, each) for name, each in recipes.items()}
    # The first release did not name its plugins: they are the types that it had not built in.
    data.setdefault("plugins", [t for t in data["check_types"] if t not in BUILT_IN_CHECKS])
    data["check_types"] = current.get("check_types", data["check_types"])
    data["ceilings"] = {k: v for k, v in data["ceilings"].items() if k in Ceilings.model_fields}
    return Catalog.model_validate(data)


def is_first_releases(body: bytes) -> bool:
    return "current" not in from_json(body)


def _for_first_release(recipe: Recipe, plugins: list[str]) -> Recipe:
    # Checks are inferred by whoever submits, so an older client just does as it always did.
    plain = recipe.model_copy(update={"infer_checks": False})
    return plain if recipe_format(plain, plugins) == 1 else _stand_in(recipe.name)


def _recipe_or_stand_in(name: str, data: Any) -> Recipe:
    try:
        return Recipe.model_validate(data)
    except ValidationError:
        return _stand_in(name)


def _stand_in(name: str) -> Recipe:
    """Every release refuses a check of an unknown type before any spend, and quotes the type."""
    return Recipe(
        name=name, description=f"({NEEDS_UPGRADE})", checks=[CustomCheck(type=NEEDS_UPGRADE)]
    )
