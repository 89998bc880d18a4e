"""What needs a worker of its own: a ceiling on drafts, and a tool."""

import json
import sys

import pytest
from playwright.sync_api import expect

from tests.conftest import ROOT, Fleet
from tests.support.page import TOKEN, alert, button, region
from tests.support.provider import call, verdict
from tests.support.web import Server

CONFIG = f"""
[ceilings]
max_iterations = 4
[tools.orders]
command = {json.dumps([sys.executable, str(ROOT / "examples/orders_server.py")])}
needs_approval = ["refund"]
"""


@pytest.fixture(scope="module")
def shared_fleet(browser, tmp_path_factory):
    made = Fleet(tmp_path_factory.mktemp("operator"))
    made.worker(config=CONFIG)
    yield made
    made.close()
    made.assert_no_internal_errors()


@pytest.fixture(scope="module")
def server(shared_fleet):
    with Server(shared_fleet.url, shared_fleet.folder, REDRAFT_API_TOKEN=TOKEN) as made:
        yield made


def test_approval_can_be_ticked_under_a_ceiling_that_lowers_the_recipe(page, visit, provider):
    provider.script(writer=["A kettle."], critic=[verdict(9)])
    visit("new")
    page.get_by_label("Task", exact=True).fill("Announce our kettle")
    page.get_by_role("radio", name="tweet").check()  # of five drafts
    page.get_by_label("Ask me to approve").check()
    page.get_by_text("Checks, limits").click()
    page.get_by_label("Most drafts").fill("9")
    button(page, "Start run").click()
    expect(alert(page)).to_contain_text("Most drafts: 9 is above the operator's ceiling of 4")
    page.get_by_label("Most drafts").fill("")
    button(page, "Start run").click()
    expect(region(page, "Review")).to_contain_text("Draft 1 of at most 4")


def test_a_tool_approval_shows_the_earlier_answers_and_results(page, visit, client, provider):
    provider.script(
        writer=[
            call("ask_person", question="Which order?"),
            call("lookup_order", order_id="A-1001"),
            call("refund", order_id="A-1001", reason="Late"),
        ]
    )
    run = client.submit("Refund my order", recipe="agent")
    run.wait(60)
    run.answer("The one from Monday")
    assert run.wait(60).waiting.kind == "tool"
    visit("review")
    expect(region(page, "Review")).to_contain_text("refund(")
    earlier = region(page, "How it got there")
    expect(earlier).to_contain_text("Which order?The one from Monday")
    expect(earlier.get_by_text(run.get().tool_calls[0].result)).to_be_visible()
