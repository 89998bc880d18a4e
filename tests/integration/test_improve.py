"""`redraft improve` on real workers. The model is scripted, so these test the accounting alone."""

import difflib
import json
import re
import signal
from contextlib import closing
from pathlib import Path

import pytest

from redraft.files.recipes.loader import load_recipe
from tests.support.command import Commands
from tests.support.provider import Gate, verdict

RECIPE = """\
# Ask Sam before changing this.
name: {name}
writer:
  instructions: |
    Answer the customer.
critics:
  - name: editor
    criteria:
      - Is polite  # always
approval: {{when: always}}
"""
GENERAL = {"cases": [1, 2], "writer": "Do not gush.", "critic": "Has no gushing"}


def answer(request, rules=(GENERAL,)):
    if "distil" in request.system:
        return json.dumps({"rules": list(rules)})
    if request.role == "critic":
        return verdict(3 if "gushing" in request.system and "Wow" in request.text else 9)
    return f"Wow, ticket {re.search(r'T[0-9]+', request.text)[0]} is done."


@pytest.fixture
def redraft(shared, provider, tmp_path):
    """The shared Redis remembers runs, so each test's tasks are its own."""
    provider.script(answer)
    rows = [
        f"{tmp_path.name} T{n},Wow T{n} is done.,T{n} is done.,Too keen" for n in range(100, 124)
    ]
    Path("edits.csv").write_text("\n".join(["task,draft,Edit,Note", *rows]))
    Path("old.yaml").write_text(RECIPE.format(name=tmp_path.name))
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as commands:
        yield commands


IMPROVE = ("improve", "edits.csv", "--recipe", "old.yaml", "--out", "new.yaml")


def test_rules_are_learnt_from_some_texts_and_tested_on_others_and_it_resumes(redraft, provider):
    gate, before = Gate(), Path("old.yaml").read_text()
    provider.script(lambda r: answer(r) if "distil" in r.system else verdict(9).held(gate))
    stopped = redraft.start(*IMPROVE)
    gate.wait()
    stopped.signal(signal.SIGINT).finish()
    assert stopped.err.index("about 49 model calls, cost $") < stopped.err.index("Wrote 1 rule")
    gate.release()
    provider.script(answer)

    done = redraft(*IMPROVE)
    assert done.code == 0 and re.findall(r"24/24 .* agreed (\d+)", done.err) == ["12", "24"]
    assert "+50 points" in done.out and "agrees better" in done.out
    [lesson] = [request.text for request in provider.requests if "distil" in request.system]
    judged = "".join(request.text for request in provider.of("critic") if request.text != lesson)
    seen, tested = (set(re.findall(r"T\d+", each)) for each in (lesson, judged))
    assert (len(seen), len(tested), seen & tested) == (12, 12, set())
    assert "Too keen" in lesson and "Too keen" not in judged

    assert Path("old.yaml").read_text() == before
    changes = difflib.ndiff(before.splitlines(), Path("new.yaml").read_text().splitlines())
    assert [line for line in changes if line[0] != " "] == [
        "+ ",
        "+     Rules from the editors' verdicts:",
        "+     - Do not gush.",
        "+       - Has no gushing",
    ]
    paid = len(provider.requests)
    again = redraft(*IMPROVE, "--json").json
    assert (again["better"], again["new"]["balanced_accuracy"]) == (True, 1)
    assert len(provider.requests) == paid


def test_reviews_teach_it_too_and_it_says_when_the_rules_are_no_better(redraft, provider, client):
    for number in range(8):
        run = client.submit(
            f"{redraft.folder.name} T{number}", recipe=load_recipe(Path("old.yaml"))
        )
        run.wait(60)
        run.reject("Too keen") if number % 2 else run.approve(f"T{number} is mended.")
    idle = GENERAL | {"critic": "Is calm"}
    provider.script(lambda request: answer(request, [idle, GENERAL | {"cases": [1]}]))
    done = redraft("improve", "--from-reviews", *IMPROVE[2:])
    assert done.code == 0 and "no better than the old" in done.out
    assert "left out: it rests on fewer than two cases" in done.err
    [lesson] = [request.text for request in provider.requests if "distil" in request.system]
    assert "Too keen" in lesson and "is mended" in lesson
    assert load_recipe(Path("new.yaml")).critics[0].criteria == ["Is polite", "Is calm"]


def test_nothing_is_spent_on_an_estimate_or_to_overwrite_a_recipe(redraft, provider):
    Path("live.yaml").write_text("name: live")
    for out in ("old.yaml", "live.yaml"):
        refused = redraft(*IMPROVE[:-1], out)
        assert refused.code == 2 and "may be in use" in refused.err
    assert "about 49 model calls" in redraft(*IMPROVE, "--estimate").err
    assert provider.requests == [] and not Path("new.yaml").exists()
