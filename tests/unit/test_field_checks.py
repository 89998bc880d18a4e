"""`field` and `message`, and the checks that structured output and translation need."""

import json

import pytest

from redraft.checks.filling import fill_checks
from redraft.checks.rules import describe
from redraft.errors import InvalidRequest
from redraft.files.recipes.loader import load_recipe, parse_check
from tests.unit.test_checks import checks, review

LISTING = json.dumps(
    {
        "title": "Brook Kettle",
        "bullets": ["Steel", "Holds 1.7 litres of water"],
        "variants": [
            {"name": "Red"},
            {"name": "Deep sea blue", "sizes": [{"name": "Very very big"}]},
        ],
        "a.b": "dotted",
        "note": None,
    }
)
WORDS = {"type": "length", "unit": "words", "max": 2}


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (WORDS | {"field": "title"}, None),
        (WORDS | {"field": "a.b"}, None),
        (WORDS | {"field": "bullets.0"}, None),
        (WORDS | {"field": "bullets"}, 'in the field "bullets.1": 5 words; the limit is 2'),
        (WORDS | {"field": "variants.name"}, 'in the field "variants.1.name": 3 words'),
        (WORDS | {"field": "variants.1.sizes.name"}, '"variants.1.sizes.0.name": 3 words'),
        (WORDS | {"field": "subtitle"}, 'the field "subtitle" is missing'),
        (WORDS | {"field": "bullets.7"}, "is missing"),
        (WORDS | {"field": "note"}, "is missing"),
        (WORDS | {"field": "bullets", "unit": "items"}, None),
        (WORDS | {"field": "bullets", "unit": "items", "max": 1}, "2 items; the limit is 1"),
        (WORDS | {"field": "title", "unit": "items"}, "not a JSON list"),
        (WORDS | {"field": "title", "max": 1, "message": "Be brief."}, '"title": Be brief.'),
        ({"type": "from_source", "source": "2 litres", "field": "title"}, None),
        ({"type": "from_source", "source": "2 litres", "field": "bullets"}, '"1.7" is not in'),
    ],
)
def test_a_check_reads_its_field_and_names_it(check, said):
    found = review(f"```json\n{LISTING}\n```", **check)
    assert found.passed if said is None else said in found.feedback


def test_a_span_in_a_field_is_a_span_of_the_draft():
    [span] = review(LISTING, type="from_source", source="", field="bullets").spans
    assert LISTING[span.start : span.end] == "1.7"


def test_a_text_that_is_not_json_has_no_field():
    assert "not valid JSON" in review("Brook", **WORDS, field="title").feedback


def test_a_message_replaces_the_rule_and_the_feedback():
    given = {"type": "regex", "pattern": r"\d{5}", "message": "Give the code of {{ town }}."}
    [check] = fill_checks(checks(given), {"town": "Bonn"})
    assert describe(check) == "Give the code of Bonn."
    assert review("None", **check.model_dump()).feedback == "Give the code of Bonn."


@pytest.mark.parametrize(("cell", "bound"), [("40", 40), (" 40.0 ", 40), ("0", 0)])
def test_a_bound_comes_from_an_input(cell, bound):
    [check] = fill_checks(checks(WORDS | {"max": "{{ n }}"}), {"n": cell})
    assert check.max == bound


@pytest.mark.parametrize("cell", ["forty", "-1", "4.5", "1.000", "1,000", "{{ n }}"])
def test_a_bound_that_is_no_plain_number_is_refused(cell):
    with pytest.raises(InvalidRequest, match=r"^n is .* whole number"):
        fill_checks(checks(WORDS | {"max": "{{ n }}"}), {"n": cell})


def test_an_optional_bound_that_is_empty_drops_the_check():
    assert fill_checks(checks(WORDS | {"max": "{{ n? }}"}), {}) == []


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("date", "2026-02-28", "2026-02-30"),
        ("date", "2026-02-28", "86400"),
        ("date-time", "2026-02-28T10:00:00Z", "tomorrow"),
        ("email", "a@shop.example", "a at shop"),
        ("uri", "https://shop.example/", "shop page"),
    ],
)
def test_formats_are_enforced_only_on_request(kind, good, bad):
    check = {"type": "json", "schema": {"format": kind}}
    assert review(json.dumps(good), **check, formats=True).passed
    assert review(json.dumps(bad), **check).passed
    assert kind in review(json.dumps(bad), **check, formats=True).feedback


@pytest.mark.parametrize(
    ("source", "text", "kinds", "said"),
    [
        ("{name} has %d files", "%d Dateien hat {name}", None, None),
        ("Hello {name}", "Hallo {Name}", None, '"{name}" is missing'),
        ("%d files", "Dateien", None, '"%d" is missing'),
        ("%s and %s", "%s", None, '"%s" appears 1 time; the source has 2'),
        ("%1$d of ${x} {{y}}", "{{ y }} ${x} %1$d", None, None),
        ("${x}", "{x}", None, '"${x}" is missing'),
        ("50% discount, %d%%", "50 % Rabatt, %d %%", None, None),
        ("<b>Save</b>", "<b>Speichern", None, '"</b>" is missing'),
        ('<a href="/a" title="Help"><br/>', "<a href='/a' title='Hilfe'><br>", None, None),
        ('<a href="/help">x</a>', '<a href="/hilfe">y</a>', None, "is not in the source"),
        ("{n, plural, one {day} other {days}}", "{n, plural, one {Tag} other {Tage}}", None, None),
        ("1,000.5 kg in 2 boxes", "2 Kisten, 1.000,50 kg", ["numbers"], None),
        ("1.5 kg", "15 kg", ["numbers"], '"1.5" is missing'),
        ("See https://a.example/x.", "Siehe https://a.example/y", ["urls"], "is missing"),
    ],
)  # fmt: skip
def test_preserves(source, text, kinds, said):
    found = review(text, type="preserves", source=source, **({"kinds": kinds} if kinds else {}))
    assert found.passed if said is None else said in found.feedback


@pytest.mark.parametrize(
    ("text", "value", "passed"),
    [
        ("Der Wasserkocher schaltet sich selbst ab.", "de", True),
        ("The kettle boils fast and switches itself off.", "de", False),
        ("Er schaltet sich selbst ab. It boils fast and switches itself off.", "de", False),
        ("Bluetooth Smart Speaker mit Voice Control", "de", True),
        ("OK", "de", True),
        ("Vannkokeren slår seg av når vannet koker.", "nb", True),
        ("水壶会自动关闭。", "zh-CN", True),
        ("水壶会自动关闭。", "en", False),
    ],
)
def test_language(text, value, passed):
    assert review(text, type="language", value=value).passed is passed


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ({"type": "language", "value": "German"}, "ISO 639-1"),
        ({"type": "preserves"}, "source"),
        ({"type": "clean", "field": ["a"]}, "field"),
    ],
)
def test_bad_options_are_refused(check, said):
    with pytest.raises(InvalidRequest, match=said):
        parse_check(json.dumps(check))


def test_a_terms_file_is_read_beside_its_recipe_as_windows_saves_it(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "banned.txt").write_text("günstig\r\n\r\n #sale \r\n", encoding="utf-8-sig")
    (folder / "r.yaml").write_text("checks: [{type: excludes, terms: [a], terms_file: banned.txt}]")
    assert load_recipe(folder / "r.yaml").checks[0].terms == ["a", "günstig", "#sale"]
    (folder / "banned.txt").unlink()
    with pytest.raises(InvalidRequest, match=r"checks\[0\].terms_file: .*banned.txt"):
        load_recipe(folder / "r.yaml")
    with pytest.raises(InvalidRequest, match="only in a recipe's file"):
        parse_check("{type: excludes, terms_file: banned.txt}")
