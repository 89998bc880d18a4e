"""Finding things on the page as a person does: by role and name."""

from playwright.sync_api import expect

TOKEN = "s3cret-tökén"
APPROVAL = {"approval": {}, "checks": [{"type": "length", "unit": "words", "max": 5}]}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name)


def press(page, key, name):
    expect(button(page, name)).to_be_enabled()
    page.keyboard.press(key)


def alert(page):
    return page.get_by_role("main").get_by_role("alert")


def lose_the_answer(page, pattern):
    """The next such request reaches the server, but its answer never reaches the page."""

    def lose(route):
        # Left to Playwright, the token's accents would be garbled and the request refused.
        token = TOKEN.encode().decode("latin-1")
        headers = {**route.request.headers, "authorization": f"Bearer {token}"}
        assert route.fetch(headers=headers).ok
        route.abort()

    page.route(pattern, lose, times=1)
