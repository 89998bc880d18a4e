"""The plugin under test is the one that docs/checks.md shows, installed as pip would."""

import re
import sys
from pathlib import Path

import pytest

from redraft.checks import registry
from redraft.checks.filling import fill_checks
from redraft.checks.registry import check_types
from redraft.checks.rules import describe
from redraft.checks.validation import validate_checks
from redraft.errors import InvalidRequest
from redraft.files.recipes.loader import parse_check
from tests.support.checks import run_checks

DOC = Path(__file__).parents[2] / "docs" / "checks.md"
BROKEN = """
class Raises(Exclamations):
    def run(self, text):
        return 1 / 0

class Own(Exclamations):
    message: str = ""

    def run(self, text):
        return Unmet(f"its own {self.message}")

class Boolean(Exclamations):
    def run(self, text):
        return False
"""
ENTRY_POINTS = """[redraft.checks]
exclamations = house_style:Exclamations
raises = house_style:Raises
boolean = house_style:Boolean
language = house_style:Own
absent = house_style:Absent
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    [example] = re.findall(r"```python\n(.*?)```", DOC.read_text(), re.DOTALL)
    (tmp_path / "house_style.py").write_text(example + BROKEN)
    info = tmp_path / "house_style-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: house-style\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    registry.plugins.cache_clear()
    yield
    registry.plugins.cache_clear()
    sys.modules.pop("house_style", None)


def test_an_installed_type_is_listed_described_filled_and_run():
    assert "exclamations" in check_types()
    checks = fill_checks(parse_check('{type: exclamations, max: "{{ n }}"}'), {"n": "2"})
    assert "2" in describe(checks[0])
    assert run_checks(checks, "Hi!!")[0].passed
    [review] = run_checks(checks, "Hi!!!!!")
    assert (review.source, review.passed, review.gap) == ("exclamations", False, 3)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{type: exclamations, max: lots}", "max: got 'lots'"),
        ("{type: exclamations, mux: 1}", "mux: unknown field"),
        ("{type: absent}", "does not load"),
    ],
)
def test_bad_options_and_broken_plugins_are_refused_by_name(text, said):
    with pytest.raises(InvalidRequest, match=said):
        parse_check(text)


@pytest.mark.parametrize("name", ["raises", "boolean", "elsewhere"])
def test_a_plugin_that_cannot_give_a_verdict_fails_its_check(name):
    [review] = run_checks(parse_check(f"type: {name}"), "text")
    assert not review.passed and name in review.feedback


def test_a_plugin_takes_field_and_message_unless_it_has_its_own():
    [review] = run_checks(
        parse_check("{type: exclamations, field: a, message: Calm.}"), '{"a": "!"}'
    )
    assert review.feedback == 'in the field "a": Calm.'
    [review] = run_checks(parse_check("{type: language, message: words}"), "text")
    assert review.feedback == "its own words"


def test_a_type_that_only_the_workers_have_is_accepted():
    checks = parse_check("type: elsewhere")
    validate_checks(checks, known_types=["elsewhere"])
    with pytest.raises(InvalidRequest, match="not a check type"):
        validate_checks(checks)
