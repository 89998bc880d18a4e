"""The `validator` check, against a service that misbehaves."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from redraft import InvalidRequest
from tests.conftest import Fleet
from tests.support.stack import until

PASSED = (200, b'{"passed": true}')


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        service.asked.append((self.headers, body))
        answer = service.answers.pop(0) if service.answers[1:] else service.answers[0]
        if answer == "hold":
            service.released.wait()
        status, reply = answer if isinstance(answer, tuple) else PASSED
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Location", service.url)
            self.end_headers()
            while answer == "drip":
                self.wfile.write(b" ")
                time.sleep(0.1)
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Service(ThreadingHTTPServer):
    """`answers` are (status, body), "drip" or "hold". The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.asked, self.answers, self.released = [], [], threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("validators"))
    fleet.service = Service()
    config = f"""
        [validators.sql]
        url = "{fleet.service.url}"
        bearer_env = "SQL_KEY"
        timeout_seconds = 2
        [validators.patient]
        url = "{fleet.service.url}"
        concurrency = 3
        timeout_seconds = 100
        [validators.keyless]
        url = "{fleet.service.url}"
        bearer_env = "UNSET_KEY"
    """
    fleet.worker(config=config, SQL_KEY="s3cret\n")  # as a mounted secret ends
    yield fleet
    fleet.close()
    fleet.service.shutdown()
    fleet.assert_no_internal_errors()


@pytest.fixture
def submit(stack):
    stack.provider.reset()
    stack.provider.script(writer=["```sql\nSELECT 1\n```", "SELECT 2"])
    stack.service.asked.clear()

    def submit(*answers, name="sql", **options):
        stack.service.answers = list(answers)
        recipe = {"checks": [{"type": "validator", "name": name}], "limits": {"max_attempts": 2}}
        return stack.client.submit("Count", inputs={"db": "shop"}, recipe=recipe, **options)

    return submit


def test_it_is_sent_the_bare_text_and_its_feedback_reaches_the_refiner(stack, submit):
    run = submit((200, b'{"passed": false, "feedback": "no such column"}'), PASSED)
    assert run.result(60).output == "SELECT 2"
    headers, body = stack.service.asked[0]
    assert body == {"text": "SELECT 1", "inputs": {"db": "shop"}, "run_id": run.id, "iteration": 1}
    assert headers["Authorization"] == "Bearer s3cret"
    assert "no such column" in stack.provider.requests[1].text


@pytest.mark.parametrize(
    "answer",
    [(503, b""), (200, b"<html>"), (200, b'{"passed": "yes"}'), (200, b" " * 2_000_000), "drip"],
    ids=["5xx", "not JSON", "no verdict", "too long", "drips"],
)
def test_an_answer_that_is_no_verdict_is_retried_and_costs_no_draft(stack, submit, answer):
    result = submit(answer, PASSED).result(60)
    assert (result.status, result.usage.model_calls, len(stack.service.asked)) == ("success", 1, 2)


def test_a_redirect_is_not_followed(stack, submit):
    result = submit((307, b""), PASSED).result(60)
    assert (result.status, result.reason, len(stack.service.asked)) == ("failed", "tool_error", 1)
    assert "sql answered 307" in result.error


def test_twenty_slow_validations_delay_no_other_run(stack, submit):
    held = [submit("hold", name="patient") for _ in range(20)]
    until(lambda: len(stack.service.asked) >= 3 and len(stack.provider.requests) == 20)
    assert stack.client.submit("Write", recipe={}).result(60).status == "success"
    assert len(stack.service.asked) == 3
    stack.service.released.set()
    assert {run.result(60).status for run in held} == {"success"}


@pytest.mark.parametrize(
    ("name", "said"), [("http://127.0.0.1/", "is not configured"), ("keyless", "needs UNSET_KEY")]
)
def test_only_what_the_operator_set_up_can_be_asked(stack, submit, name, said):
    with pytest.raises(InvalidRequest, match=said):
        submit(name=name)
    assert stack.provider.requests == []


@pytest.mark.parametrize(
    ("answer", "why"),
    [((200, b'{"passed": false, "feedback": "it writes"}'), "it writes"), ((503, b""), "503")],
    ids=["fails", "is down"],
)
def test_a_persons_edit_meets_it_and_is_kept_if_it_does_not_pass(stack, submit, answer, why):
    run = submit(PASSED, answer, approval={})
    first = run.wait(60).waiting
    assert run.approve(text="DROP TABLE sales").status == "running"
    waiting = run.wait(60).waiting
    assert (waiting.text, waiting.edit) == ("SELECT 1", "DROP TABLE sales")
    assert why in waiting.refused and waiting.wait_id != first.wait_id
    stack.service.answers = [PASSED]
    run.approve(text="SELECT 3", by="ann")
    result = run.result(60)
    assert (result.output, result.approved_by) == ("SELECT 3", "person")
    assert [(reply.text, reply.by) for reply in run.get().replies] == [("SELECT 3", "ann")]
    assert stack.service.asked[-1][1]["text"] == "SELECT 3"


def test_an_edit_is_judged_even_at_its_batchs_cost_limit(stack, submit):
    stack.service.answers = [PASSED]
    recipe = {"approval": {}, "checks": [{"type": "validator", "name": "sql"}]}
    batch = stack.client.submit_batch([{"task": "Count"}], recipe=recipe)
    run = stack.client.run(f"{batch.id}:1")
    spent = run.wait(60).usage.cost_usd
    batch.resume(max_cost_usd=spent / 2)
    run.approve(text="SELECT 3")
    assert (run.result(60).approved_by, run.result().output) == ("person", "SELECT 3")
