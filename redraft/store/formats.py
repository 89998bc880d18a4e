"""Which format a run is stored in, and reading runs and recipes of any format.

Format 1 is all that the first release reads. A run is written as format 2 only while it holds
something that release would mishandle, so its processes can share a Redis with today's.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from redraft.checks.registry import common_options
from redraft.errors import UnknownFormat
from redraft.schemas.base import ADDED_CHECKS, FORMAT_VERSION
from redraft.schemas.checks import CustomCheck, LengthCheck
from redraft.schemas.recipe import Recipe
from redraft.schemas.state import Run
from redraft.template import is_plain, placeholders

FORMATS = range(1, FORMAT_VERSION + 1)

_FORMAT_1_STEPS = ("plan", "draft", "critique", "refine", "act", "compose", "deliver", "respond")


class StoredRun(Run):
    """A run, with what only the store needs to know about it."""

    recipe_format: int = 1


def recipe_format(recipe: Recipe, plugins: Collection[str]) -> int:
    """2 if it uses an `added` field or check type. A plugin that has such a name is nothing new."""
    for part in _parts(recipe):
        if _is_new(part, plugins):
            return 2
        for name, field in type(part).model_fields.items():
            if field.exclude_if and not field.exclude_if(getattr(part, name)):
                return 2
    return 1


def _is_new(part: BaseModel, plugins: Collection[str]) -> bool:
    """New values in fields that the first release has."""
    if isinstance(part, CustomCheck):
        if is_added_check(part.type, plugins):
            return True
        with suppress(Exception):  # a broken plugin, which admission reports
            if common_options(part).model_fields_set:
                return True
    if isinstance(part, LengthCheck):
        return part.unit == "items" or str in (type(part.min), type(part.max))
    texts = (each for _, value in part for each in (value if isinstance(value, list) else [value]))
    names = (name for text in texts if isinstance(text, str) for name in placeholders(text))
    return not all(map(is_plain, names))


def is_added_check(check_type: str, plugins: Collection[str]) -> bool:
    return check_type in ADDED_CHECKS and check_type not in plugins


def stamp(run: Run) -> None:
    """Set the format that a run is about to be written in: the oldest that can hold it."""
    assert isinstance(run, StoredRun)
    if is_settled(run):
        run.recipe_format = 1  # nothing will read its recipe again
    has_new_step = any(step.kind not in _FORMAT_1_STEPS for step in run.steps)
    run.format = max(run.recipe_format, 2 if has_new_step else 1)


def is_settled(run: Run) -> bool:
    """It has ended, and its webhooks and callers have been told."""
    return run.ended and not run.steps


def parse_run(state: bytes) -> Run:
    """The one place where stored runs are read, and so where an older format is migrated."""
    try:
        run = StoredRun.model_validate_json(state)
        found = run.format
    except ValidationError:
        found = from_json(state).get("format")
        if found in FORMATS:
            raise
    if found not in FORMATS:
        raise UnknownFormat(
            f"The run is stored in format {found}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Redraft here."
        )
    return run


def parse_recipe(body: bytes | str) -> Recipe:
    try:
        return Recipe.model_validate_json(body)
    except ValidationError:
        # It was valid for whoever stored it. Dropping what is unknown would drop a user's rule.
        raise UnknownFormat(
            "The run's recipe uses something that this release lacks. Upgrade Redraft here."
        ) from None


def _parts(value: object) -> Iterator[BaseModel]:
    """Every model in it, at any depth."""
    if isinstance(value, BaseModel):
        yield value
        value = [getattr(value, name) for name in type(value).model_fields]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from _parts(each)
