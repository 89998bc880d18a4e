"""`redraft eval` on real workers. The model is scripted, so these test the accounting alone."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from redraft.errors import InvalidRequest
from redraft.evaluation.runner import Interrupted, Runner, read_tasks
from redraft.evaluation.study import Study
from redraft.schemas.recipe import Recipe
from tests.support.provider import Gate, bad_key, blocked, cut_off, reset, rulings, text, verdict
from tests.support.stack import clean_env

KETTLE = [{"type": "contains", "terms": ["kettle"]}]
CHECKED = Recipe()
JUDGED = Recipe(critics=[{"name": "editor"}])


@pytest.fixture
def tasks(tmp_path):
    """The shared Redis remembers evaluations, so each test's tasks are its own."""

    def write(*rows):
        path = tmp_path / "tasks.jsonl"
        rows = [{"task": f"Sell {tmp_path.name}", "checks": KETTLE, **row} for row in rows or [{}]]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


def evaluate(client, path, recipe=CHECKED, calls=None, best_of_n=True, **options):
    study = Study(read_tasks(path, [recipe], False, print), recipe, calls)
    return study.run(Runner(client, client._store, **options), best_of_n)


def scores(report):
    return [(arm.passed, arm.calls) for arm in (report.single, report.best_of_n, report.loop)]


def test_a_first_reply_that_passes_is_paid_for_once_and_counts_three_ways(client, provider, tasks):
    provider.script(writer=["A kettle"])
    assert scores(evaluate(client, tasks())) == [(1, 1)] * 3
    assert len(provider.requests) == 1


def test_best_of_n_repeats_the_brief_and_the_loop_is_told_the_fault(client, provider, tasks):
    provider.script(writer=[text("A pot", usage=(10, 5)), text("A kettle", usage=(30, 7)), "A pan"])
    report = evaluate(client, tasks())
    assert scores(report) == [(0, 1), (0, 4), (1, 2)]
    first, rewrite, *samples = provider.requests
    assert "A pot" in rewrite.text
    assert [sample.body for sample in samples] == [first.body] * 3
    assert (report.single.input_tokens, report.loop.input_tokens) == (10, 40)
    assert 0 < report.single.cost_usd < report.loop.cost_usd == report.loop.cost_per_pass_usd
    assert report.single.cost_per_pass_usd is None
    assert report.loop.by_iteration == [0, 1, 1, 1]
    assert report.tasks[0].single.output == "A pot"


def test_a_cut_off_first_reply_costs_every_arm_one_call(client, provider, tasks):
    provider.script(writer=[cut_off("A kettle and"), "A kettle", cut_off(), "A kettle"])
    report = evaluate(client, tasks())
    assert scores(report) == [(0, 1), (1, 3), (1, 2)]
    assert report.unusable_first_replies == 1
    assert report.single.output_tokens > 0
    assert provider.requests[3].body == provider.requests[0].body


def test_critics_calls_count_and_the_first_draft_is_judged_once(client, provider, tasks):
    provider.script(writer=[lambda _: f"Kettle {len(provider.requests)}"], critic=[verdict(3)])
    report = evaluate(client, tasks(), JUDGED, calls=5)
    assert scores(report) == [(0, 2), (0, 4), (0, 4)]  # a fifth call could not be judged
    assert len(provider.of("critic")) == 3


def test_a_samples_malformed_verdict_is_retried_as_the_loops_would_be(client, provider, tasks):
    provider.script(writer=["A pot", "Kettle 1", "Kettle 2"], critic=[verdict(9), "{", verdict(9)])
    assert scores(evaluate(client, tasks(), JUDGED)) == [(0, 1), (1, 4), (1, 3)]


def test_the_same_evaluation_resumes_and_another_trial_does_not(client, provider, tasks):
    provider.script(writer=["A pot", "A kettle"])
    report = evaluate(client, tasks())
    assert evaluate(client, tasks()) == report
    assert len(provider.requests) == 3
    assert evaluate(client, tasks({"task": "Another"}, {})).tasks[1].loop == report.tasks[0].loop
    assert len(provider.requests) == 4
    assert evaluate(client, tasks(), trial=2).single.passed == 1


def test_best_of_n_can_be_left_out_and_added_later(client, provider, tasks):
    provider.script(writer=["A pot", "A kettle"])
    report = evaluate(client, tasks(), best_of_n=False)
    assert (report.best_of_n, report.difference, len(provider.requests)) == (None, None, 2)
    gain = report.gain
    assert (gain.total.value, gain.from_shaping.value, gain.from_rewriting.value) == (1, 0, 1)
    assert scores(evaluate(client, tasks())) == [(0, 1), (1, 2), (1, 2)]
    assert len(provider.requests) == 3


def test_a_shaped_loop_is_compared_with_plain_calls_of_their_own(fleet, tasks):
    fleet.worker(config='[models.shaping]\nmodel = "openai:small"\ngrammar = true')
    plain = iter(["A Kettle", "A Pot", "a pan"])
    fleet.provider.script(lambda request: "a kettle" if "grammar" in request.body else next(plain))
    path = tasks({"checks": [{"type": "case", "value": "lower"}]})
    report = evaluate(fleet.client, path, model="shaping")
    assert scores(report) == [(0, 1), (1, 3), (1, 1)]
    assert ["grammar" in request.body for request in fleet.provider.requests] == [1, 0, 0, 0]
    gain = report.gain
    assert (gain.shaped_tasks, gain.from_shaping.value, gain.from_rewriting.value) == (1, 1, 0)


@pytest.mark.parametrize(
    "fault",
    ["Sure! Here is the text: A pot", "A pot that has far more words than anyone asked it to have"],
)
def test_samples_are_held_to_clean_and_to_inferred_checks(client, provider, tasks, tmp_path, fault):
    provider.script(writer=[fault, "A kettle", fault, "A pan"], critic=[verdict(9)])
    path = tasks({"task": f"Describe {tmp_path.name} in under 12 words.", "checks": []})
    report = evaluate(client, path, Recipe(critics=[{}], infer_checks=True))
    assert scores(report) == [(0, 1), (1, 4), (1, 3)]


@pytest.mark.parametrize(
    ("stronger", "samples"),
    [({"escalate": {"model": "openai:strong"}}, 3), ({"refiner": {"model": "openai:strong"}}, 2)],
)
def test_a_stronger_models_gain_is_not_the_loops(client, provider, tasks, stronger, samples):
    provider.script(
        lambda r: "A kettle" if r.model == "strong" else f"Pot {len(provider.requests)}"
    )
    report = evaluate(client, tasks(), Recipe(**stronger))
    assert scores(report) == [(1, 1), (1, samples), (1, samples)]
    assert (report.gain.total.value, report.difference.value) == (0, 0)
    assert [arm.passed for arm in report.singles.values()] == [0, 1]
    assert report.loop.models == report.best_of_n.models == ["gemini-4-hydrogen", "strong"]
    assert report.model == "openai:strong"
    assert [request.model for request in provider.requests].count("strong") == 2


def test_best_of_n_takes_no_more_samples_than_its_name_says(client, provider, tasks):
    provider.script(writer=[lambda _: f"Pot {len(provider.requests)}"])
    report = evaluate(client, tasks(), JUDGED)
    assert report.tasks[0].best_of_n.iterations == report.drafts_per_task == 7


def test_the_calls_that_grounded_makes_count_in_every_arm(client, provider, tasks):
    unsupported = rulings(("unsupported", [], "kettle"))
    provider.script(
        writer=[lambda _: "A kettle" + "!" * len(provider.requests)], judge=[unsupported]
    )
    report = evaluate(client, tasks(), Recipe(checks=[{"type": "grounded"}]), calls=5)
    assert scores(report) == [(0, 2), (0, 4), (0, 4)]


def test_rows_that_lack_a_value_are_refused_or_left_out(tmp_path):
    path, said = tmp_path / "t.csv", []
    path.write_text("task,colour,n\nSell,,1\nSell,teal,2\n,red,3\n")
    recipe = Recipe(writer={"instructions": "It is {{ colour }}."})
    with pytest.raises(InvalidRequest, match=r"row 2: colour is empty.*--skip-incomplete"):
        read_tasks(path, [recipe], False, print)
    assert [task.request.inputs["n"] for task in read_tasks(path, [recipe], True, said.append)] == [
        "2"
    ]
    assert said == ["Left out 2 of 3 rows, for lack of a value."]


def test_a_task_listed_twice_is_tried_twice(client, provider, tasks):
    provider.script(writer=["A kettle"])
    assert evaluate(client, tasks({}, {})).loop.total == len(provider.requests) == 2


def test_a_refused_key_stops_it_and_is_not_remembered_as_a_failure(client, provider, tasks):
    provider.script(writer=[bad_key(), "A kettle"])
    with pytest.raises(Interrupted, match=r"line 1: .*same command"):
        evaluate(client, tasks())
    assert scores(evaluate(client, tasks())) == [(1, 1)] * 3


def test_an_outage_counts_against_no_arm(client, provider, tasks):
    provider.script(writer=["A pot", "A kettle", reset(), "A kettle"])
    assert scores(evaluate(client, tasks())) == [(0, 1), (1, 2), (1, 2)]


def test_a_safety_block_is_not_resampled(client, provider, tasks):
    provider.script(writer=[blocked()])
    assert scores(evaluate(client, tasks())) == [(0, 1)] * 3


def test_an_interruption_cancels_the_open_runs(client, provider, tasks):
    gate = Gate()
    provider.script(writer=[text("A pot").held(gate), "A kettle"])

    def interrupt():
        gate.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(client, tasks(), check_worker=interrupt)
    assert client.runs("running").runs == []
    gate.release()
    assert evaluate(client, tasks()).loop.passed == 1


def test_nobody_is_asked_to_approve(client, provider, tasks):
    provider.script(writer=["A kettle"])
    assert evaluate(client, tasks(), Recipe(approval={"when": "always"})).loop.passed == 1


def test_a_data_sets_answer_stays_from_the_writer(client, provider, tasks):
    provider.script(writer=["A kettle"])
    recipe = Recipe(writer={"prompt": "Colour: {{ colour }}"})
    evaluate(client, tasks({"answer": "SECRET"}))
    evaluate(client, tasks({"answer": "SECRET", "colour": "teal"}), recipe)
    assert not any("SECRET" in request.text for request in provider.requests)
    assert "teal" in provider.requests[1].text


def test_a_batch_tables_cells_are_inputs_and_may_hold_checks(tmp_path):
    (tmp_path / "t.csv").write_text('task,name,checks\nSell,Ada,"type: case, value: lower"\n')
    (task,) = read_tasks(tmp_path / "t.csv", [CHECKED], False, print)
    assert task.request.inputs == {"name": "Ada"}
    assert task.request.checks[0].value == "lower"


@pytest.mark.parametrize(
    ("row", "recipe", "calls", "message"),
    [
        ({"checks": [{"type": "length"}]}, CHECKED, 4, r"line 2: checks\[0\]"),
        ({"checks": [{"type": "nonesuch"}]}, CHECKED, 4, "line 2: .*nonesuch"),
        ({"checks": []}, CHECKED, 4, "line 2: nothing would judge"),
        ({"task": ""}, CHECKED, 4, "line 2: task is empty"),
        ({}, JUDGED, 1, "--calls 1 is too few"),
        ({}, Recipe(plan={}), 4, "has plan"),
    ],
)
def test_bad_input_is_refused_before_any_call(client, provider, tasks, row, recipe, calls, message):
    with pytest.raises(InvalidRequest, match=message):
        evaluate(client, tasks({}, row), recipe, calls=calls)
    assert provider.requests == []


def test_the_command_prints_a_table_or_json_and_shows_progress(shared, provider, tasks):
    def run(*options):
        command = [Path(sys.executable).with_name("redraft"), "eval", tasks(), *options]
        env = clean_env(REDRAFT_REDIS_URL=shared.url)
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True)

    provider.script(writer=["A pot", "A kettle", "A pan"])
    shown = run()
    assert "1/1 | passed: one call 0, best-of-N 0, loop 1" in shown.stderr
    assert "Loop less best-of-4: +100 points" in shown.stdout
    assert "do not show which is better" in shown.stdout
    figures = json.loads(run("--json").stdout)
    assert [figures[arm]["calls"] for arm in ("single", "best_of_n", "loop")] == [1, 4, 2]
    assert provider.of("critic") == []
