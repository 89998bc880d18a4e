"""One function judges a text, so the command agrees with a run."""

import pytest
from typer.testing import CliRunner

from redraft.checks import Evidence, judge
from redraft.cli.check import check
from redraft.files.recipes.loader import parse_check

REFUSAL = "I'm sorry, but I can't help with that request."


@pytest.fixture
def command(tmp_path):
    import typer

    app = typer.Typer()
    app.command()(check)

    def run(text, *arguments):
        (tmp_path / "text.txt").write_text(text)
        return CliRunner().invoke(app, [str(tmp_path / "text.txt"), *arguments])

    return run


def test_words_that_a_check_demands_are_part_of_the_source(command):
    checks = ["--check", '[{type: contains, terms: ["30 days"]}, {type: from_source}]']
    assert command("Return it within 30 days.", *checks).exit_code == 0
    assert command("Return it within 30 days, or 60.", *checks).exit_code == 1


def test_the_command_infers_what_a_run_of_the_recipe_would(command):
    given = ["--recipe", "write", "--input", "task=Write a two-line greeting."]
    assert command("Hello,\nfriend.", *given).exit_code == 0
    assert command("Hello, friend.", *given).exit_code == 1


def test_the_command_says_what_it_did_not_run(command, tmp_path):
    recipe = tmp_path / "toned.yaml"
    recipe.write_text("checks: [{type: case, value: lower}]\ncritics: [{name: tone}]")
    done = command("hello", "--recipe", str(recipe))
    assert done.exit_code == 0 and "Not run" in done.output and "the critic tone" in done.output
    assert "the check citations" in command("Tea [1].", "--recipe", "research").output


@pytest.mark.parametrize(("author", "passed"), [("model", False), ("caller", True)])
def test_only_a_models_text_is_held_to_the_implied_clean(author, passed):
    assert judge([], REFUSAL, Evidence(cleans=True), author=author).passed is passed


def test_a_person_overrules_an_estimate_and_reviews_keep_their_place():
    checks = parse_check("[{type: clean}, {type: length, unit: words, max: 2}]")
    judged = judge(checks, REFUSAL, author="person")
    assert judged.unrun == {0: "overruled"} and [r.check for r in judged.reviews] == [1]


def test_slow_checks_wait_for_the_rest():
    checks = parse_check("[{type: validator, name: v}, {type: case, value: lower}]")
    evidence = Evidence(validate=lambda name, text: (True, ""))
    assert judge(checks, "a", evidence).pending
    assert judge(checks, "A", evidence, slow="if the rest pass").unrun == {0: "slow"}
    assert len(judge(checks, "a", evidence, slow="if the rest pass").reviews) == 2
