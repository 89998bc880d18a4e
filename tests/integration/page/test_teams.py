"""The page with a team's token."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from redraft.store import Store
from tests.conftest import Fleet
from tests.support.page import APPROVAL, TOKEN, button, region
from tests.support.web import Server


@pytest.fixture(scope="module")
def shared_fleet(browser, tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("teams"))) as made:
        made.worker(config="[teams.red]\n[teams.blue]")
        yield made


@pytest.fixture(scope="module")
def server(shared_fleet):
    with Server(shared_fleet.url, shared_fleet.folder, REDRAFT_API_TOKEN=TOKEN) as made:
        yield made


def test_an_editor_signs_off_their_teams_texts_until_revoked(page, shared, client, provider):
    def sign_in(token):
        page.get_by_label("Token", exact=True).fill(token)
        button(page, "Sign in").click()

    provider.script(writer=["A kettle."])
    red, blue = (
        client.submit(f"For {team}", recipe=APPROVAL, team=team, run_id="one")
        for team in ("red", "blue")
    )
    assert (red.wait(60).status, blue.wait(60).status) == ("waiting", "waiting")
    with closing(Store(shared.url)) as store:
        page.goto("/#/review")
        sign_in(store.tokens.create("Ann", "red", "editor"))
        expect(page.get_by_role("banner")).to_contain_text("Ann · red")
        expect(region(page, "Request")).to_contain_text("For red")
        expect(page.get_by_role("link", name="New run")).to_be_hidden()
        expect(page.get_by_label("Your name")).to_be_hidden()
        button(page, "Approve").click()
        expect(page.get_by_text("Nothing to review")).to_be_visible()
        assert [reply.by for reply in red.get().replies] == ["Ann"]

        page.goto("/#/runs/one")
        expect(page.get_by_role("main")).to_contain_text("For red")
        expect(button(page, "Delete")).to_be_hidden()
        store.tokens.revoke("Ann")
    expect(page.get_by_text("That token was refused.")).to_be_visible()
    sign_in(TOKEN)
    expect(page.get_by_role("link", name="New run")).to_be_visible()
    page.goto("/#/review")
    expect(region(page, "Request")).to_contain_text("For blue")
