"""`redraft calibrate` on real workers. The critic is scripted, so these test the accounting."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from redraft.errors import InvalidRequest
from redraft.evaluation.calibration.labelled import from_reviews, read_labelled, require_measurable
from redraft.evaluation.calibration.report import measure
from redraft.evaluation.runner import Interrupted, Runner
from redraft.schemas.recipe import Recipe
from tests.conftest import ROOT
from tests.support.command import Commands
from tests.support.provider import bad_key, fatal, reset, rulings, verdict

KETTLE = {"type": "contains", "terms": ["kettle"]}
EDITOR = {"name": "editor", "criteria": ["Is lively"]}
RECIPE = Recipe(checks=[KETTLE], critics=[EDITOR])
ROWS = [
    ("A kettle worth 9", True),
    ("A kettle worth 6", True),
    ("A pot worth 9", False),
    ("Another kettle worth 2", False),
    ("Another kettle worth 10", False),
]


def by_its_worth(request):
    return verdict(int(re.search(r"worth (\d+)", request.text)[1]), "Too flat.")


@pytest.fixture
def labelled(tmp_path, provider):
    """The shared Redis remembers verdicts, so each test's texts have inputs of their own."""
    provider.script(critic=[by_its_worth])

    def write(rows=ROWS):
        lines = [{"shop": tmp_path.name, "draft": draft, "label": label} for draft, label in rows]
        Path("labelled.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return Path("labelled.jsonl")

    return write


def calibrate(client, path, recipe=RECIPE):
    texts = read_labelled(path, recipe, ("draft", "label", None), print)
    require_measurable(texts, recipe)
    return measure(Runner(client, client._store), recipe, texts)


def counts(judge):
    return judge.good_passed, judge.good_total, judge.bad_caught, judge.bad_total


def test_every_judge_sees_every_text_and_no_model_sees_a_label(client, provider, labelled):
    report = calibrate(client, labelled())
    assert {name: counts(judge) for name, judge in report.judges.items()} == {
        "contains": (2, 2, 1, 3),
        "editor": (1, 2, 1, 3),
    }
    assert counts(report.overall) == (1, 2, 2, 3)
    assert report.overall.balanced_accuracy == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert [(each.place, each.feedback) for each in report.overall.disagreements] == [
        ("labelled.jsonl, line 5", ""),
        ("labelled.jsonl, line 2", "editor: Too flat."),
    ]
    assert len(provider.of("critic")) == len(provider.requests) == report.usage.model_calls == 5
    assert not any(re.search("label|true|false", request.text) for request in provider.requests)


def test_a_critic_is_asked_just_as_in_a_real_run(client, provider, labelled, tmp_path):
    recipe = RECIPE.model_copy(
        update={"writer": Recipe(writer={"instructions": "Be warm."}).writer}
    )
    calibrate(client, labelled(), recipe)
    client.submit(inputs={"shop": tmp_path.name}, recipe=recipe, draft=ROWS[0][0]).result(60)
    *calibrating, real = [request.body for request in provider.requests]
    assert real in calibrating


def test_only_a_judge_that_changed_is_paid_for_again(client, provider, labelled):
    report = calibrate(client, labelled())
    assert calibrate(client, labelled()) == report
    lower = Recipe(checks=[KETTLE], critics=[EDITOR | {"bar": 6}])
    relabelled = labelled([(ROWS[0][0], "No"), *ROWS[1:]])
    assert counts(calibrate(client, relabelled, lower).judges["editor"]) == (1, 1, 1, 4)
    assert len(provider.requests) == 5
    calibrate(client, labelled(), Recipe(checks=[KETTLE], critics=[EDITOR, {"name": "second"}]))
    assert len(provider.requests) == 10


def test_what_a_critic_is_not_told_costs_it_nothing(client, provider, labelled):
    second = {"name": "second", "criteria": ["Is short"]}
    calibrate(client, labelled(), Recipe(critics=[EDITOR, second]))
    other = {"model": "openai:other"}
    around = Recipe(
        name="renamed",
        writer=other,
        refiner=other,
        escalate=other,
        critics=[second | {"name": "brief"}, EDITOR],
        keep="latest",
        shape=False,
        limits={"max_attempts": 2, "patience": 3},
    )
    assert list(calibrate(client, labelled(), around).judges) == ["brief", "editor"]
    assert len(provider.requests) == 10
    calibrate(client, labelled(), Recipe(critics=[EDITOR | other, second]))
    assert ["Is lively" in request.system for request in provider.requests[10:]] == [True] * 5


@pytest.mark.parametrize("failure", [reset(), fatal("Too long."), "Not a verdict"])
def test_a_failed_run_is_no_verdict_and_is_tried_again_later(client, provider, labelled, failure):
    recipe = Recipe(checks=[KETTLE], critics=[EDITOR], limits={"max_attempts": 1})
    provider.script(lambda r: failure if "worth 9" in r.text else by_its_worth(r))
    report = calibrate(client, labelled(), recipe)
    assert (counts(report.judges["editor"]), len(report.errors)) == ((0, 1, 1, 2), 2)
    assert (counts(report.overall), report.overall.no_verdict) == ((0, 1, 2, 3), 1)

    provider.script(by_its_worth)
    assert counts(calibrate(client, labelled(), recipe).overall) == (1, 2, 2, 3)
    assert len(provider.requests) == 7


PLUGINS = """
from pathlib import Path
from redraft.checks import CheckType, Unmet

class Lawyer(CheckType):
    slow = True

    def describe(self):
        return "Claim no more than 9."

    def run(self, text):
        with Path("asked").open("a") as asked:
            print(text, file=asked)
        return Unmet("too bold") if "10" in text else None

class Down(CheckType):
    def describe(self):
        return "Pass."

    def run(self, text):
        raise OSError("no service")
"""


def test_a_slow_check_sees_every_text_once_and_a_broken_one_hides_no_other(fleet, labelled):
    Path("site/legal-1.dist-info").mkdir(parents=True)
    Path("site/legal.py").write_text(PLUGINS)
    Path("site/legal-1.dist-info/METADATA").write_text("Name: legal\nVersion: 1\n")
    entries = "[redraft.checks]\nlawyer = legal:Lawyer\ndown = legal:Down\n"
    Path("site/legal-1.dist-info/entry_points.txt").write_text(entries)
    worker = fleet.worker(PYTHONPATH=f"{ROOT}:{Path('site').resolve()}")
    fleet.provider.script(by_its_worth)
    checks = [{"type": "lawyer"}, KETTLE]
    report = calibrate(fleet.client, labelled(), Recipe(checks=checks, critics=[EDITOR]))
    assert counts(report.judges["lawyer"]) == (2, 2, 1, 3)
    assert counts(report.overall) == (1, 2, 3, 3)
    assert sorted((worker.folder / "asked").read_text().splitlines()) == sorted(dict(ROWS))

    broken = Recipe(checks=[{"type": "down"}, *checks], limits={"max_attempts": 1})
    judges = calibrate(fleet.client, labelled(), broken).judges
    assert (judges["down"].no_verdict, counts(judges["contains"])) == (5, (2, 2, 1, 3))


def test_implied_and_inferred_checks_are_judges_too(client, provider, tmp_path):
    rows = ["A kettle worth 9,yes", "Sure! Here is the text: A kettle worth 9,no"]
    task = f"Describe {tmp_path.name} in under 6 words."
    Path("t.csv").write_text("\n".join(["task,draft,label", *(f"{task},{row}" for row in rows)]))
    provider.script(by_its_worth)
    judges = calibrate(client, Path("t.csv"), Recipe(critics=[EDITOR], infer_checks=True)).judges
    assert {name: counts(judge) for name, judge in judges.items()} == {
        "clean": (1, 1, 1, 1),
        "inferred checks": (1, 1, 1, 1),
        "editor": (1, 1, 0, 1),
    }


def test_grounded_by_a_model_is_the_writers_and_is_paid_for_once(client, provider, labelled):
    def ruled(request):
        invented = "Another" in request.text
        return rulings(("unsupported", [], "Another") if invented else ("no_claim", []))

    path = labelled([("A lovely kettle", True), ("Another kettle", False)] * 5)
    provider.script(critic=[verdict(9)], judge=[ruled])
    for model in ("openai:one", "openai:two"):
        recipe = Recipe(checks=[{"type": "grounded"}], critics=[EDITOR | {"model": model}])
        grounded = calibrate(client, path, recipe).judges["grounded"]
        assert (counts(grounded), grounded.suggestion) == ((5, 5, 5, 5), None)
    assert [request.model for request in provider.of("judge")] == ["gemini-4-hydrogen"] * 2


def test_a_refused_key_stops_it(client, provider, labelled):
    provider.script(critic=[bad_key()])
    with pytest.raises(Interrupted, match="same command"):
        calibrate(client, labelled())


def test_with_compose_the_final_texts_checks_are_measured(client, provider):
    Path("t.csv").write_text("draft,label\nA kettle,1\nA pot,0\nA very fine kettle,1.0\n")
    checks = [{"type": "citations"}, KETTLE, {"type": "contains", "terms": ["fine"]}]
    recipe = Recipe(plan={}, critics=[EDITOR], approval={}, compose={"checks": checks})
    judges = calibrate(client, Path("t.csv"), recipe).judges
    assert {name: counts(judge) for name, judge in judges.items()} == {
        "contains": (2, 2, 1, 1),
        "contains#2": (1, 2, 1, 1),
    }
    assert provider.requests == []


@pytest.mark.parametrize(
    ("content", "recipe", "message"),
    [
        ("draft,label\nA,yes\nB,maybe", RECIPE, "row 3: the label 'maybe' is not known. Use true"),
        ("draft,label\nA,yes\nB,", RECIPE, "row 3: the label '' is not known"),
        ("draft,label\nA,ACCEPT\nB,1", RECIPE, "Every text is labelled good.*add some bad"),
        ("draft,label\nA,yes\n,no", RECIPE, "row 3: 'draft' is empty"),
        ("text,label\nA,yes\nB,no", RECIPE, "no column 'draft'.*--draft-column"),
        ("draft,label\nA,yes\nB,no", Recipe(), "no check or critic"),
        ("draft,label\nA,1\nB,0", Recipe(critics=[{"criteria": ["{{ label }}"]}]), "not see"),
        ("n,draft,label\n1,A,1\n,B,0", Recipe(critics=[{"criteria": ["{{ n }}"]}]), "row 3: inp"),
    ],
)
def test_bad_input_is_refused_before_any_call(client, provider, content, recipe, message):
    Path("t.csv").write_text(content)
    with pytest.raises(InvalidRequest, match=message):
        calibrate(client, Path("t.csv"), recipe)
    assert provider.requests == []


@pytest.mark.parametrize("compose", [None, {}], ids=["drafts", "composed"])
def test_peoples_decisions_are_labels(client, provider, tmp_path, compose):
    recipe = Recipe(name=tmp_path.name, approval={"when": "always"}, compose=compose)
    with pytest.raises(InvalidRequest, match="Nobody has approved"):
        from_reviews(client, recipe)
    provider.script(writer=[lambda _: f"Text {len(provider.requests)}"])
    expected = []

    def shown(run, good):
        expected.append((run.wait(60).waiting.text, good))
        return run

    twice = client.submit("Sell it", recipe=recipe)
    shown(twice, False).revise("Warmer")
    shown(twice, True).approve()
    shown(client.submit("Sell it", recipe=recipe), False).reject()
    shown(client.submit("Sell it", recipe=recipe), False).approve("My own words")
    client.submit("Sell it", recipe=recipe).wait(60)
    other = client.submit("Sell it", recipe={"approval": {}})
    other.wait(60)
    other.approve()
    assert sorted((t.draft, t.good) for t in from_reviews(client, recipe)) == sorted(expected)


def test_deleting_a_run_deletes_the_runs_that_calibrated_its_text(client, provider, tmp_path):
    recipe = Recipe(name=tmp_path.name, checks=[KETTLE], approval={})
    provider.script(writer=["A xanthic kettle"])
    run = client.submit(f"Sell {tmp_path.name}", recipe=recipe)
    run.wait(60)
    run.approve()
    measure(Runner(client, client._store), recipe, from_reviews(client, recipe))
    assert len(client.runs(search=tmp_path.name).runs) == 2
    run.delete()
    assert client.runs(search=tmp_path.name).runs == []


def test_a_composed_text_that_was_shown_although_it_failed_has_its_own_label(
    client, provider, tmp_path
):
    recipe = Recipe(
        name=tmp_path.name,
        approval={"when": "always"},
        compose={"instructions": "Compose.", "checks": [{"type": "excludes", "terms": ["pot"]}]},
    )
    chat = "I'm sorry, but I can't help with that request."
    composed = iter([chat, chat + " Really.", "A fine kettle."])
    provider.script(lambda r: next(composed) if "Compose." in r.system else f"Notes {len(r.text)}")
    run = client.submit("Sell it", recipe=recipe)
    assert run.wait(60).waiting.text == chat + " Really."
    run.revise("Write it")
    run.wait(60)
    run.approve()
    labels = [(text.draft, text.good) for text in from_reviews(client, recipe)]
    assert labels == [(chat + " Really.", False), ("A fine kettle.", True)]


def test_an_approval_that_changes_only_the_saving_of_a_text_is_no_edit(client, provider, tmp_path):
    recipe = Recipe(name=tmp_path.name, approval={})
    approvals = [
        ("A café.\nA pot.", "A cafe\u0301. \r\nA pot.\r\n", True),
        ('{"a": "é"}', '{\n  "a": "\\u00e9"\n}', True),
        ("A pan.\nA pot.", "A pan. A pot.", False),
    ]
    for text, approved, _ in approvals:
        provider.script(writer=[text])
        run = client.submit("Sell it", recipe=recipe)
        run.wait(60)
        run.approve(approved)
    labels = {text.draft: text.good for text in from_reviews(client, recipe)}
    assert labels == {text: good for text, _, good in approvals}


def test_the_command_reports_in_words_or_json_and_suggests_a_bar(shared, provider, tmp_path):
    provider.script(critic=[by_its_worth])
    rows = [
        f"{n},Kettle {n} worth {6 if n % 2 else 3},{'yes' if n % 2 else 'no'}" for n in range(12)
    ]
    Path("t.csv").write_text("\n".join(["Id,Text,OK", *rows]))
    Path("r.yaml").write_text(json.dumps({"critics": [EDITOR]}))
    command = ["calibrate", "--recipe", "r.yaml", "--draft-column", "text", "--label-column", "ok"]
    limit = "t.csv", "--max-wrong", "0.05"
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as redraft:
        shown, figures = redraft(*command, *limit), redraft(*command, *limit, "--json").json
        neither = redraft(*command)
    assert shown.code == 0 and "12/12 | with the labels: agreed 6, disagreed 6" in shown.err
    for words in ("editor: no better than a coin", "try `bar: 6`", "too small", "t.csv, row 3"):
        assert words in shown.out
    expected = {"good_passed": 0, "good_total": 6, "bad_caught": 6, "bad_total": 6}
    for judge in (figures["overall"], figures["judges"]["editor"]):
        assert judge.items() >= {**expected, "balanced_accuracy": 0.5}.items()
    assert len(provider.requests) == 12
    assert (
        "No bar is shown to hold the limit of 5%" in shown.out and not figures["max_wrong"]["holds"]
    )
    assert neither.code == 2 and "either a FILE" in neither.err
    print(shown.out)
