"""`redraft eval`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from redraft.cli.measuring import TRIAL, points, runner_for
from redraft.cli.options import JSON, MODEL, choose_recipe, flag, option
from redraft.cli.session import notice, open_session
from redraft.cli.terminal import count, emit_either, money, say, table
from redraft.errors import InvalidRequest
from redraft.evaluation.comparison import Comparison, compare
from redraft.evaluation.figures import Arm, Paired
from redraft.evaluation.judge import as_judge, can_judge, require_judge
from redraft.evaluation.runner import read_tasks, unattended
from redraft.evaluation.study import Report, Study
from redraft.schemas.base import MAX_STEPS

_RECIPE = (
    "The recipe. Default: write, without its critic if every task has checks. Give it twice to "
    "compare two recipes."
)
_JUDGE = "Judges both recipes' texts. Default: the first of them that has checks or critics."
_CALLS = (
    "Model calls that one task may use, critics' included. Default: enough for four drafts; with "
    "two recipes, their own limits."
)
_HEAD = ["", "passed", "rate", "95% interval", "calls", "calls/pass", "tokens/pass", "cost/pass"]


def evaluate(
    file: Annotated[Path, Argument(help="JSON Lines of task and checks, or a batch table.")],
    recipe: Annotated[list[str] | None, Option(metavar="NAME|FILE", help=_RECIPE)] = None,
    judge: str | None = option("NAME|FILE", _JUDGE),
    model: str | None = MODEL,
    calls: int | None = option("N", _CALLS, min=1, max=MAX_STEPS),
    trial: int = TRIAL,
    skip_incomplete: bool = flag("--skip-incomplete", "Leave out rows that lack a value."),
    no_best_of_n: bool = flag("--no-best-of-n", "Leave best-of-N out, to save its calls."),
    as_json: bool = JSON,
) -> None:
    """Compare one call, best-of-N and the loop, or two recipes, on your own tasks."""
    choices = [choose_recipe(value) for value in recipe or ["write"]]
    if len(choices) > 2:
        raise InvalidRequest(f"--recipe is given {len(choices)} times; compare two at a time.")
    if judge is not None and len(choices) == 1:
        raise InvalidRequest("--judge is for comparing two recipes; give --recipe twice.")
    report: Report | Comparison
    with open_session() as session:
        recipes = [session.recipe(choice) for choice in choices]
        if recipe and len(recipes) == 2:
            judges = [session.recipe(choose_recipe(judge))] if judge else recipes
            judging = next(filter(can_judge, judges), judges[0])
            # Two files may hold recipes of one name.
            labels = recipe if recipes[0].name == recipes[1].name else [r.name for r in recipes]
            judged_by = judge or "AB"[recipes.index(judging)]
            recipes = [unattended(r, **({"max_steps": calls} if calls else {})) for r in recipes]
            tasks = read_tasks(file, [*recipes, as_judge(judging)], skip_incomplete, notice)
            require_judge(tasks, judging, "give --judge")
            runner = runner_for(session, [*recipes, as_judge(judging)], model, trial)
            say(
                f"Comparing A ({labels[0]}) and B ({labels[1]}) on {count(len(tasks), 'task')}, "
                f"judged by {judged_by}."
            )
            report = compare(runner, tasks, recipes, judging)
            words = _comparison_in_words(report, labels, judged_by)
        else:
            tasks, chosen = read_tasks(file, recipes, skip_incomplete, notice), recipes[0]
            if not recipe and all(task.request.checks or chosen.checks for task in tasks):
                chosen = chosen.model_copy(update={"critics": []})
            study = Study(tasks, chosen, calls)
            runner = runner_for(session, recipes=[chosen], model=model, trial=trial)
            writers = dict.fromkeys(str(r.model) for r in study.writers(runner))
            say(
                f"Evaluating {count(len(tasks), 'task')} on {' then '.join(writers)}: recipe "
                f"{chosen.name}, {count(len(chosen.critics), 'critic')}, at most "
                f"{count(study.calls, 'call')} a task each way."
            )
            report = study.run(runner, best_of_n=not no_best_of_n)
            words = _in_words(report)
    emit_either(as_json, report, words)


def _comparison_in_words(report: Comparison, labels: list[str], judge: str) -> str:
    figures = [[*_HEAD, "models", "cost", "own successes"]] + [
        [f"{side}: {label}", *_figures(arm), money(arm.cost_usd), str(arm.own_successes)]
        for side, label, arm in zip("AB", labels, report.recipes, strict=True)
    ]
    judging = report.judge_usage
    spent = ", ".join([money(judging.cost_usd), *report.judge_models])
    notes = [
        *_lead(report.difference, "B", "A"),
        f"Judging by {judge} took a further {count(judging.model_calls, 'call')} ({spent}).",
    ]
    return "\n\n".join([table(figures), "\n".join(notes)])


def _in_words(report: Report) -> str:
    best, gain = f"best-of-{report.drafts_per_task}", report.gain
    several = len(report.singles) > 1
    one = {name: f"one call to {name}" if several else "one call" for name in report.singles}
    ways = {
        **{one[name]: arm for name, arm in report.singles.items()},
        best: report.best_of_n,
        "loop's first reply": report.loop_first_reply if gain.shaped_tasks else None,
        "loop": report.loop,
    }
    arms = {name: arm for name, arm in ways.items() if arm}
    figures = [[*_HEAD, "models"], *([name, *_figures(arm)] for name, arm in arms.items())]
    steps = [["passed by iteration", *map(str, range(1, len(report.loop.by_iteration) + 1))]]
    for name in filter(arms.__contains__, (best, "loop")):
        steps.append([name, *(f"{rate:.0%}" for rate in arms[name].by_iteration)])

    notes = [f"Loop less {one[report.model]}: {points(gain.total)}."]
    if gain.shaped_tasks:
        notes += [
            f"From shaping, on {count(gain.shaped_tasks, 'task')}: {points(gain.from_shaping)}.",
            f"From rewriting: {points(gain.from_rewriting)}.",
        ]
    if report.difference:
        notes += _lead(report.difference, "Loop", best)
    if report.unusable_first_replies:
        notes.append(f"First replies cut off, empty or blocked: {report.unusable_first_replies}.")
    return "\n\n".join([table(figures), table(steps), "\n".join(notes)])


def _lead(gap: Paired, this: str, that: str) -> list[str]:
    unsure = gap.interval[0] <= 0 <= gap.interval[1]
    return [
        f"{this} less {that}: {points(gap)}.",
        f"{this} alone passed {count(gap.won, 'task')}; {that} alone, {gap.lost}.",
        *["That interval includes zero: these tasks do not show which is better."] * unsure,
    ]


def _figures(arm: Arm) -> list[str]:
    per_pass = ["-"] * 3
    if arm.passed:
        cost = money(arm.cost_per_pass_usd)
        per_pass = [f"{arm.calls_per_pass:.1f}", f"{arm.tokens_per_pass:,.0f}", cost]
    interval = f"{arm.interval[0]:.0%} to {arm.interval[1]:.0%}"
    passed = [f"{arm.passed}/{arm.total}", f"{arm.pass_rate:.0%}", interval]
    return [*passed, f"{arm.calls:,}", *per_pass, ", ".join(arm.models)]
