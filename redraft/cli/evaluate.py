"""`redraft eval`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from redraft.cli.options import JsonOption, ModelOption, choose_recipe
from redraft.cli.session import open_session
from redraft.cli.terminal import count, emit, emit_json, money, say, table
from redraft.evaluation import Evaluation, Report, read_study
from redraft.evaluation.report import Arm, Difference, Paired, TaskReport
from redraft.schemas.base import MAX_STEPS

_PROGRESS_LINES = 50
_RECIPE = "The recipe. Default: write, without its critic if every task has checks."
_CALLS = "Model calls that one task may use, critics' included. Default: enough for four drafts."


def evaluate(
    file: Annotated[Path, typer.Argument(help="JSON Lines of task and checks, or a batch table.")],
    recipe: Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_RECIPE)] = None,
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
    """Compare one call, best-of-N and the loop on your own tasks, under one budget."""
    choice = choose_recipe(recipe)
    with open_session() as session:
        study = read_study(
            file,
            session.recipe(choice),
            model=model,
            calls=calls,
            checks_suffice=recipe is None,
            best_of_n=not no_best_of_n,
            say=lambda notice: say(notice, "warn"),
        )
        session.work(recipe=study.recipe, model=model)
        evaluation = Evaluation(session.client, study, trial)
        judges = count(len(study.recipe.critics), "critic") if study.recipe.critics else "no critic"
        say(
            f"Evaluating {count(len(study.tasks), 'task')} on {evaluation.model}: recipe "
            f"{study.recipe.name}, {judges}, at most {count(study.calls, 'call')} a task each way."
        )
        try:
            with _progress(len(study.tasks)) as on_task:
                report = evaluation.run(on_task, session.check)
        except KeyboardInterrupt:
            say("Stopped. Run the same command to resume.", "warn")
            raise
    if as_json:
        emit_json(report)
    else:
        emit(_in_words(report))


@contextmanager
def _progress(total: int) -> Iterator[Callable[[TaskReport], None]]:
    """A bar on a terminal; lines in a log."""
    console = Console(stderr=True)
    done = single = best = loop = 0
    columns = (BarColumn(16), TextColumn("{task.description}"))
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        job = bar.add_task(f"0/{total:,}", total=total)

        def on_task(task: TaskReport) -> None:
            nonlocal done, single, best, loop
            done += 1
            single += task.single.passed
            best += bool(task.best_of_n and task.best_of_n.passed)
            loop += task.loop.passed
            between = f" best-of-N {best}," if task.best_of_n else ""
            line = f"{done:,}/{total:,} | passed: one call {single},{between} loop {loop}"
            bar.update(job, completed=done, description=line)
            if not console.is_terminal and done % max(1, total // _PROGRESS_LINES) == 0:
                say(line, "dim")

        yield on_task


def _in_words(report: Report) -> str:
    best, gain = f"best-of-{report.drafts_per_task}", report.gain
    ways = {
        "one call": report.single,
        best: report.best_of_n,
        "loop's first reply": report.loop_first_reply if gain.shaped_tasks else None,
        "loop": report.loop,
    }
    arms = {name: arm for name, arm in ways.items() if arm}
    head = ["", "passed", "rate", "95% interval", "calls", "calls/pass", "tokens/pass", "cost/pass"]
    figures = [head, *([name, *_figures(arm)] for name, arm in arms.items())]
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
            notes.append("That interval includes zero: these tasks do not show which is better.")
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
