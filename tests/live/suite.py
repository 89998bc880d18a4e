"""`make test-live`: a few paid calls to a real provider, through a real Redis and worker.

Its name keeps it out of `make test`. tests/acceptance/test_live_suite.py runs it on loopback.
"""

import os
import secrets
from contextlib import closing

import pytest

from redraft import Attachment, Client, InvalidRequest
from redraft.models import prices
from redraft.models.names import resolve
from redraft.models.replies import Tokens
from redraft.settings import Settings, load_settings
from tests.support.files import image, pdf
from tests.support.stack import RedisServer, Worker

pytestmark = pytest.mark.timeout(600)

MOST_CALLS = 12
"""Billed ones, going by each test's `max_steps`."""
MOST_TOKENS = 2_000
"""Of a reply. Each prompt is shorter too."""
CODE = str(100_000 + secrets.randbelow(900_000))
"""What no model can know without its tool or its file."""
BRIEF = {"writer": {"instructions": "Answer in one short sentence."}}


@pytest.fixture(scope="module")
def live(tmp_path_factory, pytestconfig):
    """Runs a request on the model, and adds up what is spent."""
    model, env = _model_and_keys()
    folder, usages = tmp_path_factory.mktemp("live"), []
    (folder / "notes").mkdir()
    (folder / "notes/door.txt").write_text(f"The door code of the warehouse is {CODE}.")
    config = f"""
        model = "live"
        tools.search.folder = '{folder / "notes"}'
        models.live = {{model = "{model}", max_output_tokens = {MOST_TOKENS}}}
        models.locked = {{model = "{model}", api_key_env = "WRONG_KEY"}}
    """
    call = prices.cost(resolve(Settings(), model), Tokens(MOST_TOKENS, MOST_TOKENS))
    most = f"${MOST_CALLS * call:.2f}" if call else "an unknown sum"
    say = pytestconfig.pluginmanager.get_plugin("terminalreporter").write_line
    say(f"At most {MOST_CALLS} billed calls to {model}, for at most {most}.")

    def run(task, steps=2, recipe=BRIEF, **options):
        limits = {"max_steps": steps, "max_iterations": 1}
        handle = client.submit(task, recipe=recipe, limits=limits, **options)
        usages.append(handle.result(500).usage)
        return handle.get()

    with closing(RedisServer(folder / "redis")) as redis, Client(redis.url) as client:
        worker = Worker(redis.url, folder, env | {"WRONG_KEY": "not-a-real-key"}, config=config)
        yield run
        worker.kill()
    costs = [usage.cost_usd for usage in usages]
    spent = "an unknown sum" if None in costs else f"${sum(costs):.4f}"
    say(f"\nMade {sum(usage.model_calls for usage in usages)} calls, for {spent}.")


def _model_and_keys():
    model = os.environ.get("REDRAFT_LIVE_MODEL")
    if not model or os.environ.get("CI"):
        pytest.exit("This suite spends money. It runs only by `make test-live`, never in CI.", 2)
    own = ("GEMINI_", "GOOGLE_", "OPENAI_")
    env = {name: value for name, value in load_settings().env.items() if name.startswith(own)}
    settings = Settings(env=env)
    try:
        problem = resolve(settings, model).missing_credentials
    except InvalidRequest:
        problem = f"MODEL is {model!r}, but must be gemini-… or openai:NAME."
    if problem:
        pytest.exit(problem, 2)
    return model, env


def output_of(run):
    assert run.status == "success", run.error or run.reason
    return run.output.lower()


def test_a_draft(live):
    run = live("What is the capital of France?")
    assert "paris" in output_of(run)
    assert run.usage.input_tokens > 0 and run.usage.output_tokens > 0


def test_a_verdict(live):
    run = live("Name the capital of France.", recipe={"critics": [{}]}, draft="Bananas are blue.")
    verdicts = [review for draft in run.drafts for review in draft.reviews if review.score]
    assert len(verdicts) == 1, run.error or run.reason
    assert not verdicts[0].passed and verdicts[0].feedback


def test_a_tool_call(live):
    recipe = {"writer": {**BRIEF["writer"], "tools": ["search"]}}
    run = live("Search for the door code of the warehouse, and give it.", steps=5, recipe=recipe)
    assert CODE in output_of(run)


def test_an_image(live):
    colour = secrets.choice(["red", "green", "blue", "yellow"])
    picture = Attachment(name="picture.png", data=image(colour=colour))
    assert colour in output_of(live("What colour is this picture?", attachments=[picture]))


def test_a_pdf(live):
    sheet = Attachment(name="sheet.pdf", data=pdf(f"Serial number: {CODE}"))
    assert CODE in output_of(live("What is the serial number?", attachments=[sheet]))


def test_a_refused_key(live):
    run = live("Say hello.", steps=1, model="locked")
    assert (run.status, run.reason) == ("blocked", "credentials"), run.error
    assert "WRONG_KEY" in run.error and "not-a-real-key" not in run.error
