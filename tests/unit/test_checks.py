import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from redraft.checks import Evidence, cpu_budget
from redraft.checks.fields import tidy
from redraft.checks.filling import check_placeholders, fill_checks
from redraft.checks.json_schema import schema_errors
from redraft.checks.rules import describe
from redraft.checks.types.length import measure
from redraft.checks.types.readability import syllables
from redraft.checks.validation import validate_checks
from redraft.errors import InvalidRequest
from redraft.schemas.checks import Check
from redraft.schemas.findings import Finding, Findings
from redraft.text.characters import normalise
from redraft.text.markup import unfence
from tests.support.checks import run_checks

IFEVAL = Path(__file__).parents[3] / "shared" / "data" / "ifeval-tasks.jsonl"
UNITS = ["characters", "tweet", "words", "sentences", "lines", "paragraphs", "bullets"]
CHECKS = TypeAdapter(list[Check])


def checks(*given):
    return CHECKS.validate_python(list(given))


def review(text, /, **check):
    return run_checks(checks(check), text)[0]


@pytest.mark.skipif(not IFEVAL.exists(), reason="the IFEval sample is not here")
def test_verdicts_agree_with_ifevals_own_checker():
    compared = 0
    for row in map(json.loads, IFEVAL.read_text().splitlines()):
        reviews = run_checks(checks(*row["checks"]), row["answer"])
        for found, expected in zip(reviews, row["expected"], strict=True):
            assert expected in (None, found.passed), row["key"]
            compared += expected is not None
    assert compared > 100


@pytest.mark.parametrize(
    ("unit", "text", "count"),
    [
        ("characters", "e\u0301\r\nb", 3),
        ("words", "Don't over-think it — 3.5 is fine—really...truly", 8),
        ("words", "# Title\n* one\n- two", 3),
        ("words", "水壶很好 OK", 5),
        ("sentences", "Dr. Who paid $3.50, e.g. on Jan. 5. Really?! Yes", 3),
        ("sentences", '"Why?" she asked. J. K. Rowling left the U.S. The end.', 3),
        ("sentences", "all lower. case text! is it? yes.", 4),
        ("sentences", "# Title\n\nA wrapped\nline.[1] Next.\n\n1. First\n2. Second.", 4),
        ("sentences", "很好。真的！", 2),
        ("sentences", "See example.com for it... or not. 🙂", 1),
        ("lines", "a\r\n\r\n  \nb\rc", 3),
        ("paragraphs", "# Title\nOne\nstill one\n \n\nTwo\n\n---\n\nThree", 3),
        ("paragraphs", "**A Title**\n\nOne.\n\n**Two is bold.**", 2),
        ("bullets", "* a\n  - b\n• c\n**bold**\n---\n* * *\n-5 degrees\n1. d", 3),
        ("tweet", "cafe\u0301 “a” — b", 12),
        ("tweet", "…水", 4),
        ("tweet", "👨‍👩‍👧‍👦👍🏽🇩🇪1️⃣❤️", 10),
        ("tweet", "© ©️", 4),
        ("tweet", "See https://example.com/a/very/long/path?with=query_(x).", 28),
        ("tweet", "(example.dev)", 25),
        ("tweet", "me@example.com notes.txt 3.5", 28),
        ("tweet", "https://example.com/a水", 25),
        ("tweet", "https://en.wikipedia.org/wiki/Hatfield–McCoy_feud", 23),
        ("tweet", "https://example.com/a– b example.com?a–b", 52),
        ("tweet", f"{'a' * 63}.com {'a' * 64}.com", 92),
        ("tweet", f"http://{'水' * 60}.com", 131),
    ],
)
def test_units_are_counted_as_a_reader_counts_them(unit, text, count):
    assert measure(unit, normalise(text)) == count


def test_a_failure_says_what_was_found_and_how_far_off_it_is():
    found = review("x" * 312 + "\n", type="length", unit="characters", max=280)
    assert (found.source, found.passed, found.gap) == ("length", False, 32)
    assert found.feedback.startswith("312 characters; the limit is 280")
    assert review("x" * 280, type="length", unit="tweet", max=280).passed
    assert not review("x" * 279 + "…", type="length", unit="tweet", max=280).passed


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ({"type": "contains", "terms": ["cat"]}, "A _CAT_.", "category"),
        ({"type": "contains", "terms": ["cat"], "whole_words": False}, "category", "dog"),
        ({"type": "contains", "terms": ["Cat"], "case_sensitive": True}, "Cat", "cat"),
        ({"type": "contains", "terms": ["C++"]}, "C++17", "ABC++"),
        ({"type": "contains", "terms": ["39 EUR"]}, "39\u00a0eur", "139 EUR"),
        ({"type": "contains", "terms": ["chef's", "café"]}, "Chef’s cafe\u0301", "chef's cafés"),
        ({"type": "contains", "terms": ["水壶"]}, "新水壶很好", "水"),
        ({"type": "contains", "terms": ["a a"]}, "ba a a", "ba a"),
        ({"type": "contains", "terms": ["ha"], "min": 2, "max": 2}, "ha ha", "ha ha ha"),
        ({"type": "excludes", "terms": [",", "straße"]}, "a b", "STRASSE"),
        ({"type": "excludes", "terms": ["’"]}, "dogs' day", "dogs’ day"),
        ({"type": "excludes", "terms": ["’"]}, "don't", "don’t"),
        ({"type": "excludes", "terms": ["\u00a0"]}, "a b", "a\u00a0b"),
        ({"type": "starts_with", "text": "Dear"}, "\n dear Sam", "Oh dear"),
        ({"type": "ends_with", "text": "Bye."}, "BYE.\n", "Bye. Now"),
        ({"type": "case", "value": "lower"}, "été 2", "Été"),
        ({"type": "case", "value": "upper"}, "ÉTÉ 水", "ÉTé"),
        ({"type": "regex", "pattern": r"#\w+", "min": 2}, "#a #b", "#a"),
        ({"type": "regex", "pattern": "TODO", "max": 0}, "todo", "TODO"),
        ({"type": "regex", "pattern": r"\u00e9", "case_sensitive": False}, "É", "e"),
        ({"type": "json"}, '```json\n{"a": "```"}\n```', 'Sure: {"a": 1}'),
        ({"type": "json"}, "[1]", "[NaN]"),
        ({"type": "json", "schema": {"required": ["a"]}}, '{"a": 1}', "{}"),
        (
            {"type": "readability", "max_grade": 5},
            "The cat sat on the mat. It was warm.",
            "Organisational considerations necessitate comprehensive evaluation.",
        ),
    ],
)
def test_each_rule_passes_and_fails_the_right_texts(check, passing, failing):
    validate_checks(checks(check))
    assert describe(checks(check)[0])
    assert review(passing, **check).passed
    failed = review(failing, **check)
    assert not failed.passed and failed.feedback and failed.gap > 0


def test_feedback_names_only_the_terms_at_fault():
    feedback = review("steel", type="contains", terms=["steel", "kettle"]).feedback
    assert "kettle" in feedback and "steel" not in feedback


def test_syllables_follow_the_sound_not_the_letters():
    words = ["make", "table", "walked", "wanted", "idea", "being", "database", "nation", "boxes"]
    assert [syllables(word) for word in words] == [1, 2, 1, 2, 3, 2, 3, 2, 2]


def test_a_fence_is_removed_only_for_a_json_check_and_only_around_the_whole_text():
    fenced = " ```JSON\r\n[1]\r\n```\n"
    assert tidy(checks({"type": "json"}), fenced) == "[1]"
    assert tidy([], fenced) == fenced.strip()
    assert unfence("```json[1]```") == "[1]"
    for text in ("```\na\n```\nand\n```\nb\n```", "```json\n[1", "```"):
        assert unfence(text) == text


def test_values_fill_checks_as_plain_text_in_one_pass():
    given = checks(
        {"type": "contains", "terms": ["{{ name }}", "{{ colour? }}"]},
        {"type": "regex", "pattern": "^{{ name }}$"},
        {"type": "ends_with", "text": "{{ sign? }}"},
        {"type": "json", "schema": {"properties": {"a": {"const": "{{ sku }}"}}}},
    )
    assert check_placeholders(given) == {"name": True, "colour": False, "sign": False, "sku": True}
    contains, regex, schema = fill_checks(given, {"name": "a.b ({{ sku }} ", "sku": "7"})
    assert contains.terms == ["a.b ({{ sku }}"]
    assert run_checks([regex], "a.b ({{ sku }}")[0].passed
    assert not run_checks([regex], "axb ({{ sku }}")[0].passed
    assert schema.json_schema["properties"]["a"] == {"const": "7"}


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ({"type": "regex", "pattern": "(?=a)"}, r"rules\[0\].pattern: .*RE2"),
        ({"type": "contains", "terms": ["a"], "min": 3, "max": 2}, "min is 3 but max is 2"),
        ({"type": "lenght"}, r"rules\[0\].type: 'lenght'.*did you mean 'length'"),
        ({"type": "json", "schema": {"type": "strng"}}, r"rules\[0\].schema: not a valid"),
        ({"type": "json", "schema": {"items": {"$ref": "other.json"}}}, "is remote"),
        ({"type": "json", "schema": {"$ref": "#/$defs/gone"}}, "leads nowhere"),
        ({"type": "json", "schema": {"properties": {"enum": {"pattern": r"(a)\1"}}}}, "RE2"),
    ],
)
def test_a_check_that_cannot_work_is_refused_by_field(check, said):
    with pytest.raises(InvalidRequest, match=said):
        validate_checks(checks(check), field="rules")


def test_schema_errors_name_the_place():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {"ids": {"items": {"$ref": "#/definitions/id"}, "uniqueItems": True}},
        "definitions": {"id": {"type": "integer"}},
        "additionalProperties": False,
    }
    validate_checks(checks({"type": "json", "schema": schema}))
    assert schema_errors(schema, {"ids": [1, 2]}) == []
    assert schema_errors(schema, {"ids": ["x", 1, 1.0], "more": 1}) == [
        "ids[0]: 'x' is not of type 'integer'",
        "ids: ['x', 1, 1.0] has repeated items",
        "'more' is not an allowed property",
    ]
    assert "leads nowhere" in schema_errors({"$ref": "other.json"}, 1)[0]
    assert "without end" in schema_errors({"$ref": "#"}, 1)[0]
    assert schema_errors({"pattern": "^(?!x)"}, "a") == []


SLOW, BAIT = "^(a+)+$", "a" * 200 + "!"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, BAIT),
        (
            {"items": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}},
            [BAIT],
        ),
        ({"propertyNames": {"pattern": SLOW}}, {BAIT: 1}),
        ({"patternProperties": {SLOW: {}}, "additionalProperties": False}, {BAIT: 1}),
        (
            {"patternProperties": {SLOW: {}}, "unevaluatedProperties": False, "required": ["b"]},
            {BAIT: 1},
        ),
    ],
)
def test_no_pattern_in_a_schema_backtracks(schema, value):
    assert schema_errors(schema, value)


def test_work_that_explodes_fails_the_check_instead_of_hanging(monkeypatch):
    monkeypatch.setattr(cpu_budget, "MAX_SECONDS", 0.1)
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/0", "$defs": {**levels, "40": {}}}
    assert "too long" in review("1", type="json", schema=schema).feedback
    assert "too long" in review("a" * 500_000, type="regex", pattern="a*b|a", min=10**6).feedback


EVERY_CHECK = checks(
    *({"type": "length", "unit": unit, "min": 2, "max": 3} for unit in UNITS),
    {"type": "contains", "terms": ["aa", "."]},
    {"type": "ends_with", "text": "a"},
    {"type": "case", "value": "upper"},
    {"type": "regex", "pattern": SLOW, "max": 1},
    {"type": "json", "schema": {"uniqueItems": True}},
    {"type": "readability", "max_grade": 1},
    {"type": "coverage"},
    {"type": "citations"},
)
FOUND = Findings(findings=[Finding(subquery="q", claim="c", source="a.md", quotation="c")])


@pytest.mark.parametrize("unit", ["a", "a.", "[", "\u0301\u0323", "`", "](", "http://", "a \t"])
def test_a_long_hostile_text_gets_its_verdicts(unit):
    reviews = run_checks(EVERY_CHECK, unit * (100_000 // len(unit)), Evidence(findings=FOUND))
    assert not [found for found in reviews if "too long on" in found.feedback]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'aA1.!"[](`#*- \n水\ud800\0', "[1]", "http://", "Sources"])))
def test_any_text_gets_one_storable_review_per_check(pieces):
    reviews = run_checks(EVERY_CHECK, "".join(pieces), Evidence(findings=FOUND))
    assert [found.source for found in reviews] == [check.type for check in EVERY_CHECK]
    for found in reviews:
        assert found.passed == (not found.feedback) == (found.gap is None)
        found.model_dump_json()
