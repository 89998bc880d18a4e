"""The ways to do one task: a whole run, its first reply alone, and plain samples."""

from collections import Counter
from collections.abc import Sequence

from redraft.evaluation.figures import Entry, added
from redraft.evaluation.runner import Ended, Runner
from redraft.evaluation.tasks import Task
from redraft.schemas.base import MAX_ITERATIONS
from redraft.schemas.events import Event
from redraft.schemas.recipe import Recipe, Role
from redraft.schemas.result import Usage
from redraft.schemas.state import WRITING


def unattended(recipe: Recipe, **limits: int | None) -> Recipe:
    """With no approval and no questions, and with these limits in place of its own."""
    alone = {"can_ask": False}
    return recipe.model_copy(
        update={
            "approval": None,
            "writer": recipe.writer.model_copy(update=alone),
            "refiner": recipe.refiner and recipe.refiner.model_copy(update=alone),
            "limits": recipe.limits.model_copy(update=limits),
        }
    )


def on_budget(recipe: Recipe, calls: int, drafts: int = MAX_ITERATIONS) -> Recipe:
    """Only the number of calls binds, and the recipe's rules for giving up."""
    unbound = dict.fromkeys(("max_tokens", "max_cost_usd", "deadline_seconds"))
    most = min(calls, drafts)
    return unattended(recipe, max_iterations=most, max_attempts=calls, max_steps=calls, **unbound)


def whole_run(ended: Ended) -> Entry:
    return Entry().then(ended.result, len(writers_replies(ended)))


def first_reply(ended: Ended) -> Entry:
    """The run up to the writer's second reply. If there was a second, the first did not pass."""
    if len(replies := writers_replies(ended)) <= 1:
        return whole_run(ended)
    calls = [event.data for event in ended.events if event.id < replies[1].id and _is_reply(event)]
    return Entry(
        iterations=1,
        usage=added(Usage.model_validate({**call, "model_calls": 1}) for call in calls),
        models=list(dict.fromkeys(call["model"] for call in calls if "model" in call)),
        output=calls[0].get("text"),
        run_ids=[ended.result.run_id],
    )


def writers_replies(ended: Ended) -> list[Event]:
    writing = (e for e in ended.events if e.type == "draft.made" or e.data.get("step") in WRITING)
    return list(filter(_is_reply, writing))


def _is_reply(event: Event) -> bool:
    """Whether it reports a model call. `verify` makes none."""
    if event.type == "step.failed":
        return bool(event.data["kind"] != "throttled" and event.data["step"] != "verify")
    if event.type == "draft.reviewed":
        return "model" in event.data
    return event.type == "draft.made"


def writers_of(runner: Runner, recipe: Recipe, drafts: int) -> list[Role]:
    """The model and params of each draft in turn. A stronger model comes as early as a stall could
    bring it to the loop."""
    limits, escalation = recipe.limits, recipe.escalate
    roles = [recipe.writer, *[recipe.rewriter] * (drafts - 1)]
    writers = [Role(model=runner.model_for(role.model), params=role.params) for role in roles]
    if escalation:
        after = min(escalation.after, limits.max_repeats + 1, limits.patience + 1)
        writers[after:] = [Role(model=escalation.model, params=r.params) for r in roles[after:]]
    return writers


def sampled(
    runner: Runner, task: Task, recipe: Recipe, writers: Sequence[Role], calls: int, so_far: Entry
) -> Entry:
    """Plain replies by these writers in turn, after those `so_far`, until one passes or is blocked.

    Writing and judging are separate runs, because only a critic's bad reply is retried. The first
    has no step to spare for its critics, but keeps them: they are what turns `clean` on.
    """
    judging = len(recipe.critics) + runner.resolved(task, recipe).rules.grounded
    turns = Counter[str | None]()
    for number, role in enumerate(writers, 1):
        turns[role.model] += 1
        # As in the loop, a draft is started only if there are calls left to judge it.
        if (
            so_far.passed
            or so_far.reason == "policy"
            or calls - so_far.usage.model_calls <= judging
        ):
            break
        if number <= so_far.iterations:
            continue
        writer = recipe.writer.model_copy(update={"params": role.params})
        plain = on_budget(recipe.model_copy(update={"writer": writer}), 1)
        result = runner.run(task.by(plain, model=role.model), f"sample{turns[role.model]}").result
        so_far = so_far.then(result, number)
        if result.reason == "steps" and result.output and not result.unmet:
            judge = on_budget(recipe, calls - so_far.usage.model_calls, drafts=1)
            result = runner.run(task.by(judge, draft=result.output), f"judge{number}").result
            so_far = so_far.then(result, number)
    return so_far
