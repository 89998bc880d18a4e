"""`redraft.verify`, with plugins that are slow or cannot run, installed as pip would."""

import os

import pytest

from redraft import InvalidRequest
from tests.conftest import ROOT, Fleet
from tests.support.provider import verdict
from tests.support.stack import until

PLUGINS = """
import time
from pathlib import Path
from redraft.checks import CheckType, Unmet

class Service(CheckType):
    folder: str

    def describe(self):
        return "Be good."

    def run(self, text):
        with (Path(self.folder) / "asked").open("a") as asked:
            asked.write(".")
        while (Path(self.folder) / "hold").exists():
            time.sleep(0.05)
        if (Path(self.folder) / "down").exists():
            raise ConnectionError("the service is down")
        return Unmet("it is bad", spans=[(text.index("bad"), len(text))]) if "bad" in text else None

class Slow(Service):
    slow = True

class Guess(Slow):
    estimate = True
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "house.py").write_text(PLUGINS)
    (site / "house-1.dist-info").mkdir()
    (site / "house-1.dist-info/METADATA").write_text("Name: house\nVersion: 1\n")
    entries = "".join(f"{name.lower()} = house:{name}\n" for name in ("Service", "Slow", "Guess"))
    (site / "house-1.dist-info/entry_points.txt").write_text(f"[redraft.checks]\n{entries}")
    fleet = Fleet(tmp_path_factory.mktemp("verify"))
    fleet.worker(concurrency=4, PYTHONPATH=os.pathsep.join([str(site), str(ROOT)]))
    yield fleet
    fleet.close()
    fleet.assert_no_internal_errors()


@pytest.fixture
def submit(stack, tmp_path):
    stack.provider.reset()
    (tmp_path / "asked").touch()

    def submit(kind, *checks, **recipe):
        checks = [{"type": kind, "folder": str(tmp_path)}, *checks]
        return stack.client.submit("Write", recipe={"checks": checks, **recipe})

    return submit


def asked(folder):
    return len((folder / "asked").read_text())


def test_a_slow_check_runs_after_the_quick_ones_and_before_the_critics(stack, submit, tmp_path):
    stack.provider.script(writer=["far too many words", "é😀 bad", "good"], critic=[verdict(9)])
    run = submit("slow", {"type": "length", "unit": "words", "max": 2}, critics=[{}])
    assert run.result(60).output == "good"
    drafts = run.get().drafts
    assert [[review.source for review in draft.reviews] for draft in drafts] == [
        ["length"],
        ["slow", "length"],
        ["slow", "length", "critic"],
    ]
    assert [(span.start, span.end) for span in drafts[1].reviews[0].spans] == [(3, 6)]
    assert "it is bad" in stack.provider.of("writer")[2].text
    assert (asked(tmp_path), run.result().usage.model_calls) == (2, 4)


@pytest.mark.parametrize("kind", ["slow", "service"])
def test_an_outage_of_a_check_is_retried_and_costs_no_draft(stack, submit, tmp_path, kind):
    stack.provider.script(writer=["good"])
    (tmp_path / "down").touch()
    run = submit(kind, limits={"max_attempts": 20})
    until(lambda: asked(tmp_path) >= 2)
    (tmp_path / "down").unlink()
    result = run.result(60)
    assert (result.status, result.iterations, result.usage.model_calls) == ("success", 1, 1)


def test_a_check_that_never_runs_fails_the_run_by_name(stack, submit, tmp_path):
    stack.provider.script(writer=["good"])
    (tmp_path / "down").touch()
    result = submit("service", limits={"max_attempts": 2}).result(60)
    assert (result.status, result.reason, result.usage.model_calls) == ("failed", "tool_error", 1)
    assert "service check" in result.error and "the service is down" in result.error


def test_slow_checks_leave_slots_for_other_runs(stack, submit, tmp_path):
    stack.provider.script(writer=["good"])
    (tmp_path / "hold").touch()
    held = [submit("slow") for _ in range(6)]
    until(lambda: asked(tmp_path) >= 2 and len(stack.provider.requests) == 6)
    assert stack.client.submit("Write", recipe={}).result(60).status == "success"
    assert asked(tmp_path) == 2
    (tmp_path / "hold").unlink()
    assert {run.result(60).status for run in held} == {"success"}


def test_a_person_can_overrule_an_estimate_but_no_other_check(stack, submit):
    stack.provider.script(writer=["bad"])
    recipe = {"approval": {"when": "unmet"}, "limits": {"max_iterations": 1}}
    guess, sure = submit("guess", **recipe), submit("slow", **recipe)
    for run in (guess, sure):
        until(lambda run=run: run.get().status == "waiting")
    guess.approve()
    assert (guess.result(60).status, guess.result().output) == ("success", "bad")
    with pytest.raises(InvalidRequest, match="cannot overrule"):
        sure.approve()
    sure.cancel()


def test_with_no_verifier_grounded_is_refused_before_any_spend(stack, submit):
    with pytest.raises(InvalidRequest, match=r"pip install .*\[verify\]"):
        stack.client.submit(inputs={"name": "Brook"}, recipe="describe", model="local")
    assert stack.provider.requests == []
