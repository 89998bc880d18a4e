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
from redraft.evaluation.report import Arm, TaskReport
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
            best += task.best_of_n.passed
            loop += task.loop.passed
            line = f"{done:,}/{total:,} | passed: one call {single}, best-of-N {best}, loop {loop}"
            bar.update(job, completed=done, description=line)
            if not console.is_terminal and done % max(1, total // _PROGRESS_LINES) == 0:
                say(line, "dim")

        yield on_task


def _in_words(report: Report) -> str:
    best = f"best-of-{report.drafts_per_task}"
    arms = {"one call": report.single, best: report.best_of_n, "loop": report.loop}
    head = ["", "passed", "rate", "95% interval", "calls", "calls/pass", "tokens/pass", "cost/pass"]
    figures = [head, *([name, *_figures(arm)] for name, arm in arms.items())]
    steps = [["passed by iteration", *map(str, range(1, len(report.loop.by_iteration) + 1))]]
    steps += [[name, *(f"{r:.0%}" for r in arms[name].by_iteration)] for name in (best, "loop")]

    gap, (low, high) = report.difference, report.difference.interval
    notes = [
        f"Loop less {best}: {gap.value * 100:+.0f} points "
        f"(95% interval {low * 100:+.0f} to {high * 100:+.0f}).",
        f"Only the loop passed {count(gap.only_loop, 'task')}; only {best}, {gap.only_best_of_n}.",
    ]
    if low <= 0 <= high:
        notes.append("That interval includes zero: these tasks do not show which is better.")
    if report.unusable_first_replies:
        notes.append(f"First replies cut off, empty or blocked: {report.unusable_first_replies}.")
    return "\n\n".join([table(figures), table(steps), "\n".join(notes)])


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
