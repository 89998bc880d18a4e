"""Checks see what a reader sees."""

import json

import pytest

from redraft.checks import Evidence
from redraft.checks.types.length import measure
from redraft.template import as_text
from redraft.text.sentences import sentences
from tests.support.checks import run_checks
from tests.unit.test_checks import checks, review

HTML = "<p>Boils fast.</p><p>Shuts off.</p>"


@pytest.mark.parametrize(
    ("text", "term", "options", "found"),
    [
        ('{"d": "Steel.\\nBest in class."}', "best", {}, True),
        ('{"d": "Sehr g\\u00fcnstig."}', "günstig", {}, True),
        ("a <em>money</em> back promise", "money back", {}, True),
        ("a **money** back promise", "money back", {}, True),
        ("fish &amp; chips", "fish & chips", {}, True),
        ("world\u2011class", "world-class", {}, True),
        ("İndirim bugün", "indirim", {}, True),
        ("It cures colds.", "cure", {"forms": "en"}, True),
        ("It cures colds.", "cure", {}, False),
        ("A secure lid.", "cure", {"forms": "en"}, False),
    ],
)
def test_a_term_is_found_however_it_is_encoded(text, term, options, found):
    assert review(text, type="contains", terms=[term], **options).passed is found
    assert review(text, type="excludes", terms=[term], **options).passed is not found


@pytest.mark.parametrize(("unit", "count"), [("words", 4), ("sentences", 2), ("paragraphs", 2)])
def test_markup_is_not_counted(unit, count):
    assert review(HTML, type="length", unit=unit, min=count, max=count, markup="html").passed


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("یہ کیتلی تیز ہے۔ قیمت کم ہے۔", 2),
        ("Der Laden öffnet am 5. Mai in Bonn.", 1),
        ("It was not found by Dr. Smith to cause harm.", 1),
    ],
)
def test_sentences_end_where_a_reader_ends_them(text, count):
    assert measure("sentences", text) == len(sentences(text)) == count


def test_words_that_cannot_be_counted_are_no_pass():
    found = review("กาต้มน้ำนี้ต้มน้ำได้เร็วมากและปิดเอง", type="length", unit="words", max=3)
    assert not found.passed and "cannot count Thai words" in found.feedback


FACTS = "name: Brook Kettle\nprice: 39 EUR\nnotes: 1.7 litres, steel, switches itself off"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("The steel Brook Kettle holds 1.7 litres, switches itself off and costs 39 EUR.", None),
        ("It is a kettle.", '"39 EUR"'),
        (FACTS, "only copies"),
        (
            "The facts that were given:\n1. Price: 39 EUR\n"
            "2. Notes: 1.7 litres, steel, switches itself off",
            "only copies",
        ),
        *(
            (between.join(["Here is a kettle to like.", *FACTS.splitlines()]), "only copies")
            for between in (" - ", " • ", " | ", "; ")
        ),
        ("The Brook Kettle - steel, 1.7 litres - switches itself off; it costs 39 EUR.", None),
    ],
)
def test_mentions_is_not_passed_by_saying_nothing_or_by_copying(text, said):
    found = review(text, type="mentions", source=FACTS)
    assert found.passed if said is None else said in found.feedback


@pytest.mark.parametrize(
    ("task", "inputs", "counted"),
    [
        ("Describe it for our shop", FACTS, "0 of 5"),
        ("Describe this: steel, 39 EUR", "", "0 of 2"),
    ],
)
def test_mentions_counts_the_task_only_when_it_is_the_whole_source(task, inputs, counted):
    evidence = Evidence(task, source=lambda: f"{task}\n\n{inputs}")
    [found] = run_checks(checks({"type": "mentions"}), "It is good.", evidence)
    assert counted in found.feedback and "shop" not in found.feedback


NESTED = {
    "name": "Quay Cafe",
    "hours": {"Monday": "8:0-17:30", "Tuesday": "8:0-17:30"},
    "parking": {"garage": False, "street": True},
    "music": None,
    "opened": "2021-04-06",
    "reviews": [{"stars": 5, "text": "We came by bike. Lovely scones, strong coffee, kind staff."}],
}
CAFE = (
    "Since 6 April 2021, Quay Cafe has served from 8 AM to 5:30 PM. "
    "Guests like the scones, the coffee and the staff."
)


@pytest.mark.parametrize(
    "source",
    [
        json.dumps(NESTED, indent=1),
        "\n".join(f"{name}: {as_text(value)}" for name, value in NESTED.items()),
    ],
)
def test_mentions_reads_nested_inputs_in_which_null_and_flags_are_no_words(source):
    assert review(CAFE, type="mentions", source=source, min_share=1).passed
    said = review("It is a cafe with a garage.", type="mentions", source=source).feedback
    assert "0 of 4" in said and '"8:0-17:30"' in said and "garage" not in said


def test_mentions_compares_quantities_by_value():
    source = "size: 1.5 l\nprice: €20\nguarantee: 2 years\nfoldable: no"
    text = "For 20 euros you get 1,5 litres and a two-year guarantee."
    assert review(text, type="mentions", source=source, min_share=1).passed
    assert not review(text.replace("euros", "dollars"), type="mentions", source=source).passed


@pytest.mark.parametrize(
    ("check", "marked"),
    [
        ({"type": "excludes", "terms": ["cure"]}, ["Cure"]),
        ({"type": "excludes", "terms": ["cure"], "forms": "en"}, ["Cure", "cures"]),
        (
            {"type": "contains", "terms": ["cure", "absent"], "max": 1, "forms": "en"},
            ["Cure", "cures"],
        ),
        ({"type": "regex", "pattern": "s[a-z]+", "max": 0}, ["secure"]),
    ],
)
def test_what_occurs_too_often_is_marked(check, marked):
    text = "🫖 Cure it: a secure lid cures."
    assert [text[span.start : span.end] for span in review(text, **check).spans] == marked


@pytest.mark.parametrize(("price", "passed"), [(4.35, True), (7, True), (4.355, False)])
def test_a_multiple_is_judged_in_decimals(price, passed):
    assert review(str(price), type="json", schema={"multipleOf": 0.01}).passed is passed
