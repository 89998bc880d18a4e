"""One task, done three ways.

The loop goes first, as an ordinary run. Its first reply, with the verdicts on it, is also the
single call and best-of-N's first sample. So all three start alike, even from a reply that was cut
off, and no critic gets a second chance at that draft in one arm alone.

If that reply was shaped by a grammar it is the loop's own, and the others make a plain first call.
"""

from collections.abc import Callable, Sequence

from redraft.evaluation.pool import Ended
from redraft.evaluation.report import Outcome, TaskReport, added
from redraft.evaluation.study import Study, Task
from redraft.schemas.base import MAX_ITERATIONS
from redraft.schemas.events import Event
from redraft.schemas.recipe import Limits, Recipe
from redraft.schemas.request import Request
from redraft.schemas.result import Result, Usage
from redraft.schemas.state import WRITING

RunToEnd = Callable[[str, Request], Ended]
"""Given a name that is unique within the task."""


def loop_request(task: Task, recipe: Recipe, calls: int) -> Request:
    """Only the budget of calls binds, and the recipe's rules for giving up."""
    limits = Limits(
        max_iterations=min(calls, MAX_ITERATIONS),
        max_attempts=calls,
        max_steps=calls,
        max_repeats=recipe.limits.max_repeats,
        patience=recipe.limits.patience,
    )
    return _request(task, recipe, limits)


def three_ways(task: Task, study: Study, run: RunToEnd) -> TaskReport:
    recipe, calls = study.recipe, study.calls
    ended = run("loop", loop_request(task, recipe, calls))
    loop = _outcome(ended)
    first = loop if loop.iterations <= 1 else _first_reply(ended)
    shaped = any(reply.data.get("shaped") for reply in _replies(ended.events)[:1])
    if shaped:
        recipe = recipe.model_copy(update={"shape": False})
        nothing = Outcome(passed=False, iterations=0, usage=Usage(), output=None, run_ids=[])
        single, blocked = _sample(task, recipe, calls, run, nothing)
    else:
        single, blocked = first, ended.result.reason == "policy" and loop.iterations == 1
    best = single
    while study.best_of_n and not (best.passed or blocked):
        # As in the loop, a draft is started only if there are calls left to judge it.
        if calls - best.usage.model_calls <= len(recipe.critics):
            break
        best, blocked = _sample(task, recipe, calls, run, best)
    return TaskReport(
        place=task.place,
        task=task.request.task,
        single=single,
        best_of_n=best if study.best_of_n else None,
        loop=loop,
        shaped=shaped,
        loop_first_reply=first,
    )


def _sample(
    task: Task, recipe: Recipe, calls: int, run: RunToEnd, so_far: Outcome
) -> tuple[Outcome, bool]:
    """One more plain reply, judged, and whether a safety filter blocked it.

    Writing and judging are separate runs, because only a critic's bad reply is retried. The first
    has no step to spare for its critics, but keeps them: they are what turns `clean` on.
    """
    number = so_far.iterations + 1
    write = _request(task, recipe, Limits(max_iterations=1, max_attempts=1, max_steps=1))
    result = run(f"sample{number}", write).result
    so_far = _with(so_far, result, number)
    if recipe.critics and result.output and not result.unmet:
        left = calls - so_far.usage.model_calls
        judge = _request(task, recipe, Limits(max_iterations=1, max_attempts=left, max_steps=left))
        result = run(f"judge{number}", judge.model_copy(update={"draft": result.output})).result
        so_far = _with(so_far, result, number)
    return so_far, result.reason == "policy"


def _request(task: Task, recipe: Recipe, limits: Limits) -> Request:
    return task.request.model_copy(update={"recipe": recipe.model_copy(update={"limits": limits})})


def _with(so_far: Outcome, result: Result, iterations: int) -> Outcome:
    return Outcome(
        passed=result.status == "success",
        iterations=iterations,
        usage=added([so_far.usage, result.usage]),
        output=result.output or so_far.output,
        run_ids=[*so_far.run_ids, result.run_id],
    )


def _outcome(ended: Ended) -> Outcome:
    result = ended.result
    return Outcome(
        passed=result.status == "success",
        iterations=len(_replies(ended.events)),
        usage=result.usage,
        output=result.output,
        run_ids=[result.run_id],
    )


def _first_reply(ended: Ended) -> Outcome:
    """The run up to the writer's second reply. There was a second, so the first did not pass."""
    second = _replies(ended.events)[1]
    calls = [event for event in ended.events if event.id < second.id and _is_reply(event)]
    return Outcome(
        passed=False,
        iterations=1,
        usage=added(map(_usage, calls)),
        output=calls[0].data.get("text"),
        run_ids=[ended.result.run_id],
    )


def _replies(events: Sequence[Event]) -> list[Event]:
    """The writer's."""
    return [
        event
        for event in filter(_is_reply, events)
        if event.type == "draft.made" or event.data.get("step") in WRITING
    ]


def _is_reply(event: Event) -> bool:
    """Whether it reports a model call. A slow check makes none."""
    if event.type == "step.failed":
        return bool(event.data["kind"] != "throttled" and event.data["step"] != "verify")
    if event.type == "draft.reviewed":
        return bool(event.data["review"]["kind"] == "critic")
    return event.type == "draft.made"


def _usage(reply: Event) -> Usage:
    spent = ("input_tokens", "output_tokens", "cost_usd")
    return Usage(model_calls=1, **{name: reply.data[name] for name in spent if name in reply.data})
