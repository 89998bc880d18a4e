"""Checks see what a reader sees."""

import pytest

from redraft.checks import Evidence
from redraft.checks.types.length import measure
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
