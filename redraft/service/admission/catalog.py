"""The operator's settings, less the secrets, as workers publish them."""

from redraft.checks.registry import check_types, slow_types
from redraft.checks.validation import validate_checks
from redraft.errors import InvalidRequest, SettingsError
from redraft.files.recipes.loader import available_recipes
from redraft.models.names import parse, resolve
from redraft.models.prices import has_price
from redraft.schemas.fleet import Catalog
from redraft.settings import Settings
from redraft.tools.toolbox import problems, validator_problems
from redraft.verifier.support import is_installed

_A_MODEL_OF = {"gemini": "gemini-any", "openai": "openai:any", "local": "local"}


def has_key(catalog: Catalog, model: str | None) -> bool:
    return _listed_as(catalog, model) in catalog.keyed


def is_small(catalog: Catalog, model: str | None) -> bool:
    return _listed_as(catalog, model) in catalog.small


def _listed_as(catalog: Catalog, model: str | None) -> str:
    name = model or catalog.default_model
    provider = None if name in catalog.models else parse(name)
    return provider[0].provider if provider else name


def catalog_of(settings: Settings) -> Catalog:
    try:
        recipes = available_recipes(settings.recipes_dir)
        targets = {name: resolve(settings, name) for name in (settings.model, *settings.models)}
        for name, recipe in recipes.items():
            validate_checks(recipe.checks, check_types(), f"recipe {name}: checks")
    except InvalidRequest as error:
        raise SettingsError(str(error)) from None
    allowed, verifier = settings.allowed_models, settings.verifier_model
    if allowed is not None and settings.model not in allowed:
        raise SettingsError(
            f"REDRAFT_MODEL is {settings.model} but REDRAFT_ALLOWED_MODELS is {','.join(allowed)}; "
            "the default model must be one of those allowed."
        )
    for name, team in settings.teams.items():
        for unknown in set(team.recipes or ()) - set(recipes):
            raise SettingsError(f"teams.{name}.recipes has {unknown!r}, but no recipe is so named.")
    unaliased = settings.model_copy(update={"models": {}})
    named = {provider: resolve(unaliased, name) for provider, name in _A_MODEL_OF.items()} | targets
    return Catalog(
        recipes=recipes,
        default_model=settings.model,
        models={name: has_price(target) for name, target in targets.items()},
        reads={name: sorted(target.reads) for name, target in targets.items()},
        allowed_models=allowed,
        tools=problems(settings),
        sources={name: str(t.folder) for name, t in settings.all_tools.items() if t.folder},
        check_types=check_types(),
        slow_checks=slow_types(),
        verifier=verifier if verifier.lower() != "off" and is_installed() else None,
        validators=validator_problems(settings),
        keyed=[name for name, target in named.items() if not target.missing_credentials],
        small=[name for name, target in named.items() if target.small],
        ceilings=settings.ceilings,
        teams=settings.teams,
        webhook_hosts=settings.webhook_hosts,
        retention_seconds=settings.retention_seconds,
    )
