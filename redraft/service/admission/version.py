"""A recipe's version: a hash of what decides its text and its verdict.

It must stay the same in every later release. So defaults are left out, which lets a recipe gain
fields, and `tests/unit/test_recipe_version.py` pins some versions.
"""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from redraft.schemas.recipe import Recipe

_UNCOUNTED_WITHIN = {"model", "max_output_tokens"}
_UNCOUNTED = {"name", "description", "limits", "escalate"}


def recipe_version(recipe: Recipe) -> str:
    """Of a recipe with its placeholders unfilled, so that all rows of a table share it."""
    counted = {name: value for name, value in _stated(recipe).items() if name not in _UNCOUNTED}
    counted["approval"] = recipe.approval and recipe.approval.when
    counted["writer"], refiner = _stated(recipe.writer), _stated(recipe.rewriter)
    counted["refiner"] = None if refiner == counted["writer"] else refiner
    text = json.dumps(counted, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def _stated(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_stated, value))
    if not isinstance(value, BaseModel):
        return value
    stated = {
        name: _stated(getattr(value, name))
        for name, field in type(value).model_fields.items()
        if name not in _UNCOUNTED_WITHIN
        # A check's type is a default too.
        and (name == "type" or getattr(value, name) != field.get_default(call_default_factory=True))
    }
    if not stated.get("params"):
        stated.pop("params", None)
    return stated | (value.model_extra or {})
