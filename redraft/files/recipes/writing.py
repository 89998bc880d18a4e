"""Writing a recipe as YAML, and adding rules to a recipe's file."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from redraft.errors import InvalidRequest
from redraft.files.recipes.loader import load_recipe
from redraft.schemas.recipe import Recipe

_RULED: dict[str, Any] = {
    "name": True,
    "critics": True,
    **{role: {"instructions"} for role in ("writer", "refiner")},
}


def as_yaml(recipe: Recipe) -> str:
    """Without the defaults, but for a check's type and the two numbers most often changed."""
    fields = recipe.model_dump(mode="json", exclude_defaults=True)
    for field, checks in recipe.check_lists.items():
        holder = fields if field == "checks" else fields["compose"]
        for number, check in enumerate(checks):
            holder["checks"][number] = {"type": check.type, **holder["checks"][number]}
    for critic, shown in zip(recipe.critics, fields.get("critics", []), strict=True):
        shown["bar"] = critic.bar
    fields["limits"] = {"max_iterations": recipe.limits.max_iterations, **fields.pop("limits", {})}
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=98)


def with_rules(
    recipe: Recipe, source: str, file: Path, instructions: str, criteria: Sequence[str]
) -> tuple[str, Recipe]:
    """The text for that new file, and the recipe that it holds.

    It keeps the comments and layout of the `source`, so that a diff shows only the rules, unless it
    would then mean something else, as when a `terms_file` is not in its folder.
    """
    from ruamel.yaml.error import YAMLError

    def revised(old: str) -> tuple[str, Recipe]:
        text = _added(old, instructions, criteria)
        return text, load_recipe(file, text)

    with suppress(YAMLError, InvalidRequest):
        text, new = revised(source or as_yaml(recipe))
        if new.model_dump(exclude=_RULED) == recipe.model_dump(exclude=_RULED):
            return text, new
    return revised(as_yaml(recipe))


def _added(source: str, instructions: str, criteria: Sequence[str]) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import LiteralScalarString

    editor = YAML()
    editor.preserve_quotes, editor.width = True, 100_000
    if "\n  - " in source:
        editor.indent(sequence=4, offset=2)
    fields = editor.load(source)
    fields["writer"] = fields.get("writer") or {}
    # A refiner with no instructions of its own has the writer's.
    for role in (fields["writer"], fields.get("refiner") or {}):
        own = role.get("instructions")
        if (own is not None or role is fields["writer"]) and instructions not in str(own):
            joined = f"{str(own or '').rstrip()}\n\n{instructions}".lstrip("\n")
            role["instructions"] = LiteralScalarString(joined)
    # A new critic takes the writer's model, since the workers may have a key for no other.
    model = {"model": fields["writer"]["model"]} if fields["writer"].get("model") else {}
    fields["critics"] = fields.get("critics") or [{"name": "editor", **model}]
    critic = fields["critics"][0]
    critic["criteria"] = critic.get("criteria") or ["It does what the brief asks."]
    critic["criteria"].extend(criteria)
    editor.dump(fields, written := io.StringIO())
    return written.getvalue()
