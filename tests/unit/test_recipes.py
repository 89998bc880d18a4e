import json
import re
from pathlib import Path

import pytest

from redraft.errors import InvalidRequest, SettingsError
from redraft.files.recipes.loader import available_recipes, load_recipe, parse_check

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "product-copy.yaml"


@pytest.fixture
def load(tmp_path):
    def load(text, name="mine.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_recipe(tmp_path / name)

    return load


def test_the_built_in_recipes_are_as_documented():
    recipes = available_recipes(None)
    names = ["agent", "describe", "edit", "essay", "research", "support", "tweet", "write"]
    assert sorted(recipes) == names
    caps = [recipes[n].limits.max_iterations for n in ("write", "essay", "tweet", "research")]
    assert caps == [3, 5, 5, 3]
    assert [critic.bar for critic in recipes["write"].critics] == [8]
    assert [(c.unit, c.min, c.max) for c in recipes["essay"].checks] == [("paragraphs", 3, 4)]
    assert [(c.unit, c.max) for c in recipes["tweet"].checks] == [("tweet", 280)]
    research, agent = recipes["research"], recipes["agent"]
    assert (research.writer.tools, research.writer.output) == (["search"], "findings")
    assert [c.type for c in research.checks + research.compose.checks] == ["coverage", "citations"]
    assert research.plan and research.keep == "latest"
    assert (agent.writer.tools, agent.writer.can_ask, agent.limits.max_steps) == (["*"], True, 8)
    assert not agent.checks and not agent.critics


def test_the_name_defaults_to_the_files_stem_and_empty_fields_to_their_defaults(load):
    recipe = load("writer:\n  instructions:\n  model: null\nchecks:\nplan: ~\nrefiner: {}\n---\n")
    assert (recipe.name, recipe.checks, recipe.plan, recipe.writer.model) == (
        "mine",
        [],
        None,
        None,
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_saved_on_windows_is_the_same_recipe(load, encoding):
    text = EXAMPLE.read_text().replace("plain", "naïve")
    assert load(text.replace("\n", "\r\n"), encoding=encoding) == load(text)


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_json_with_tabs_and_escaped_emoji_is_the_same_recipe(load, name):
    recipe = load(EXAMPLE.read_text().replace("plain", "🙂"))
    assert load(json.dumps(recipe.model_dump(mode="json"), indent="\t"), name) == recipe


def test_values_that_yaml_would_convert_stay_as_typed(load):
    terms = ["no", "on", "007", "1.10", "2024-01-31", "12:30", "null", "true", "1e3", "0x1F", "42"]
    recipe = load(
        f"name: 2024\nchecks:\n- type: contains\n  terms: [{', '.join(terms)}]\n  whole_words: no\n"
        "- {type: ends_with, text: 1.50}\n- {type: readability, max_grade: 6.50}\n"
        "critics:\n- criteria:\n  - Tone: friendly\n  bar: 08\n"
    )
    assert (recipe.name, recipe.checks[0].terms) == ("2024", terms)
    assert recipe.checks[0].whole_words is False
    assert (recipe.checks[1].text, recipe.checks[2].max_grade) == ("1.50", 6.5)
    assert (recipe.critics[0].criteria, recipe.critics[0].bar) == (["Tone: friendly"], 8)


def test_a_json_schema_keeps_jsons_own_types():
    [check] = parse_check(
        "{type: json, schema: {type: [object, null], additionalProperties: false,"
        " properties: {text: {enum: [yes, no, 007, 2, null]}, name: {maximum: 1.50}}}}"
    )
    assert check.json_schema == {
        "type": ["object", "null"],
        "additionalProperties": False,
        "properties": {"text": {"enum": ["yes", "no", "007", 2, None]}, "name": {"maximum": 1.5}},
    }


def test_anchors_and_merges_work(load):
    recipe = load("critics:\n- &one {name: a, bar: 6}\n- {<<: *one, name: b}\n")
    assert [(critic.name, critic.bar) for critic in recipe.critics] == [("a", 6), ("b", 6)]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "it is empty"),
        ("just words", "no named fields"),
        ("critcs: []", "critcs: unknown field"),
        ("critics: [{bar: 11}]", "critics[0].bar: got 11"),
        ("checks: [{type: length, unit: wrods, max: 3}]", "checks[0].unit: got 'wrods'"),
        ("checks: [{type: length, unit: words, min: 4, max: 3}]", "checks[0]: min is 4"),
        ("compose: {checks: [{type: regex, pattern: '('}]}", "compose.checks[0].pattern"),
        ("keep: best\nkeep: latest", "line 2: 'keep' is given twice"),
        ('{"keep": "best", "keep": "latest"}', "'keep' is given twice"),
        ("writer:\n\tprompt: x", "line 2, column 1"),
        ("writer:\n\u00a0\u00a0prompt: x", "no-break spaces"),
        ("name:\u00a0a\nkeep: best", "line 1 has no-break spaces"),
        ("```yaml\nkeep: best\nkeep: best\n```\n", "line 3: 'keep' is given twice"),
        ("writer:\n  prompt: {{ name }}", "line 2: text that starts with {{ needs quotes"),
        ("writer:\n  prompt: End with #launch", "writer.prompt: YAML reads #launch as a comment"),
        ("checks: [{type: contains, terms: [1,000]}]", "YAML splits 1,000"),
        ('checks: [{type: regex, pattern: "\\d"}]', "single quotes"),
        ("name: !!python/name:os.getcwd x", "is not allowed"),
        ("name: a\n---\nname: b", "several documents"),
        ("name: a\x07", "not valid YAML"),
        ("name: *bold", "line 1, column 7: found undefined alias 'bold'; check the indentation"),
        ("checks: [{type: contains, terms: [! now]}]", "line 1: the tag ! is not allowed"),
        ("a: &a [*a]", "nested more than 64"),
        ("a: &a {<<: *a}", "nested more than 64"),
        pytest.param(BOMB, "aliases are expanded", id="alias bomb"),
        pytest.param("a: " + "[" * 50_000, "nested more than 64", id="deep YAML"),
        pytest.param("[" * 50_000, "nested more than 64", id="deep JSON"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="huge"),
    ],
)
def test_a_bad_recipe_is_refused_naming_the_file_and_the_fault(load, text, said):
    with pytest.raises(InvalidRequest, match=rf"mine\.yaml.*{re.escape(said)}"):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        "{type: length, unit: words, max: 5}",
        "type: length, unit: words, max: 5",
        "type: length\nunit: words\nmax: 5",
        '[{"type":"length","unit":"words","max":5}]',
    ],
)
def test_a_check_option_may_be_written_in_several_ways(text):
    assert [(check.unit, check.max) for check in parse_check(text)] == [("words", 5)]


@pytest.mark.parametrize(
    ("text", "said"),
    [("length", "write one like"), ("", "write one like"), ("{type: length}", "': unit: missing")],
)
def test_a_bad_check_option_is_explained(text, said):
    with pytest.raises(InvalidRequest, match=f"--check .*{said}"):
        parse_check(text)


def test_the_operators_recipes_add_to_and_replace_the_built_in_ones(tmp_path):
    (tmp_path / "tweet.yml").write_text("description: ours")
    (tmp_path / "memo.json").write_text("{}")
    (tmp_path / "._memo.json").write_bytes(b"\0")
    (tmp_path / "README.md").write_text("notes")
    recipes = available_recipes(tmp_path)
    assert recipes["tweet"].description == "ours" and {"memo", "write"} <= set(recipes)
    (tmp_path / "other.yaml").write_text("name: memo")
    with pytest.raises(InvalidRequest, match="both named 'memo'"):
        available_recipes(tmp_path)
    with pytest.raises(SettingsError, match="REDRAFT_RECIPES_DIR"):
        available_recipes(tmp_path / "gone")
