"""Two recipes on the same tasks, each as it is written, with one judge for the texts of both."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from redraft.client import Client
from redraft.errors import InvalidRequest
from redraft.evaluation.judging import as_judge, can_judge, implied_checks
from redraft.evaluation.pool import RunPool
from redraft.evaluation.report import Arm, Outcome, Paired, added, arm_of, paired
from redraft.evaluation.runner import run_to_end
from redraft.evaluation.study import Task, read_tasks, unattended
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.schemas.request import Request
from redraft.schemas.result import Usage
from redraft.service.admission.resolving import inputs_of


class Contest(NamedTuple):
    tasks: list[Task]
    recipes: Sequence[Recipe]
    judge: Recipe


class Entry(Outcome):
    """One recipe's text for one task. `passed` is the judge's verdict, and `usage` the recipe's."""

    own_success: bool
    unmet: list[str]
    judge_usage: Usage


class ComparedTask(Made):
    place: str
    task: str | None
    entries: list[Entry]


class RecipeArm(Arm):
    recipe: str
    own_successes: int
    """The runs that the recipe itself ended as `success`."""


class ComparisonReport(Made):
    judge: str
    recipes: list[RecipeArm]
    difference: Paired
    """The second recipe's pass rate less the first's."""
    judge_usage: Usage
    tasks: list[ComparedTask]


def read_contest(
    path: Path,
    recipes: Sequence[Recipe],
    judge: Recipe | None = None,
    *,
    model: str | None = None,
    calls: int | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Contest:
    """The default judge is the first of the recipes that has a check or a critic."""
    judges = [as_judge(each) for each in ([judge] if judge else recipes)]
    judge = next(filter(can_judge, judges), judges[0])
    recipes = [_limited(unattended(recipe), calls) for recipe in recipes]
    wanted: dict[str, bool] = {}
    for recipe in (*recipes, judge):
        wanted |= {
            name: needed or wanted.get(name, False) for name, needed in inputs_of(recipe).items()
        }
    tasks = read_tasks(path, wanted, model, say)
    for task in tasks:
        if not (task.request.checks or can_judge(judge)):
            raise InvalidRequest(
                f"{task.place}: nothing would judge this task. Give it checks, or give --judge a "
                "recipe that has checks or critics."
            )
    return Contest(tasks, recipes, judge)


class Comparison:
    """Making one validates every task against the workers' settings, and spends nothing."""

    def __init__(self, client: Client, contest: Contest, trial: int = 1) -> None:
        self._pool, self._contest, judge = RunPool(client, trial), contest, contest.judge
        checks = [*judge.checks, *implied_checks(judge, self._pool.catalog)]
        self._judge = judge.model_copy(update={"checks": checks})
        for task in contest.tasks:
            for recipe in (*contest.recipes, self._judge):
                self._pool.validate(task.place, _request(task, recipe))

    def run(
        self,
        on_task: Callable[[ComparedTask], None] = lambda _: None,
        check_worker: Callable[[], None] = lambda: None,
    ) -> ComparisonReport:
        tasks, recipes, judge = self._contest
        keys = iter(self._pool.keys(_request(task, each) for task in tasks for each in recipes))
        jobs = [partial(self._compare, task, [next(keys) for _ in recipes]) for task in tasks]
        done = self._pool.map(jobs, on_task, check_worker)
        first, second = sides = [[task.entries[n] for task in done] for n in range(len(recipes))]
        most = max(entry.iterations for entry in first + second)
        # Texts that are the same share one verdict, which is paid for once.
        verdicts = {entry.run_ids[-1]: entry.judge_usage for entry in first + second}
        return ComparisonReport(
            judge=judge.name,
            recipes=[
                RecipeArm(
                    **dict(arm_of(side, most)),
                    recipe=recipe.name,
                    own_successes=sum(entry.own_success for entry in side),
                )
                for recipe, side in zip(recipes, sides, strict=True)
            ],
            difference=paired(second, first),
            judge_usage=added(verdicts.values()),
            tasks=done,
        )

    def _compare(self, task: Task, keys: list[str]) -> ComparedTask:
        entries = list(map(partial(self._entry, task), self._contest.recipes, keys))
        return ComparedTask(place=task.place, task=task.request.task, entries=entries)

    def _entry(self, task: Task, recipe: Recipe, key: str) -> Entry:
        """A recipe that gave up still hands over its best draft, and the judge may accept it."""
        pool, verdict = self._pool, None
        written = run_to_end(pool, task.place, key, "write", _request(task, recipe)).result
        if written.output:
            request = _request(task, self._judge).model_copy(update={"draft": written.output})
            verdict = run_to_end(pool, task.place, pool.key(request), "judge", request).result
        return Entry(
            passed=verdict is not None and verdict.status == "success",
            iterations=written.iterations,
            usage=written.usage,
            output=written.output,
            run_ids=[run.run_id for run in (written, verdict) if run],
            own_success=written.status == "success",
            unmet=verdict.unmet if verdict else [],
            judge_usage=verdict.usage if verdict else Usage(),
        )


def _request(task: Task, recipe: Recipe) -> Request:
    return task.request.model_copy(update={"recipe": recipe})


def _limited(recipe: Recipe, calls: int | None) -> Recipe:
    if calls is None:
        return recipe
    return recipe.model_copy(
        update={"limits": recipe.limits.model_copy(update={"max_steps": calls})}
    )
