"""An editor sees what they need, and loses nothing."""

import csv
import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.page import APPROVAL, alert, button, press, region
from tests.support.provider import verdict

DOUBTFUL = {"critics": [{"name": "editor"}], "limits": {"max_iterations": 2}}


def test_a_rejected_row_has_no_text_in_the_download(page, visit, client, provider):
    provider.script(writer=["A kettle with far too many words.", "A kettle."])
    batch = client.submit_batch([{"task": "Announce our kettle"}], recipe=APPROVAL)
    batch.wait(60)
    visit(f"batches/{batch.id}")
    page.get_by_role("main").get_by_role("link", name="Review", exact=True).click()
    button(page, "Reject").click()
    button(page, "Reject it").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    page.go_back()
    with page.expect_download() as download:
        button(page, "CSV").click()
    [row] = csv.DictReader(Path(download.value.path()).read_text().splitlines())
    assert (row["status"], row["output"]) == ("denied", "")


def test_a_double_press_approves_one_text_even_if_the_next_was_seen_before(page, visit, waiting):
    runs = [waiting(task) for task in ("First", "Second", "Third")]
    visit("review")
    for key, task in zip("jjkk", ["Second", "Third", "Second", "First"], strict=True):
        press(page, key, "Approve")
        expect(region(page, "Request")).to_contain_text(task)
    # The second press comes as the next text appears, however slow this machine is.
    page.evaluate(
        """() => new MutationObserver((_, watching) => {
             if (!document.querySelector(".brief")?.textContent.includes("Second")) return;
             watching.disconnect();
             document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
           }).observe(document.body, { childList: true, subtree: true })"""
    )
    press(page, "a", "Approve")
    expect(region(page, "Request")).to_contain_text("Second")
    button(page, "Reject").click()
    button(page, "Reject it").click()
    expect(region(page, "Request")).to_contain_text("Third")
    assert [run.get().status for run in runs] == ["success", "denied", "waiting"]


def test_an_edit_is_kept_until_it_is_sent_or_discarded(page, visit, waiting):
    first, second = waiting("First"), waiting("Second")
    visit("review")
    edit = page.get_by_label("Your edit")
    press(page, "e", "Edit")
    edit.fill("My kettle.")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect(region(page, "Review")).to_contain_text("Your edit is kept, but has not been sent.")
    expect(button(page, "Approve")).to_be_disabled()
    button(page, "Next").click()
    expect(region(page, "Request")).to_contain_text("Second")
    button(page, "Previous").click()
    expect(edit).to_have_value("My kettle.")
    page.get_by_role("link", name="Open the run").click()
    expect(button(page, "Cancel run")).to_be_visible()
    expect(edit).to_have_value("My kettle.")
    page.reload()
    button(page, "Approve the edit").click()
    assert first.result(60).output == "My kettle."

    visit("review")
    expect(region(page, "Request")).to_contain_text("Second")
    button(page, "Edit").click()
    edit.fill("Never mind.")
    button(page, "Back").click()
    button(page, "Discard it").click()
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert second.result(60).output == "A kettle."
    assert not [key for key in page.evaluate("Object.keys(localStorage)") if "unsent" in key]


def test_an_edit_outlasts_a_wait_that_ended_while_its_editor_was_away(page, visit, waiting):
    run = waiting()
    visit("review")
    button(page, "Edit").click()
    page.get_by_label("Your edit").fill("My kettle.")
    page.get_by_role("link", name="Batches").click()
    run.approve(by="editor-2")
    visit(f"runs/{run.id}")
    expect(page.get_by_label("What you wrote was not sent")).to_have_value("My kettle.")
    button(page, "Carry on").click()
    expect(region(page, "Review")).to_have_count(0)


def test_a_row_shows_its_brief_rules_facts_place_and_expiry(page, visit, client, provider):
    provider.script(writer=["The K1."], critic=[verdict(9)])
    recipe = {
        "writer": {"prompt": "Describe {{ name }} at {{ item.price }}."},
        "checks": [{"type": "contains", "terms": ["{{ name }}"]}],
        "critics": [{"criteria": ["It sounds warm."]}],
        "approval": {"timeout_seconds": 3.5 * 3_600},
    }
    row = {"name": "K1", "item": {"price": "39 EUR"}, "margin": "62%"}
    batch = client.submit_batch([row], recipe=recipe)
    batch.wait(60)
    visit("review")
    brief = region(page, "Request")
    expect(brief).to_contain_text("What was askedDescribe K1 at 39 EUR.")
    expect(brief.get_by_role("listitem")).to_have_text(
        ['Include "K1" in the text.', "It sounds warm."]
    )
    expect(brief).to_contain_text(f"Row 1 of {batch.id}")
    expect(brief).to_contain_text("expires in 3 h")
    expect(brief.locator("dd:visible")).to_have_text(["K1", "39 EUR"])
    brief.get_by_text("Not given to the writer").click()
    expect(brief.get_by_text("62%")).to_be_visible()


def test_a_stalled_run_says_why_and_what_a_send_back_would_do(page, visit, waiting, provider):
    provider.script(writer=["A kettle."], critic=[verdict(5, "Flat.")])
    waiting(recipe={"critics": [{}], "approval": {"when": "unmet"}})
    visit("review")
    expect(region(page, "Review")).to_contain_text("kept repeating an earlier draft")
    expect(region(page, "Review")).to_contain_text("approved without coming back to you")


def test_a_rewrite_beyond_the_cap_returns_with_the_feedback_and_the_earlier_text(
    page, visit, waiting, provider
):
    provider.script(
        writer=["A pot.", "A kettle.", "A teal kettle."],
        critic=[verdict(4), verdict(5), verdict(9)],
    )
    run = waiting(recipe={**DOUBTFUL, "approval": {"when": "unmet", "revisions": 1}})
    visit("review")
    page.get_by_label("Your name").fill("editor-1")
    button(page, "Send back").click()
    page.get_by_label("What should change?").fill("Name its colour")
    button(page, "Send it back").click()
    review = region(page, "Review")
    expect(review).to_contain_text("editor-1 sent back draft 2:Name its colourA teal kettle.")
    expect(page.get_by_role("article", name="Draft 2")).to_contain_text("kettle")
    expect(page.get_by_role("article", name="Draft 3").locator("ins")).to_have_text("teal")
    expect(review).to_contain_text("It cannot be sent back: it has used 3 of 3 drafts.")
    expect(button(page, "Send back")).to_be_disabled()
    assert run.get().status == "waiting"


def test_a_send_back_at_the_batchs_cost_limit_is_refused_and_keeps_the_feedback(
    page, visit, client, provider
):
    provider.script(writer=["A kettle."])
    rows = [{"task": "Announce our kettle"}]
    batch = client.submit_batch(rows, recipe=APPROVAL)
    batch.wait(60)
    visit("review")
    button(page, "Send back").click()
    page.get_by_label("What should change?").fill("Name its colour")
    client.submit_batch(rows, recipe=APPROVAL, batch_id=batch.id, max_cost_usd=1e-9)
    button(page, "Send it back").click()
    expect(alert(page)).to_contain_text("its batch has reached its cost limit")
    expect(page.get_by_label("What should change?")).to_have_value("Name its colour")
    page.reload()
    expect(region(page, "Review")).to_contain_text("It cannot be sent back: its batch has reached")
    assert batch.page().results[0].waiting.text == "A kettle."


def test_all_that_wait_can_be_reached_soonest_first_and_by_batch(page, visit, client, waiting):
    batch = client.submit_batch([{"task": f"Row {n}"} for n in range(51)], recipe=APPROVAL)
    batch.wait(60)
    waiting("Urgent", {"approval": {"timeout_seconds": 3_000}})
    visit("review")
    queue = page.get_by_role("list", name="Waiting runs").get_by_role("button")
    expect(queue).to_have_count(50)
    expect(queue.first).to_contain_text("Urgent")
    queue.last.click()
    expect(queue.last).to_have_attribute("aria-current", "true")
    press(page, "j", "Next")
    expect(queue).to_have_count(2)
    page.get_by_label("Batch").select_option(batch.id)
    expect(queue).to_have_count(50)
    expect(queue.filter(has_text="Urgent")).to_have_count(0)
    page.get_by_role("link", name="Later").click()
    expect(queue).to_have_count(1)


def test_a_name_typed_on_one_text_signs_another(page, visit, waiting):
    first, _ = waiting("First"), waiting("Second")
    visit("review")
    press(page, "j", "Approve")
    expect(region(page, "Request")).to_contain_text("Second")
    page.get_by_label("Your name").fill("editor-1")
    button(page, "Previous").click()
    expect(region(page, "Request")).to_contain_text("First")
    button(page, "Approve").click()
    first.result(60)
    assert first.get().replies[0].by == "editor-1"


def test_structured_output_is_edited_field_by_field(page, visit, waiting, provider):
    given = '{"en": {"title": "Kettle", "tags": ["a", "b"]}, "price": 39, "sale": false, "id": %s}'
    provider.script(writer=[given % 12345678901234567890])
    checks = [{"type": "json"}, {"type": "length", "field": "en.title", "unit": "words", "max": 2}]
    run = waiting(recipe={"approval": {}, "checks": checks})
    visit("review")
    shown = ["Kettle", "a", "b", "39", "false", "12345678901234567890"]
    expect(region(page, "Review").locator(".prose")).to_have_text(shown)
    button(page, "Edit").click()
    page.get_by_label("en title").fill("A far too long title")
    button(page, "Remove en tags 1").click()
    button(page, "Add to en tags").click()
    page.keyboard.type('say "c"')
    page.get_by_label("price").fill("41.5")
    page.get_by_label("sale").check()
    button(page, "Approve the edit").click()
    expect(alert(page)).to_contain_text("must pass the checks")
    page.get_by_label("en title").fill("Teal kettle")
    button(page, "Edit as JSON").click()
    edited = json.loads(page.get_by_label("Your edit").input_value())
    button(page, "Approve the edit").click()
    assert (
        run.result(60).data
        == edited
        == {
            "en": {"title": "Teal kettle", "tags": ["b", 'say "c"']},
            "price": 41.5,
            "sale": True,
            "id": 12345678901234567890,
        }
    )
