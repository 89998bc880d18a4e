"""Two recipes on the same tasks, each as it is written, with one judge for the texts of both."""

from collections.abc import Sequence

from redraft.evaluation.figures import Arm, Entry, Paired, arm_of, paired, total_of
from redraft.evaluation.judge import Judge
from redraft.evaluation.runner import Marks, Runner, Task
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import ENDINGS, Usage


class ComparedTask(Made):
    place: str
    task: str | None
    entries: list[Entry]
    """`passed` and `unmet` are the judge's verdict, and the rest is the recipe's own."""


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

    def entry(task: Task, recipe: Recipe, name: str) -> Entry:
        """A recipe that gave up still hands over its best draft, and the judge may accept it."""
        written = runner.run(task.by(recipe), name).result
        own = Entry().then(written, written.iterations)
        if not written.output:
            return own
        verdict = runner.run(task.by(judge.recipe, draft=written.output), "judge").result
        verdicts[verdict.run_id] = verdict  # equal texts share one, which is paid for once
        judged = own.then(verdict, 0).model_dump(include={"passed", "unmet", "run_ids"})
        return own.model_copy(update=judged)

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
            RecipeArm(**dict(arm_of(side, most)), recipe=recipe.name, own_successes=_own(side))
            for recipe, side in zip(recipes, sides, strict=True)
        ],
        difference=paired(second, first),
        judge_usage=total_of(verdict.usage for verdict in verdicts.values()),
        tasks=done,
    )


def _own(entries: Sequence[Entry]) -> int:
    return sum(ENDINGS[entry.reason][0] == "success" for entry in entries if entry.reason)


def _marks(task: ComparedTask) -> Marks:
    return {side: entry.passed for side, entry in zip("AB", task.entries, strict=True)}
