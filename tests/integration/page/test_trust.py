"""Trust as the page, the command and the metrics show it."""

from contextlib import closing

from playwright.sync_api import expect

from tests.integration.test_trust import TO_TRUST, Desk
from tests.support.command import Commands
from tests.support.page import press, region


def test_an_editor_sees_trust_earned_and_lost(page, visit, server, shared, tmp_path):
    shared.provider.script(writer=["A kettle."])
    desk = Desk(shared.client, "<b>listing</b>")
    *first, _, released = desk.write(TO_TRUST + 1)
    for run in first:
        run.approve()
    visit("trust")
    card = region(page, "Recipe <b>listing</b>")
    expect(card).to_contain_text("Verdicts still neededabout 1")
    visit("review")
    expect(region(page, "Review")).to_contain_text("still earning trust")
    press(page, "a", "Approve")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    visit("trust")
    expect(card.get_by_role("heading", name="Trusted")).to_be_visible()
    expect(card.get_by_role("img", name="With 95% confidence")).to_be_visible()

    for run in desk.write(4, spot_check=1):
        run.reject()
    expect(card.get_by_role("heading", name="Trust ended")).to_be_visible()
    expect(card.get_by_role("list", name="Texts to recall")).to_have_text(released.id)

    [version] = server.http.get("/v1/trust", params={"recipe": desk.name}).json()["versions"]
    lines = [line for line in server.http.get("/metrics").text.splitlines() if desk.name in line]
    metrics = {line.partition("{")[0]: float(line.split()[-1]) for line in lines}
    assert (metrics["redraft_trust_trusted"], metrics["redraft_trust_recall"]) == (0, 1)
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as redraft:
        as_json, in_words = (redraft.start("trust", desk.name, *more) for more in (["--json"], []))
        assert as_json.finish().json == {"versions": [version]}
        assert f"1 text to recall.\n    {released.id}" in in_words.finish().out
