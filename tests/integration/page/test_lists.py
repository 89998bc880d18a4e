"""Lists of runs and of a batch's rows, and the frame around them."""

from uuid import uuid4

from playwright.sync_api import expect

from tests.support.page import button
from tests.support.provider import http_error, verdict

PLAIN = {"name": "plain"}


def test_runs_are_found_by_their_words_and_metadata(page, visit, client, provider):
    provider.script(writer=["A text."])
    word = f"w{uuid4().hex}"
    for task, customer in [("Kettle", "Acme Ltd"), ("Teapot", "Acme Ltd"), ("Kettle", "Other")]:
        client.submit(f"{task} {word}", recipe=PLAIN, metadata={"customer": customer}).result(60)
    visit("runs")
    for typed, found in [
        (f"{word} kettle", ["Kettle", "Kettle"]),
        (f'{word} customer="Acme Ltd"', ["Teapot", "Kettle"]),
        (f"{word} customer=Nobody", []),
    ]:
        page.get_by_label("Search runs").fill(typed)
        button(page, "Search").click()
        expect(page.locator(".rows b")).to_have_text([f"{task} {word}" for task in found])
    expect(page.get_by_text("None matches this search.")).to_be_visible()


def test_a_run_with_no_task_is_named_by_its_inputs_at_any_depth(page, visit, client, provider):
    provider.script(writer=["A text."])
    inputs = {"item": {"name": "Kettle", "sizes": [1.7, 2], "note": None}, "shop": "Ulm"}
    visit(f"runs/{client.submit(inputs=inputs, recipe=PLAIN).id}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Kettle · 1.7 · 2 · Ulm")


def test_back_returns_to_the_same_place_in_a_list(page, visit, client, provider):
    provider.script(writer=["A text."])
    batch = client.submit_batch([{"task": f"Row {n}"} for n in range(12)], recipe=PLAIN)
    batch.wait(60)
    page.set_viewport_size({"width": 900, "height": 300})
    visit(f"batches/{batch.id}")
    row = page.get_by_role("link", name="Row 10")
    row.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    row.click()
    expect(button(page, "Run again")).to_be_visible()
    page.go_back()
    expect(row).to_be_in_viewport()
    assert page.evaluate("scrollY") == place > 0


def test_a_batchs_rows_are_named_filtered_and_give_their_real_cause(page, visit, client, provider):
    def reply(request):
        if request.role == "critic":
            return verdict(9) if "Kettle" in request.text else verdict(3, "Flat.")
        return http_error(400, "No such model") if "Flat." in request.text else "A text."

    provider.script(reply)
    rows = [{"name": "Kettle", "price": 39}, {"name": "Teapot", "price": 12}]
    batch = client.submit_batch(rows, recipe={"critics": [{}]})
    failed = client.submit_batch(rows[1:], recipe={"critics": [{}]})
    batch.wait(60), failed.wait(60)
    visit(f"batches/{batch.id}")
    expect(page.locator(".rows b")).to_have_text(["Kettle · 39", "Teapot · 12"])
    expect(page.get_by_role("heading", level=1)).to_contain_text("1 did not pass")
    page.get_by_role("link", name="Failed 1").click()
    expect(page.locator(".rows .last")).to_have_text(["2"])
    expect(page.locator(".rows .hint")).to_contain_text("No such model")
    expect(page.locator(".rows")).not_to_contain_text("Flat.")

    visit(f"batches/{failed.id}")
    expect(page.locator("h1 .pill.tone-fail")).to_have_text("None passed")


def test_a_phone_keeps_the_filter_the_header_and_a_long_edit_in_sight(
    page, visit, waiting, provider
):
    provider.script(writer=["\n\n".join(f"Paragraph {n} about the kettle." for n in range(20))])
    waiting(recipe={"approval": {}})
    page.set_viewport_size({"width": 320, "height": 640})
    visit("runs?status=cancelled")
    expect(page.locator(".filters [aria-current]")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("banner").get_by_role("button", name="Sign out")).to_be_in_viewport()

    visit("review")
    button(page, "Edit").click()
    assert page.get_by_label("Your edit").evaluate("(box) => box.scrollHeight <= box.clientHeight")

    page.evaluate("document.body.style.fontSize = '28px'")
    for item in page.get_by_role("banner").locator("a, button").all():
        box = item.bounding_box()
        assert box["x"] + box["width"] <= 320, item.inner_text()
        assert item.evaluate("(item) => item.scrollWidth <= item.clientWidth"), item.inner_text()
