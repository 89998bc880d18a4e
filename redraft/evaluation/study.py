"""Does the loop pay? One call, best-of-N and the loop, with the same tasks, models and budget.

The loop goes first, as an ordinary run. Its first reply, with the verdicts on it, is also the
single call and best-of-N's first sample. So all three start alike, even from a reply that was cut
off, and no critic gets a second chance at that draft in one arm alone.

If that reply was shaped by a grammar it is the loop's own, and the others make a plain first call.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from redraft.errors import InvalidRequest
from redraft.evaluation.figures import Arm, Entry, Paired, arm_of, paired, total_of
from redraft.evaluation.judge import grounded_by_model, require_judge
from redraft.evaluation.runner import Ended, Marks, Runner, Task, unattended
from redraft.schemas.base import MAX_ITERATIONS, Made
from redraft.schemas.recipe import Recipe, Role
from redraft.schemas.result import Event, Usage
from redraft.schemas.state import WRITING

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
        looping, writers = _on_budget(self.recipe, self.calls), self.writers(runner)
        runner.admit(self.tasks, looping)

        def every_way(task: Task) -> TaskReport:
            loop, first, shaped = _of_loop(runner.run(task.by(looping), "loop"))
            sampled = partial(self._sampled, runner, task)
            single = sampled(writers[:1], Entry()) if shaped else first
            singles = {str(writers[0].model): single}
            for role in writers:
                if role.model not in singles:
                    singles[str(role.model)] = sampled([role], Entry())
            return TaskReport(
                place=task.place,
                task=task.request.task,
                single=single,
                singles=singles,
                best_of_n=sampled(writers, single) if best_of_n else None,
                loop=loop,
                shaped=shaped,
                loop_first_reply=first,
            )

        return _report(self, runner.each(every_way, self.tasks, "passed", _marks))

    def writers(self, runner: Runner) -> list[Role]:
        """The model and params of each draft in turn. A stronger model comes as early as a stall
        could bring it to the loop."""
        roles = [self.recipe.writer, *[self.recipe.rewriter] * (self.drafts - 1)]
        models, limits = [runner.model_for(role.model) for role in roles], self.recipe.limits
        if escalation := self.recipe.escalate:
            after = min(escalation.after, limits.max_repeats + 1, limits.patience + 1)
            models[after:] = [escalation.model] * len(models[after:])
        return [Role(model=m, params=role.params) for m, role in zip(models, roles, strict=True)]

    def _sampled(self, runner: Runner, task: Task, writers: list[Role], so_far: Entry) -> Entry:
        """Plain replies by these writers in turn, after those `so_far`, until one passes or is
        blocked.

        Writing and judging are separate runs, because only a critic's bad reply is retried. The
        first has no step to spare for its critics, but keeps them: they are what turns `clean` on.
        """
        recipe = self.recipe.model_copy(update={"shape": False, "refiner": None, "escalate": None})
        judging = len(recipe.critics) + runner.resolved(task, recipe).rules.grounded
        turns = Counter[str | None]()
        for number, role in enumerate(writers, 1):
            turns[role.model] += 1
            # As in the loop, a draft is started only if there are calls left to judge it.
            can_judge = self.calls - so_far.usage.model_calls > judging
            if so_far.passed or so_far.reason == "policy" or not can_judge:
                break
            if number <= so_far.iterations:
                continue
            writer = recipe.writer.model_copy(update={"params": role.params})
            plain = _on_budget(recipe.model_copy(update={"writer": writer}), 1)
            result, _ = runner.run(task.by(plain, model=role.model), f"sample{turns[role.model]}")
            so_far = so_far.then(result, number)
            if result.reason == "steps" and result.output and not result.unmet:
                judge = _on_budget(recipe, self.calls - so_far.usage.model_calls, drafts=1)
                result, _ = runner.run(task.by(judge, draft=result.output), f"judge{number}")
                so_far = so_far.then(result, number)
        return so_far


def _on_budget(recipe: Recipe, calls: int, drafts: int = MAX_ITERATIONS) -> Recipe:
    """Only the number of calls binds, and the recipe's rules for giving up."""
    unbound = dict.fromkeys(("max_tokens", "max_cost_usd", "deadline_seconds"))
    most = min(calls, drafts)
    return unattended(recipe, max_iterations=most, max_attempts=calls, max_steps=calls, **unbound)


def _of_loop(ended: Ended) -> tuple[Entry, Entry, bool]:
    """The whole run, the run up to its writer's second reply, and whether the first was shaped."""
    events = list(filter(_is_reply, ended.events))
    replies = [e for e in events if e.type == "draft.made" or e.data.get("step") in WRITING]
    first = whole = Entry().then(ended.result, len(replies))
    if len(replies) > 1:  # so the first did not pass
        calls = [event.data for event in events if event.id < replies[1].id]
        first = Entry(
            iterations=1,
            usage=total_of(Usage.model_validate({**call, "model_calls": 1}) for call in calls),
            models=list(dict.fromkeys(call["model"] for call in calls if "model" in call)),
            output=calls[0].get("text"),
            run_ids=whole.run_ids,
        )
    return whole, first, bool(replies and replies[0].data.get("shaped"))


def _is_reply(event: Event) -> bool:
    """Whether it reports a model call. `verify` makes none."""
    if event.type == "step.failed":
        return bool(event.data["kind"] != "throttled" and event.data["step"] != "verify")
    if event.type == "draft.reviewed":
        return "model" in event.data
    return event.type == "draft.made"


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
