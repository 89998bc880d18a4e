"""Does the loop pay? One call, best-of-N and the loop, with the same tasks, models and budget.

The loop goes first, as an ordinary run. Its first reply, with the verdicts on it, is also the
single call and best-of-N's first sample. So all three start alike, even from a reply that was cut
off, and no critic gets a second chance at that draft in one arm alone.

If that reply was shaped by a grammar it is the loop's own, and the others make a plain first call.
"""

from collections.abc import Sequence
from functools import partial

from redraft.errors import InvalidRequest
from redraft.evaluation import arms
from redraft.evaluation.figures import Arm, Entry, Paired, arm_of, paired
from redraft.evaluation.judge import grounded_by_model, require_judge
from redraft.evaluation.runner import Marks, Runner
from redraft.evaluation.tasks import Task
from redraft.schemas.base import Made
from redraft.schemas.recipe import Recipe

DEFAULT_DRAFTS = 4


class TaskReport(Made):
    place: str
    task: str | None
    single: Entry
    singles: dict[str, Entry]
    best_of_n: Entry | None
    loop: Entry
    shaped: bool
    """A grammar shaped the loop's first reply, so `single` is a call of its own."""
    loop_first_reply: Entry


class Gain(Made):
    """The loop's pass rate less one plain call's, and the two parts that add up to it."""

    total: Paired
    from_shaping: Paired
    """The loop's first reply less a plain call to the same model."""
    from_rewriting: Paired
    shaped_tasks: int


class Report(Made):
    recipe: str
    model: str
    """The one whose single call did best."""
    calls_per_task: int
    drafts_per_task: int
    """The N of best-of-N: the most samples that those calls allow."""
    single: Arm
    singles: dict[str, Arm]
    """One call to each model that writes in the loop."""
    best_of_n: Arm | None
    """Null, like `difference`, if it was left out."""
    loop: Arm
    loop_first_reply: Arm
    difference: Paired | None
    """The loop's pass rate less best-of-N's."""
    gain: Gain
    unusable_first_replies: int
    tasks: list[TaskReport]


class Study:
    def __init__(self, tasks: Sequence[Task], recipe: Recipe, calls: int | None = None) -> None:
        """`calls` are for one task, done one way."""
        tools = recipe.writer.tools or recipe.rewriter.tools
        for part, present in (("plan", recipe.plan), ("compose", recipe.compose), ("tools", tools)):
            if present:
                raise InvalidRequest(
                    f"The recipe {recipe.name} has {part}, so one call is not a result and there "
                    "is nothing to compare the loop with. Use one without plan, compose or tools."
                )
        require_judge(tasks, recipe, "use")
        per_draft = 1 + len(recipe.critics) + len(grounded_by_model(recipe))
        if calls is not None and calls < per_draft:
            raise InvalidRequest(
                f"--calls {calls} is too few; the recipe {recipe.name} needs {per_draft} to write "
                "and judge one draft. Raise it."
            )
        self.tasks, self.recipe, self.calls = tasks, recipe, calls or DEFAULT_DRAFTS * per_draft
        self.drafts = self.calls - len(recipe.critics)  # one that fails a check costs no critic

    def run(self, runner: Runner, best_of_n: bool = True) -> Report:
        looping = arms.on_budget(self.recipe, self.calls)
        runner.admit(self.tasks, looping)
        plain = self.recipe.model_copy(update={"shape": False, "refiner": None, "escalate": None})
        writers = arms.writers_of(runner, self.recipe, self.drafts)

        def every_way(task: Task) -> TaskReport:
            ended = runner.run(task.by(looping), "loop")
            first, sampled = arms.first_reply(ended), partial(arms.sampled, runner, task, plain)
            shaped = any(reply.data.get("shaped") for reply in arms.writers_replies(ended)[:1])
            single = sampled(writers[:1], self.calls, Entry()) if shaped else first
            singles = {str(writers[0].model): single}
            for role in writers:
                if role.model not in singles:
                    singles[str(role.model)] = sampled([role], self.calls, Entry())
            return TaskReport(
                place=task.place,
                task=task.request.task,
                single=single,
                singles=singles,
                best_of_n=sampled(writers, self.calls, single) if best_of_n else None,
                loop=arms.whole_run(ended),
                shaped=shaped,
                loop_first_reply=first,
            )

        return _report(self, runner.each(every_way, self.tasks, "passed", _marks))


def _marks(task: TaskReport) -> Marks:
    ways = {"one call": task.single, "best-of-N": task.best_of_n, "loop": task.loop}
    return {name: entry.passed for name, entry in ways.items() if entry}


def _report(study: Study, tasks: list[TaskReport]) -> Report:
    models = list(tasks[0].singles)
    singles = {model: arm_of([task.singles[model] for task in tasks]) for model in models}
    # The loop must beat the best of its own models, or the gain is that model's.
    model = max(singles, key=lambda name: singles[name].passed)
    tasks = [task.model_copy(update={"single": task.singles[model]}) for task in tasks]
    single, loop = [task.single for task in tasks], [task.loop for task in tasks]
    first = [task.loop_first_reply for task in tasks]
    start = first if model == models[0] else single
    best = [task.best_of_n for task in tasks if task.best_of_n]
    most = max(entry.iterations for entry in loop + best)
    return Report(
        recipe=study.recipe.name,
        model=model,
        calls_per_task=study.calls,
        drafts_per_task=study.drafts,
        single=singles[model],
        singles=singles,
        best_of_n=arm_of(best, most) if best else None,
        loop=arm_of(loop, most),
        loop_first_reply=arm_of(first),
        difference=paired(loop, best) if best else None,
        gain=Gain(
            total=paired(loop, single),
            from_shaping=paired(start, single),
            from_rewriting=paired(loop, start),
            shaped_tasks=sum(task.shaped for task in tasks),
        ),
        unusable_first_replies=sum(entry.output is None for entry in single),
        tasks=tasks,
    )
