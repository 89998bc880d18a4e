"""`grounded` by a model: what the judge is shown, and how much of its reply code believes."""

import json
from dataclasses import replace

import pytest

from redraft.checks import Evidence, judge
from redraft.checks.rulings import Rulings, claims_of
from redraft.schemas.findings import Finding, Findings
from redraft.schemas.recipe import Recipe
from redraft.text.quotations import Quotable

SOURCE = "name: Brook Kettle\nholds: 1.7 litres\nbody: brushed steel\nstored at: -18 °C"


def checks(**options):
    return Recipe(checks=[{"type": "grounded", "by": "model", **options}]).checks


def reviewed(text, *rulings, omitted=(), last_chance=False, evidence=None, **options):
    """Each ruling is a verdict, its quotations, and perhaps the words at fault."""
    evidence = evidence or Evidence(source=lambda: SOURCE)
    inquiry = judge(checks(**options), text, evidence).inquiry
    sentences = [
        {"number": number, "verdict": verdict, "quotes": quotes, "fault": "".join(fault)}
        for number, (verdict, quotes, *fault) in enumerate(rulings, 1)
    ]
    reply = Rulings(sentences=sentences, omitted=omitted)
    answers = {inquiry: reply.outcome(inquiry, last_chance=last_chance)}
    [review] = judge(checks(**options), text, replace(evidence, answers=answers)).reviews
    return review


def marked(text, spans):
    return [text[span.start : span.end] for span in spans]


@pytest.mark.parametrize(
    ("source", "quotation", "found"),
    [
        ("It holds 1.7 Litres, easily.", "holds  1.7litres", "holds 1.7 Litres"),
        ("It’s “well-made” – truly", "it's well made", "It’s “well-made"),
        ('{"Parking": {"garage": false}}', "garage: false", 'garage": false'),
        (r'{"text": "Great.\nThe caf\u00e9 is calm"}', "Great. The café", "Great. The café"),
        ("Cafe\u0301 ﬁlter", "Café filter", "Café ﬁlter"),
        ("容量は1.7リットルです。", "1.7リットル", "1.7リットル"),
        (
            "Open daily, except in May, from nine",
            "Open daily … from nine",
            "Open daily … from nine",
        ),
        ("Open daily from nine", "from nine ... Open daily", None),
        ("up to 100 cups", "up to 10", None),
        ("It holds 1.7 litres", "7 litres", None),
        ("It holds 1.7 litres", "17 litres", None),
        ("stored at -18 °C", "at 18 °C", None),
        ("costs €39", "costs $39", None),
        ("It is unsafe", "safe", None),
        ("Anything at all.", " . ", None),
    ],
)
def test_a_quotation_is_found_whatever_its_case_spacing_and_punctuation(source, quotation, found):
    assert Quotable(source).find(quotation) == found


def test_no_part_of_a_text_is_kept_from_the_judge():
    text = (
        "# Ships free\n\n**Lifetime warranty**\n\nIt is steel. It is\nlight.\n\n- Two lids\n\n"
        "<h2>Made in Peru</h2><p>See [the shop](https://shop.example/k).</p>\n\n---\n"
    )
    assert [claim.text for claim in claims_of(text)] == [
        "Ships free",
        "Lifetime warranty",
        "It is steel.",
        "It is light.",
        "Two lids",
        "Made in Peru",
        "See the shop. (https://shop.example/k)",
    ]


def test_json_is_judged_by_its_values_and_a_field_by_all_of_its_items_in_one_call():
    items = [{"line": 'A "big" lid. Steel.', "litres": 2}, {"line": "Steel.", "litres": None}]
    text = json.dumps({"title": "Brook", "items": items})
    evidence = Evidence(source=lambda: SOURCE)
    assert judge(checks(), text, evidence).inquiry.sentences == [
        "title: Brook",
        'items.0.line: A "big" lid.',
        "items.0.line: Steel.",
        "items.0.litres: 2",
        "items.1.line: Steel.",
    ]
    rulings = [("unsupported", []), ("supported", ["steel"]), ("unsupported", [])]
    review = reviewed(text, *rulings, field="items.line")
    assert marked(text, review.spans) == [r"A \"big\" lid.", "Steel."]
    assert review.spans[1].start == text.rindex("Steel.")
    assert "missing" in judge(checks(field="price"), text, evidence).reviews[0].feedback


def test_a_pass_gives_the_sources_own_words_for_each_supported_sentence():
    text = "Hi Anna.\r\n\r\nThe kettle takes 1.7 litres."
    review = reviewed(text, ("no_claim", []), ("supported", ["HOLDS 1.7 litres"]))
    [backing] = review.evidence
    assert review.passed and review.estimate
    assert (marked(text, [backing.span]), backing.quotes) == (
        ["The kettle takes 1.7 litres."],
        ["holds: 1.7 litres"],
    )


@pytest.mark.parametrize("verdict", ["unsupported", "supported"])
def test_words_at_fault_are_told_and_their_sentence_is_marked(verdict):
    text = "It is steel. It has a copper lid."
    review = reviewed(text, ("supported", ["steel"]), (verdict, ["steel"], "copper lid"))
    assert not review.passed and len(review.evidence) == 1
    assert '"copper lid" in "It has a copper lid."' in review.feedback
    assert marked(text, review.spans) == ["It has a copper lid."]


@pytest.mark.parametrize(
    "text",
    [
        "It costs 49 EUR.",
        "It lasts for ten years.",
        "Es kommt am 3. Mai.",
        "Write to help@shop.example.com.",
        "See [our shop](https://shop.example).",
    ],
)
def test_no_claim_is_refused_for_a_quantity_a_date_or_an_address(text):
    assert not reviewed(text, ("no_claim", [])).passed


@pytest.mark.parametrize("quotes", [[], [""], ["solid gold"], ["steel", "solid gold"]])
def test_a_missing_or_invented_quotation_is_asked_for_again_and_then_fails(quotes):
    with pytest.raises(ValueError, match="quotation"):
        reviewed("It is gold.", ("supported", quotes))
    assert not reviewed("It is gold.", ("supported", quotes), last_chance=True).passed


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_reply_must_rule_on_each_sentence_once(count):
    with pytest.raises(ValueError, match="from 1 to 2"):
        reviewed("It is steel. It is gold.", *[("supported", ["steel"])] * count, last_chance=True)


def test_only_complete_fails_what_is_left_out():
    ruling, omitted = ("supported", ["steel"]), ["1.7 litres"]
    assert reviewed("It is steel.", ruling, omitted=omitted).passed
    review = reviewed("It is steel.", ruling, omitted=omitted, complete=True)
    assert not review.passed and 'leaves out "1.7 litres"' in review.feedback
    for unsound in (None, ["solid gold"]):
        with pytest.raises(ValueError, match=r"omitted|quotation"):
            reviewed("It is steel.", ruling, omitted=unsound, complete=True)


@pytest.mark.parametrize("by", ["model", "verifier"])
@pytest.mark.parametrize("text", ["It holds 1.7 gallons.", "Hello. Keep it at 18 °C."])
def test_a_changed_unit_or_sign_fails_before_anyone_is_asked(text, by):
    judged = judge(checks(by=by), text, Evidence(source=lambda: SOURCE), slow="always")
    [review] = judged.reviews
    assert not review.passed and judged.inquiry is None
    assert marked(text, review.spans) == [text.removeprefix("Hello. ")]


def test_a_report_must_quote_the_source_that_it_cites():
    passages = {"a.md": "The tower is tall.", "b.md": "The bridge is red."}
    found = [Finding(subquery="q", claim=t, source=s, quotation=t) for s, t in passages.items()]
    evidence = Evidence(findings=Findings(findings=found), passages=lambda: passages)
    report = "It is tall. [1] The bridge is red [1].\n\n## Sources\n\n- [1] a.md"
    rulings = [("supported", ["tower is tall"]), ("supported", ["bridge is red"])]
    review = reviewed(report, *rulings, evidence=evidence)
    assert marked(report, review.spans) == ["The bridge is red [1]."]
    assert reviewed(report.replace("red [1]", "red [2]"), *rulings, evidence=evidence).passed


@pytest.mark.parametrize("text", ["![Holds 9 litres](k.png)", '<img src="k" alt="Holds 9 litres">'])
def test_what_an_image_is_said_to_show_is_a_claim(text):
    assert [claim.text for claim in claims_of(text)] == ["(Holds 9 litres)"]


def test_a_text_that_keeps_its_outer_space_has_its_sentences_marked_in_place():
    text = "\n\n  It is steel. It is gold."
    evidence = Evidence(source=lambda: SOURCE, verbatim=True)
    review = reviewed(text, ("supported", ["steel"]), ("unsupported", []), evidence=evidence)
    assert marked(text, [review.evidence[0].span, *review.spans]) == ["It is steel.", "It is gold."]


def test_a_vowel_sign_is_part_of_a_quoted_word():
    source = Quotable("कीमत कम है")
    assert source.find("कमी") is None and source.find("कम है") == "कम है"
