"""What counts in a recipe's version, and that it never changes between releases."""

from copy import deepcopy

import pytest

from redraft.schemas.recipe import Recipe
from redraft.service.admission.repeating import recipe_version

RECIPE = {
    "writer": {"instructions": "Write plainly.", "prompt": "Describe {{ name }}."},
    "checks": [
        {"type": "length", "unit": "words", "max": 40},
        {"type": "contains", "terms": ["{{ name }}"]},
        {"type": "from_source"},
    ],
    "critics": [{"name": "editor", "criteria": ["Clear"], "bar": 7}],
}


def version(*changes):
    recipe = deepcopy(RECIPE)
    for *path, last, value in changes:
        inner = recipe
        for key in path:
            inner = inner[key]
        inner[last] = value
    return recipe_version(Recipe.model_validate(recipe))


def test_released_versions_never_change():
    assert recipe_version(Recipe()) == "58755783eb78"
    assert version() == "f99aa6a47b24"
    assert version(("approval", {}), ("refiner", {"instructions": "Mend it."})) == "d49fafa52377"


def test_whatever_decides_the_text_or_its_verdict_makes_a_version_of_its_own():
    changes = [
        ("writer", "instructions", "Write warmly."),
        ("writer", "prompt", "Sell {{ name }}."),
        ("writer", "params", {"temperature": 0}),
        ("writer", "params", {"temperature": 1.5}),
        ("refiner", {"params": {"temperature": 0}}),
        ("critics", 0, "params", {"thinking_level": "low"}),
        ("checks", 2, {"type": "grounded"}),
        ("checks", 2, {"type": "grounded", "params": {"seed": 1}}),
        ("refiner", {"instructions": "Mend it."}),
        ("checks", 0, "max", 41),
        ("checks", 1, "terms", ["{{ name }}", "steel"]),
        ("checks", 1, "type", "excludes"),
        ("checks", 2, "type", "mentions"),
        ("critics", 0, "bar", 10),
        ("critics", 0, "criteria", ["Clear", "Short"]),
        ("critics", []),
        ("approval", {}),
        ("approval", {"when": "unmet"}),
        ("plan", {}),
        ("compose", {}),
        ("clean", False),
    ]
    assert len({version(), *map(version, changes)}) == len(changes) + 1


@pytest.mark.parametrize(
    "change",
    [
        ("name", "other"),
        ("description", "For the shop."),
        ("writer", "model", "fast"),
        ("writer", "params", {"max_output_tokens": 99}),
        ("critics", 0, "params", {}),
        ("refiner", {"model": "strong"}),
        ("refiner", {"instructions": "Write plainly."}),
        ("critics", 0, "model", "strong"),
        ("escalate", {"model": "strong"}),
        ("limits", {"max_iterations": 9, "deadline_seconds": 5}),
        ("checks", 1, "whole_words", True),
        ("keep", "best"),
    ],
)
def test_models_limits_and_defaults_spelt_out_do_not_count(change):
    assert version(change) == version()


def test_how_long_a_person_has_does_not_count():
    assert version(("approval", {"timeout_seconds": 5})) == version(("approval", {}))
