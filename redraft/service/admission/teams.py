"""Holding a request to what the operator allows its team."""

import secrets
from collections.abc import Iterator

from redraft.errors import InvalidRequest
from redraft.schemas.checks import CleanCheck, GroundedCheck
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import BatchRequest, Options, TableFile, TableRequest
from redraft.schemas.teams import Team, stored_id, team_of
from redraft.service.admission.permitted import models_of


def team_named(name: str | None, catalog: Catalog) -> Team:
    """With no name it is the operator, whom nothing holds."""
    if name is not None and name not in catalog.teams:
        raise InvalidRequest(
            f"team: there is none named {name!r}. Add [teams.{name}] to the workers' redraft.toml."
        )
    return catalog.teams[name] if name else Team()


def id_for(team: str | None, chosen: str | None, generated: str | None = None) -> str:
    """Under which a new run or batch is stored."""
    if chosen is None:
        generated = generated or secrets.token_hex(8)
        return f"{team}~{generated}" if team else generated
    if team_of(chosen) not in (None, team):
        raise InvalidRequest(
            f"The id {chosen!r} has a `~`, which marks it as the team {team_of(chosen)}'s. Give "
            "that as `team`, or use an id without one."
        )
    return stored_id(team, chosen)


def recipes_for(name: str | None, catalog: Catalog) -> dict[str, Recipe]:
    held_to = team_named(name, catalog).recipes or catalog.recipes
    return {each: recipe for each, recipe in catalog.recipes.items() if each in held_to}


def check_request(options: Options, recipe: Recipe, team: Team) -> None:
    """`recipe` is the one that it chose, as the operator wrote it."""
    if team.recipes and (fault := next(_loosenings(options, recipe, team), None)):
        raise InvalidRequest(
            f"{fault[0]}: the team {options.team} is held to its recipes as they are written "
            f"({', '.join(team.recipes)}). {fault[1]}."
        )


def _loosenings(options: Options, recipe: Recipe, team: Team) -> Iterator[tuple[str, str]]:
    if isinstance(options.recipe, Recipe):
        yield "recipe", "Name one of them"
    if options.bar and any(options.bar < critic.bar for critic in recipe.critics):
        yield "bar", "It may only be raised"
    if options.approval not in (None, recipe.approval):
        yield "approval", "Leave it out"
    if options.model and not team.models:  # it would be the critics' too
        yield "model", "Leave it out"
    limits = options.limits.model_dump(exclude_unset=True) if options.limits else {}
    for name, asked in limits.items():
        if (own := getattr(recipe.limits, name)) is not None and (asked is None or asked > own):
            yield f"limits.{name}", f"Ask for no more than {own:g}"
    if isinstance(options, BatchRequest | TableRequest):
        if isinstance(options.previous, TableFile):
            yield "previous", "A file could claim an approval, so give the earlier batch's id"
        if options.if_recipe_changed == "keep":  # a text that another recipe approved
            yield "if_recipe_changed", "Use `redo` or `review`"
    # A recipe can imply these two, and then a request's own would stand in their place.
    for check in options.checks:
        if isinstance(check, CleanCheck | GroundedCheck):
            yield "checks", f"Leave out `{check.type}`"


def on_its_models(recipe: Recipe, team_name: str | None, catalog: Catalog) -> Recipe:
    """Its first model stands for the workers' default, if it may not use that."""
    if (team := team_named(team_name, catalog)).models is None:
        return recipe
    if catalog.default_model not in team.models:
        own = {"model": team.models[0]}
        roles = {name: getattr(recipe, name) for name in ("writer", "plan", "compose")}
        changes = {n: r.model_copy(update=own) for n, r in roles.items() if r and not r.model}
        critics = [each if each.model else each.model_copy(update=own) for each in recipe.critics]
        recipe = recipe.model_copy(update={**changes, "critics": critics})
    for model in (name or catalog.default_model for name in models_of(recipe)):
        if model not in team.models:
            raise InvalidRequest(
                f"model: {model!r} is not allowed for the team {team_name}. Use one of "
                f"{', '.join(team.models)}."
            )
    return recipe
