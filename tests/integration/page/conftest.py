"""One Chromium and one server for all the page's tests, and a fresh browser profile for each."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.page import APPROVAL, TOKEN
from tests.support.web import Server

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        made = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield made
        made.close()


@pytest.fixture(scope="package")
def server(browser, shared_fleet):
    with Server(shared_fleet.url, shared_fleet.folder, REDRAFT_API_TOKEN=TOKEN) as made:
        yield made


@pytest.fixture
def page(browser, server, shared):
    """Fails the test on a script error, a breach of the policy, or a request that strays."""
    context = browser.new_context(base_url=server.url, reduced_motion="reduce")
    context.set_default_timeout(60_000)
    made, faults, urls = context.new_page(), [], []
    made.on("pageerror", lambda error: faults.append(error))
    made.on("console", lambda line: line.type == "error" and faults.append(line.text))
    made.on("request", lambda request: urls.append(request.url))
    made.on("dialog", lambda dialog: dialog.accept())
    yield made
    context.close()
    assert not [fault for fault in faults if "Failed to load resource" not in str(fault)]
    assert not [url for url in urls if server.url not in url or "s3cret" in url]


@pytest.fixture
def visit(page):
    page.add_init_script(f"if (location.host) sessionStorage.setItem('redraft.token', '{TOKEN}')")
    return lambda place: page.goto(f"/#/{place}")


@pytest.fixture
def waiting(client, provider):
    def start(task="Announce our kettle", recipe=APPROVAL):
        run = client.submit(task, recipe=recipe)
        assert run.wait(60).status == "waiting"
        return run

    provider.script(writer=["A kettle."])
    return start
