"""The page says what really happened, and loses nothing that was typed."""

import json
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from redraft import NotFound
from tests.support.page import alert, button, lose_the_answer, press, region
from tests.support.provider import Gate, bad_key, blocked, http_error, text, throttled

PLAIN = {"name": "plain"}


def test_a_run_is_deleted_from_its_page_and_one_deleted_elsewhere_says_so(page, visit, waiting):
    mine, other = waiting(), waiting()
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    visit(f"runs/{mine.id}")
    button(page, "Delete").click()
    expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
    assert "cannot be undone" in asked[0]
    with pytest.raises(NotFound):
        mine.get()

    visit(f"runs/{other.id}")
    button(page, "Edit").click()
    page.get_by_label("Your edit").fill("My kettle.")
    other.delete()
    expect(page.get_by_role("heading", name="This run was deleted")).to_be_visible()
    expect(page.get_by_label("What you wrote was not sent")).to_have_value("My kettle.")


def test_a_failing_provider_is_one_steady_message_and_its_tries_add_up(
    page, visit, client, provider
):
    retry = text("A kettle.").held(gate := Gate())
    provider.script(writer=[throttled(0), throttled(0), http_error(), retry])
    run = client.submit("Announce it", recipe=PLAIN, model=f"gemini-{uuid4().hex}")
    gate.wait()  # the server names no delay while a retry is under way
    visit(f"runs/{run.id}")
    expect(region(page, "Outcome")).to_contain_text("Waiting for the provider.")
    expect(region(page, "Outcome")).to_contain_text("keeps trying for two minutes at most")
    gate.release()
    expect(region(page, "Outcome")).to_contain_text("A kettle.")
    expect(page.locator(".facts")).to_contain_text("Model calls2")
    expect(page.locator(".facts")).to_contain_text("Tries turned away2")
    page.get_by_text("Prompts and replies").click()
    tries = ["Write draft 1", *(f"Write draft 1, try {n}" for n in (2, 3, 4))]
    expect(page.locator(".calls .call summary")).to_have_text(tries)


def test_each_ending_has_its_own_words_and_a_refused_key_says_what_to_do(
    page, visit, client, provider
):
    for reply, words in [(blocked(), "Refused as unsafe"), (bad_key(), "a valid key, then run")]:
        provider.script(writer=[reply])
        visit(f"runs/{client.submit('Announce it', recipe=PLAIN).id}")
        expect(region(page, "Outcome")).to_contain_text(words)

    provider.script(writer=["A kettle."])
    batch = client.submit_batch([{"task": "A"}, {"task": "B"}], recipe=PLAIN, max_cost_usd=1e-9)
    batch.wait(60)
    visit(f"batches/{batch.id}")
    expect(page.locator(".rows .pill")).to_contain_text(["Done"])
    expect(page.locator(".rows .pill")).to_contain_text(["Never started"])
    filters = ["All 2", "Passed or done 1", "Reached a limit 1"]
    assert sorted(page.locator(".filters a").all_text_contents()) == filters


def test_search_finds_a_link_and_an_id_and_reads_afresh(page, visit, client, provider):
    provider.script(writer=["A text."])
    link = f"https://shop.example/item?id={uuid4().hex}"
    first = client.submit(f"Describe {link}", recipe=PLAIN)
    visit("runs")
    for typed in first.id, link:
        page.get_by_label("Search runs").fill(typed)
        button(page, "Search").click()
        expect(page.locator(".rows b")).to_have_text([f"Describe {link}"])
    client.submit(f"Praise {link}", recipe=PLAIN).result(60)
    button(page, "Search").click()
    expect(page.locator(".rows b")).to_have_count(2)


def test_a_second_click_on_run_again_does_nothing(page, visit, client, provider):
    provider.script(writer=["A kettle."])
    task = f"Announce {uuid4().hex}"
    run = client.submit(task, recipe=PLAIN)
    run.result(60)
    visit(f"runs/{run.id}")
    expect(button(page, "Run again")).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)  # however slow this machine is
    button(page, "Run again").click()
    expect(page.locator(".meta")).not_to_contain_text(run.id)
    sent = []
    page.on("request", lambda request: request.method != "GET" and sent.append(request.url))
    page.locator(".title .row button").last.click()
    expect(region(page, "Outcome")).to_contain_text("A kettle.")
    assert not sent
    assert len(client.runs(search=task).runs) == 2


def test_changes_and_words_at_fault_are_marked_together(page, visit, client, provider):
    provider.script(
        writer=["A 🫖 pot, 39 EUR, for your tea.", "A 🫖 pot, 39 EUR, for your 6 cups."]
    )
    recipe = {"checks": [{"type": "from_source"}]}
    run = client.submit("Announce it", recipe=recipe, limits={"max_iterations": 2})
    visit(f"runs/{run.id}")
    second = page.get_by_role("article", name="Draft 2")
    expect(second.locator("ins")).to_have_text(["6 cups"])
    expect(second.locator("mark")).to_contain_text(["39", "6"])


def test_an_edit_left_behind_is_shown_once_someone_else_decides(page, visit, waiting):
    first, second = waiting("First"), waiting("Second")
    visit("review")
    button(page, "Edit").click()
    page.get_by_label("Your edit").fill("My kettle.")
    button(page, "Next").click()
    expect(region(page, "Request")).to_contain_text("Second")
    first.approve(by="editor-2")
    expect(page.get_by_label("What you wrote was not sent")).to_have_value("My kettle.")
    link = page.locator(".stranded").get_by_role("link", name="Open the run")
    expect(link).to_have_attribute("href", f"#/runs/{first.id}")
    button(page, "Carry on").click()

    button(page, "Edit").click()
    page.keyboard.type("Our ke")
    second.approve(by="editor-2")
    expect(page.get_by_text("This review is stale")).to_be_visible()
    page.keyboard.type("ttle. ")
    expect(page.get_by_label("What you wrote was not sent")).to_have_value("Our kettle. A kettle.")


def test_an_edit_whose_answer_is_lost_is_known_to_be_saved(page, visit, waiting):
    run = waiting()
    visit(f"runs/{run.id}")
    button(page, "Edit").click()
    page.get_by_label("Your edit").fill("My kettle.")
    lose_the_answer(page, "**/reply")
    button(page, "Approve the edit").click()
    expect(page.locator("#toast")).to_have_text("Approved.")
    expect(region(page, "Outcome")).to_contain_text("My kettle.")
    expect(region(page, "Review")).to_have_count(0)


def test_on_a_phone_the_text_comes_first_and_a_refusal_is_beside_its_field(
    page, visit, waiting, provider
):
    listing = {"title": "Kettle", "tags": ["a"], **{f"note{n}": "Steel." for n in range(15)}}
    provider.script(writer=[json.dumps(listing)])
    schema = {"properties": {"title": {}, "tags": {"items": {"maxLength": 3}}}}
    title = {"type": "length", "field": "title", "unit": "words", "max": 2}
    waiting(recipe={"approval": {}, "checks": [{"type": "json", "schema": schema}, title]})
    page.set_viewport_size({"width": 360, "height": 640})
    visit("review")
    expect(region(page, "Review").get_by_text("Kettle")).to_be_in_viewport()
    rules = region(page, "Request").get_by_role("listitem")
    expect(rules.first).to_have_text("The text must be JSON that fits its schema (title, tags).")
    button(page, "Edit").click()
    for label, path, bad, good in [
        ("title", "title", "Far too long", "Pot"),
        ("tags 1", "tags.0", "steel", "tin"),
    ]:
        page.get_by_label(label, exact=True).fill(bad)
        button(page, "Approve the edit").click()
        expect(page.locator(f'[data-path="{path}"] + .error')).to_contain_text("must pass")
        expect(alert(page)).to_be_in_viewport()
        expect(page.get_by_text("Checks passed").first).to_be_hidden()
        page.get_by_label(label, exact=True).fill(good)


def test_a_press_that_comes_too_soon_says_so_and_the_next_counts(page, visit, waiting):
    runs = [waiting("First"), waiting("Second")]
    visit("review")
    page.evaluate(
        """() => new MutationObserver((_, watching) => {
             if (!document.querySelector(".brief")?.textContent.includes("Second")) return;
             watching.disconnect();
             const a = () => new KeyboardEvent("keydown", { key: "a", bubbles: true });
             document.body.dispatchEvent(a());
             window.said = document.getElementById("toast").textContent;
             setTimeout(() => document.body.dispatchEvent(a()), 500);
           }).observe(document.body, { childList: true, subtree: true })"""
    )
    press(page, "a", "Approve")
    assert [run.result(60).status for run in runs] == ["success", "success"]
    assert "A did not count" in page.evaluate("said")


def test_the_form_grows_with_its_text_and_takes_a_draft_with_no_task(page, visit, provider):
    provider.script(writer=["A kettle."], critic=['{"score": 9}'])
    visit("new")
    page.get_by_text("Checks, limits").click()
    draft = page.get_by_label("Your own draft")
    draft.fill("\n".join(["Dear Ann,", *["A kettle."] * 8]))
    assert draft.evaluate("(box) => box.scrollHeight <= box.clientHeight")
    page.get_by_label("Most words").fill("5")
    button(page, "Start run").click()
    expect(region(page, "Outcome")).to_contain_text("Final text · draft 2 of 2")
    expect(page.get_by_role("article", name="Draft 2")).to_contain_text("at most 5 words")
