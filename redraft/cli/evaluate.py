"""`redraft eval`."""

from pathlib import Path
from typing import Annotated

import typer

from redraft.cli.options import JsonOption, ModelOption, choose_recipe
from redraft.cli.progress import tallying
from redraft.cli.session import Session, notice, open_session
from redraft.cli.terminal import count, emit, emit_json, money, say, table
from redraft.errors import InvalidRequest
from redraft.evaluation import Evaluation, Report, read_study
from redraft.evaluation.comparison import (
    ComparedTask,
    Comparison,
    ComparisonReport,
    Contest,
    read_contest,
)
from redraft.evaluation.report import Arm, Difference, Paired, TaskReport
from redraft.evaluation.study import Study
from redraft.schemas.base import MAX_STEPS
from redraft.schemas.recipe import Critic, Recipe
from redraft.service.admission.permitted import models_of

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
_NO_WINNER = "That interval includes zero: these tasks do not show which is better."


def evaluate(
    file: Annotated[Path, typer.Argument(help="JSON Lines of task and checks, or a batch table.")],
    recipe: Annotated[list[str] | None, typer.Option(metavar="NAME|FILE", help=_RECIPE)] = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_JUDGE)] = None,
    model: ModelOption = None,
    calls: Annotated[int | None, typer.Option(min=1, max=MAX_STEPS, help=_CALLS)] = None,
    trial: Annotated[
        int, typer.Option(min=1, help="The same number resumes; another measures afresh.")
    ] = 1,
    no_best_of_n: Annotated[
        bool, typer.Option("--no-best-of-n", help="Leave best-of-N out, to save its calls.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Compare one call, best-of-N and the loop, or two recipes, on your own tasks."""
    choices = [choose_recipe(value) for value in recipe or ["write"]]
    if len(choices) > 2:
        raise InvalidRequest(f"--recipe is given {len(choices)} times; compare two at a time.")
    if judge is not None and len(choices) == 1:
        raise InvalidRequest("--judge is for comparing two recipes; give --recipe twice.")
    report: Report | ComparisonReport
    with open_session() as session:
        recipes = [session.recipe(choice) for choice in choices]
        if len(recipes) == 2:
            named = session.recipe(choose_recipe(judge)) if judge else None
            contest = read_contest(file, recipes, named, model=model, calls=calls, say=notice)
            report = _compare(session, contest, model, trial)
        else:
            study = read_study(
                file,
                recipes[0],
                model=model,
                calls=calls,
                checks_suffice=not recipe,
                best_of_n=not no_best_of_n,
                say=notice,
            )
            report = _evaluate(session, study, model, trial)
    if as_json:
        emit_json(report)
    else:
        emit(_in_words(report) if isinstance(report, Report) else _comparison_in_words(report))


def _evaluate(session: Session, study: Study, model: str | None, trial: int) -> Report:
    session.work(recipe=study.recipe, model=model)
    evaluation = Evaluation(session.client, study, trial)
    judges = count(len(study.recipe.critics), "critic") if study.recipe.critics else "no critic"
    say(
        f"Evaluating {count(len(study.tasks), 'task')} on {evaluation.model}: recipe "
        f"{study.recipe.name}, {judges}, at most {count(study.calls, 'call')} a task each way."
    )

    def marks(task: TaskReport) -> dict[str, bool]:
        ways = {"one call": task.single, "best-of-N": task.best_of_n, "loop": task.loop}
        return {name: outcome.passed for name, outcome in ways.items() if outcome}

    with tallying(len(study.tasks), "passed", marks) as on_task:
        return evaluation.run(on_task, session.check)


def _compare(session: Session, contest: Contest, model: str | None, trial: int) -> ComparisonReport:
    (first, second), judge = contest.recipes, contest.judge
    # The worker must suit the models of all three, and it is asked for by one recipe.
    models = [name for recipe in (first, second, judge) for name in models_of(recipe)]
    roles = [Critic(name=str(n), model=name) for n, name in enumerate(dict.fromkeys(models))]
    session.work(recipe=Recipe(writer=first.writer, critics=roles), model=model)
    comparison = Comparison(session.client, contest, trial)
    say(
        f"Comparing A ({first.name}) and B ({second.name}) on {count(len(contest.tasks), 'task')}, "
        f"judged by {judge.name}."
    )

    def marks(task: ComparedTask) -> dict[str, bool]:
        return {side: entry.passed for side, entry in zip("AB", task.entries, strict=True)}

    with tallying(len(contest.tasks), "passed", marks) as on_task:
        return comparison.run(on_task, session.check)


def _comparison_in_words(report: ComparisonReport) -> str:
    figures = [[*_HEAD, "cost", "own successes"]] + [
        [f"{side}: {arm.recipe}", *_figures(arm), money(arm.cost_usd), str(arm.own_successes)]
        for side, arm in zip("AB", report.recipes, strict=True)
    ]
    gap, judging = report.difference, report.judge_usage
    notes = [
        f"B less A: {_points(gap)}.",
        f"Only B passed {count(gap.won, 'task')}; only A, {gap.lost}.",
        *([_NO_WINNER] if gap.interval[0] <= 0 <= gap.interval[1] else []),
        f"Judging by {report.judge} took a further {count(judging.model_calls, 'call')} "
        f"({money(judging.cost_usd)}).",
    ]
    return "\n\n".join([table(figures), "\n".join(notes)])


def _in_words(report: Report) -> str:
    best, gain = f"best-of-{report.drafts_per_task}", report.gain
    ways = {
        "one call": report.single,
        best: report.best_of_n,
        "loop's first reply": report.loop_first_reply if gain.shaped_tasks else None,
        "loop": report.loop,
    }
    arms = {name: arm for name, arm in ways.items() if arm}
    figures = [_HEAD, *([name, *_figures(arm)] for name, arm in arms.items())]
    steps = [["passed by iteration", *map(str, range(1, len(report.loop.by_iteration) + 1))]]
    for name in filter(arms.__contains__, (best, "loop")):
        steps.append([name, *(f"{rate:.0%}" for rate in arms[name].by_iteration)])

    notes = [f"Loop less one call: {_points(gain.total)}."]
    if gain.shaped_tasks:
        notes += [
            f"From shaping, on {count(gain.shaped_tasks, 'task')}: {_points(gain.from_shaping)}.",
            f"From rewriting: {_points(gain.from_rewriting)}.",
        ]
    if gap := report.difference:
        notes += [
            f"Loop less {best}: {_points(gap)}.",
            f"Only the loop passed {count(gap.only_loop, 'task')}; only {best}, "
            f"{gap.only_best_of_n}.",
        ]
        if gap.interval[0] <= 0 <= gap.interval[1]:
            notes.append(_NO_WINNER)
    if report.unusable_first_replies:
        notes.append(f"First replies cut off, empty or blocked: {report.unusable_first_replies}.")
    return "\n\n".join([table(figures), table(steps), "\n".join(notes)])


def _points(gap: Difference | Paired) -> str:
    low, high = gap.interval
    return f"{gap.value * 100:+.0f} points (95% interval {low * 100:+.0f} to {high * 100:+.0f})"


def _figures(arm: Arm) -> list[str]:
    per_pass = ["-"] * 3
    if arm.passed:
        cost = money(arm.cost_per_pass_usd)
        per_pass = [f"{arm.calls_per_pass:.1f}", f"{arm.tokens_per_pass:,.0f}", cost]
    interval = f"{arm.interval[0]:.0%} to {arm.interval[1]:.0%}"
    return [
        f"{arm.passed}/{arm.total}",
        f"{arm.pass_rate:.0%}",
        interval,
        f"{arm.calls:,}",
        *per_pass,
    ]
