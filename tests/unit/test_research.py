"""What counts as a finding, and what code adds to a report."""

import jsonschema
import pytest

from redraft.checks import Evidence
from redraft.schemas.calls import ToolResult
from redraft.schemas.checks import CitationsCheck
from redraft.schemas.findings import Findings
from redraft.tools.results import Part, assemble
from redraft.writing import guided
from redraft.writing.prompts.research import findings_schema
from redraft.writing.research import material, merge, render, with_gaps, with_sources
from tests.support.checks import run_checks

A, B = "https://a.org/wal", "notes/b.md"
TEXT = "The standby’s lag is “up to 100” ms —\nat the café. It holds up to 1.5 GB of WAL."
RESULTS = [
    assemble(
        [Part(TEXT, A, True), Part("Slots came in version 9.4. 复制槽可以保留日志", B, True)], 999
    )
]
START = Findings(subqueries=["How big is the lag?", "What are slots?"])


def finding(**changes):
    lag = {"subquery": START.subqueries[0], "claim": "WAL is 1.5 GB.", "source": A}
    return {**lag, "quotation": "It holds up to 1.5 GB of WAL.", **changes}


def merged(*items, earlier=START, results=RESULTS):
    return merge(earlier, {"findings": list(items)}, results)


SLOTS = finding(
    subquery="What are slots?", claim="New in 9.4.", source=B, quotation="Slots came in version 9.4"
)
BOTH = merged(finding(), SLOTS)[0]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"quotation": 'The standby\'s  lag is "up to 100" ms - at the cafe\u0301.'},
        {"quotation": "“…holds up to 1.5 GB…”"},
        {"source": f"{A}/#lag", "subquery": "how big is the lag"},
    ],
)
def test_a_real_quotation_counts_whatever_its_typography(changes):
    findings, dropped = merged(finding(**changes))
    assert [(f.subquery, f.source) for f in findings.findings] == [(START.subqueries[0], A)]
    assert not dropped


def test_a_quotation_in_a_script_with_no_spaces_counts():
    assert merged(finding(source=B, quotation="复制槽可以保留"))[0].findings


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"source": "https://invented.org/wal"}, "no tool returned"),
        ({"source": B}, "is not in notes/b.md"),
        ({"quotation": "It holds up to 2.5 GB of WAL."}, "is not in"),
        ({"quotation": "The standby's lag is 'up to 10"}, "is not in"),
        ({"quotation": "It holds up to 1."}, "is not in"),
        ({"quotation": "It holds ... GB of WAL"}, "is not in"),
        ({"quotation": "of WAL"}, "too short"),
        ({"subquery": "Something else"}, "not one of the subqueries"),
    ],
)
def test_an_unproven_finding_is_dropped_with_the_reason(changes, why):
    findings, (reason,) = merged(finding(**changes))
    assert not findings.findings
    assert why in reason


def test_an_error_is_no_evidence():
    error = ToolResult(text=RESULTS[0].text, passages=RESULTS[0].passages, is_error=True)
    assert not merged(finding(), results=[error])[0].findings


def test_a_later_pass_loses_nothing_and_repeats_add_nothing():
    again = [finding(claim="Reworded."), finding(quotation="holds up to 1.5 GB")]
    assert render(merged(*again, earlier=BOTH)[0]) == render(BOTH)
    assert merged(earlier=BOTH, results=[])[0] == Findings.model_validate_json(render(BOTH))


@pytest.mark.parametrize("reply", [None, "text", {}, {"findings": 1}, {"findings": [{"claim": 1}]}])
def test_a_reply_of_the_wrong_shape_is_refused_in_words(reply):
    with pytest.raises(ValueError, match="finding"):
        merge(START, reply, RESULTS)


def test_one_malformed_finding_does_not_cost_the_others():
    findings, dropped = merged(7, finding())
    assert (len(findings.findings), len(dropped)) == (1, 1)


def test_the_schema_holds_a_finding_to_the_subqueries():
    fits = jsonschema.Draft202012Validator(findings_schema(START.subqueries)).is_valid
    assert fits({"findings": [finding()]})
    assert not fits({"findings": [finding(subquery="Other")]})


def test_a_small_model_chooses_among_whole_new_sentences_and_code_names_their_sources():
    slot, lag = "A slot keeps WAL until it is read.", "The lag is usually under one second."
    noise = "Heading With Plenty Of Words In It\nThe default is false. DROP_SLOT slot_name WAIT ..."
    results = [assemble([Part(f"{slot} {noise}", A, True), Part(lag, B, True)], 999)]
    choices = guided.sentences(START, results)
    assert choices == {slot: A, lag: B}

    fits = jsonschema.Draft202012Validator(guided.schema(choices)).is_valid
    assert fits({"findings": [lag, slot]})
    assert not fits({"findings": ["Made up."]})
    many = [f"Sentence {number}." for number in range(7)]
    fits = jsonschema.Draft202012Validator(guided.schema(dict.fromkeys(many, A))).is_valid
    assert fits({"findings": many[:6]}) and not fits({"findings": many})

    reply = guided.as_findings({"findings": [lag, "Made up.", []]}, START.subqueries[0], choices)
    found = merge(START, reply, results)[0]
    assert [(f.claim, f.source) for f in found.findings] == [(lag, B)]
    assert guided.sentences(found, results) == {slot: A}


def test_a_small_model_takes_each_subquery_in_turn_and_then_the_least_covered():
    lag, slots = START.subqueries
    only_lag = merged(finding())[0]
    assert [guided.subquery_for(n, START) for n in (1, 2)] == [lag, slots]
    assert guided.subquery_for(3, only_lag) == slots


def test_code_cites_for_a_small_model_but_does_not_cover_its_false_citation():
    def passes(answer):
        report = with_sources(guided.report(answer, BOTH), BOTH)
        return run_checks([CitationsCheck()], report, Evidence(findings=BOTH))[0].passed

    assert guided.report("Yes.", BOTH).startswith("Yes.\n\n## How big is the lag?\n- WAL is")
    assert passes("Yes.")
    assert not passes("Yes [3].")


def test_the_composer_sees_numbered_sources_and_what_was_not_found():
    assert "- New in 9.4. [2]" in material(BOTH)
    assert material(BOTH).endswith(f"[1] {A}\n[2] {B}")
    assert "What are slots?\n- Nothing was found." in material(merged(finding())[0])


def test_only_cited_sources_are_listed_and_only_once():
    report = with_sources("Slots are new [2], unlike `a[1]`.", BOTH)
    assert report.endswith(f"\n\n## Sources\n\n- [2] {B}")
    assert with_sources(report, BOTH) == report
    assert with_sources("Both [1-2].", BOTH).endswith(f"- [1] {A}\n- [2] {B}")


def test_a_list_of_sources_that_leaves_one_out_is_completed():
    report = f"Both [1, 2].\n\n**Sources:**\n- [1] {A}"
    assert with_sources(report, BOTH) == f"{report}\n- [2] {B}"


def test_gaps_come_before_the_sources():
    report = with_gaps(with_sources("New [2].", BOTH), ["lag: 1 fact\nslots: 1 source"])
    assert "\n- lag: 1 fact\n- slots: 1 source\n\n## Sources" in report
    assert with_gaps("Whole.", []) == "Whole."
