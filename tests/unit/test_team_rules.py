"""What a team's request may and may not change."""

import pytest

from redraft.errors import InvalidRequest, SettingsError
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Options, TableRequest
from redraft.service.admission.catalog import catalog_of
from redraft.service.admission.permitted import models_of
from redraft.service.admission.resolving import resolve
from redraft.service.tables.submitting import prepare
from redraft.settings import Settings
from redraft.web import create_app

TEAMS = {
    "held": {"recipes": ["write"]},
    "cheap": {"recipes": ["write"], "models": ["openai:a", "openai:b"]},
    "free": {"models": ["openai:a"]},
}
SIGNED = Recipe(critics=[{"bar": 8}], approval={}, limits={"max_cost_usd": None, "max_steps": 9})


@pytest.fixture(scope="module")
def catalog():
    made = catalog_of(Settings(teams=TEAMS))
    return made.model_copy(update={"recipes": made.recipes | {"write": SIGNED}})


REFUSED = {
    "recipe": ["tweet", {}, SIGNED],
    "bar": [7],
    "approval": [{"when": "unmet"}, {"max_wrong": 0.5}],
    "model": ["openai:a"],
    "limits": [{"max_iterations": 6}, {"max_steps": None}],
    "checks": [[{"type": "clean"}], [{"type": "grounded"}]],
    "team": ["unknown"],
}
HARMLESS = {"on_question", "webhook_url", "metadata", "attachments"}


def test_every_option_is_known_to_be_held_or_harmless():
    assert set(Options.model_fields) == set(REFUSED) | HARMLESS


@pytest.mark.parametrize(("field", "value"), [(f, v) for f in REFUSED for v in REFUSED[f]])
def test_a_held_team_loosens_nothing(catalog, field, value):
    with pytest.raises(InvalidRequest, match=f"^{field}"):
        resolve(Options(**{"team": "held", field: value}), catalog)


FILE = {"name": "t.csv", "data": b"task"}


@pytest.mark.parametrize(("field", "value"), [("previous", FILE), ("if_recipe_changed", "keep")])
def test_a_held_team_keeps_no_text_that_its_recipe_did_not_approve(catalog, field, value):
    with pytest.raises(InvalidRequest, match=f"^{field}"):
        prepare(None, TableRequest(team="held", table=FILE, **{field: value}), catalog)


def test_a_held_team_may_ask_for_more(catalog):
    stricter = {
        "bar": 9,
        "limits": {"max_steps": 5},
        "checks": [{"type": "contains", "terms": ["a"]}],
    }
    rules = resolve(Options(team="held", **stricter), catalog).rules
    assert (rules.critics, rules.approval, rules.checked) == ([("critic", 9)], "passed", True)


@pytest.mark.parametrize(
    "recipe",
    [
        {"refiner": {"model": "openai:x"}},
        {"critics": [{"model": "openai:x"}]},
        {"escalate": {"model": "openai:x"}},
        {"plan": {"model": "openai:x"}},
        {"compose": {"model": "openai:x"}},
    ],
)
def test_no_role_reaches_another_model(catalog, recipe):
    with pytest.raises(InvalidRequest, match="'openai:x' is not allowed for the team free"):
        resolve(Options(team="free", recipe=recipe), catalog)


def test_a_teams_first_model_is_its_default(catalog):
    for given, used in ((None, "openai:a"), ("openai:b", "openai:b")):
        assert models_of(resolve(Options(team="cheap", model=given), catalog).recipe) == [used]


def test_settings_that_would_hold_nobody_are_refused():
    with pytest.raises(SettingsError, match="REDRAFT_API_TOKEN"):
        create_app(Settings(teams=TEAMS))
    with pytest.raises(SettingsError, match=r"teams\.a\.recipes has 'wirte'"):
        catalog_of(Settings(teams={"a": {"recipes": ["wirte"]}}))
