"""`redraft eval` with two recipes. The model is scripted, so these test the accounting alone."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from redraft.evaluation import comparison
from redraft.evaluation.runner import Runner, read_tasks, unattended
from redraft.schemas.recipe import Recipe
from tests.support.command import Commands
from tests.support.provider import blocked, verdict

PLAIN = Recipe(name="plain", writer={"instructions": "Be plain."}, approval={})
WARM = Recipe(name="warm", writer={"instructions": "Be warm."}, critics=[{}])
SHORT = Recipe(name="short", checks=[{"type": "length", "unit": "words", "max": 2}])


def answer(request):
    if request.role == "critic":
        return verdict(9 if "cosy" in request.text else 4)
    return "A cosy kettle" if "Be warm." in request.system else "A kettle"


@pytest.fixture
def tasks(tmp_path, provider):
    provider.script(answer)
    Path("tasks.csv").write_text(f"task\nSell {tmp_path.name}\nPraise {tmp_path.name}\n")
    return Path("tasks.csv")


def compare(client, path, recipes, judge):
    tasks = read_tasks(path, recipes, False, print)
    return comparison.compare(
        Runner(client, client._store), tasks, list(map(unattended, recipes)), judge
    )


def scores(report):
    return [(arm.recipe, arm.passed, arm.own_successes, arm.calls) for arm in report.recipes]


def test_one_judge_decides_for_both_and_its_cost_is_kept_apart(client, provider, tasks):
    report = compare(client, tasks, [PLAIN, WARM], WARM)
    assert scores(report) == [("plain", 0, 2, 2), ("warm", 2, 2, 4)]
    assert (report.judge, report.judge_usage.model_calls) == ("warm", 4)
    assert (report.difference.value, report.difference.won, report.difference.lost) == (1, 2, 0)
    assert 0 < report.recipes[0].cost_usd < report.recipes[1].cost_usd

    report = compare(client, tasks, [PLAIN, WARM], SHORT)
    assert ([arm.passed for arm in report.recipes], report.difference.value) == ([2, 0], -1)
    assert len(provider.requests) == 10  # another judge has nothing written again


def test_a_recipe_against_itself_writes_twice_and_equal_texts_share_a_verdict(client, tasks):
    report = compare(client, tasks, [PLAIN, PLAIN], WARM)
    first, second = (entry.run_ids for entry in report.tasks[0].entries)
    assert first[0] != second[0] and first[1] == second[1]
    assert report.judge_usage.model_calls == 2


def test_a_run_with_no_output_does_not_pass(client, provider, tasks):
    provider.script(lambda r: blocked() if "Be plain." in r.system else answer(r))
    assert [arm.passed for arm in compare(client, tasks, [SHORT, PLAIN], SHORT).recipes] == [2, 0]


def test_the_command_compares_exactly_two(shared, tasks, tmp_path):
    Path("plain.json").write_text(PLAIN.model_dump_json())
    Path("warm.json").write_text(WARM.model_copy(update={"name": "plain"}).model_dump_json())
    command = ["eval", tasks, "--recipe", "plain.json"]
    both = [*command, "--recipe", "warm.json"]
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=shared.url)) as redraft:
        shown = redraft(*both)
        figures = json.loads(redraft(*both, "--judge", "warm.json", "--json").out)
        refused = [redraft(*both, "--recipe", "write"), redraft(*command, "--judge", "write")]
        unjudged = redraft(*command, "--recipe", "plain.json")
    assert unjudged.code == 2 and "row 2: nothing would judge" in unjudged.err
    assert "A (plain.json) and B (warm.json) on 2 tasks, judged by B" in shown.err
    assert "2/2 | passed: A 0, B 2" in shown.err and "B less A: +100 points" in shown.out
    assert [arm["pass_rate"] for arm in figures["recipes"]] == [0, 1]
    assert [(each.code, "two" in each.err) for each in refused] == [(2, True)] * 2
    print(shown.out)
