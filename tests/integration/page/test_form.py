"""The form that starts a run."""

from uuid import uuid4

from playwright.sync_api import expect

from tests.support.page import alert, button, lose_the_answer, region
from tests.support.provider import edits, verdict


def test_start_after_a_lost_answer_pays_once_and_back_finds_the_form_filled(
    page, visit, client, provider
):
    provider.script(writer=["A kettle."], critic=[verdict(9)])
    task = f"Announce kettle {uuid4().hex}"
    visit("new")
    page.get_by_label("Task", exact=True).fill(task)
    page.get_by_role("radio", name="tweet").check()
    page.get_by_text("Checks, limits").click()
    page.get_by_label("Must include").fill("kettle")
    lose_the_answer(page, "**/v1/runs")
    button(page, "Start run").click()
    expect(alert(page)).to_contain_text("cannot be reached")
    button(page, "Start run").click()
    expect(region(page, "Outcome")).to_contain_text("Passed")
    assert len(client.runs(search=task).runs) == len(provider.of("writer")) == 1

    page.go_back()
    expect(page.get_by_label("Task", exact=True)).to_have_value(task)
    expect(page.get_by_role("radio", name="tweet")).to_be_checked()
    expect(page.get_by_label("Must include")).to_be_visible()
    expect(page.get_by_label("Must include")).to_have_value("kettle")


def test_a_bad_number_in_the_closed_section_is_shown_by_its_label(page, visit):
    visit("new")
    page.get_by_label("Task", exact=True).fill("Announce our kettle")
    section = page.get_by_text("Checks, limits")
    section.click()
    page.get_by_label("Score to pass").fill("11")
    section.click()
    button(page, "Start run").click()
    expect(alert(page)).to_contain_text("Score to pass: ")
    expect(page.get_by_label("Score to pass")).to_be_focused()

    page.get_by_label("Score to pass").fill("")
    page.get_by_label("Most cost").fill("0")  # which only the server refuses
    button(page, "Start run").click()
    expect(alert(page)).to_contain_text("Most cost (USD): got 0")


def test_an_edit_is_asked_for_in_the_form_and_shown_on_the_run(page, visit, provider):
    provider.script(writer=[edits(("within 30 days", "within 45 days"))], critic=[verdict(9)])
    visit("new")
    page.get_by_label("Task", exact=True).fill("Allow 45 days")
    page.get_by_role("radio", name="edit One change").check()
    page.get_by_label("Your own draft").fill("We take it back within 30 days. Keep the box.")
    button(page, "Start run").click()
    draft = page.get_by_role("article", name="Draft 1")
    listed = draft.get_by_role("list", name="Edits")
    expect(listed.locator("del")).to_have_text(["30"])
    expect(listed.locator("ins")).to_have_text(["45"])
    draft.get_by_text("The whole text").click()
    expect(draft.locator(".whole ins")).to_have_text(["45"])
