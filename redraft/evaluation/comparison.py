"""Two recipes on the same tasks, each as it is written, with one judge for the texts of both."""

from collections.abc import Sequence

from redraft.evaluation.figures import Arm, Entry, Paired, added, arm_of, paired
from redraft.evaluation.judge import Judge
from redraft.evaluation.runner import Marks, Runner
from redraft.evaluation.tasks import Task
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import Usage


class JudgedEntry(Entry):
    """`passed` is the judge's verdict, and `usage` the recipe's."""

    own_success: bool
    unmet: list[str]
    judge_usage: Usage


class ComparedTask(Made):
    place: str
    task: str | None
    entries: list[JudgedEntry]


class RecipeArm(Arm):
    recipe: str
    own_successes: int
    """The runs that the recipe itself ended as `success`."""


class Comparison(Made):
    judge: str
    judge_models: list[str]
    recipes: list[RecipeArm]
    difference: Paired
    """The second recipe's pass rate less the first's."""
    judge_usage: Usage
    tasks: list[ComparedTask]


def compare(
    runner: Runner, tasks: Sequence[Task], recipes: Sequence[Recipe], judging: Recipe
) -> Comparison:
    judge, verdicts = Judge(runner, judging), {}
    runner.admit(tasks, *recipes, judge.recipe)
    names = "write", "again" if recipes[0] == recipes[1] else "write"

    def entry(task: Task, recipe: Recipe, name: str) -> JudgedEntry:
        """A recipe that gave up still hands over its best draft, and the judge may accept it."""
        written = runner.run(task.by(recipe), name).result
        own, verdict = Entry().then(written, written.iterations), None
        if written.output:
            verdict = runner.run(task.by(judge.recipe, draft=written.output), "judge").result
            verdicts[verdict.run_id] = verdict  # equal texts share one, which is paid for once
        return JudgedEntry(
            **own.model_dump(exclude={"passed", "run_ids"}),
            passed=verdict is not None and verdict.status == "success",
            run_ids=[run.run_id for run in (written, verdict) if run],
            own_success=own.passed,
            unmet=verdict.unmet if verdict else [],
            judge_usage=verdict.usage if verdict else Usage(),
        )

    def both(task: Task) -> ComparedTask:
        entries = [entry(task, *side) for side in zip(recipes, names, strict=True)]
        return ComparedTask(place=task.place, task=task.request.task, entries=entries)

    done = runner.each(both, tasks, "passed", _marks)
    first, second = sides = [[task.entries[n] for task in done] for n in range(2)]
    most = max(each.iterations for each in first + second)
    return Comparison(
        judge=judging.name,
        judge_models=sorted({model for verdict in verdicts.values() for model in verdict.models}),
        recipes=[
            RecipeArm(
                **dict(arm_of(side, most)),
                recipe=recipe.name,
                own_successes=sum(each.own_success for each in side),
            )
            for recipe, side in zip(recipes, sides, strict=True)
        ],
        difference=paired(second, first),
        judge_usage=added(verdict.usage for verdict in verdicts.values()),
        tasks=done,
    )


def _marks(task: ComparedTask) -> Marks:
    return {side: entry.passed for side, entry in zip("AB", task.entries, strict=True)}
