"""`grounded` in whole runs by the real verifier."""

import json

import pytest

from tests.conftest import Fleet
from tests.support.files import pdf, sent
from tests.support.provider import call, data
from tests.unit.test_verifier import MODEL, needs_extra

pytestmark = [needs_extra, pytest.mark.timeout(600)]

KETTLE = {"name": "Brook Kettle", "price": "39 EUR", "notes": "1.7 litres, steel"}
TRUE = "The Brook Kettle is made of steel, holds 1.7 litres and costs 39 EUR."
TALL = "The Eiffel Tower is 330 metres tall."


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    notes = tmp_path_factory.mktemp("notes")
    (notes / "tower.md").write_text(TALL)
    fleet = Fleet(tmp_path_factory.mktemp("grounded"))
    config = '[models.small]\nmodel = "gemini-3.5-flash-lite"\nprofile = "small"'
    fleet.worker(config=config, REDRAFT_VERIFIER_MODEL=MODEL, REDRAFT_SOURCE_DIR=notes)
    yield fleet
    fleet.close()
    fleet.assert_no_internal_errors()


def test_describe_marks_an_invented_sentence_and_tells_the_refiner(stack):
    invented = "It has a charming hand-drawn pattern."
    stack.provider.script(writer=["It is a kettle.", f"{TRUE} {invented}", TRUE])
    run = stack.client.submit(inputs=KETTLE, recipe="describe", model="small")
    assert (run.result(500).status, run.result().output) == ("success", TRUE)
    empty, second, _ = run.get().drafts
    assert [review.source for review in empty.reviews if not review.passed] == ["mentions"]
    [span] = second.reviews[-1].spans
    assert second.text[span.start : span.end] == invented
    assert f'does not support "{invented}"' in stack.provider.requests[2].text


def test_a_small_writer_may_not_misspell_a_name_but_another_may_spell_it_its_own_way(stack):
    misspelt = TRUE.replace("Brook", "Brock")
    for model, outputs in ("small", [misspelt, TRUE]), (None, [misspelt]):
        stack.provider.script(writer=[misspelt, TRUE])
        run = stack.client.submit(inputs=KETTLE, recipe="describe", model=model)
        assert run.result(500).status == "success"
        assert [draft.text for draft in run.get().drafts] == outputs


def test_an_attached_pdf_supports_what_it_says_and_no_more(stack):
    stack.provider.script(writer=["The Eiffel Tower is made of wood.", TALL])
    recipe, guide = (
        {"checks": [{"type": "grounded", "by": "verifier"}]},
        sent("guide.pdf", pdf(TALL)),
    )
    result = stack.client.submit("Give a fact", recipe=recipe, attachments=[guide]).result(500)
    assert (result.status, result.iterations, result.output) == ("success", 2, TALL)


def test_research_holds_claims_to_quotations_and_the_report_to_its_sources(stack):
    claims = ["The Eiffel Tower has a height of 330 metres.", "The Eiffel Tower is made of wood."]
    findings = [
        {"subquery": "How tall?", "claim": claim, "source": "tower.md", "quotation": TALL}
        for claim in claims
    ]
    reports = ["The tower is painted green [1].", "The Eiffel Tower is 330 metres high [1]."]
    stack.provider.reset()
    stack.provider.script(
        writer=[call("search", query="Eiffel Tower"), data({"findings": findings}), *reports]
    )
    recipe = {
        "writer": {"tools": ["search"], "output": "findings"},
        "compose": {"checks": [{"type": "grounded", "by": "verifier"}, {"type": "citations"}]},
        "checks": [{"type": "grounded", "by": "verifier"}],
    }
    run = stack.client.submit("How tall?", recipe=recipe)
    assert run.result(500).output.startswith(reports[1])
    [kept] = json.loads(run.get().drafts[0].text)["findings"]
    assert kept["claim"] == claims[0]
