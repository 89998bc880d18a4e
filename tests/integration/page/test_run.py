"""A run's own page."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.files import image, pdf, sent
from tests.support.page import button, lose_the_answer, region
from tests.support.provider import Gate, rulings, text, verdict

PLAIN = {"name": "plain"}


def test_the_cost_of_a_call_that_outlived_a_cancel_appears(page, visit, client, provider):
    provider.script(writer=[text("A kettle.").held(gate := Gate())])
    run = client.submit("Announce our kettle", recipe=PLAIN)
    gate.wait()
    visit(f"runs/{run.id}")
    button(page, "Cancel run").click()
    expect(page.get_by_role("list", name="Steps")).to_contain_text("not finished")
    spent = page.locator(".facts dd").first
    expect(spent).to_have_text("$0")
    gate.release()
    expect(spent).not_to_have_text("$0")


def test_your_own_draft_is_marked_and_its_words_are_counted_as_the_check_counts(
    page, visit, client
):
    check = {"type": "length", "unit": "words", "min": 4, "max": 4, "markup": "html"}
    draft = '<p class="a b c">Fast—very fast – a…</p>'
    run = client.submit("Announce our kettle", recipe={"checks": [check]}, draft=draft)
    visit(f"runs/{run.id}")
    expect(region(page, "Outcome")).to_contain_text("Final text · your own draft · 4 words")
    expect(page.get_by_role("article", name="Draft 1")).to_contain_text("Your own draft")
    expect(page.get_by_role("list", name="Steps")).to_contain_text("Check your own draft")
    expect(region(page, "Outcome")).to_contain_text("Approved by the checks, not by a person.")


def test_one_word_and_one_break_in_a_long_paragraph_are_all_that_is_marked(
    page, visit, client, provider
):
    long = " ".join(f"word{n}" for n in range(3_300))
    changed = long.replace("word9 ", "other ").replace("word3000 ", "word3000\n\n")
    provider.script(writer=[long, changed], critic=[verdict(5), verdict(9)])
    run = client.submit("Write", recipe={"critics": [{"name": "editor"}]})
    visit(f"runs/{run.id}")
    second = page.get_by_role("article", name="Draft 2")
    expect(second.locator("del")).to_have_text(["word9"])
    expect(second.locator("ins")).to_have_text(["other", ""])
    expect(second.locator("ins").get_by_role("img", name="line break")).to_be_visible()
    expect(region(page, "Outcome")).to_contain_text("Approved by the critic “editor”")


def test_a_run_that_did_not_pass_says_so_and_runs_again_once(page, visit, client, provider):
    provider.script(writer=["A pot.", "A kettle."])
    check = {"type": "contains", "terms": ["kettle"]}
    run = client.submit("Announce it", recipe={"checks": [check]}, limits={"max_iterations": 1})
    visit(f"runs/{run.id}")
    expect(region(page, "Outcome").get_by_role("heading", level=2)).to_have_text("Did not pass")
    lose_the_answer(page, "**/rerun?*")
    button(page, "Run again").click()
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    button(page, "Run again").click()
    expect(region(page, "Outcome")).to_contain_text("A kettle.")
    assert run.id not in page.url
    assert len(provider.requests) == 2


def test_each_attempts_prompt_and_reply_can_be_read(page, visit, client, provider):
    provider.script(writer=["A kettle."], critic=["<b>No verdict</b>", verdict(9)])
    run = client.submit("Announce our kettle", recipe={"critics": [{"name": "editor"}]})
    run.result(60)
    visit(f"runs/{run.id}")
    page.get_by_text("Prompts and replies").click()
    calls = page.locator(".calls .call")
    names = ["Write draft 1", "Editor reads draft 1", "Editor reads draft 1, try 2"]
    expect(calls.locator("summary")).to_have_text(names)
    calls.nth(1).locator("summary").click()
    shown = calls.nth(1).locator("pre:visible").all_text_contents()
    kept = run.calls()[1]
    assert {*(message.text for message in kept.messages), "<b>No verdict</b>", kept.error} <= {
        *shown
    }


def test_attachments_are_shown_to_an_editor_and_after_the_run(page, visit, client, provider):
    provider.script(writer=["A kettle."])
    files = [sent("photo.png", image()), sent("spec.pdf", spec := pdf("1.7 litres"))]
    run = client.submit("Describe it", recipe={"approval": {}}, attachments=files)
    run.wait(60)
    visit("review")
    photo = page.get_by_role("img", name="photo.png")
    expect(photo).to_have_js_property("naturalWidth", 64)
    with page.expect_download() as download:
        page.get_by_role("button", name="spec.pdf").click()
    assert Path(download.value.path()).read_bytes() == spec
    run.approve()
    visit(f"runs/{run.id}")
    expect(region(page, "Outcome")).to_be_visible()
    expect(photo).to_have_js_property("naturalWidth", 64)


def test_each_supported_sentence_stands_beside_the_sources_words(page, visit, client, provider):
    provider.script(judge=[rulings(("no_claim", []), ("supported", ["body <b>brushed</b> steel"]))])
    inputs, recipe = {"body": "<b>Brushed</b> steel"}, {"checks": [{"type": "grounded"}]}
    run = client.submit(inputs=inputs, draft="Hello 👋. It is steel.", recipe=recipe)
    visit(f"runs/{run.id}")
    page.get_by_text("The source's words behind 1 sentence").click()
    expect(page.locator(".evidence dt")).to_have_text("It is steel.")
    expect(page.locator(".evidence q")).to_have_text("body: <b>Brushed</b> steel")
    expect(page.get_by_role("list", name="Steps")).to_contain_text("Hold it to its source")
