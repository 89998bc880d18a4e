"""The page, in real Chromium, against a real server, Redis and worker."""

import csv
import re
from pathlib import Path
from uuid import uuid4

from playwright.sync_api import expect

from redraft.schemas.result import ENDINGS
from tests.support.page import APPROVAL, TOKEN, button, press, region
from tests.support.provider import Gate, call, text, throttled, verdict

HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script><u>&amp;</u>'


def test_a_run_is_started_watched_and_approved(page, visit, client, provider):
    provider.script(
        writer=[
            "Our kettle boils water.",
            text("Our kettle boils in seconds.").held(gate := Gate()),
        ],
        critic=[verdict(5, "Flat."), verdict(9, "Lively.")],
    )
    visit("runs")
    page.get_by_role("link", name="New run").click()
    page.get_by_label("Task", exact=True).fill("Announce our kettle")
    page.get_by_role("radio", name=re.compile("^tweet")).check()
    page.get_by_label("Ask me to approve").check()
    page.get_by_text("Checks, limits").click()
    page.get_by_label("Must include").fill("kettle")
    page.get_by_label("Most drafts").fill("2")
    button(page, "Start run").click()

    expect(region(page, "Outcome")).to_contain_text("Now: Write draft 2")
    expect(page.get_by_role("article", name="Draft 1")).to_contain_text("5/10 · bar 8Flat.")
    expect(page.get_by_role("article", name="Draft 1")).to_contain_text('the word "kettle"')
    gate.release()
    second = page.get_by_role("article", name="Draft 2")
    expect(second.locator("del")).to_have_text("water")
    expect(second.locator("ins")).to_have_text("in seconds")
    expect(page.get_by_role("img", name="Draft 2: editor 9, bar 8")).to_be_visible()

    expect(button(page, "Send back")).to_be_enabled()  # the form grants drafts beyond the cap
    page.get_by_label("Your name").fill("editor-1")
    button(page, "Approve").click()
    expect(region(page, "Outcome")).to_contain_text("Approved by editor-1")
    expect(page.get_by_text("This review is stale")).to_have_count(0)
    run = client.get(page.url.rpartition("/")[2])
    assert (run.recipe, run.output) == ("tweet", "Our kettle boils in seconds.")


def test_a_refused_form_says_why_and_keeps_what_was_typed(page, visit):
    visit("new")
    page.get_by_label("Task", exact=True).fill("How does it work?")
    page.get_by_role("radio", name=re.compile("^research")).check()  # this fleet has no search
    button(page, "Start run").click()
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("search")
    expect(page.get_by_label("Task", exact=True)).to_have_value("How does it work?")


def test_an_edit_that_fails_a_check_is_refused_and_can_be_mended(page, visit, waiting):
    run = waiting()
    visit(f"runs/{run.id}")
    button(page, "Edit").click()
    expect(page.get_by_label("Your edit")).to_have_value("A kettle.")
    page.get_by_label("Your edit").fill("A kettle with far too many words.")
    button(page, "Approve the edit").click()
    expect(region(page, "Review").get_by_role("alert")).to_contain_text("must pass the checks")
    page.get_by_label("Your edit").fill("A fine kettle.")
    button(page, "Approve the edit").click()
    expect(region(page, "Outcome")).to_contain_text("A fine kettle.")
    assert run.result(60).output == "A fine kettle."


def test_a_draft_sent_back_returns_rewritten(page, visit, waiting, provider):
    run = waiting()
    provider.script(writer=["A teal kettle."])
    visit(f"runs/{run.id}")
    button(page, "Send back").click()
    page.get_by_label("What should change?").fill("Name its colour")
    button(page, "Send it back").click()
    expect(region(page, "Review")).to_contain_text("A teal kettle.")
    assert "Name its colour" in provider.requests[-1].text
    button(page, "Cancel run").click()
    expect(region(page, "Outcome")).to_contain_text(ENDINGS["cancelled"][1])


def test_the_inbox_is_cleared_by_keyboard(page, visit, waiting, provider):
    provider.script(writer=[call("ask_person", question="Which colour?"), "A teal kettle."])
    asking = waiting("First", {"writer": {"can_ask": True}})
    approved, rejected = waiting("Second"), waiting("Third")
    visit("review")
    shown = page.locator(".brief")
    expect(region(page, "Review")).to_contain_text("Which colour?")
    press(page, "j", "Next")
    expect(shown).to_contain_text("Second")
    press(page, "a", "Approve")
    expect(shown).to_contain_text("Third")
    press(page, "r", "Reject")
    page.keyboard.press("Control+Enter")
    expect(shown).to_contain_text("First")
    press(page, "a", "Answer")
    page.keyboard.type("dark teal")  # its letters are no shortcuts
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    reasons = [run.result(60).reason for run in (approved, rejected, asking)]
    assert reasons == ["approved", "rejected", "answered"]
    assert asking.get().replies[0].text == "dark teal"


def test_words_typed_outside_a_box_and_other_shortcuts_approve_nothing(page, visit, waiting):
    run = waiting()
    visit("review")
    press(page, "Control+a", "Approve")
    # In one go, so that a slow machine cannot put a pause between the letters.
    page.evaluate(
        """() => [..."make it warmer"].forEach((key) =>
             document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })))"""
    )
    button(page, "Reject").click()
    button(page, "Reject it").click()
    assert run.result(60).reason == "rejected"


def test_a_review_that_someone_else_took_says_so_and_keeps_what_was_typed(page, visit, waiting):
    run = waiting()
    visit(f"runs/{run.id}")
    button(page, "Send back").click()
    page.get_by_label("What should change?").fill("Name its colour")
    run.approve(by="editor-2")
    expect(region(page, "Review")).to_contain_text("stale It was already approved by editor-2")
    expect(page.get_by_label("What you wrote was not sent")).to_have_value("Name its colour")
    expect(region(page, "Outcome")).to_contain_text("Approved by editor-2")


def test_a_stale_approval_never_approves_the_newer_draft(page, visit, waiting, provider):
    run = waiting()
    visit("review")
    expect(region(page, "Review")).to_contain_text("A kettle.")
    provider.script(writer=["An unseen kettle."])

    def overtaken(route):
        run.revise("Again")
        assert run.wait(60).waiting.text == "An unseen kettle."
        route.continue_()

    page.route("**/reply", overtaken)
    button(page, "Approve").click()
    expect(region(page, "Review")).to_contain_text("This review is stale")
    assert run.get().status == "waiting"
    button(page, "Carry on").click()
    expect(region(page, "Review")).to_contain_text("An unseen kettle.")


def test_a_broken_stream_resumes(page, visit, client, provider):
    provider.script(writer=["A kettle."])
    run = client.submit("Announce our kettle", recipe={"name": "plain"})
    run.result(60)
    page.route("**/events", lambda route: route.abort(), times=1)
    visit(f"runs/{run.id}")
    expect(page.get_by_role("list", name="Steps").get_by_role("listitem")).to_have_count(1)


def test_hostile_and_unbroken_text_stays_text_and_fits_a_phone(page, visit, client, provider):
    nasty = HOSTILE + "W" * 100
    provider.script(
        writer=[call("ask_person", question=nasty), call("nothing", a=nasty), nasty, f"{nasty} 2"],
        critic=[verdict(2, nasty, [nasty]), verdict(9, nasty)],
    )
    recipe = {"name": nasty, "writer": {"can_ask": True}, "critics": [{"name": nasty}]}
    # Without `clean`, which would fail a draft that is its own task.
    options = {"recipe": {**recipe, "approval": {}, "clean": False}, "metadata": {nasty: nasty}}
    batch = client.submit_batch([{"task": nasty, nasty: nasty}], batch_id="W" * 100, **options)
    run = client.run(batch.page().results[0].run_id)
    run.wait(60)
    run.answer(nasty, by=nasty)
    assert (result := run.wait(60)).status == "waiting", result

    page.set_viewport_size({"width": 340, "height": 700})
    for place in ["runs", f"runs/{run.id}", "review", "batches", f"batches/{batch.id}", "new"]:
        page.evaluate("document.querySelector('main')?.replaceChildren()")
        visit(place)
        expect(page.get_by_role("main")).to_contain_text("Recipe" if place == "new" else HOSTILE)
        assert page.locator("main img, main script, main u").count() == 0, place
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, place
    visit("review")
    button(page, "Approve").click()
    assert run.result(60).output == f"{nasty} 2"


def test_the_policy_forbids_inline_script_and_html_from_strings(page, visit):
    policy = visit("runs").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "require-trusted-types-for 'script'" in policy
    assert "unsafe" not in policy


def test_the_page_asks_for_the_token_and_forgets_it_on_signing_out(page, waiting):
    waiting("A private task")
    page.goto("/")
    page.get_by_label("Token").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_text("That token was refused.")).to_be_visible()
    assert "A private task" not in page.content()
    page.get_by_label("Token").fill(TOKEN)
    button(page, "Sign in").click()
    expect(page.get_by_text("A private task")).to_be_visible()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "A private task" not in page.content()


def test_a_batch_shows_progress_and_downloads_and_its_runs_filter_and_page(
    page, visit, client, provider
):
    provider.script(writer=["A kettle."])
    rows = [{"task": f"Row {n}"} for n in range(27)]
    batch = client.submit_batch(rows, recipe=APPROVAL, batch_id=f"b:{uuid4()}")
    batch.wait(60)
    visit("runs")
    page.get_by_role("link", name="Waiting 27").click()
    page.wait_for_url("**/runs?status=waiting")
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".rows li")).to_have_count(2)

    page.get_by_role("link", name="Batches").click()
    page.get_by_role("link", name=batch.id).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(batch.id)
    expect(page.get_by_text("0 of 27 rows ended")).to_be_visible()
    client.run(batch.page().results[0].run_id).approve()
    expect(page.get_by_text("1 of 27 rows ended")).to_be_visible()
    with page.expect_download() as download:
        button(page, "CSV").click()
    table = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert [(row["task"], row["status"]) for row in table[:2]] == [
        ("Row 0", "success"),
        ("Row 1", "waiting"),
    ]


def test_an_unknown_run_says_so(page, visit):
    visit("runs/nothing")
    expect(page.get_by_role("main")).to_contain_text("There is no run 'nothing'")


def test_a_diff_spells_the_new_text_exactly_at_any_size(page, visit):
    visit("new")
    long = "".join(f"line {n} of many\n" for n in range(2_000))
    pairs = [
        ("", "a"),
        ("a b c", ""),
        ("one  two\nthree", " one two\n\nfour 👩‍👩‍👧"),
        ("今日は晴れです", "今日は雨です"),
        (long, long.replace("line 7 ", "row 7 ")),
        ("a " * 200_000, "b " * 200_000),
    ]
    diffs = page.evaluate(
        """async (pairs) => {
             const { diff } = await import("./static/lib/diff.js");
             return pairs.map(([before, after]) => diff(before, after));
           }""",
        [list(pair) for pair in pairs],
    )
    for (_, after), parts in zip(pairs, diffs, strict=True):
        assert "".join(part["text"] for part in parts if part["kind"] != "del") == after
    added = [[part["text"] for part in parts if part["kind"] == "ins"] for parts in diffs]
    assert added[3:5] == [["雨"], ["row "]]


def test_words_at_fault_are_marked_and_an_estimate_can_be_overruled(page, visit, client, provider):
    provider.script(writer=["😀 Sure! Here is the text: It boils."])
    recipe = {
        "approval": {"when": "unmet"},
        "checks": [{"type": "clean"}],
        "infer_checks": True,
        "limits": {"max_iterations": 1},
    }
    run = client.submit("Announce our kettle in one line", recipe=recipe)
    assert run.wait(60).status == "waiting"
    visit(f"runs/{run.id}")
    expect(region(page, "Review").locator("mark")).to_have_text("😀 Sure! Here is the text:")
    expect(page.get_by_text('It must have exactly 1 line (from "one line")')).to_be_visible()
    press(page, "a", "Approve")
    assert run.result(60).status == "success"


def test_a_run_that_cannot_go_on_says_why(page, visit, client, provider):
    provider.script(writer=[throttled(600)])
    run = client.submit("Announce our kettle", model="gemini-limited-on-the-page")
    visit(f"runs/{run.id}")
    expect(page.get_by_label("Outcome")).to_contain_text("Waiting for the rate limit.")
